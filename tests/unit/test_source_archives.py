import gzip
import tempfile
from ipaddress import ip_network
from pathlib import Path
from tarfile import CHRTYPE, DIRTYPE, FIFOTYPE, LNKTYPE, SYMTYPE

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from clubhaul.addresses import check_address
from clubhaul.errors import InputError
from clubhaul.sources.archive import Selection, read_archive
from clubhaul.sources.limits import Budget
from clubhaul.sources.references import parse_reference
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import staged
from tests.support.sources import read, tar_of, write


def extract(folder, *layers, selection=None, **limits):
    target = folder / "a" / "b" / "target"
    with staged(target, Budget(SourceSettings(**limits))) as tree:
        for layer in layers:
            (folder / "archive").write_bytes(layer)
            tree.layer += 1
            read_archive(folder / "archive", tree, selection)
        tree.write(target)
    return read(target)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstandard.compress])
def test_links_inside_become_copies(tmp_path, compress):
    entries = {"./d/a": "1", "s": (SYMTYPE, "d/a"), "h": (LNKTYPE, "d/a"), "e/f": (SYMTYPE, "../d"), "g": (DIRTYPE, "")}
    assert extract(tmp_path, compress(tar_of(entries, ""))) == dict.fromkeys(["d/a", "s", "h", "e/f/a"], "1")


WHOLE = tar_of({"a": "x" * 2000, "b": "y"}, "")
REFUSED = {
    "leads outside": tar_of({"../a": ""}),
    "'/a' leads outside": tar_of({"/a": ""}),
    "points outside": tar_of({"a": (SYMTYPE, "../archive")}),
    "at '/archive'": tar_of({"a": (SYMTYPE, "/archive")}),
    "at '../../../archive'": tar_of({"a": (LNKTYPE, "../../../archive")}),
    "points at nothing": tar_of({"a": (SYMTYPE, "b")}),
    "back to itself": tar_of({"a": (SYMTYPE, "b"), "b": (SYMTYPE, "a")}),
    "folder above it": tar_of({"a/b": (SYMTYPE, "..")}),
    "both a folder and": tar_of({"d/x": "", "a": (SYMTYPE, "d"), "a/b": ""}),
    "'c' is a device": tar_of({"c": (CHRTYPE, "")}),
    "'p' is a device": tar_of({"p": (FIFOTYPE, "")}),
    "too long": tar_of({"a" * 300: ""}),
    "not printable": tar_of({"a\x1b": ""}),
    "1 MiB of headers": tar_of({"a" * 2**21: ""}),
    "not a tar": b"<html>" * 200,
    "more than 10 files": tar_of({f"f{n}": "" for n in range(11)}),
    "more than 9.8 KiB": tar_of({"a": "x" * 10_001}),
    "CLUBHAUL_MAX_UNPACKED_BYTES": tar_of({"a": "x" * 4000, "b": (SYMTYPE, "a"), "c": (LNKTYPE, "a")}),
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_bad_archives_are_refused_with_nothing_left(tmp_path, complaint):
    with pytest.raises(InputError, match=complaint):
        extract(tmp_path, REFUSED[complaint], max_files=10, max_unpacked_bytes=10_000)
    assert list((tmp_path / "a/b").iterdir()) == []


@pytest.mark.parametrize(
    "cut",
    [b"", WHOLE[:1000], WHOLE[:2560], WHOLE[:2600], gzip.compress(WHOLE)[:-4], zstandard.compress(WHOLE)[:-9]],
    ids=["empty", "in a file", "between files", "in a header", "gzip", "zstd"],
)
def test_a_truncated_archive_is_refused(tmp_path, cut):
    with pytest.raises(InputError, match="cut short"):
        extract(tmp_path, cut)


def test_whiteouts_hide_only_lower_layers(tmp_path):
    base = tar_of({"configs/a": "1", "configs/b": "1", "configs/d/old": "1", "dev/null": (CHRTYPE, "")})
    upper = tar_of({"configs/.wh.a": "", "configs/d/new": "2", "configs/d/.wh..wh..opq": ""})
    configs = Selection(("configs",), image=True)
    assert extract(tmp_path, base, upper, selection=configs) == {"b": "1", "d/new": "2"}
    again = tar_of({".wh.configs": "", "configs/c": "3", "configs/l": (SYMTYPE, "/configs/c")})
    (tmp_path / "2").mkdir()
    assert extract(tmp_path / "2", base, again, selection=configs) == {"c": "3", "l": "3"}


PATHS = st.lists(st.sampled_from(["a", "b", "..", ".", "", "target", "keep", ".wh.a", ".wh..", "ROOT"]), max_size=4)
KINDS = st.sampled_from([None, None, SYMTYPE, SYMTYPE, LNKTYPE, DIRTYPE])


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.tuples(PATHS, KINDS, PATHS), max_size=5), st.booleans(), st.none() | st.integers(0, 3000))
def test_nothing_lands_outside_the_target_and_nothing_outside_is_read(entries, image, flip):
    with tempfile.TemporaryDirectory() as scratch:
        root = write(Path(scratch), dict.fromkeys(["keep", "a/keep", "a/b/keep"], "outside"))
        before = read(root)

        def path(parts):
            # An absolute path stays within this test's own folder.
            return "/".join([scratch, "a/b/c/d", *parts[1:]] if parts[:1] in ([""], ["ROOT"]) else parts)

        data = bytearray(tar_of([(path(name), (kind, path(to)) if kind else "in") for name, kind, to in entries], ""))
        if flip is not None:
            data[flip] ^= 1
        try:
            found = extract(root / "a", bytes(data), selection=Selection(image=image))
        except InputError:
            found = {}
            assert not (root / "a/a/b/target").exists()
        after = {k: v for k, v in read_lenient(root).items() if not k.startswith(("a/a/b/target/", "a/archive"))}
        assert after == before
        assert "outside" not in found.values()
        assert not any(entry.is_symlink() for entry in root.rglob("*"))


