"""What a support archive and a quoted message leave out."""

import json

import pytest

from clubhaul.doctor.support_archive import redacted
from clubhaul.kube.sensitive import Sensitive

EXTENSION = {
    "metadata": {"name": "lantern", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "secret-0"}},
    "spec": {
        "namespace": "lights",
        "config": {
            "inline": {"db": {"password": "secret-1", "pin": 987654321, "host": "lights"}, "watchNamespace": "decks"}
        },
        "install": {"patches": [{"patch": "- {op: add, path: /data/key, value: secret-2}"}]},
        "rollback": {"configuration": {"inline": {"key": "-----BEGIN-----\nsecret-3\n"}}},
    },
}


def test_configuration_keeps_its_shape():
    shown = redacted(EXTENSION)
    assert "secret" not in json.dumps(shown)
    assert shown["spec"]["config"]["inline"] == {
        "db": {"password": "***", "pin": "***", "host": "***"},
        "watchNamespace": "decks",
    }


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("lantern in lights: 'secret-1', secret-2 and 987654321.", "lantern in lights: '***', *** and ***."),
        ("the line secret-3, or c2VjcmV0LTE=", "the line ***, or ***"),
        ("db.password begins with 9876543", "db.password begins with ***"),
        ("ports[7] is 7, and not 17 or [7]", "ports[7] is ***, and not 17 or [***]"),
        (
            '[a: Invalid value: {"b": ["c: ]"]}: too big, d: Duplicate value: 5]',
            "[a: Invalid value: ***: too big, d: Duplicate value: ***]",
        ),
        ('a: Unsupported value: "b\\": c": supported values: "d"', 'a: Unsupported value: ***: supported values: "d"'),
    ],
)
def test_what_others_say_loses_the_values_and_keeps_the_rule(said, shown):
    sensitive, spec = Sensitive(), EXTENSION["spec"]
    sensitive.note_object({"metadata": {"name": "lantern", "namespace": "lights"}})
    sensitive.note_configuration(spec["config"]["inline"] | {"port": 7}, [spec["install"]["patches"][0]["patch"]])
    sensitive.note_configuration(spec["rollback"]["configuration"]["inline"], [])
    assert sensitive.hide(said) == shown


def test_logins_queries_and_variables_are_masked_anywhere():
    pinned = f"r.example/op:1@sha256:{'a' * 64}"
    texts = ["get https://h.example/a.tgz?token=secret failed", "nats://u:secret@h:4222", "u:secret@r.example/op:1"]
    variables = [{"name": "HTTPS_PROXY", "value": "secret"}]
    shown = json.dumps(redacted([texts, {"env": variables}, pinned, "by reviewer@example.com"]))
    assert "secret" not in shown
    assert all(
        kept in shown for kept in ("https://h.example/a.tgz failed", "HTTPS_PROXY", pinned, "reviewer@example.com")
    )


def test_a_query_goes_also_from_an_address_with_no_scheme():
    assert redacted({"ref": "registry.example/a:1?private_token=hunter2"}) == {"ref": "registry.example/a:1"}
