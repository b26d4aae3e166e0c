"""Whatever is done to an export, either it fails to verify, or it shows what it showed before."""

import asyncio
import json
from datetime import timedelta
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clubhaul.audit.anchor import seal
from clubhaul.audit.archive import Archive
from clubhaul.audit.describe import line
from clubhaul.audit.history import Stretch
from clubhaul.audit.replay import replay_all
from clubhaul.audit.signing import SigningKey, public_pem
from clubhaul.audit.state import state_at
from clubhaul.audit.verify import Criteria
from clubhaul.errors import ClubhaulError
from clubhaul_cli.ui import catalog_views, views
from clubhaul_cli.ui.site import open_site
from tests.support.histories import EXPORT, KEY, SIGNED_EXPORT, Copy, leaves, members_of, repacked, signed
from tests.support.in_process import clubhaul

HISTORY = Copy.of(SIGNED_EXPORT)
SIGNER = HISTORY.origin.checkpoint.signature.key


@pytest.fixture(params=["no key", "key"])
def key(request, tmp_path):
    (path := tmp_path / "key.pem").write_text(public_pem(SIGNER))
    return ("--key", path) if request.param == "key" else ()


def audit(command, export, *options, expect=0):
    return clubhaul("audit", command, "--from", export, *options, expect=expect)


def kinds(export, *options, expect=1):
    found = json.loads(audit("verify", export, "-o", "json", *options, expect=expect).stdout)
    return {finding["kind"] for finding in found["findings"]}


def in_manifest(edit):
    def change(members):
        edit(manifest := json.loads(members["manifest.json"]))
        members["manifest.json"] = json.dumps(manifest)

    return change


def verified(history, *keys):
    return asyncio.run(Criteria(keys).verify(history))


def test_without_a_key_the_signer_is_unknown(key):
    told = audit("verify", SIGNED_EXPORT, *key).stdout
    assert (told.startswith("No fault"), "The signer is unknown" in told) == (True, not key)
    assert audit("state", SIGNED_EXPORT).stderr == ""


@pytest.mark.parametrize("topic", ["pivot.completed", "extension.removed"])
def test_an_event_that_is_appended(tmp_path, key, topic):
    forged = HISTORY.find("pivot.completed", "lantern")[0] | {"id": "made-up", "type": f"dev.clubhaul.{topic}.v1"}
    export = Copy(HISTORY.origin, [*HISTORY.log, forged], HISTORY.objects).save(tmp_path / "forged.zip")
    assert kinds(export, *key) == {"unsigned"}
    assert [row.endswith("[unsigned]") for row in audit("log", export).stdout.splitlines()[-2:]] == [False, True]
    for command in ("audit state", "audit show lantern", "images", f"audit export {tmp_path}/again.zip"):
        assert "1 fault in" in clubhaul(*command.split(), "--from", export, expect=None).stderr


def test_a_history_without_checkpoints_is_never_called_faultless(tmp_path):
    strip = in_manifest(lambda manifest: manifest["origin"]["anchor"]["heads"][-1].pop("checkpoint"))
    assert kinds(repacked(tmp_path / "stripped.zip", strip, SIGNED_EXPORT)) == {"unsigned"}
    for export in (EXPORT, signed(inherited=1).save(tmp_path / "inherited.zip")):
        assert "no fault" not in audit("verify", export).stdout.lower()
        assert audit("log", export).stdout.splitlines()[0].endswith("[unsigned]")


def test_an_export_that_claims_to_end_early(tmp_path, key):
    export = Copy.save(Stretch(HISTORY, 0, 30, 30), tmp_path / "early.zip")
    assert "No fault" not in audit("verify", export, *key, expect=int(bool(key))).stdout
    assert f"ends at {HISTORY.log[29]['time'][:19]}" in audit("state", export, "--at", "now").stderr


@pytest.mark.parametrize("name", [name for name in members_of(SIGNED_EXPORT) if name.startswith("content/")])
def test_content_that_is_changed_or_removed(tmp_path, name):
    for change in (lambda members: members.pop(name), lambda members: members.update({name: members[name] + b" "})):
        assert kinds(repacked(tmp_path / "spoilt.zip", change, SIGNED_EXPORT)) == {"content"}


