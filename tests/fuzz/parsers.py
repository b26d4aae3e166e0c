"""Mutate good input at random. A parser may refuse it with a ClubhaulError, and must be right about what it accepts."""

import asyncio
import contextlib
import gzip
import io
import json
import random
import re
import shutil
import tarfile
import time
import traceback
import zipfile
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import zstandard

from clubhaul import Catalog
from clubhaul.api.source import Source
from clubhaul.audit.archive import joined
from clubhaul.audit.verify import Verifier
from clubhaul.catalog.chart_index import read_index
from clubhaul.catalog.charts import chart_blobs
from clubhaul.catalog.validate import validate, validate_blobs
from clubhaul.digests import canonical
from clubhaul.documents import dump_yaml, parse_documents
from clubhaul.documents.json_stream import json_values
from clubhaul.documents.text import shown
from clubhaul.errors import ClubhaulError
from clubhaul.sources import oci
from clubhaul.sources.archive import Selection, read_archive
from clubhaul.sources.limits import Budget
from clubhaul.sources.policy import parse_address
from clubhaul.sources.references import parse_reference
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.signatures import parse_signature
from clubhaul.sources.tree import staged
from clubhaul.sources.web import parse_url
from clubhaul.versions import parse_range, parse_version
from tests.support.curation import api, chain, needs, package
from tests.support.histories import EXPORT
from tests.support.sources import tar_of
from tests.unit.test_audit_signatures import KEY, signed

_SLOW_CASE_SECONDS = 5
_OURS = re.compile("/shared/clubhaul/|/tests/fuzz/")
_PIECES = [
    *b"* & *a &a <<: - --- ... ! !!int !!binary ? | > { } [ ] , : # % @ ' \" \\ \\u \\ud800".split(),
    *b"/ .. ../ // = || ~ ^ x".split(),
    *b'null true 0 -1 1e999 0x 0o7 1_0 .nan [] {} "" %2e %00 [::1] :0 xn--'.split(),
    *(b"\n", b"\r", b"\t", b" ", b"\0", b"\xff", b"\xef\xbb\xbf", "\u2028".encode(), "\u0663".encode(), b"9" * 5000),
]
_VALUE = re.compile(rb'(?<=":) ?(?:"[^"]*"|-?[0-9]+|\[[^][]*\]|\{[^{}]*\})')
_VALUES = [
    b"null",
    b"-1",
    b"0",
    b"1e30",
    b"99999999999999999",
    b'""',
    b'"x"',
    b"[]",
    b"{}",
    b"[null]",
    b"[[]]",
    b"true",
]
_BLOBS = package("app", {"1.1.0": [api("A"), needs("b", ">=1.0.0 <2.0.0")]}, stable=chain("app", "1.0.0", "1.1.0"))
_YAML = b"""a: &a {b: [1, 1.10, 0644, yes, ~, "x"], c: 2001-01-01}
d:
  <<: *a
  e: |
    text
  ? f
  : - !!str 1
---
- &b x
- [*b, {g: 'it''s'}]
"""


def mutated(chance, data):
    for _ in range(chance.choice((1, 1, 2, 4))):
        at = chance.randint(0, len(data))
        end = min(len(data), at + chance.choice((0, 1, 1, 4, 40)))
        # Another value in sound JSON reaches further than broken JSON does.
        if chance.random() < 0.5 and (found := _VALUE.search(data, at)):
            at, end, new = *found.span(), chance.choice(_VALUES)
        else:
            other = chance.randint(0, len(data))
            repeated = data[at:end] * chance.choice((2, 300))
            new = chance.choice(
                (b"", chance.randbytes(1), data[other : other + 30], repeated, *chance.sample(_PIECES, 4))
            )
        data = data[:at] + new + data[end:]
    return data


def _text(chance, *seeds):
    return mutated(chance, chance.choice(seeds).encode()).decode(errors="replace")


def yaml_text(chance, scratch):
    documents = list(parse_documents(mutated(chance, _YAML), "fuzz"))
    for document in (document for document in documents if isinstance(document.value, dict)):
        document.line_of("d", "e")
        (again,) = parse_documents(dump_yaml([document.value]).encode(), "dumped")
        assert canonical(again.value) == canonical(document.value), "it reads back differently"


