"""Reading and validating catalogs, as they are saved and as they go wrong."""

import base64
import copy
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from clubhaul import Catalog, ClubhaulError, Want, resolve
from clubhaul.catalog.abridge import abridge
from clubhaul.catalog.blobs import scan_blobs
from clubhaul.catalog.csv import KUBERNETES_KEY, OPENSHIFT_TYPE, bundle_from_csv
from clubhaul.catalog.index import Indexer
from clubhaul.catalog.validate import validate, validate_blobs
from clubhaul.documents import dump_yaml, json_stream, parse_documents
from tests.support.blobs import metadata, needs, package, prop

FACTS = metadata("AllNamespaces", minKubeVersion="1.30", description="Ünïcode\n\n- a\n    b: c\n", keywords=["x"])
BLOBS = [*package("a", {"1.0.0": [], "1.1.0": [needs("b"), FACTS]}), *package("b", ["1.0.0"], deprecated=["1.0.0"])]
LINES = "\n".join(map(json.dumps, BLOBS))
quick = settings(max_examples=80, derandomize=True, deadline=None)


def saved(tmp_path, content, name="catalog.yaml"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", ""),
        LINES.replace("\n", "\n---\n"),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        "\n".join(json.dumps(blob, indent=4, ensure_ascii=False) for blob in BLOBS),
        json.dumps(BLOBS),
        json.dumps(BLOBS, indent="\t"),
        "# exported\n" + json.dumps(BLOBS),
        dump_yaml(BLOBS),
        dump_yaml([BLOBS]),
        ("---\n" + dump_yaml(BLOBS) + "---\n").replace("\n", "\r\n").encode("utf-8-sig"),
        dump_yaml(BLOBS).encode("utf-16"),
    ],
    ids=range(13),
)
def test_every_way_of_saving_gives_the_same_index(tmp_path, content):
    loaded = Catalog.load(saved(tmp_path, content))
    assert (loaded.packages, loaded.problems) == (Catalog.from_blobs(BLOBS).packages, ())


def test_text_keeps_its_spelling(tmp_path):
    blobs = package("a", {"1.0.0": [metadata(minKubeVersion="1.30")]}, channels={"4.10": ["1.0.0"], "on": ["1.0.0"]})
    read = Catalog.load(saved(tmp_path, dump_yaml(blobs).replace('"', "").replace("'", ""))).packages["a"]
    assert (list(read.channels), read.bundles["a.v1.0.0"].min_kube_version) == (["4.10", "on"], "1.30")


texts = st.text(st.sampled_from('ab1 \n\\"[]{}:-#é😀'), max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**40), 2**40) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@quick
@given(
    st.lists(st.dictionaries(texts, values, max_size=3), max_size=4),
    st.integers(1, 9),
    st.sampled_from([None, 2]),
    st.booleans(),
)
def test_json_is_cut_right_wherever_a_chunk_ends(objects, chunk, indent, array):
    text = "".join(json.dumps(value, indent=indent) for value in ([objects] if array else objects))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", chunk)
        assert [json.loads(data) for _, data in json_stream.json_values(io.BytesIO(text.encode()), "x")] == objects


@quick
@given(st.text(st.sampled_from("{}[]:,\"'\\-&*#|>!? \nau10\ufeff")))
def test_any_text_is_read_or_refused_by_name(text):
    try:
        list(parse_documents(text.encode(), "given.yaml"))
    except ClubhaulError as error:
        assert str(error).startswith("given.yaml, line ")  # noqa: PT017


