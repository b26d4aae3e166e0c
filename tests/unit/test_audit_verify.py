"""Each kind of tampering is caught, and what a crash or retention leaves is not taken for it."""

import asyncio
import copy
import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clubhaul.audit.anchor import Head, seal
from clubhaul.audit.verify import Verifier
from clubhaul.digests import canonical, short
from tests.support.histories import Copy, leaves
from tests.support.in_process import clubhaul

ORIGINAL = Copy.of()


@pytest.fixture
def history():
    return fresh()


def fresh():
    return Copy(ORIGINAL.origin, copy.deepcopy(ORIGINAL.log), ORIGINAL.objects)


def findings(history, noted=None):
    async def read():
        verifier = Verifier(history.origin)
        async for entry in history.entries():
            verifier.add(entry)
        return verifier.findings(noted)

    return asyncio.run(read())


def faults(history):
    return {finding.kind for finding in findings(history) if finding.fault}


def notes(history):
    assert not faults(history)
    return [finding.kind for finding in findings(history)]


def sealed(event):
    return event | {"id": seal(event)}


def set_head(history, **changes):
    anchor = history.origin.anchor
    history.origin = replace(history.origin, anchor=anchor.with_head(replace(anchor.heads[-1], **changes)))


def successor(last, **chain):
    link = last["data"]["chain"] | {"position": last["data"]["chain"]["position"] + 1, "prior": last["id"]}
    return sealed(last | {"data": last["data"] | {"chain": link | {"priorTime": last["time"]} | chain}})


def test_an_untouched_history_has_no_finding(history):
    assert findings(history) == []


@settings(max_examples=150)
@given(st.data())
def test_any_change_to_any_decision_is_a_fault(data):
    history = fresh()
    target = history.decisions[data.draw(st.integers(0, len(history.decisions) - 1))]
    event = target
    *parents, key = data.draw(st.sampled_from(leaves(target)))
    for parent in parents:
        target = target[parent]
    target[key] = data.draw(st.sampled_from(["other", 7, -1, None, [], {}]).filter(lambda new: new != target[key]))
    if data.draw(st.booleans()) and key != "id":
        event["id"] = seal(event)
    history.log = [("clubhaul.v1.resolution.decided.x", canonical(e)) if unroutable(e) else e for e in history.log]
    assert faults(history) - {"misfiled", "undecided"}


def unroutable(event):
    return not (isinstance(event["type"], str) and isinstance(event["subject"], str))


def test_a_changed_decision_is_named(history):
    history.decisions[2]["data"]["explanation"] = "Nothing to see."
    (found,) = findings(history)
    assert found.kind == "changed"
    assert short(history.decisions[2]["id"]) in found.message


def test_a_chain_hashed_anew_from_a_change_onwards_differs_from_the_anchor(history):
    history.decisions[2]["data"]["explanation"] = "Nothing to see."
    renamed = {}
    for place, event in enumerate(history.log):
        text = json.dumps(event)
        for old, new in renamed.items():
            text = text.replace(old, new)
        history.log[place] = event = json.loads(text)
        if "chain" in event["data"]:
            renamed[event["id"]] = event["id"] = seal(event)
    assert faults(history) == {"changed"}


@pytest.mark.parametrize("place", range(len(ORIGINAL.decisions) - 1))
def test_a_missing_decision(history, place):
    history.log.remove(history.decisions[place])
    assert faults(history) - {"undecided"} == {"missing"}
    assert f"Decision {place + 1} is missing" in findings(history)[0].message


def test_reordered_decisions(history):
    first, second = (history.log.index(event) for event in history.decisions[:2])
    history.log[first], history.log[second] = history.log[second], history.log[first]
    assert faults(history) - {"undecided"} == {"reordered"}


@pytest.mark.parametrize("place", [0, 5, -1])
def test_a_cut_off_tail(history, place):
    del history.log[history.log.index(history.decisions[place]) :]
    assert faults(history) == {"cut-off"}


