"""Walk two structural schemas side by side, and find where the new one takes less than the old."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clubhaul.crds.findings import Change, Each, Finding, Path
from clubhaul.crds.keywords import added_rules, brief, tightenings, type_name, types_of, unique_by
from clubhaul.documents import Object

KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
ANYTHING: Object = {KEEPS_UNKNOWN: True}
# The API server keeps these in every resource, whatever the schema says.
RESOURCE_FIELDS = ("apiVersion", "kind", "metadata")


def unnamed(schema: Object) -> Object | None:
    """The schema of the members that `properties` does not name. None when they are pruned."""
    extra = schema.get("additionalProperties")
    if isinstance(extra, dict):
        return extra
    return ANYTHING if extra or schema.get(KEEPS_UNKNOWN) else None


@dataclass(frozen=True)
class Comparison:
    """One place in two schemas. It yields each finding with whether it is only a doubt."""

    crd: str
    version: str
    path: Path = ()
    doubtful: bool = False

    def compare(self, old: Object, new: Object) -> Iterator[tuple[Finding, bool]]:
        if old == new:
            return
        types = types_of(old)
        if not types <= types_of(new):
            message = f"the type changes from {type_name(old)} to {type_name(new)}"
            yield self._found(Change.TYPE, message, old, {"type": sorted(types_of(new))})
            types &= types_of(new)
            if not types:
                return
        if old.get("nullable") and not new.get("nullable"):
            yield self._found(Change.NULLABLE, "null is no longer allowed", old, {})
        for message, keywords in tightenings(old, new):
            yield self._found(Change.CONSTRAINT, message, old, keywords)
        for rule in added_rules(old, new):
            message = f"a CEL rule is added or changed, {brief(' '.join(rule['rule'].split()))}"
            yield self._found(Change.RULE, message, old, {"rule": rule, "schema": new})
        if "object" in types:
            yield from self._members(old, new)
        if "array" in types:
            yield from self._items(old, new)

    def _members(self, old: Object, new: Object) -> Iterator[tuple[Finding, bool]]:
        before, after = old.get("properties") or {}, new.get("properties") or {}
        old_rest, new_rest = unnamed(old), unnamed(new)
        resource = not self.path or new.get(EMBEDDED)
        for name in sorted({*before, *after}):
            if resource and name in RESOURCE_FIELDS:
                if name == "metadata":
                    yield from self._into(name).compare(*(_metadata(side.get(name)) for side in (before, after)))
                continue
            was, now = before.get(name, old_rest), after.get(name, new_rest)
            if was is not None and now is None:
                yield self._into(name)._found(Change.REMOVED, "the field is removed, so its values are lost", was, {})
            elif was is not None and now is not None:
                yield from self._into(name, doubtful=was is ANYTHING).compare(was, now)
        for name in sorted(set(new.get("required") or ()) - set(old.get("required") or ())):
            if (after.get(name) or {}).get("default") is None and not (resource and name in RESOURCE_FIELDS):
                yield self._into(name)._found(Change.REQUIRED, "the field becomes required, with no default", {}, {})
        if old_rest is not None and new_rest is None:
            kept = [*after, *before, *(RESOURCE_FIELDS if resource else ())]
            yield self._found(Change.PRUNED, "fields that the schema does not name are now dropped", {}, {"kept": kept})
        elif old_rest is not None and new_rest is not None:
            yield from self._into(Each.VALUE).compare(old_rest, new_rest)

    def _items(self, old: Object, new: Object) -> Iterator[tuple[Finding, bool]]:
        was, now = unique_by(old), unique_by(new)
        # Items that differ in some keys also differ in more keys, and as wholes.
        if now is not None and not (was is not None and (not now or (was and was <= now))):
            message = f"items must now be unique{' by ' + ', '.join(sorted(now)) if now else ''}"
            yield self._found(Change.UNIQUE, message, old, {"keys": sorted(now)})
        yield from self._into(Each.ITEM).compare(_item(old), _item(new))

    def _into(self, step: str | Each, doubtful: bool = False) -> "Comparison":
        return replace(self, path=(*self.path, step), doubtful=self.doubtful or doubtful)

    def _found(self, change: Change, message: str, before: Object, after: Object) -> tuple[Finding, bool]:
        return Finding(self.crd, self.version, self.path, change, message, before, after), self.doubtful


def _item(schema: Object) -> Object:
    item: Object = schema.get("items") or ANYTHING
    # On a list, the marker applies to the items.
    return item | ANYTHING if schema.get(KEEPS_UNKNOWN) else item


def _metadata(schema: Object | None) -> Object:
    """A schema can restrict only the names in metadata, and prunes nothing there."""
    given = (schema or {}).get("properties") or {}
    names = {name: {"type": "string"} | given.get(name, {}) for name in ("name", "generateName")}
    return {"type": "object", "properties": names}