def test_only_the_signed_time_is_believed(tmp_path, key):
    later = in_manifest(lambda manifest: manifest["origin"].update(time="2027-07-01T00:00:00Z"))
    export = repacked(tmp_path / "later.zip", later, SIGNED_EXPORT)
    assert audit("verify", export, *key).stdout == audit("verify", SIGNED_EXPORT, *key).stdout
    assert "ends at 2026-12-29T04:34:09Z" in audit("state", export, "--at", "2027-03-01").stderr


def test_a_date_counts_whole_and_an_age_counts_from_the_export():
    def count(*options):
        return len(audit("log", SIGNED_EXPORT, *options).stdout.splitlines())

    assert (count("--until", "2026-12-29"), count("--until", "2026-12-28")) == (len(HISTORY.log), 0)
    assert (count("--since", "1h"), count("--until", "1h")) == (len(HISTORY.log), 0)
    assert "cannot tell what ran before" in audit("state", SIGNED_EXPORT, "--at", "1h").stderr


def test_a_later_time_does_not_excuse_events_that_are_gone(tmp_path):
    history = Stretch(signed(retention_seconds=86400.0), 20, 60, 60)
    history.origin = replace(history.origin, time=history.origin.time + timedelta(days=180))
    assert "missing" in kinds(Copy.save(history, tmp_path / "later.zip"))


def test_an_event_that_only_a_filter_would_find(tmp_path):
    def hide(members):
        members["events/000001.jsonl"] = members["events/000000.jsonl"].replace(b'{"sequence":', b'{"sequence":100')
        in_manifest(lambda manifest: manifest["index"]["lantern"].append(1))(members)

    export = repacked(tmp_path / "hidden.zip", hide, SIGNED_EXPORT)
    assert audit("log", export, "-e", "lantern").stdout == audit("log", SIGNED_EXPORT, "-e", "lantern").stdout


def test_a_forged_reason_does_not_replay_the_same_nor_pass_for_no_fault_once_accepted(tmp_path):
    history = Copy.of(SIGNED_EXPORT)
    history.find("resolution.decided", "lantern")[-1]["data"]["explanation"] = "The auditor asked for it."
    export = history.save(tmp_path / "forged.zip")
    assert "it was changed" in audit("replay", export, "lantern", expect=1).stdout
    assert audit("show", export, "lantern").stdout.splitlines()[0].endswith("[changed]")
    findings = json.loads(audit("verify", export, "-o", "json", expect=1).stdout)["findings"]
    told = audit("verify", export, *(f"--accept={finding['id']}" for finding in findings)).stdout
    assert ("2 faults accepted" in told, "No fault" in told) == (True, False)


def test_a_finding_keeps_its_id_while_the_history_grows():
    def ids(history):
        return [finding.id for finding in verified(history, KEY.public).faults]

    log = signed().log
    more = [log[0] | {"id": f"later-{number}"} for number in range(3)]
    short, long = signed(), signed()
    short.log += more[:1]
    long.log += more
    assert ids(short) == ids(long) != []
    cut, continued = signed(log=log + more[:2]), signed(log=log + more)
    del cut.log[60:62], continued.log[60:62]
    assert ids(cut) == ids(continued) != []


@pytest.mark.parametrize(
    ("signer", "verdict"), [(KEY, "unverified"), (KEY.rotated(), "unverified"), (SigningKey.generate(), "faulty")]
)
def test_a_decision_past_the_anchor_is_known_by_its_signature(signer, verdict):
    history = signed()
    later = json.loads(json.dumps(last := history.decisions[-1]))
    later["data"]["chain"] |= {"position": len(history.decisions) + 1, "prior": last["id"], "priorTime": last["time"]}
    later["data"]["chain"]["signature"] = signer.sign_decision(later)
    history.log.append(later | {"id": seal(later)})
    assert verified(history).verdict == verdict
    later["data"]["explanation"] = "Something else."
    history.log[-1] = later | {"id": seal(later)}
    assert verified(history).verdict == "faulty"


