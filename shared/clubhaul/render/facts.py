"""What the resolver needs to know of a bundle that is in no catalog. It is what a catalog would have said."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from clubhaul.catalog.csv import bundle_from_csv
from clubhaul.catalog.model import Bundle
from clubhaul.content import Files
from clubhaul.documents import Object, parse_documents
from clubhaul.errors import InputError
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.render.registry.bundle import RegistryBundle
from clubhaul.render.values import read_small


def _property(kind: str, value: Any) -> Object:
    return {"type": kind, "value": value}


def _entries(files: Files, key: str) -> Iterator[Object]:
    """Any file under metadata/ may hold the list, whatever it is called."""
    for name in sorted(files):
        if name.startswith("metadata/") and name.endswith((".yaml", ".yml", ".json")):
            for document in parse_documents(read_small(files, name), name):
                entries = (document.value.get(key) if isinstance(document.value, dict) else None) or []
                if not isinstance(entries, list) or not all(isinstance(e, dict) and e.get("type") for e in entries):
                    raise InputError(f"{document.where}: {key} must be a list of type and value. Correct it.")
                for entry in entries:
                    document.keep_text(entry.get("value"), "version", "versionRange", "release")
                    yield _property(entry["type"], entry.get("value"))


def _dependencies(files: Files) -> Iterator[Object]:
    for entry in _entries(files, "dependencies"):
        match entry["type"], entry["value"]:
            case (
                ("olm.package", {"packageName": str(), "version": str()})
                | ("olm.gvk", {"kind": str(), "version": str()})
                | ("olm.label", {"label": str()})
                | ("olm.constraint", dict())
            ):
                yield entry
            case kind, _:
                raise InputError(
                    f"A dependency of type {kind} in metadata/ is unknown or incomplete. Use olm.package (packageName, "
                    "version), olm.gvk (group, version, kind), olm.label (label) or olm.constraint."
                )


def _facts(files: Files, csv: Object, package: str, properties: Iterable[Object] = ()) -> Bundle:
    declared = (*properties, *_entries(files, "properties"))
    return bundle_from_csv(csv, package=package, dependencies=_dependencies(files), properties=declared)


def named_facts(files: Files, package: str, version: str) -> Bundle:
    return _facts(files, {"metadata": {"name": f"{package}.v{version}"}, "spec": {"version": version}}, package)


def plain_facts(files: Files) -> Bundle:
    """Without an olm.package property it has no package and no name, and the version 0.0.0."""
    for entry in _entries(files, "properties"):
        match entry["type"], entry["value"]:
            case "olm.package", {"packageName": str(package), "version": str(version)} if package:
                return named_facts(files, package, version)
            case "olm.package", _:
                raise InputError("The olm.package property in metadata/ needs a packageName and a version. Add them.")
    facts = named_facts(files, "", "0.0.0")
    others = tuple(p for p in facts.properties if p.type != "olm.package")
    return msgspec.structs.replace(facts, name="", properties=others)


def registry_facts(files: Files, bundle: RegistryBundle) -> Bundle:
    if not bundle.spec.version:
        raise InputError(f"{bundle.csv_source}: it has no spec.version. Add it.")
    # As opm does, every version of every CRD counts as provided, whether or not the CSV lists it.
    provided = [
        _property("olm.gvk", {"group": crd["group"], "kind": crd["names"]["kind"], "version": version})
        for crd in (obj["spec"] for obj in bundle.others if kind_of(obj) == CRD)
        for version in [entry["name"] for entry in crd.get("versions") or ()] or [crd["version"]]
    ]
    annotated = str((bundle.csv["metadata"].get("annotations") or {}).get("olm.properties") or "").encode()
    listed = [document.value for document in parse_documents(annotated, "The annotation olm.properties")]
    return _facts(files, bundle.csv, bundle.package, [*provided, *listed])
