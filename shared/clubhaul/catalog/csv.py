"""Reduce a ClusterServiceVersion, or the olm.csv.metadata made from one, to the facts that decisions read."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from clubhaul.catalog.constraints import api_name
from clubhaul.catalog.model import Bundle, Property
from clubhaul.digests import canonical
from clubhaul.documents import Object, at, mapping_at, mappings_in
from clubhaul.errors import InputError
from clubhaul.versions import parse_version

_LABEL = "operatorframework.io/"
_REQUIRED = {"olm.gvk": "olm.gvk.required", "olm.label": "olm.label.required", "olm.constraint": "olm.constraint"}
KUBERNETES_KEY = "operatorhub.io/ui-metadata-max-k8s-version"
OPENSHIFT_TYPE = "olm.maxOpenShiftVersion"
SCOPED_MODES = frozenset(["OwnNamespace", "SingleNamespace", "MultiNamespace"])


def metadata_facts(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a Bundle that come from installModes, minKubeVersion, nativeAPIs, labels and annotations."""
    modes = mappings_in(metadata.get("installModes"))
    supported = {str(mode.get("type")) for mode in modes if mode.get("supported") in (True, "true")}
    native = [api for api in mappings_in(metadata.get("nativeAPIs")) if api.get("version") and api.get("kind")]
    return {
        "install_modes": tuple(sorted(supported)) if modes else None,
        "min_kube_version": str(metadata.get("minKubeVersion") or ""),
        "native_apis": tuple(sorted({api_name(api) for api in native})),
        "platforms": _platforms(mapping_at(metadata, "labels")),
        **annotated_highest(metadata.get("annotations")),
    }


def csv_facts(csv: Object) -> dict[str, Any]:
    marks = {key: at(csv, "metadata", key) for key in ("labels", "annotations")}
    return metadata_facts(mapping_at(csv, "spec") | marks)


def install_modes_for(watch: Collection[str], namespace: str) -> list[str]:
    """The install modes that a controller in `namespace` needs to watch these namespaces. None means all."""
    own = ["OwnNamespace"] if namespace in watch else []
    if len(watch) > 1:
        return ["MultiNamespace", *own]
    return own or ["SingleNamespace" if watch else "AllNamespaces"]


def _platforms(labels: Object) -> tuple[str, ...]:
    claims = [key.removeprefix(_LABEL) for key, value in labels.items() if value == "supported"]
    systems = [claim[3:] for claim in claims if claim.startswith("os.")]
    arches = [claim[5:] for claim in claims if claim.startswith("arch.")]
    if not systems and not arches:
        return ()
    return tuple(sorted(f"{system}/{arch}" for system in systems or ["linux"] for arch in arches or ["amd64"]))


def bundle_from_csv(
    csv: Object, *, package: str, dependencies: Iterable[Object] = (), properties: Iterable[Object] = ()
) -> Bundle:
    """What a catalog would say of a bundle. The lists are those of dependencies.yaml and properties.yaml."""
    spec = mapping_at(csv, "spec")
    version, release = str(spec.get("version") or ""), str(spec.get("release") or "")
    if version:
        parse_version(version, release)
    found = [Property("olm.package", {"packageName": package, "version": version})]
    for section in ("customresourcedefinitions", "apiservicedefinitions"):
        for role, kind in (("owned", "olm.gvk"), ("required", "olm.gvk.required")):
            found += [Property(kind, _gvk(item)) for item in mappings_in(at(spec, section, role))]
    found += map(_dependency, mappings_in(list(dependencies)))
    declared = [Property(str(item.get("type")), item.get("value")) for item in mappings_in(list(properties))]
    found += [item for item in declared if item.type not in ("olm.package", "olm.csv.metadata", "olm.bundle.object")]
    unique = tuple({canonical(item): item for item in found}.values())
    name = str(at(csv, "metadata", "name") or package)
    return Bundle(package, name, version, release, properties=unique, **csv_facts(csv))


def _gvk(definition: Object) -> Object:
    group = definition.get("group") or str(definition.get("name") or "").partition(".")[2]
    return {"group": group, "kind": definition.get("kind"), "version": definition.get("version")}


def _dependency(item: Object) -> Property:
    kind, value = str(item.get("type")), mapping_at(item, "value")
    if kind == "olm.package":
        wanted = {"packageName": value.get("packageName"), "versionRange": str(value.get("version") or "")}
        return Property("olm.package.required", wanted)
    if kind not in _REQUIRED:
        raise InputError(f"A dependency has the unknown type {kind!r}. Use olm.package, {', '.join(_REQUIRED)}.")
    return Property(_REQUIRED[kind], value)


def mentions_highest(text: str) -> bool:
    """Annotations are long, and few declare one, so the others are not parsed."""
    return KUBERNETES_KEY in text or OPENSHIFT_TYPE in text


def annotated_highest(annotations: Any) -> dict[str, str]:
    """The fields of a Bundle that come from a CSV's annotations."""
    if not isinstance(annotations, dict):
        return {}
    listed = []
    with suppress(msgspec.DecodeError, RecursionError):
        listed = mappings_in(msgspec.json.decode(str(annotations.get("olm.properties") or "[]")))
    return {
        "max_kube_version": first_minor([annotations.get(KUBERNETES_KEY)]),
        "max_openshift_version": first_minor(p.get("value") for p in listed if p.get("type") == OPENSHIFT_TYPE),
    }


def first_minor(values: Iterable[Any]) -> str:
    for value in values:
        if found := re.match(r"\s*v?([0-9]{1,4})\.([0-9]{1,4})(?:$|[-+.\s])", str(value)):
            # As a number, 4.10 has lost its zero. Releases as old as 4.1 or 1.3 had no such declaration.
            lost_zero = isinstance(value, float) and 0 < int(found[2]) < 5
            return f"{int(found[1])}.{int(found[2])}{'0' * lost_zero}"
    return ""