async def shown(export, keys):
    """All that the commands and the page show of an export, or nothing if it fails to verify."""
    try:
        with Archive.open(export) as archive:
            found = await Criteria(keys).verify(archive)
    except ClubhaulError:
        return None
    if found.faults:
        return None
    with Archive.open(export) as archive:
        told = [
            found,
            await state_at(archive, archive.ended + timedelta(days=1)),
            await replay_all(archive, None, "", None),
        ]
        for name in ("", "lantern", "buoy", "harbour"):
            told += [line(entry, found.flags) async for entry in archive.entries(name=name)]
    async with open_site(export, None, Criteria(keys)) as site:
        pages = (
            views.today(site),
            views.history(site, {}),
            catalog_views.catalog(site, {}),
            views.extension(site, "lantern"),
        )
        return [*told, *[await page for page in pages], await views.verification(site)]


@pytest.fixture(scope="module", params=["of 0.2.0", "trimmed"])
def original(request, tmp_path_factory):
    """The file, its members, and what it shows with and without its key."""
    export, public = SIGNED_EXPORT, SIGNER
    if request.param == "trimmed":
        history = Stretch(signed(KEY.rotated(), cuts=(25,), retention_seconds=86400.0), 25, 60, 60)
        export, public = Copy.save(history, tmp_path_factory.mktemp("original") / "trimmed.zip"), KEY.public
    before = {keys: asyncio.run(shown(export, keys)) for keys in ((), (public,))}
    assert all(before.values())
    return export, members_of(export), before


def spoil_value(data, document):
    document["origin"] = {"until": None, "unanchored": "", "retentionSeconds": None} | document["origin"]
    paths = [path for path in dict.fromkeys(leaf[:end] for leaf in leaves(document) for end in (-1, None)) if path]
    # The marks and the receipts are most of a manifest, and must not crowd out the rest.
    groups = [[path for path in paths if len(path) <= depth] for depth in (3, 6, 9)]
    groups.append([path for path in paths if path[0] == "origin" and len(path) == 2])
    *parents, last = data.draw(st.one_of(*map(st.sampled_from, groups)))
    holder = reduce(getitem, parents, document)
    old = holder[last]
    near = [old - 1, old + 1] if isinstance(old, int) else [old * 2, old[1:]] if isinstance(old, str | list) else []
    near += [old[:3] + "9" + old[4:]] * 3 if isinstance(old, str) else []
    if (new := data.draw(st.sampled_from([*near, "2027-07-01T00:00:00Z", 0, 30, None, ...]))) is ...:
        del holder[last]
    else:
        holder[last] = new


@settings(max_examples=150)
@given(st.data(), st.sampled_from(["byte", "file byte", "remove", "swap", "manifest", "manifest", "number"]))
def test_any_one_change_fails_to_verify_or_changes_nothing_that_is_shown(original, tmp_path_factory, data, how):
    (export, members, before), path = original, tmp_path_factory.getbasetemp() / "changed.zip"
    names = st.sampled_from(["manifest.json", "events/000000.jsonl"]) | st.sampled_from(sorted(members))

    def flipped(content):
        changed = bytearray(content)
        changed[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.sampled_from([1, 2, 32, 255]))
        return bytes(changed)

    def change(members):
        if how == "byte":
            members[name] = flipped(members[name := data.draw(names)])
        elif how == "remove":
            del members[data.draw(names)]
        elif how == "swap":
            members[data.draw(names)] = members[data.draw(names)]
        elif how == "manifest":
            in_manifest(lambda manifest: spoil_value(data, manifest))(members)
        else:
            lines = members["events/000000.jsonl"].splitlines()
            step, moved = data.draw(st.sampled_from([(-1, lines[:1]), (1, lines[-1:]), (-25, lines), (5, lines)]))
            for old in moved:
                number = json.loads(old)["sequence"]
                lines[lines.index(old)] = old.replace(b":%d," % number, b":%d," % (number + step), 1)
            members["events/000000.jsonl"] = b"\n".join(lines)

    if how == "file byte":
        path.write_bytes(flipped(export.read_bytes()))
    else:
        repacked(path, change, export)
    keys = data.draw(st.sampled_from(list(before)))
    assert asyncio.run(shown(path, keys)) in (None, before[keys])
