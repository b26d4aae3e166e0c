"""What the resolver needs to know of a bundle that is in no catalog. It is what a catalog would have said."""

from collections.abc import Iterator
from typing import Any

import msgspec

from clubhaul.catalog.index import Indexer
from clubhaul.catalog.model import Bundle
from clubhaul.content import Files
from clubhaul.documents import Document, Object, parse_documents
from clubhaul.errors import InputError
from clubhaul.render.registry.bundle import RegistryBundle
from clubhaul.render.values import read_small

_UNNAMED = "unnamed"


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


def _declared(files: Files) -> Iterator[Object]:
    yield from _entries(files, "properties")
    for entry in _entries(files, "dependencies"):
        match entry["type"], entry["value"]:
            case "olm.package", {"packageName": str(package), "version": str(versions)}:
                yield _property("olm.package.required", {"packageName": package, "versionRange": versions})
            case ("olm.gvk", {"kind": str(), "version": str()}) | ("olm.label", {"label": str()}):
                yield _property(f"{entry['type']}.required", entry["value"])
            case "olm.constraint", dict():
                yield entry
            case kind, _:
                raise InputError(
                    f"A dependency of type {kind} in metadata/ is unknown or incomplete. Use olm.package (packageName, "
                    "version), olm.gvk (group, version, kind), olm.label (label) or olm.constraint."
                )


def _indexed(name: str, properties: list[Object]) -> Bundle:
    package = next(p["value"] for p in properties if p["type"] == "olm.package").get("packageName")
    distinct = [item for position, item in enumerate(properties) if item not in properties[:position]]
    indexer = Indexer()
    for blob in (
        {"schema": "olm.package", "name": package, "defaultChannel": _UNNAMED},
        {"schema": "olm.channel", "package": package, "name": _UNNAMED, "entries": [{"name": name}]},
        {"schema": "olm.bundle", "package": package, "name": name, "properties": distinct},
    ):
        indexer.add(Document(blob, "Its metadata", 1))
    indexed = indexer.finish()[package]
    if name not in indexed.bundles:
        raise InputError(indexed.problem.replace("Its metadata, line 1: olm.bundle ", ""))
    return indexed.bundles[name]


def named_facts(files: Files, package: str, version: str) -> Bundle:
    own = _property("olm.package", {"packageName": package, "version": version})
    return _indexed(f"{package}.v{version}", [own, *(p for p in _declared(files) if p["type"] != "olm.package")])


def plain_facts(files: Files) -> Bundle:
    """Without an olm.package property it has no package and no name, and the version 0.0.0."""
    for entry in _entries(files, "properties"):
        match entry["type"], entry["value"]:
            case "olm.package", {"packageName": str(package), "version": str(version)} if package:
                return named_facts(files, package, version)
            case "olm.package", _:
                raise InputError("The olm.package property in metadata/ needs a packageName and a version. Add them.")
    facts = named_facts(files, _UNNAMED, "0.0.0")
    others = tuple(p for p in facts.properties if p.type != "olm.package")
    return msgspec.structs.replace(facts, package="", name="", properties=others)


def registry_facts(files: Files, bundle: RegistryBundle) -> Bundle:
    spec, metadata, parsed = bundle.csv.get("spec") or {}, bundle.csv["metadata"], bundle.spec
    own = {"packageName": bundle.package, "version": parsed.version}
    properties = [_property("olm.package", own | ({"release": spec["release"]} if spec.get("release") else {}))]
    crds = [obj["spec"] for obj in bundle.others if obj["kind"] == "CustomResourceDefinition"]
    provided = [
        (crd["group"], version, crd["names"]["kind"])
        for crd in crds
        for version in [entry["name"] for entry in crd.get("versions") or ()] or [crd["version"]]
    ]
    required = [(d.name.partition(".")[2], d.version, d.kind) for d in parsed.customresourcedefinitions.required]
    required += [(d.group, d.version, d.kind) for d in parsed.apiservicedefinitions.required]
    for kind, apis in (("olm.gvk", provided), ("olm.gvk.required", required)):
        properties += [_property(kind, {"group": g, "kind": k, "version": v}) for g, v, k in sorted(apis)]
    annotated = str((metadata.get("annotations") or {}).get("olm.properties") or "").encode()
    listed = [document.value for document in parse_documents(annotated, "The annotation olm.properties")]
    properties += [p for p in (*listed, *_declared(files)) if p["type"] != "olm.package"]
    about = {key: spec[key] for key in ("installModes", "minKubeVersion", "nativeAPIs") if spec.get(key)}
    properties.append(_property("olm.csv.metadata", about | {"labels": metadata.get("labels") or {}}))
    return _indexed(metadata["name"], properties)