def test_a_tail_cut_off_with_its_anchor_needs_a_head_noted_elsewhere(history):
    *_, kept, cut = history.decisions
    del history.log[history.log.index(cut) :]
    set_head(history, length=len(history.decisions), id=kept["id"])
    assert findings(history) == findings(history, short(kept["id"])) == []
    assert [found.kind for found in findings(history, cut["id"])] == ["missing"]


@pytest.mark.parametrize(
    ("field", "why"), [("decision", "has no decision"), ("version", "which chose"), ("uid", "another extension")]
)
def test_a_pivot_that_no_decision_called_for(history, field, why):
    pivot = history.find("pivot.completed")[0]
    history.log.append(pivot | {"id": "made-up", "data": pivot["data"] | {field: "6.6.6"}})
    (found,) = findings(history)
    assert (found.kind, found.fault) == ("undecided", True)
    assert why in found.message


def test_the_pivot_of_content_without_a_version(history):
    last, pivot = copy.deepcopy(history.decisions[-1]), history.find("pivot.started")[0]
    last["data"]["choice"]["bundle"] = {"package": "", "name": "manifests", "version": ""}
    decided = successor(last)
    data = pivot["data"] | {"decision": decided["id"], "uid": decided["data"]["uid"], "version": "0.0.0"}
    history.log += [decided, pivot | {"subject": decided["subject"], "data": data}]
    set_head(history, id=decided["id"], length=len(history.decisions))
    assert findings(history) == []


def test_a_well_formed_decision_that_the_resolver_did_not_make(history):
    forged, pivot = successor(history.decisions[-1]), history.find("pivot.started")[0]
    history.log += [forged, pivot | {"data": pivot["data"] | {"decision": forged["id"]}}]
    assert faults(history) == {"unchained", "undecided"}


def test_a_forged_decision_cannot_excuse_another(history):
    first = successor(history.decisions[-1])
    history.log += [first, successor(history.decisions[-1], interrupted=[first["id"]])]
    assert [found.kind for found in findings(history)] == ["unchained", "unchained"]


def test_an_event_hidden_under_another_subject(history):
    history.log[-1] = ("clubhaul.v1.bundle.failed.elsewhere", canonical(history.log[-1]))
    assert faults(history) == {"misfiled"}


def test_no_anchor(history):
    history.origin = replace(history.origin, anchor=None)
    assert faults(history) == {"unanchored"}


def test_what_a_crash_leaves_is_no_fault(history):
    last = history.decisions[-1]
    orphan = successor(last)
    set_head(history, pending=(orphan["id"],))
    assert notes(history) == []
    history.log.append(orphan)
    assert notes(history) == ["interrupted"]
    history.log += [again := successor(last, interrupted=[orphan["id"]]), again]
    set_head(history, pending=(), id=again["id"], length=again["data"]["chain"]["position"])
    assert notes(history) == ["repeated", "interrupted"]


def test_junk_is_noted(history):
    history.log += [("clubhaul.v1.resolution.decided.x", body) for body in (b"\xff", b"", b"[" * 100_000)]
    assert notes(history) == ["unreadable"] * 3


@pytest.mark.parametrize("place", [1, 7, len(ORIGINAL.decisions) - 1])
def test_only_decisions_older_than_the_retention_may_be_gone(history, place):
    gone = history.decisions[place]
    del history.log[: history.log.index(gone) + 1]
    time = datetime.fromisoformat(gone["time"])
    history.origin = replace(history.origin, retention_seconds=86400, time=time + timedelta(hours=25))
    assert set(notes(history)) - {"earlier"} == {"expired"}
    history.origin = replace(history.origin, time=time + timedelta(hours=23))
    assert faults(history) & {"missing", "cut-off"}


def test_a_lost_history_is_a_fault_until_it_is_accepted(history, tmp_path):
    anchor = history.origin.anchor
    history.origin = replace(history.origin, anchor=replace(anchor, heads=(Head("old", 3, "x"), *anchor.heads)))
    export = history.save(tmp_path / "export.zip")
    (found,) = json.loads(clubhaul("audit", "verify", "--from", export, "-o", "json", expect=1).stdout)["findings"]
    assert found["kind"] == "lost"
    assert "accepted" in clubhaul("audit", "verify", "--from", export, "--accept", found["id"]).stdout
