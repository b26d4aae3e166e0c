"""An extension's `config.inline` for a registry+v1 bundle: what to watch, and changes to its deployments."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from clubhaul.catalog.csv import SCOPED_MODES, install_modes_for
from clubhaul.catalog.model import Record
from clubhaul.digests import DNS_LABEL
from clubhaul.documents import Object
from clubhaul.documents.keys import keys_beside
from clubhaul.errors import ConfigError

# What a controller watches while its selector matches nothing. An empty list would mean all namespaces.
NO_NAMESPACE = "clubhaul-no-namespace"
_LABEL_TEXT = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LabelKey = Annotated[str, Meta(pattern=rf"^([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL_TEXT}\Z")]
_LabelValue = Annotated[str, Meta(pattern=rf"^({_LABEL_TEXT})?\Z")]


class Requirement(Record, frozen=True, forbid_unknown_fields=True):
    key: _LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[_LabelValue] = []

    def __post_init__(self) -> None:
        if bool(self.values) != (listing := self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} takes {'at least one value' if listing else 'no values'}")


class Selector(Record, frozen=True, forbid_unknown_fields=True):
    match_labels: dict[_LabelKey, _LabelValue] = {}
    match_expressions: list[Requirement] = []


class DeploymentConfig(Record, frozen=True, forbid_unknown_fields=True):
    """Changes to every Deployment of the ClusterServiceVersion. Values are written as in a pod's spec."""

    env: Annotated[list[Object], Meta(description="For each container. One of the same name is replaced.")] = []
    env_from: Annotated[list[Object], Meta(description="Added to each container's.")] = []
    volumes: Annotated[list[Object], Meta(description="One of the same name is replaced.")] = []
    volume_mounts: Annotated[list[Object], Meta(description="For each container, as `env`.")] = []
    tolerations: Annotated[list[Object], Meta(description="Added to the bundle's.")] = []
    resources: Annotated[Object | None, Meta(description="Replaces each container's requests and limits.")] = None
    node_selector: Annotated[dict[str, str] | None, Meta(description="Replaces the bundle's.")] = None
    affinity: Annotated[Object | None, Meta(description="Each key replaces the bundle's. Empty, it removes.")] = None
    annotations: Annotated[dict[str, str], Meta(description="For the Deployment and its pods. The bundle's win.")] = {}
    replicas: Annotated[Annotated[int, Meta(ge=0)] | None, Meta(description="Replaces the bundle's.")] = None
    priority_class_name: Annotated[str | None, Meta(description="Replaces the bundle's.")] = None
    selector: Annotated[Object | None, Meta(description="Accepted and ignored, as by OLM.")] = None


class Config(Record, frozen=True, forbid_unknown_fields=True):
    """What a registry+v1 bundle takes. With none of the three `watch` keys, it watches all namespaces if it can."""

    watch_namespace: Annotated[str | None, Meta(description="The one namespace to watch.")] = None
    watch_namespaces: Annotated[list[str] | None, Meta(description="Several, for the mode MultiNamespace.")] = None
    deployment_config: DeploymentConfig | None = None
    watch_namespace_selector: Annotated[Selector | None, Meta(description="Watch those with these labels.")] = None


def read_config(inline: Mapping[str, Any]) -> Config:
    try:
        config = msgspec.convert(dict(inline), Config)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$", "`config.inline")
        advice = keys_beside(error, Config) or "Correct that field."
        raise ConfigError(f"config.inline is invalid: {cause}. {advice}") from None
    if config.watch_namespace and config.watch_namespaces:
        raise ConfigError("config.inline has both watchNamespace and watchNamespaces. Keep one.")
    if config.watch_namespace_selector and (config.watch_namespace or config.watch_namespaces):
        raise ConfigError("config.inline has watchNamespaceSelector and also names namespaces to watch. Keep one.")
    if config.watch_namespace_selector == Selector():
        raise ConfigError("config.inline.watchNamespaceSelector is empty. Add matchLabels, or remove it to watch all.")
    changes = config.deployment_config or DeploymentConfig()
    if not all(item.get("name") for item in (*changes.env, *changes.volumes, *changes.volume_mounts)):
        raise ConfigError("In config.inline.deploymentConfig, an env, volume or mount has no name. Add it.")
    return config


def watched_namespaces(
    config: Config, namespace: str, modes: Collection[str], selected: Collection[str] | None
) -> list[str]:
    """The namespaces that the controller watches; none means all. Refuses what the install modes forbid."""
    watched = sorted(set(config.watch_namespaces or filter(None, [config.watch_namespace])))
    if config.watch_namespace_selector:
        watched = _selection(modes, selected)
    for name in (namespace, *watched):
        if not DNS_LABEL.fullmatch(name):
            raise ConfigError(f"{name!r} is not a namespace name. Use lower-case letters, digits and dashes.")
    if config.watch_namespace_selector:
        # The resolver has checked the modes, and giving up a namespace must never fail for them.
        return watched
    if not watched and "AllNamespaces" not in modes and "OwnNamespace" in modes:
        return [namespace]
    if missing := [mode for mode in install_modes_for(watched, namespace) if mode not in modes]:
        raise ConfigError(
            f"Watching {', '.join(watched) or 'all namespaces'} needs the install mode {missing[0]}, and the bundle "
            f"supports {', '.join(sorted(modes)) or 'none'}. Change config.inline.watchNamespace to suit."
        )
    return watched


def _selection(modes: Collection[str], selected: Collection[str] | None) -> list[str]:
    if SCOPED_MODES.isdisjoint(modes):
        raise ConfigError("The bundle cannot watch only some namespaces. Remove config.inline.watchNamespaceSelector.")
    if selected is None:
        raise ConfigError(
            "Only a cluster can say what config.inline.watchNamespaceSelector matches. To render without one, "
            "list those namespaces as watchNamespaces in its place."
        )
    return sorted(set(selected)) or [NO_NAMESPACE]