def json_stream(chance, scratch):
    seeds = (b"\n".join(map(canonical, _BLOBS)), json.dumps(_BLOBS, indent=1).encode(), b'{"a":"\\u00e9"}{}[1,[2]] 3')
    data = mutated(chance, chance.choice(seeds))
    values = [json.loads(value, parse_int=str) for _, value in json_values(io.BytesIO(data), "fuzz")]
    expected, rest = [], data.decode()
    while rest := rest.lstrip():
        value, end = json.JSONDecoder(parse_int=str).raw_decode(rest)
        expected += value if isinstance(value, list) else [value]
        rest = rest[end:]
    assert values == expected, "the standard library reads other values"


def catalogs(chance, scratch):
    seeds = (b"\n".join(map(canonical, _BLOBS)), dump_yaml(_BLOBS).encode())
    (file := scratch / "catalog").write_bytes(mutated(chance, chance.choice(seeds)))
    validate(file)
    Catalog.load(file)


def chart_indexes(chance, scratch):
    urls = ("a-1.tgz", "../a.tgz?b", "https://cdn.example/a.tgz", "oci://registry.example/a")
    entries = [{"version": f"v{n}.1.0-rc.1+b", "urls": [url], "digest": "ab" * 32} for n, url in enumerate(urls)]
    index = {"entries": {"a": entries}}
    data, problems = mutated(chance, chance.choice((canonical(index), dump_yaml([index]).encode()))), []
    for name, listed in read_index(io.BytesIO(data), "https://charts.example/stable", problems.append).items():
        assert not validate_blobs(chart_blobs(name, listed, problems.append)).errors
        for chart in listed:
            Source.of_listed(chart.image)


def ranges(chance, scratch):
    text = _text(chance, ">=1.2.3-rc.1 <2.0.0+b || 3.x", "^0.2, !=0.2.4", "~>v1.2", "1.0 - 2", "1.2.3-a.1+20")
    with contextlib.suppress(ClubhaulError):
        parse_version(text)
    for grammar in ("catalog", "user"):
        with contextlib.suppress(ClubhaulError):
            read = parse_range(text, grammar)
            for version in map(parse_version, ("0.2.4", "1.2.3-rc.2", "1.5.0", "3.0.0")):
                held = version in read
                assert grammar == "user" or held == (version in parse_range(read.corrected, grammar)), text


def references(chance, scratch):
    seeds = (
        f"a.example:5000/b/c:1@sha256:{'a' * 64}",
        "nginx",
        "[::1]:1/b",
        "https://a.example/b?c",
        "git@a.example:b.git",
    )
    text = _text(chance, *seeds)
    shown(text)
    parse_address(text)
    with contextlib.suppress(ClubhaulError):
        url = parse_url(text)
        assert url.port is not None
        assert parse_address(str(url)).segments[0] == parse_address(text).segments[0], text
    image = parse_reference(text)
    again = parse_reference(f"{image.host}/{image.repository}{'@' if image.is_pinned else ':'}{image.version}")
    assert (again.host, again.repository, again.version) == (image.host, image.repository, image.version), text


def archives(chance, scratch):
    entries = {
        "a/b": "text",
        "a/l": (tarfile.SYMTYPE, "../c/d"),
        "c/d": "",
        "h": (tarfile.LNKTYPE, "a/b"),
        "é" * 80: "x",
    }
    data = bytearray(mutated(chance, tar_of(entries | {"a/.wh.b": ""}, "")[:5632]) + bytes(1024))
    if chance.random() < 0.7:
        # In place and with a sound checksum, or nearly every case would end at the first header.
        data = bytearray(tar_of(entries, ""))
        start = chance.choice([at for at in range(0, len(data), 512) if data[at + 257 : at + 262] == b"ustar"])
        at, size = chance.choice(
            ((0, 100), (100, 8), (124, 12), (156, 1), (156, 1), (157, 100), (345, 155), (512, 200))
        )
        field = mutated(chance, bytes(data[start + at : start + at + size]).rstrip(b"\0"))
        data[start + at : start + at + size] = (bytes([chance.choice(b"0125LKSxg")]) if size == 1 else field)[
            :size
        ].ljust(size, b"\0")
        data[start + 148 : start + 156] = b"%06o\0 " % tarfile.calc_chksums(data[start : start + 512])[0]
    packed = chance.choice((bytes, gzip.compress, zstandard.compress))(bytes(data))
    (file := scratch / "archive").write_bytes(mutated(chance, packed) if chance.random() < 0.1 else packed)
    try:
        with staged(scratch / "a/out", Budget(SourceSettings.model_construct())) as tree:
            read_archive(file, tree, Selection(image=chance.random() < 0.5))
            tree.write(scratch / "a/out")
    finally:
        assert not [path for path in scratch.rglob("*") if path.is_symlink()], "a link was written"
        assert {*scratch.glob("*"), *scratch.glob("a/*")} <= {file, scratch / "a", scratch / "a/out"}, "a file escaped"
        shutil.rmtree(scratch / "a")


