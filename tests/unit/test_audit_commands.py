"""The audit commands over stored exports, with no cluster and no NATS."""

import asyncio
import json
import shutil
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clubhaul.audit.archive import MAX_MEMBER_BYTES, Archive
from clubhaul.digests import digest_of, short
from clubhaul.documents import dump_yaml
from clubhaul.documents.times import parse_time
from clubhaul.errors import ClubhaulError, InputError
from clubhaul_dev.sample import catalog_blobs
from tests.support.histories import EXPORT, RELEASES, Copy, repacked
from tests.support.in_process import clubhaul

HISTORY = Copy.of()


def audit(*arguments, export=EXPORT, **options):
    return clubhaul("audit", *arguments, "--from", export, **options)


def result(*arguments, **options):
    return json.loads(audit(*arguments, "-o", "json", **options).stdout)


def log(*arguments):
    return [json.loads(line) for line in audit("log", *arguments, "-o", "json").stdout.splitlines()]


def decision(name, version, action):
    choices = ((event, event["data"]["choice"]) for event in HISTORY.find("resolution.decided", name))
    return next(e for e, choice in choices if (choice["action"], choice["bundle"]["version"]) == (action, version))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_the_export_of_every_release_replays_and_verifies(release):
    """If this fails, the rules changed: raise RULES and keep the old ones. Do not record the release again."""
    replayed = result("replay", export=release / "history.zip")
    assert len(replayed["decisions"]) > 10
    assert result("verify", export=release / "history.zip")["decisions"] == len(replayed["decisions"])


def test_the_log_filters():
    assert log() == HISTORY.log
    assert log("-e", "buoy") == [event for event in HISTORY.log if event["subject"] == "buoy"]
    assert log("-e", "harbour") == []
    assert log("-t", "pivot.failed") == HISTORY.find("pivot.failed")
    assert {event["source"] for event in log("-t", "catalog", "-t", "bundle")} == {
        "/clubhaul/catalog-watcher",
        "/clubhaul/unpacker",
    }
    keel = {event["type"].split(".", 2)[2] for event in log("-p", "keel")}
    assert keel >= {"catalog.published.v1", "bundle.unpacked.v1", "extension.removed.v1", "bundle.collected.v1"}
    assert {event["subject"].partition("-")[0] for event in log("-p", "keel")} == {"harbour", "keel"}
    first, last = (event["time"] for event in HISTORY.find("catalog.published")[1:3])
    assert log("--since", first, "--until", last) == [event for event in HISTORY.log if first <= event["time"] <= last]


def test_show_gives_reasons_inputs_causes_and_effects():
    forward = decision("lantern", "1.2.1", "upgrade")
    shown = result("show", short(forward["id"], 8))
    assert (shown["decision"], shown["inputs"]) == (forward, forward["data"]["inputs"])
    assert shown["causes"][0]["id"] == forward["causationid"]
    assert shown["root"].startswith("spec:ClusterCatalog/harbour")
    assert HISTORY.find("pivot.completed", "lantern")[-1] in shown["effects"]
    text = audit("show", "keel").stdout
    assert "the client kubectl-patch" in text
    assert "approved 1.0.0" in text
    assert "\x1b" not in text


def test_state_at_a_time():
    def state(*arguments):
        found = result("state", *arguments)["extensions"]
        return {row["name"]: (row["version"], row["pending"], row["state"]) for row in found}

    failure = state("--at", HISTORY.find("pivot.failed", "lantern")[0]["time"])
    assert failure["lantern"] == ("1.1.0", "1.2.0", "failed")
    assert failure["keel"] == (None, "1.0.0", "awaiting approval")
    assert state() == {
        "beacon": ("1.0.0", None, "running"),
        "buoy": ("1.0.0", None, "running"),
        "compass": ("1.1.0", None, "running"),
        "lantern": ("1.2.1", None, "running"),
        "sextant": (None, None, "refused"),
    }
    assert "cannot tell what ran before" in audit("state", "--at", "2001-01-01").stderr


def test_replay_shows_a_difference_and_never_calls_the_unknown_the_same(tmp_path):
    history = Copy.of()
    altered, later, starved, senseless = (event["data"] for event in history.find("resolution.decided", "lantern")[:4])
    altered["choice"]["bundle"]["version"] = "6.6.6"
    later["inputs"]["rules"] = 999
    starved["inputs"]["catalogs"][0]["snapshot"] = "sha256:" + "0" * 64
    senseless["inputs"]["facts"]["kubeVersion"] = "what"
    for data in (later, starved, senseless):
        data["inputsDigest"] = digest_of(data["inputs"])
    history.find("resolution.decided", "buoy")[0]["data"]["inputs"]["wants"][0]["version"] = "1.x"
    text = audit("replay", export=history.save(tmp_path / "export.zip"), expect=1).stdout
    assert '- bundle.version: "6.6.6"\n  + bundle.version: "1.0.0"' in text
    for reason in ("rules 999", "does not hold the content 000000000000", "make no sense", "do not match their digest"):
        assert reason in text
    assert "4 cannot be replayed" in text


