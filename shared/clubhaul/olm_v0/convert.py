"""Turn a Subscription, with its CatalogSource and OperatorGroup, into Clubhaul's resources."""

import math
import re
from dataclasses import dataclass, field

from clubhaul.api.names import api
from clubhaul.catalog.constraints import traits_of
from clubhaul.digests import fit_name
from clubhaul.documents import Object, at
from clubhaul.errors import InputError
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.marks import key_of
from clubhaul.olm_v0.providers import provider_of
from clubhaul.render.registry.config import read_config
from clubhaul.resolve.request import Installed
from clubhaul.takeover.marks import ADOPTED_BY, ADOPTED_FROM

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"(\d{{1,9}}(?:\.\d*)?)({'|'.join(_SECONDS)})"
# What OLM v0 falls back on when it cannot read an interval.
_DEFAULT_POLL_MINUTES = 15
CATALOG_NAME_LABEL = "olm.operatorframework.io/metadata.name"


def image_of(source: Object) -> str:
    image = str(at(source, "spec", "image") or "")
    return image if not image or re.search(r"@|:[^/]+$", image) else f"{image}:latest"


def find_catalog(source: Object, catalogs: list[Object]) -> str | None:
    """The name of a ClusterCatalog that was made from this source, or that pulls the same image."""
    made = (c for c in catalogs if at(c, "metadata", "annotations", ADOPTED_FROM) == key_of(source))
    same = (c for c in catalogs if at(c, "spec", "source", "image", "ref") == image_of(source))
    return next((catalog["metadata"]["name"] for catalog in (*made, *same)), None)


def convert_catalog(source: Object, taken: set[str]) -> Object:
    name = source["metadata"]["name"]
    # Extensions select a catalog by a label that holds its name.
    if name in taken or len(name) > 63:
        name = fit_name(name, key_of(source))
    image: Object = {"ref": image_of(source)}
    interval = at(source, "spec", "updateStrategy", "registryPoll", "interval")
    if interval and "@" not in image["ref"]:
        image["pollIntervalMinutes"] = _minutes(str(interval))
    if secrets := at(source, "spec", "secrets"):
        image["pullSecret"] = secrets[0]
    return {
        "apiVersion": api().api_version,
        "kind": api().catalog.kind,
        "metadata": {"name": name, "annotations": {ADOPTED_FROM: key_of(source)}},
        "spec": {"priority": at(source, "spec", "priority") or 0, "source": {"type": "Image", "image": image}},
    }


def _minutes(duration: str) -> int:
    if not re.fullmatch(f"(?:{_TERM})+", duration):
        return _DEFAULT_POLL_MINUTES
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_TERM, duration))
    return max(1, math.ceil(seconds / 60))


@dataclass
class Cluster:
    """The objects that a conversion reads."""

    subscriptions: list[Object] = field(default_factory=list)
    csvs: list[Object] = field(default_factory=list)
    groups: list[Object] = field(default_factory=list)
    sources: list[Object] = field(default_factory=list)
    catalogs: list[Object] = field(default_factory=list)
    extensions: list[Object] = field(default_factory=list)

    def extension_from(self, subscription: str) -> Object | None:
        made = (e for e in self.extensions if at(e, "metadata", "annotations", ADOPTED_FROM) == subscription)
        return next(made, None)


# What the fields of a Cluster hold of OLM v0.
KINDS = {
    "subscriptions": marks.SUBSCRIPTIONS,
    "csvs": marks.CSVS,
    "groups": marks.OPERATOR_GROUPS,
    "sources": marks.CATALOG_SOURCES,
}


@dataclass(frozen=True)
class Conversion:
    subscription: str
    csv: str
    version: str
    catalog_name: str
    # None when the cluster has a suitable one.
    catalog: Object | None
    # As it is once the takeover is complete.
    extension: Object
    # What will behave differently.
    notes: list[str]


def convert(subscription: Object, cluster: Cluster) -> Conversion:
    """Raises InputError, with the cause and the remedy, when the operator cannot be taken over as it is."""
    key, namespace = key_of(subscription), subscription["metadata"]["namespace"]
    spec, notes = subscription.get("spec") or {}, list[str]()
    if not (package := spec.get("name")):
        raise InputError("It names no package. Set spec.name.")
    existing = cluster.extension_from(key)
    if existing and at(existing, "status", "install"):
        raise InputError(
            f"The extension {existing['metadata']['name']} has already taken its place. Delete the Subscription, "
            "and whatever makes it again."
        )
    running = _running(subscription, cluster)
    group = _group(namespace, cluster)
    watched = _watched(group)
    catalog_name, catalog = _catalog(spec, namespace, cluster, notes)
    wanted: Object = {"packageName": package, "selector": {"matchLabels": {CATALOG_NAME_LABEL: catalog_name}}}
    if spec.get("channel"):
        wanted["channels"] = [spec["channel"]]
    else:
        notes.append("It follows the default channel. The takeover writes today's default into the extension.")
    new: Object = {"namespace": namespace, "source": {"sourceType": "Catalog", "catalog": wanted}}
    if account := at(group, "spec", "serviceAccountName"):
        new["serviceAccount"] = {"name": account}
    if inline := _inline(watched, spec.get("config")):
        new["config"] = {"configType": "Inline", "inline": inline}
    if spec.get("installPlanApproval") == "Manual":
        new["approval"] = {"mode": "Manual", "approved": running.bundle.version}
    new["dependencies"] = "Automatic"
    others = [found for csv in cluster.csvs if (found := provider_of(csv)) and found.name != running.name]
    name = package
    if watched and _apis_are_anothers(package, running, others, existing, cluster):
        name, new["install"] = f"{package}-{namespace}", {"components": "Controller"}
        notes.append(f"{package} runs more than once, so this becomes a controller without the APIs.")
    notes += _dependents(running, others)
    metadata = {"name": _name(name, key, existing, cluster), "annotations": {ADOPTED_FROM: key}}
    extension = {"apiVersion": api().api_version, "kind": api().extension.kind, "metadata": metadata, "spec": new}
    return Conversion(key, running.bundle.name, running.bundle.version, catalog_name, catalog, extension, notes)


