"""Within v1, fields are only added. Each release's schemas are kept, and today's are compared with them."""

import copy
import json

import jsonschema_rs
import pytest

from clubhaul.events import Event, Fact
from clubhaul_dev.contracts import event_schema
from tests.support.data import ROOT
from tests.support.histories import RELEASES, Copy

PROSE = {"title", "description", "examples", "$defs", "x-kubernetes-validations"}
SCHEMAS = {name: event_schema(kind) for name, kind in Fact.KINDS.items()}
releases = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def inlined(schema, root):
    if isinstance(schema, list):
        return [inlined(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return inlined(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    return {key: inlined(value, root) for key, value in schema.items()}


def breaks(old, new, path):
    """What would fail an old reader of new events, or a new reader of old ones."""
    for key in sorted((old.keys() | new.keys()) - PROSE):
        before, after = old.get(key), new.get(key)
        if key == "properties":
            for name, field in (before or {}).items():
                if name in (after or {}):
                    yield from breaks(field, after[name], f"{path}.{name}")
                else:
                    yield f"{path}.{name} is gone"
        elif key == "required":
            for name in sorted(set(before or ()) ^ set(after or ())):
                yield f"{path}.{name} is {'now' if name in (after or ()) else 'no longer'} required"
        elif key == "enum" and before and after:
            yield from (f"{path} no longer takes {value}" for value in before if value not in after)
        elif key in ("items", "additionalProperties") and isinstance(before, dict) and isinstance(after, dict):
            yield from breaks(before, after, f"{path}[]")
        elif key == "anyOf" and before and len(before) == len(after or ()):
            for pair in zip(before, after, strict=True):
                yield from breaks(*pair, path)
        elif before != after:
            yield f"{path} has another {key}"


def breaking_changes(old, new):
    gone = [f"{name} is gone" for name in old if name not in new]
    pairs = [(name, inlined(old[name], old[name]), inlined(new[name], new[name])) for name in old if name in new]
    return gone + [found for name, before, after in pairs for found in breaks(before, after, name)]


@releases
def test_no_schema_breaks_what_a_release_promised(release):
    assert not breaking_changes(json.loads((release / "schemas.json").read_text()), SCHEMAS)


@releases
def test_the_events_of_a_release_are_still_valid(release):
    validators = {name: jsonschema_rs.validator_for(schema) for name, schema in SCHEMAS.items()}
    for event in Copy.of(release / "history.zip").log:
        validators[event["type"]].validate(event)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda data, defs: data["properties"].pop("previous"), "data.previous is gone"),
        (lambda data, defs: data["properties"]["uid"].update(type="integer"), "data.uid has another type"),
        (lambda data, defs: data["properties"]["uid"].update(maxLength=3), "data.uid has another maxLength"),
        (lambda data, defs: data["required"].remove("uid"), "data.uid is no longer required"),
        (lambda data, defs: data["required"].append("chain"), "data.chain is now required"),
        (lambda data, defs: defs["Link"]["properties"].pop("prior"), "data.chain.prior is gone"),
        (lambda data, defs: data["properties"].update(note={"type": "string"}), None),
        (lambda data, defs: data["properties"]["uid"].update(description="Other words."), None),
    ],
)
def test_breaking_changes_are_told_from_additions(change, found):
    name, changed = "dev.clubhaul.resolution.decided.v1", copy.deepcopy(SCHEMAS)
    change(changed[name]["properties"]["data"], changed[name]["$defs"])
    assert breaking_changes(SCHEMAS, changed) == ([f"{name}.{found}"] if found else [])


def test_dropping_a_type_is_breaking():
    assert len(breaking_changes(SCHEMAS, {})) == len(SCHEMAS)


@pytest.mark.parametrize("kind", Fact.KINDS.values(), ids=lambda kind: kind.TOPIC)
def test_each_type_has_a_valid_example(kind):
    path = ROOT / f"contracts/examples/{kind.TOPIC}.v1.json"
    assert path.exists(), "bring it about in tests/support/voyage.py, and run `make record-release`"
    example = json.loads(path.read_text())
    jsonschema_rs.validate(SCHEMAS[kind.event_type()], example)
    assert Event.model_validate(example).fact(kind).summary()
