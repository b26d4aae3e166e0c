import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema_rs import Draft4Validator

from clubhaul import ClubhaulError, check_crd_upgrade
from clubhaul.crds import harm

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DATE = TEXT | {"format": "date"}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def record(required=(), **members):
    return {"type": "object", "properties": members, "required": list(required)}


def many(item, **more):
    return {"type": "array", "items": item, **more}


def ruled(rule, **more):
    return WHOLE | rules(rule, **more)


def rules(rule, **more):
    return {"x-kubernetes-validations": [{"rule": rule, **more}]}


def version(name, spec, storage=True, served=True):
    return {"name": name, "served": served, "storage": storage, "schema": {"openAPIV3Schema": record(spec=spec)}}


def crd(*versions, stored=None, **more):
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "knots.rigging.example"},
        "spec": {"scope": "Namespaced", "names": {"kind": "Knot"}, "versions": list(versions), **more},
        "status": {"storedVersions": stored},
    }


def check(old, new):
    return check_crd_upgrade(crd(version("v1", old)), crd(version("v1", new)))


@pytest.mark.parametrize(
    ("old", "new", "field", "hurt", "unhurt"),
    [
        (record(a=TEXT, b=TEXT), record(a=TEXT), "spec.b", {"b": ""}, {"a": "x"}),
        (record(a=TEXT | {"default": "x"}), record(), "spec.a", {"a": "y"}, {"a": "x"}),
        (many(record(a=TEXT)), many(record()), "spec[*].a", [{}, {"a": "x"}], [{}]),
        (record(a=TEXT), record(a=WHOLE), "spec.a", {"a": "1"}, {}),
        ({"type": "number"}, WHOLE, "spec", 1.5, 2),
        ({"x-kubernetes-int-or-string": True}, TEXT, "spec", 1, "1"),
        (record(a=TEXT), record(["a"], a=TEXT), "spec.a", {}, {"a": "x"}),
        (record(), record(["a"], a=TEXT), "spec.a", {}, None),
        (TEXT, TEXT | {"enum": ["a"]}, "spec", "b", "a"),
        (TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["a", "c"]}, "spec", "b", "a"),
        (WHOLE, WHOLE | {"minimum": 0}, "spec", -1, 0),
        (WHOLE | {"maximum": 5}, WHOLE | {"maximum": 5, "exclusiveMaximum": True}, "spec", 5, 4),
        (WHOLE | {"multipleOf": 2}, WHOLE | {"multipleOf": 4}, "spec", 6, 8),
        (TEXT, TEXT | {"maxLength": 0}, "spec", "a", ""),
        (many(TEXT), many(TEXT, minItems=1), "spec", [], ["a"]),
        (TEXT, TEXT | {"pattern": "^a+$"}, "spec", "ab", "aa"),
        (TEXT, TEXT | {"format": "date-time"}, "spec", "soon", "2030-01-01T00:00:00Z"),
        (WHOLE | {"format": "int64"}, WHOLE | {"format": "int32"}, "spec", 2**31, 1),
        (record(a=TEXT | {"nullable": True}), record(a=TEXT), "spec.a", {"a": None}, {"a": "x"}),
        (record(a=WHOLE), record(a=ruled("self.frobnicate()")), "spec.a", {"a": 1}, {}),
        (WHOLE, ruled("self % 2 == 1"), "spec", 2, 3),
        (
            record(a=WHOLE),
            record(a=WHOLE) | rules("!has(self.a) || self.a >= oldSelf.a && self.a > 1"),
            "spec",
            {"a": 1},
            {},
        ),
        (record(**{"a-b": WHOLE}), record(**{"a-b": WHOLE}) | rules("!has(self.a__dash__b)"), "spec", {"a-b": 1}, {}),
        (record(), record(a=WHOLE | {"default": 2}) | rules("self.a == 2"), "spec", {"a": 1}, {}),
        (record(a=DATE), record(a=DATE) | rules("!has(self.a) || self.a != ''"), "spec", {"a": "2030-01-01"}, {}),
        (OPEN, record(a=OPEN | {"type": None}), "spec", {"b": 1}, {"a": 1}),
        (
            record() | {"additionalProperties": TEXT},
            record() | {"additionalProperties": WHOLE},
            "spec.*",
            {"k": ""},
            {},
        ),
        (many(TEXT), many(TEXT, **{"x-kubernetes-list-type": "set"}), "spec", ["a", "a"], ["a", "b"]),
        (record(a=TEXT), record(a=TEXT) | {"anyOf": [{"required": ["a"]}]}, "spec", {}, {"a": "x"}),
    ],
)
def test_an_unsafe_change_names_its_field_and_hurts_only_some_objects(old, new, field, hurt, unhurt):
    (finding,) = check(old, new).findings
    assert str(finding).startswith(f"knots.rigging.example v1 {field}: ")
    assert harm(finding, {"spec": hurt})
    assert not harm(finding, {"spec": unhurt})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TEXT, TEXT | {"description": "x", "default": "y", "nullable": True}),
        (record(), record(a=record(["b"], b=TEXT))),
        (record(a=TEXT), record(["a"], a=TEXT | {"default": ""})),
        (record(a=TEXT), OPEN),
        (record(a=TEXT), {"type": "object", "additionalProperties": TEXT}),
        (WHOLE, {"type": "number"}),
        (WHOLE, {"x-kubernetes-int-or-string": True, "anyOf": [WHOLE, TEXT]}),
        (WHOLE | {"minimum": 0, "exclusiveMinimum": True}, WHOLE | {"minimum": 1}),
        (WHOLE | {"format": "int32"}, WHOLE | {"format": "int64"}),
        (TEXT | {"enum": ["a"], "pattern": "a"}, TEXT | {"enum": ["b", "a"], "minLength": 0}),
        (ruled("self  > 1", message="a"), ruled("self > 1", message="b")),
        (
            record(a=TEXT) | {"oneOf": [{"required": ["a"]}]},
            record(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        ),
    ],
)
def test_a_safe_change(old, new):
    assert check(old, new).findings == ()


