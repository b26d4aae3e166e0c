import re

import pytest

from clubhaul.audit.history import Entry
from clubhaul.errors import InputError
from clubhaul_forwarder.config import read_config
from clubhaul_forwarder.senders import sender_for
from tests.support.data import ROOT
from tests.support.histories import Copy, stored

HOOK = "name: a, webhook: 'https://hooks.example/s3cr3t'"


def read(tmp_path, text):
    (path := tmp_path / "config.yaml").write_text(text)
    return read_config(path)


def test_the_example_in_the_manual(tmp_path):
    config = read(
        tmp_path, re.search(r"```yaml\n(sinks:.*?)```", (ROOT / "docs/guides/events.md").read_text(), re.S)[1]
    )
    assert all(map(sender_for, config.sinks))
    assert config.archive.trim_after_days == 365


def test_a_sink_takes_the_types_and_extensions_that_it_names(tmp_path):
    (sink,) = read(tmp_path, f"sinks: [{{{HOOK}, types: [pivot.failed, catalog], extensions: ['b*', harbour]}}]").sinks
    events = [Entry.read(1, *stored(event)).event for event in Copy.of().log]
    assert [(event.topic, event.subject) for event in events if sink.wants(event)] == [("pivot.failed", "buoy")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "0 documents"),
        ("sinks: []", "give sinks"),
        (f"sinks: [{{{HOOK}, type: [pivot]}}]", "types"),
        (f"sinks: [{{{HOOK}, types: [pivot.fail]}}]", "no event type"),
        (f"sinks: [{{{HOOK}}}, {{{HOOK}}}]", "same name"),
        (f"sinks: [{{{HOOK}, apprise: 'json://s3cr3t'}}]", "either webhook"),
        (f'sinks: [{{{HOOK}, headers: {{A: "s3cr3t\\nB: c"}}}}]', "headers"),
        ("sinks: [{name: a, webhook: 'ftp://s3cr3t'}]", "webhook"),
        ("sinks: [{name: a, webhook: 'https://s3cr3t}]", "line"),
        ("archive: {to: 's3://id:s3cr3t@bucket'}", "archive.to"),
        ("trimAfterDays: 1\narchive: {to: /archives}", "archive"),
    ],
)
def test_a_fault_is_named_and_no_secret_is(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        read(tmp_path, text)
    assert "config.yaml" in str(raised.value)
    assert "s3cr3t" not in str(raised.value)
