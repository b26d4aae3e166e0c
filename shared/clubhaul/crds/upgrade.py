"""Compare two releases of a CRD with no cluster: could an object that is valid today break or lose data?"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from clubhaul.crds.findings import Change, Finding, Report
from clubhaul.crds.schemas import ANYTHING, Comparison
from clubhaul.documents import Object, read_documents
from clubhaul.errors import InputError

Source = str | os.PathLike[str] | Mapping[str, Any]


def check_crd_upgrade(old: Source, new: Source) -> Report:
    """Compare CRDs given as dicts or as files. Files may hold several, which are paired by name."""
    before, after = _read(old, "The old CRD"), _read(new, "The new CRD")
    if missing := sorted(set(before) - set(after)):
        raise InputError(
            f"{_label(new, 'The new CRD')} defines {', '.join(sorted(after))} but not {', '.join(missing)}. "
            "Give two releases of the same CRDs."
        )
    reports = [compare_crds(before[name], after[name]) for name in sorted(before)]
    return Report(tuple(f for r in reports for f in r.findings), tuple(f for r in reports for f in r.doubts))


def compare_crds(old: Object, new: Object) -> Report:
    name = old["metadata"]["name"]
    try:
        found = dict(_compare(name, old, new))
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
        raise InputError(f"The CRD {name} cannot be compared: {cause}. Check it with kubectl --dry-run.") from None
    return Report(tuple(f for f in found if not found[f]), tuple(f for f in found if found[f]))


def storage_version(crd: Object) -> str:
    for version in crd["spec"]["versions"]:
        if version.get("storage"):
            return str(version["name"])
    raise KeyError("storage")


def converts_by_webhook(crd: Object) -> bool:
    return (crd["spec"].get("conversion") or {}).get("strategy") == "Webhook"


def _compare(name: str, old: Object, new: Object) -> Iterator[tuple[Finding, bool]]:
    for change, was, now in (
        (Change.SCOPE, old["spec"]["scope"], new["spec"]["scope"]),
        (Change.KIND, old["spec"]["names"]["kind"], new["spec"]["names"]["kind"]),
    ):
        if was != now:
            yield Finding(name, "", (), change, f"the {change} changes from {was} to {now}"), False
    before, after = _schemas(old), _schemas(new)
    stored_in, stores_in = storage_version(old), storage_version(new)
    recorded = (old.get("status") or {}).get("storedVersions")
    # A file has no history, and a version that is still served was usually the storage version once.
    stored = {stored_in, *(recorded or (v["name"] for v in old["spec"]["versions"] if v.get("served")))}
    for version in sorted(stored - set(after)):
        message = "this stored version is removed"
        if not recorded and version != stored_in:
            message = "this served version is removed, and no status.storedVersions shows that nothing is stored in it"
        yield Finding(name, version, (), Change.STORED_VERSION, message), False
    for version in before:
        if version in after:
            yield from Comparison(name, version).compare(before[version], after[version])
    if stored_in != stores_in and not converts_by_webhook(new):
        for finding, doubtful in Comparison(name, stored_in).compare(before[stored_in], after[stores_in]):
            message = f"in the new storage version {stores_in}, which has no conversion webhook, {finding.message}"
            yield replace(finding, message=message), doubtful


def _schemas(crd: Object) -> dict[str, Object]:
    if crd["spec"].get("preserveUnknownFields"):
        return {v["name"]: _keeping_all(_schema(v)) for v in crd["spec"]["versions"]}
    return {v["name"]: _schema(v) for v in crd["spec"]["versions"]}


def _schema(version: Object) -> Object:
    return (version.get("schema") or {}).get("openAPIV3Schema") or {"type": "object"} | ANYTHING


def _keeping_all(schema: Object) -> Object:
    """Spell out the CRD-wide switch that turns pruning off."""
    kept = schema | ANYTHING if schema.get("type") == "object" else dict(schema)
    if schema.get("properties"):
        kept["properties"] = {name: _keeping_all(member) for name, member in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            kept[key] = _keeping_all(schema[key])
    return kept


def _label(source: Source, fallback: str) -> str:
    return fallback if isinstance(source, Mapping) else os.fspath(source)


def _read(source: Source, fallback: str) -> dict[str, Object]:
    label = _label(source, fallback)
    values = [dict(source)] if isinstance(source, Mapping) else [d.value for d in read_documents(Path(source))]
    crds: dict[str, Object] = {}
    for value in values:
        items = value.get("items") if isinstance(value, dict) else None
        for obj in items if isinstance(items, list) else [value]:
            if not isinstance(obj, dict) or obj.get("kind") != "CustomResourceDefinition":
                continue
            name = obj["metadata"].get("name") if isinstance(obj.get("metadata"), dict) else None
            if not isinstance(name, str):
                raise InputError(f"{label} has a CRD with no metadata.name. Add it.")
            if obj.get("apiVersion") == "apiextensions.k8s.io/v1beta1":
                raise InputError(f"{label}: {name} is a v1beta1 CRD, which Kubernetes has dropped. Convert it to v1.")
            if name in crds:
                raise InputError(f"{label} defines {name} twice. Remove one.")
            crds[name] = obj
    if not crds:
        raise InputError(f"{label} holds no CustomResourceDefinition. Check that it is the right file.")
    return crds