def test_naming_a_field_of_a_free_form_object_is_safe_until_someone_has_used_the_name():
    report = check(OPEN, OPEN | record(a=WHOLE))
    assert report.safe
    assert [harm(doubt, {"spec": {"a": "x"}}) for doubt in report.doubts] == ["spec.a would be invalid"]


def test_versions():
    both = [version("v1", TEXT, storage=False), version("v2", TEXT)]
    last = crd(version("v2", TEXT))
    assert check_crd_upgrade(crd(*both, stored=["v2"]), last).safe
    assert not check_crd_upgrade(crd(*both, stored=["v1", "v2"]), last).safe
    assert not check_crd_upgrade(crd(*both), last).safe
    assert not check_crd_upgrade(last, crd(version("v2", TEXT), scope="Cluster")).safe
    moved = [version("v2", TEXT, storage=False), version("v3", WHOLE)]
    assert "storage version v3" in check_crd_upgrade(last, crd(*moved)).explain()
    assert check_crd_upgrade(last, crd(*moved, conversion={"strategy": "Webhook"})).safe


bounds = st.fixed_dictionaries(
    {"type": st.sampled_from(["integer", "number"]), "minimum": st.integers(-2, 2), "maximum": st.integers(0, 4)},
    optional={
        "exclusiveMinimum": st.booleans(),
        "exclusiveMaximum": st.booleans(),
        "multipleOf": st.integers(1, 4),
        "enum": st.lists(st.integers(-2, 4), min_size=1, unique=True),
    },
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(bounds, bounds)
def test_a_value_is_hurt_exactly_when_a_validator_refuses_it(old, new):
    findings = check(old, new).findings
    for value in filter(Draft4Validator(old).is_valid, [*range(-3, 6), -0.5, 0.5, 2.5]):
        assert any(harm(f, {"spec": value}) for f in findings) != Draft4Validator(new).is_valid(value)


@pytest.mark.parametrize("broken", [{}, crd(), crd("v1"), crd(version("v1", {"type": "object", "properties": 3}))])
def test_a_broken_crd_is_an_error_for_users(broken):
    with pytest.raises(ClubhaulError):
        check_crd_upgrade(crd(version("v1", record())), broken)


def test_the_command(tmp_path):
    def run(old, new):
        command = [Path(sys.executable).with_name("clubhaul"), "crd", "check", old, new, "-o", "json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "old").write_text(json.dumps(crd(version("v1", record(a=TEXT)))), encoding="utf-8-sig")
    (tmp_path / "new").write_text(json.dumps(crd(version("v1", record()))))
    unsafe = run("old", "new")
    assert (unsafe.returncode, json.loads(unsafe.stdout)["findings"][0]["field"]) == (1, "spec.a")
    assert run("new", "old").returncode == 0
    assert run("old", "absent").returncode == 2
