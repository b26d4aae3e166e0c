"""A signed history shows any event that was changed, dropped, moved or added, also across trims and new keys."""

import asyncio
import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clubhaul.audit.history import Stretch
from clubhaul.audit.signing import SigningKey, public_pem
from clubhaul.audit.verify import Verifier
from tests.support.histories import EXPORT, KEY, Copy, signed, stored, with_checkpoint
from tests.support.in_process import clubhaul

ORIGINAL = Copy.of()
COUNT, CUT = len(ORIGINAL.log), 25


def findings(history, key=KEY):
    return asyncio.run(Verifier.of(history, [key.public])).findings()


def faults(history, key=KEY):
    return {finding.kind for finding in findings(history, key) if finding.fault}


def test_an_untouched_history_has_no_finding():
    assert findings(signed()) == []


@settings(max_examples=200)
@given(st.data(), st.sampled_from([0, CUT]), st.sampled_from(["byte", "subject", "drop", "move", "copy", "cut"]))
def test_altering_any_one_event_is_caught(data, trimmed, how):
    history = signed(KEY.rotated(), cuts=(CUT,))
    log = history.log = [stored(event) for event in history.log[trimmed:]]
    assert not faults(history)
    place, other = data.draw(st.lists(st.integers(0, len(log) - 1), min_size=2, max_size=2, unique=True))
    address, body = log[place]
    if how == "byte":
        changed = bytearray(body)
        changed[data.draw(st.integers(0, len(body) - 1))] ^= data.draw(st.integers(1, 255))
        log[place] = address, bytes(changed)
    elif how == "subject":
        log[place] = f"{address}x", body
    elif how == "drop":
        del log[place]
    elif how == "move":
        log.insert(other, log.pop(place))
    elif how == "copy":
        log.insert(other, log[place])
    else:
        del log[place:]
    assert faults(history)


@pytest.mark.parametrize(
    ("alter", "kind"),
    [
        (lambda log, at: log[at].update(time="2020-01-01T00:00:00Z"), "changed"),
        (lambda log, at: log.pop(at), "missing"),
        (lambda log, at: log.insert(at + 1, log.pop(at)), "reordered"),
        (lambda log, at: log.insert(at, log[at] | {"id": "made-up"}), "unchained"),
        (lambda log, at: log.append(log[at] | {"id": "made-up"}), "unsigned"),
        (lambda log, at: log.pop(), "cut-off"),
    ],
)
def test_each_kind_is_named_for_an_event_that_is_no_decision(alter, kind):
    history = signed(log=[*ORIGINAL.log, ORIGINAL.find("bundle.unpacked")[0] | {"id": "last"}])
    alter(history.log, history.log.index(history.find("bundle.unpacked")[1]))
    assert [found.kind for found in findings(history)] == [kind]


def test_an_exact_repeat_is_signed_like_any_event():
    history = signed(log=[*ORIGINAL.log, ORIGINAL.log[0]], cuts=(CUT,))
    assert findings(history) == []
    del history.log[:CUT]
    assert not faults(history)


def test_signing_anew_takes_a_trusted_key():
    assert faults(signed(SigningKey.generate())) == {"untrusted"}


def test_a_key_vouches_for_its_successors_and_not_for_those_before():
    third = KEY.rotated().rotated()
    assert (faults(signed(third)), faults(signed(third), third)) == (set(), set())
    assert faults(signed(), third) == {"untrusted"}
    thief = SigningKey.generate()
    claim = replace(third.successions[0], new=thief.public)
    assert faults(signed(SigningKey(thief.private, (claim,)))) == {"untrusted"}


def test_a_cut_or_a_retention_counts_only_if_it_is_signed():
    history = signed()
    del history.log[:CUT]
    history.origin = replace(history.origin, retention_seconds=1, time=history.origin.time + timedelta(days=2))
    assert faults(history) == {"missing"}
    assert faults(with_checkpoint(history, replace(history.origin.checkpoint, cuts=(CUT,)))) == {"changed"}
    expiring = KEY.sign(replace(history.origin.checkpoint, cuts=(), retention_seconds=86400))
    assert not faults(with_checkpoint(history, expiring))


def test_an_archive_may_end_only_at_a_signed_cut():
    assert not faults(Stretch(signed(cuts=(CUT,)), 0, CUT, CUT))
    assert faults(Stretch(signed(cuts=(CUT,)), 0, CUT - 1, CUT - 1)) == {"cut-off"}


def test_a_page_cannot_be_withheld():
    history = signed()
    del history.objects[history.origin.checkpoint.page.prior]
    assert "missing" in faults(history)


@pytest.fixture(params=["utf-8", "utf-8-sig", "utf-16"])
def key_file(tmp_path, request):
    (path := tmp_path / "key.pem").write_text(public_pem(KEY.public), request.param, newline="\r\n")
    return path


def test_archives_and_an_export_are_one_history(tmp_path, key_file):
    whole, folder = signed(cuts=(CUT, 40)), tmp_path / "archives"
    folder.mkdir()
    for name, after, last in (("b", 0, CUT), ("a", CUT - 3, 40)):
        Copy.save(Stretch(whole, after, last, last), folder / f"{name}.zip")
    rest = Copy.save(Stretch(whole, 40, COUNT, COUNT), tmp_path / "rest.zip")
    one = whole.save(tmp_path / "whole.zip")
    for command in (["log"], ["state"], ["replay"], ["show", "buoy"]):
        joined = clubhaul("audit", *command, "--from", rest, "--archive", folder)
        assert joined.stdout == clubhaul("audit", *command, "--from", one).stdout
    verified = clubhaul("audit", "verify", "--from", rest, "--archive", folder, "--key", key_file).stdout
    assert f"{COUNT} events are signed" in verified
    gap = clubhaul("audit", "verify", "--from", rest, "--archive", folder / "b.zip", expect=1).stdout
    assert f"Events {CUT + 1} to 40 are signed, and missing" in gap


def test_the_history_of_0_1_0_is_unsigned(key_file):
    found = json.loads(clubhaul("audit", "verify", "--from", EXPORT, "-o", "json").stdout)
    assert (found["ok"], found["signed"], found["unsigned"]) == (True, 0, COUNT)
    assert "unsigned" in clubhaul("audit", "verify", "--from", EXPORT, "--key", key_file, expect=1).stdout


def test_what_was_there_before_signing_began_stays_unsigned(tmp_path):
    export = signed(inherited=CUT).save(tmp_path / "export.zip")
    assert f"{CUT} of {COUNT} events are unsigned" in clubhaul("audit", "verify", "--from", export).stdout


def test_a_file_that_is_no_public_key(tmp_path):
    (path := tmp_path / "key.pem").write_bytes(KEY.pem)
    assert "no Ed25519 public key" in clubhaul("audit", "verify", "--from", EXPORT, "--key", path, expect=2).stderr