def members(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from members(value[key])


@settings(quick, max_examples=300)
@given(st.integers(min_value=0), values)
def test_any_field_of_any_shape_is_survived(place, value):
    blobs = copy.deepcopy(BLOBS)
    found = list(members(blobs))
    container, key = found[place % len(found)]
    container[key] = value
    decision = resolve([Catalog.from_blobs(blobs)], [Want("a", namespace="n")], kube_version="1.31")
    if validate_blobs(blobs).ok:
        assert "cannot be read from" not in decision.explain()
    assert decision.choice("a").reason


METADATA_KEYS = ["annotations", "description", "keywords", "links", "maintainers", "maturity", "provider"]


def index_of(root, whole):
    indexer = Indexer()
    for blob in scan_blobs(root, indexer.problems.append, whole=whole):
        indexer.add(blob)
    return indexer.finish(), indexer.problems, [where for p in indexer.parts.values() for where, _ in p.bundles]


@quick
@given(st.dictionaries(st.sampled_from(METADATA_KEYS), values))
def test_abridging_changes_no_index_and_no_line(tmp_path_factory, unread):
    facts = metadata("OwnNamespace", minKubeVersion="1.2.3", **unread)
    folder = saved(tmp_path_factory.mktemp("c"), yaml.safe_dump_all(package("a", {"1.0.0": [facts], "2.0.0": [facts]})))
    assert index_of(folder, False) == index_of(folder, True)


@quick
@given(st.dictionaries(st.sampled_from(["Z", "alm-examples", "olm.skipRange", "support", "x" * 200]), values))
def test_abridging_keeps_the_highest_versions_among_other_annotations(tmp_path_factory, others):
    openshift = json.dumps([{"type": OPENSHIFT_TYPE, "value": "4.18"}], indent=2)
    facts = metadata("OwnNamespace", annotations=others | {KUBERNETES_KEY: "1.30", "olm.properties": openshift})
    folder = saved(tmp_path_factory.mktemp("c"), yaml.safe_dump_all(package("a", {"1.0.0": [facts]})))
    assert index_of(folder, False) == index_of(folder, True)


def test_abridging_happens_and_hides_no_error(tmp_path):
    text = dump_yaml(BLOBS)
    assert "keywords:\n\n" in abridge(text)
    for broken in ("    - x: y: z\n", "    - *nowhere\n"):
        assert not validate(saved(tmp_path, text.replace("    - x\n", broken))).ok


def test_real_yaml_is_indexed_alike_when_abridged(data):
    folder = data / "v4.20"
    assert index_of(folder, False) == index_of(folder, True)


BOMB = "schema: x\na0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (BOMB, "over the limit"),
        ("schema: x\na: " + "[" * 100_000, "deeper than the limit"),
        ('{"schema": "x", "a": ' + "[" * 100_000, "deeper than the limit"),
        (json.dumps(BLOBS[2]).replace('"1.0.0"', "[" * 300 + "]" * 300), "deeper than the limit"),
        (LINES + '\n{"schema": "x",', f"line {len(BLOBS) + 1}: the value that starts here never ends"),
        (LINES.encode() + b'\n{"schema": "\xff"}', "not UTF-8"),
        ("Just a README.", "no schema"),
    ],
    ids=range(7),
)
def test_unreadable_files_are_named_and_hurt_no_others(tmp_path, content, saying):
    saved(tmp_path, dump_yaml(package("c", ["1.0.0"])), "good.yaml")
    error = validate(saved(tmp_path, content, "bad.txt")).errors[0]
    assert str(error).startswith("bad.txt, line")
    assert saying in str(error)
    assert resolve([Catalog.load(tmp_path)], [Want("c")]).ok
    assert validate(saved(tmp_path, "*.txt\n", ".indexignore")).ok


def test_a_huge_blob_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_DOCUMENT_BYTES", 2**20)
    (error,) = validate(saved(tmp_path, json.dumps({"schema": "x", "a": "b" * 2**22}))).errors
    assert "over the limit of 1 MiB" in error.message


def entry(version, **edges):
    return {"name": f"a.v{version}", **edges}


def reference(schema, name=None, message="Old."):
    return {"reference": {"schema": schema} | ({"name": name} if name else {}), "message": message}


def notices(*entries):
    return lambda blobs: blobs.append({"schema": "olm.deprecations", "package": "a", "entries": list(entries)})


def entries(*listed):
    return lambda blobs: blobs[1].update(entries=list(listed))


