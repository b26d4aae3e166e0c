"""An extension's `config.inline` for a registry+v1 bundle: what to watch, and changes to its deployments."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import msgspec

from clubhaul.catalog.model import Record
from clubhaul.documents import Object
from clubhaul.errors import ConfigError

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class DeploymentConfig(Record, frozen=True, forbid_unknown_fields=True):
    env: list[Object] = []
    env_from: list[Object] = []
    volumes: list[Object] = []
    volume_mounts: list[Object] = []
    tolerations: list[Object] = []
    resources: Object | None = None
    node_selector: dict[str, str] | None = None
    affinity: Object | None = None
    annotations: dict[str, str] = {}
    replicas: Annotated[int, msgspec.Meta(ge=0)] | None = None
    priority_class_name: str | None = None
    # OLM accepts this key and does nothing with it.
    selector: Object | None = None


class Config(Record, frozen=True, forbid_unknown_fields=True):
    watch_namespace: str | None = None
    watch_namespaces: list[str] | None = None
    deployment_config: DeploymentConfig | None = None


def read_config(inline: Mapping[str, Any]) -> Config:
    try:
        config = msgspec.convert(dict(inline), Config)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$", "`config.inline")
        raise ConfigError(
            f"config.inline is invalid: {cause}. Its keys are watchNamespace, watchNamespaces and deploymentConfig."
        ) from None
    if config.watch_namespace and config.watch_namespaces:
        raise ConfigError("config.inline has both watchNamespace and watchNamespaces. Keep one.")
    changes = config.deployment_config or DeploymentConfig()
    if not all(item.get("name") for item in (*changes.env, *changes.volumes, *changes.volume_mounts)):
        raise ConfigError("In config.inline.deploymentConfig, an env, volume or mount has no name. Add it.")
    return config


def watched_namespaces(config: Config, namespace: str, modes: Collection[str]) -> list[str]:
    """The namespaces that the controller watches; none means all. Refuses what the install modes forbid."""
    watched = sorted(set(config.watch_namespaces or filter(None, [config.watch_namespace])))
    for name in (namespace, *watched):
        if not _NAMESPACE.fullmatch(name):
            raise ConfigError(f"{name!r} is not a namespace name. Use lower-case letters, digits and dashes.")
    if not watched and "AllNamespaces" not in modes and "OwnNamespace" in modes:
        return [namespace]
    if not watched:
        needed = ["AllNamespaces"]
    elif len(watched) > 1:
        needed = ["MultiNamespace", *(["OwnNamespace"] if namespace in watched else [])]
    else:
        needed = ["OwnNamespace" if watched == [namespace] else "SingleNamespace"]
    if missing := [mode for mode in needed if mode not in modes]:
        raise ConfigError(
            f"Watching {', '.join(watched) or 'all namespaces'} needs the install mode {missing[0]}, and the bundle "
            f"supports {', '.join(sorted(modes)) or 'none'}. Change config.inline.watchNamespace to suit."
        )
    return watched