def signatures(chance, scratch):
    payload = canonical({"critical": {"image": {"docker-manifest-digest": "sha256:a"}}})
    promise = canonical({"SignedEntryTimestamp": "", "Payload": {"body": "e30=", "logID": "aa", "logIndex": 1}})
    annotations = {
        "dev.cosignproject.cosign/signature": "AA==",
        "dev.sigstore.cosign/certificate": "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----",
        "dev.sigstore.cosign/bundle": mutated(chance, promise).decode(errors="replace"),
    }
    layer = {"digest": f"sha256:{'a' * 64}", "mediaType": "application/vnd.dev.cosign.simplesigning.v1+json"}
    manifest = canonical({"layers": [layer | {"annotations": annotations}, layer]})
    for found in oci.decode(mutated(chance, manifest), oci.Manifest).layers or ():
        parse_signature(found, mutated(chance, payload))


@cache
def _exports(scratch):
    found = []
    for path in (EXPORT, signed().save(scratch / "signed.zip")):
        with zipfile.ZipFile(path) as archive:
            found.append({name: archive.read(name) for name in archive.namelist()})
    return found


def histories(chance, scratch):
    members = dict(chance.choice(_exports(scratch)))
    name = chance.choice(("manifest.json", "manifest.json", "events/000000.jsonl", chance.choice(sorted(members))))
    members[name] = mutated(chance, members[name])
    with zipfile.ZipFile(file := scratch / "history.zip", "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    if chance.random() < 0.2:
        # The directory is at the end.
        file.write_bytes((data := file.read_bytes())[:-600] + mutated(chance, data[-600:]))
    with joined([file, *[scratch / "signed.zip"] * chance.randint(0, 1)]) as history:
        asyncio.run(Verifier.of(history, [KEY.public] * chance.randint(0, 1))).findings()


class Target(NamedTuple):
    run: Callable
    # It gets one case for so many of a quick one's.
    slowness: int = 1


TARGETS = {
    "yaml": Target(yaml_text),
    "json": Target(json_stream),
    "catalogs": Target(catalogs, 2),
    "chart-indexes": Target(chart_indexes),
    "ranges": Target(ranges),
    "references": Target(references),
    "archives": Target(archives, 4),
    "signatures": Target(signatures),
    "histories": Target(histories, 8),
}


def fuzz(name, seed, cases, scratch):
    """Raises with one case of each kind of failure."""
    failures, accepted, target = {}, 0, TARGETS[name]
    for case in range(cases // target.slowness):
        started = time.process_time()
        try:
            target.run(random.Random(f"{name} {seed} {case}"), scratch)
            accepted += 1
        except ClubhaulError:
            pass
        except Exception as error:
            *_, frame = (f for f in traceback.extract_tb(error.__traceback__) if _OURS.search(f.filename))
            where = f"{frame.filename}:{frame.lineno}"
            failures.setdefault((type(error), where), f"seed {seed}, case {case}: {error!r:.200} at {where}")
        if time.process_time() - started > _SLOW_CASE_SECONDS:
            failures.setdefault("slow", f"seed {seed}, case {case} took over {_SLOW_CASE_SECONDS} s")
    assert not failures, "\n".join(["", *failures.values()])
    assert accepted, "every case was refused, so little was tried"