def read_lenient(folder):
    return {p.relative_to(folder).as_posix(): p.read_text("latin-1") for p in folder.rglob("*") if not p.is_dir()}


@pytest.mark.parametrize(
    "host",
    [
        "169.254.0.9",
        "0xa9fe0009",
        "2851995657",
        "0251.254.9",
        "fe80::9%eth0",
        "[::ffff:169.254.0.9]",
        "64:ff9b::a9fe:9",
    ],
)
def test_every_spelling_of_a_link_local_address_is_refused(host):
    # Only the check itself is called, which dials nothing.
    with pytest.raises(InputError, match="link-local"):
        check_address(host, [])


def test_other_addresses_pass_unless_they_are_blocked():
    for host in ("10.1.2.3", "::1", "registry.example"):
        check_address(host, [ip_network("10.2.0.0/16")])
    with pytest.raises(InputError, match="CLUBHAUL_BLOCKED_NETWORKS"):
        check_address("10.2.0.1", [ip_network("10.2.0.0/16")])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("busybox", "docker.io library/busybox latest"),
        ("team/app:1", "docker.io team/app 1"),
        ("localhost:5000/a", "localhost:5000 a latest"),
        (f"r.example/ab:1@sha256:{'0' * 64}", f"all.example m/ab sha256:{'0' * 64}"),
        ("r.example/a/b:1", "one.example x/b 1"),
    ],
)
def test_references_and_mirrors(text, expected):
    mirrors = SourceSettings(registry_mirrors="r.example=all.example/m, r.example/a=one.example/x").registry_mirrors
    image = parse_reference(text).mirrored(mirrors)
    assert f"{image.host} {image.repository} {image.version}" == expected


@pytest.mark.parametrize("text", ["", "r.example/A", "r.example/../a", "https://r.example/a", "a@sha256:1", "a:b?c"])
def test_bad_references(text):
    with pytest.raises(InputError, match="not an image reference"):
        parse_reference(text)