def test_what_if(tmp_path):
    def changed(*arguments, expect=1):
        return [v for v in result("replay", *arguments, expect=expect)["decisions"] if v["result"] != "same"]

    assert changed("--kube-version", "1.31", expect=0) == []
    old = changed("--kube-version", "1.29.0")
    assert {verdict["extension"] for verdict in old} == {"compass"}
    assert "needs Kubernetes 1.30.0" in old[0]["detail"]
    (path := tmp_path / "other.yaml").write_text(dump_yaml(catalog_blobs("sextant", ["3.0.0"])))
    for given_ in (path, f"harbour={path}"):
        found = changed("--catalog", given_, "-e", "sextant")[0]
        assert {"field": "version", "recorded": None, "replayed": "3.0.0"} in found["differences"]
    assert "Choose from harbour" in audit("replay", "--catalog", f"harbor={path}", expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log", "--type", "pivots"], "no event type"),
        (["log", "--follow"], "cannot go with --from"),
        (["log", "--since", "1h", "--until", "2h"], "Swap them"),
        (["state", "--at", "noon"], "not a time"),
        (["show", "nobody"], "No decision has"),
        (["replay", "-e", "nobody"], "No decision is for"),
        (["replay", "--kube-version", "new"], "not a Kubernetes version"),
        (["verify", "--head", "a"], "too short"),
        (["export", EXPORT], "--force"),
    ],
)
def test_bad_arguments(arguments, message):
    assert message in audit(*arguments, expect=2).stderr


def test_an_export_of_an_export_is_the_same_file(tmp_path):
    history = Copy.of()
    odd = json.dumps(history.log[0] | {"later": "\U0001f600"}, indent=2).encode()
    history.log += [("clubhaul.v1.catalog.published.harbour", body) for body in (odd, b"\xff\n", b"")]
    audit("export", tmp_path / "second.zip", export=history.save(tmp_path / "first.zip"))
    assert (tmp_path / "second.zip").read_bytes() == (tmp_path / "first.zip").read_bytes()
    assert [body for _, body in asyncio.run(read_all(tmp_path / "second.zip"))[0][-3:]] == [odd, b"\xff\n", b""]


def edit_manifest(**changes):
    return lambda members: members.update({"manifest.json": json.dumps(json.loads(members["manifest.json"]) | changes)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.pop("manifest.json"), "not a Clubhaul export"),
        (lambda members: members.pop("events/000000.jsonl"), "000000.jsonl is missing"),
        (lambda members: members.update({"events/000000.jsonl": b"\n" * (MAX_MEMBER_BYTES + 1)}), "has more than"),
        (edit_manifest(format=2, origin=None), "Upgrade Clubhaul"),
        (edit_manifest(parts=0), "it has 0 of its"),
        (edit_manifest(index={}), "out of place"),
    ],
)
def test_an_unusable_export(tmp_path, change, message):
    assert message in audit("verify", export=repacked(tmp_path / "bad.zip", change), expect=2).stderr


def test_a_truncated_export_gets_a_clear_error_and_leaves_no_file(tmp_path):
    (cut := tmp_path / "cut.zip").write_bytes(EXPORT.read_bytes()[:-100])
    assert f"{cut} is truncated" in audit("export", tmp_path / "copy.zip", export=cut, expect=2).stderr
    assert "is truncated" in clubhaul("audit", "import", cut, expect=2).stderr
    assert list(tmp_path.iterdir()) == [cut]


def test_an_export_that_was_unpacked_and_packed_again_still_works(tmp_path):
    shutil.unpack_archive(EXPORT, tmp_path / "files")
    audit("replay", export=shutil.make_archive(tmp_path / "again", "zip", tmp_path / "files"))


async def read_all(path):
    with Archive.open(path) as archive:
        entries = [entry[1:3] async for entry in archive.entries()]
        return entries, [await archive.content(name) for name in HISTORY.objects], archive.origin


@settings(max_examples=150)
@given(st.integers(0, EXPORT.stat().st_size - 1), st.integers(0, 255))
def test_damage_is_an_error_or_makes_no_difference(tmp_path_factory, place, flip):
    data, path = bytearray(EXPORT.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.zip"
    data[place] ^= flip
    path.write_bytes(data if flip % 4 else data[:place])
    try:
        found = asyncio.run(read_all(path))
    except ClubhaulError:
        return
    assert found == asyncio.run(read_all(EXPORT))


@pytest.mark.parametrize("text", ["2026-03-01", "2026-03-01 00:00", " 2026-03-01t00:00:00z", "2026-03-01T02:00+02:00"])
def test_times(text):
    assert parse_time(text, "--at") == datetime(2026, 3, 1, tzinfo=UTC)


@given(st.text("0123456789-:TZ+ dhw") | st.text())
def test_any_text_is_a_time_or_an_error(text):
    try:
        assert parse_time(text, "--at").tzinfo == UTC
    except InputError as error:
        assert "--at" in str(error)  # noqa: PT017
