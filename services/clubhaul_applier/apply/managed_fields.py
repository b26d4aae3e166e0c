"""Make fields ours in an object's `managedFields`. An apply removes only those that its manager alone had set."""

from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from typing import Any

from clubhaul.documents import Object
from clubhaul.render.manifests import kind_of

# Like ("f:spec", "f:strategy").
Field = tuple[str, ...]
# The managers of OLM v0, OLM v1, Helm and Flux's Helm. They write nothing but a release.
_INSTALLERS = {"olm", "catalog", "operator-controller", "helm", "helm-controller"}
# These write whole manifests, and people also use them to add a field.
_APPLIERS = {
    *("kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "kubectl-replace"),
    *("before-first-apply", "kustomize-controller", "argocd-controller", "argocd-application-controller"),
}
# What these have beyond the release may be all that there is of someone's data, or guard it.
_HOLD_DATA = {("", kind) for kind in ("Secret", "Namespace", "PersistentVolume", "PersistentVolumeClaim")}
_LABELS = ("f:metadata", "f:labels")


def former_fields(obj: Object, live: Object, manager: str, ignored: Sequence[tuple[str, ...]]) -> dict[int, set[Field]]:
    """The fields of whoever installed the object before us, by the place of their entry."""
    entries = {place: e for place, e in enumerate(_entries(live)) if not e.get("subresource")}
    fields = {place: set(_leaves(entry.get("fieldsV1") or {})) for place, entry in entries.items()}
    spared = [tuple(f"f:{step}" for step in path) for path in ignored]
    ours = next((fields[place] for place, entry in entries.items() if _is_own(entry, manager)), set())

    def named(managers: Collection[str]) -> list[int]:
        return [place for place, entry in entries.items() if entry.get("manager") in managers]

    if ours:
        # Whoever adds to a list item shares its key with us, and whoever installed the object shares more.
        unsure = [tuple(takewhile(lambda step: not step[2:].isdecimal(), path)) for path in spared]
        telling = {field for field in ours if field[-1] not in (".", "f:name") and not _within(field, unsure)}
        # An update gains only the fields that it changes, so one that shares ours was there first.
        updates = {place: fields[place] for place, entry in entries.items() if entry.get("operation") == "Update"}
        sharing = [place for place in (*named(_APPLIERS), *_creator(updates)) if fields[place] & telling]
        former = named(_INSTALLERS) + sharing
    else:
        former = named(_INSTALLERS) or named(_APPLIERS) or _creator(fields)
    taken = {place: fields[place].difference(spared) for place in former}
    if kind_of(obj) in _HOLD_DATA:
        taken = {place: {f for f in found if f in ours or _sets(obj, _stored(f))} for place, found in taken.items()}
    # A renewal puts the new authority in with a patch, which would keep its webhook alive.
    # A takeover does so with the owner labels, which would outlast a move to the other API.
    patches = (place for place in named([manager]) if not _is_own(entries[place], manager))
    taken |= {place: {f for f in fields[place] if f[-1] == "f:caBundle" or f[:2] == _LABELS} for place in patches}
    return {place: found for place, found in taken.items() if found}


def fields_of(live: Object, manager: str) -> dict[int, set[Field]]:
    entries = ((place, e) for place, e in enumerate(_entries(live)) if not e.get("subresource"))
    return {place: set(_leaves(e.get("fieldsV1") or {})) for place, e in entries if e.get("manager") == manager}


def claimed(live: Object, fields: dict[int, set[Field]], manager: str) -> list[Object]:
    """The entries, with these fields moved from their places to our own."""
    entries = deepcopy(_entries(live))
    if not (own := next((entry for entry in entries if _is_own(entry, manager)), None)):
        own = {"manager": manager, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
        entries.append(own)
    held = set(_leaves(own.get("fieldsV1") or {}))
    for place, moved in fields.items():
        rest = (f for f in _leaves(entries[place].get("fieldsV1") or {}) if not _within(f, moved))
        entries[place]["fieldsV1"] = _tree(list(rest))
        held |= moved
    own["fieldsV1"] = _tree(held)
    return [entry for entry in entries if entry.get("fieldsV1")]


def _entries(live: Object) -> list[Object]:
    return live["metadata"].get("managedFields") or []


def _is_own(entry: Object, manager: str) -> bool:
    return (entry.get("manager"), entry.get("operation"), entry.get("subresource")) == (manager, "Apply", None)


def _creator(fields: dict[int, set[Field]]) -> list[int]:
    """Under a name that we do not know, it is the one with the most fields. Labels and keys are anyone's to add."""
    anyones = ("f:metadata", "f:data", "f:binaryData", "f:stringData", "f:secrets", "f:imagePullSecrets")
    sizes = {place: sum(field[0] not in anyones for field in found) for place, found in fields.items()}
    return [max(sizes, key=sizes.__getitem__)] if any(sizes.values()) else []


def _stored(field: Field) -> Field:
    return ("f:data", *field[1:]) if field[0] == "f:stringData" else field


def _sets(value: Any, field: Field) -> bool:
    return not field or (isinstance(value, dict) and field[0][2:] in value and _sets(value[field[0][2:]], field[1:]))


def _within(field: Field, others: Collection[Field]) -> bool:
    return any(field[:length] in others for length in range(1, len(field) + 1))


def _leaves(tree: Object, at: Field = ()) -> Iterator[Field]:
    for key, inner in tree.items():
        yield from _leaves(inner, (*at, key)) if inner else [(*at, key)]


def _tree(fields: Collection[Field]) -> Object:
    """A field that is also the parent of others is marked with a dot, and only then."""
    tree: Object = {}
    members = {field[:-1] if field[-1] == "." else field for field in fields}
    for field in sorted(members, key=len, reverse=True):
        node = tree
        for key in field:
            node = node.setdefault(key, {})
        if node:
            node["."] = {}
    return tree