@pytest.mark.parametrize(
    ("spoil", "saying"),
    [
        (lambda b: b.pop(0), "no olm.package blob"),
        (lambda b: b.append(b[0]), "package a is a duplicate"),
        (lambda b: b.append(b[1]), "channel stable of a is a duplicate"),
        (lambda b: b.append(b[2]), "bundle a.v1.0.0 is a duplicate"),
        (lambda b: b.extend(package("Big_Name", ["1.0.0"], registry="x.example")[:2]), "not a DNS label"),
        (lambda b: b[0].update(defaultChannel="fast"), "defaultChannel fast does not exist"),
        (lambda b: b[0].update(icon={"base64data": "not base64!", "mediatype": "image/png"}), "icon"),
        (lambda b: b.pop(2), "a.v1.0.0 has no olm.bundle"),
        (lambda b: b[2].pop("image"), "neither an image"),
        (lambda b: b[2].update(image="registry.example/Upper:1"), "not an image reference"),
        (lambda b: b[2].update(relatedImages=[{"image": "a@sha256:12"}]), "not an image reference"),
        (lambda b: b[2]["properties"].append(b[2]["properties"][0]), "2 olm.package properties"),
        (lambda b: b[2]["properties"][0]["value"].update(packageName="b"), "names b, not a"),
        (lambda b: b[2]["properties"][0]["value"].update(version="v1.0"), "not strict SemVer"),
        (lambda b: b[2]["properties"][0]["value"].update(version="2.0.0"), "has the version 2.0.0 too"),
        (entries(), "no entries"),
        (entries(entry("1.0.0"), entry("2.0.0", replaces="a.v1.0.0")), "a.v3.0.0: it is in no channel"),
        (entries(entry("1.0.0"), entry("2.0.0"), entry("3.0.0", skipRange="<3.0.0")), "3 heads"),
        (entries(entry("1.0.0"), entry("1.0.0")), "entry a.v1.0.0 is a duplicate"),
        (entries(entry("1.0.0", replaces="a.v2.0.0"), entry("2.0.0", replaces="a.v1.0.0")), "no head"),
        (lambda b: b[1]["entries"][0].update(replaces="a.v2.0.0"), "form a cycle"),
        (
            lambda b: b[1]["entries"][2].update(skips=["a.v2.0.0"]),
            "stranded, off the replaces chain from a.v3.0.0: a.v1",
        ),
        (lambda b: b[1]["entries"][2].update(skipRange=">=v1.0, <3.0.0"), "Write '>=1.0.0 <3.0.0'"),
        (notices(reference("olm.bundle", "a.v9")), "refers to nothing"),
        (notices(reference("olm.package", "a")), "must not have a name"),
        (notices(reference("olm.package"), reference("olm.package")), "is a duplicate"),
        (notices(reference("olm.channel", "stable", "")), "no message"),
    ],
)
def test_errors(spoil, saying):
    spoil(blobs := package("a", ["1.0.0", "2.0.0", "3.0.0"]))
    assert saying in "\n".join(map(str, validate_blobs(blobs).errors))


def test_every_problem_is_reported_at_once_and_only_an_unreadable_package_is_set_aside():
    a, b = package("a", ["1.0.0", "2.0.0"], edges={"2.0.0": {}}), package("b", ["one", "two"])
    assert [problem.package for problem in validate_blobs(a + b).errors] == ["a", "b", "b"]
    decision = resolve([Catalog.from_blobs(a + b)], [Want("a"), Want("b")])
    assert (decision.versions, decision.choice("b").conflict[0].kind) == ({"a": "2.0.0"}, "unreadable")


def test_warnings_leave_a_catalog_valid():
    versions = {"3.0.0": [needs("a", "v1")], "2.0.0": [needs("gone")], "1.0.0": [needs("a", "soon")]}
    report = validate_blobs([*package("a", versions), {"schema": "someone.elses"}])
    assert report.ok
    for saying in ("Write '1.x'", "gone >=0.0.0, which nothing", "'soon' is not a version range", "goes down"):
        assert saying in "\n".join(map(str, report.warnings))


def test_metadata_is_read_from_a_csv_as_from_olm_csv_metadata():
    labels = {"operatorframework.io/arch.s390x": "supported", "operatorframework.io/arch.arm64": "no"}
    required = [{"name": "issuers.cert.example", "version": "v1", "kind": "Issuer"}]
    spec = {"version": "1.0.0", "customresourcedefinitions": {"required": required}}
    spec |= metadata("OwnNamespace", minKubeVersion="1.30.0")["value"]
    csv = {"kind": "ClusterServiceVersion", "metadata": {"name": "a.v1.0.0", "labels": labels}, "spec": spec}
    held = prop("olm.bundle.object", data=base64.b64encode(json.dumps(csv).encode()).decode())
    indexed = Catalog.from_blobs(package("a", {"1.0.0": [held]})).packages["a"].bundles["a.v1.0.0"]
    made = bundle_from_csv(csv, package="a")
    for bundle in (indexed, made):
        facts = bundle.install_modes, bundle.min_kube_version, bundle.platforms
        assert facts == (("OwnNamespace",), "1.30.0", ("linux/s390x",))
    assert made.properties[1].value == {"group": "cert.example", "version": "v1", "kind": "Issuer"}