def _running(subscription: Object, cluster: Cluster) -> Installed:
    name = at(subscription, "status", "installedCSV")
    csv = next((c for c in cluster.csvs if key_of(c) == f"{subscription['metadata']['namespace']}/{name}"), None)
    if csv is None:
        raise InputError("It has no installed CSV, so nothing runs. Let OLM v0 finish, or delete it and install anew.")
    phase = at(csv, "status", "phase")
    # A CSV that is already being taken over may have noticed that its objects are changing hands.
    if phase not in (None, "Succeeded") and not at(csv, "metadata", "annotations", ADOPTED_BY):
        raise InputError(f"Its CSV {name} is {phase}. Let it reach Succeeded first.")
    if (running := provider_of(csv)) is None or not running.bundle.version:
        raise InputError(f"Its CSV {name} has no readable version, or is being deleted. Check the CSV.")
    return running


def _group(namespace: str, cluster: Cluster) -> Object:
    groups = [group for group in cluster.groups if group["metadata"]["namespace"] == namespace]
    if len(groups) != 1:
        raise InputError(f"The namespace {namespace} has {len(groups)} OperatorGroups. Give it exactly one.")
    return groups[0]


def _watched(group: Object) -> Object:
    """As keys of `config.inline`. There are none for all namespaces."""
    if targets := at(group, "spec", "targetNamespaces"):
        names = sorted(set(filter(None, targets)))
        return {"watchNamespaces": names} if names[1:] else {"watchNamespace": names[0]} if names else {}
    selector = at(group, "spec", "selector") or {}
    return {"watchNamespaceSelector": selector} if any(selector.values()) else {}


def _catalog(spec: Object, namespace: str, cluster: Cluster, notes: list[str]) -> tuple[str, Object | None]:
    key = f"{spec.get('sourceNamespace') or namespace}/{spec.get('source')}"
    taken = {catalog["metadata"]["name"] for catalog in cluster.catalogs}
    source = next((source for source in cluster.sources if key_of(source) == key), None)
    if source is None or not image_of(source):
        if spec.get("source") in taken:
            return spec["source"], None
        raise InputError(
            f"The CatalogSource {key} {'has no image' if source else 'does not exist'}. "
            f"Create a ClusterCatalog named {spec.get('source')} that offers the package."
        )
    if found := find_catalog(source, cluster.catalogs):
        return found, None
    if secrets := at(source, "spec", "secrets"):
        notes.append(f"Copy the pull secret {secrets[0]} of the CatalogSource {key} into Clubhaul's namespace.")
    catalog = convert_catalog(source, taken)
    return catalog["metadata"]["name"], catalog


def _inline(watched: Object, config: object) -> Object:
    inline = watched | ({"deploymentConfig": config} if config else {})
    try:
        read_config(inline)
    except InputError as error:
        raise InputError(f"Its spec.config cannot be carried over. {error}") from None
    return inline


def _apis_are_anothers(
    package: str, running: Installed, others: list[Installed], existing: Object | None, cluster: Cluster
) -> bool:
    """Of several installs of one package, the highest keeps the APIs."""
    for extension in cluster.extensions:
        if extension is not existing and at(extension, "spec", "source", "catalog", "packageName") == package:
            components = at(extension, "spec", "install", "components")
            adopted = at(extension, "metadata", "annotations", ADOPTED_FROM)
            if components == "APIs" or (components != "Controller" and (adopted or at(extension, "status", "install"))):
                return True
    twins = (other for other in others if other.bundle.package == running.bundle.package)
    return any((twin.bundle.order, twin.name) > (running.bundle.order, running.name) for twin in twins)


def _dependents(running: Installed, others: list[Installed]) -> list[str]:
    offered = {*traits_of(running.bundle).apis, running.bundle.package}
    return [
        f"{other.name} needs this operator, and OLM v0 may install it again for that. Adopt {other.name} first."
        for other in others
        if any(need.name in offered for need in traits_of(other.bundle).needs)
    ]


def _name(name: str, key: str, existing: Object | None, cluster: Cluster) -> str:
    if existing:
        return str(existing["metadata"]["name"])
    name = name if len(name) <= 63 else fit_name(name, key)
    if any(extension["metadata"]["name"] == name for extension in cluster.extensions):
        raise InputError(
            f"The extension {name} exists. Annotate it with {ADOPTED_FROM}={key}, or delete it, which uninstalls "
            "what it has installed."
        )
    return name
