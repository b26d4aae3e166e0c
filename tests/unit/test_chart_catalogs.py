"""A chart repository's index, and what the resolver and curation make of it."""

import io
import json
from itertools import pairwise

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clubhaul.api import Bundle
from clubhaul.api.resolution import Target
from clubhaul.api.rollout import Pivot
from clubhaul.catalog import Catalog
from clubhaul.catalog.chart_index import read_index
from clubhaul.catalog.charts import chart_blobs, is_republished, major_of
from clubhaul.catalog.validate import validate_blobs
from clubhaul.cluster.policies import Policies
from clubhaul.cluster.state import Catalogs, Definition, Discovery, build_state
from clubhaul.curate import Rules, Running, curate
from clubhaul.curate.rules import Keep
from clubhaul.curate.subset import cut
from clubhaul.digests import canonical
from clubhaul.errors import InputError
from clubhaul.install.manifests import as_extension
from clubhaul.resolve import Facts, Want, decide, offline, resolve
from clubhaul.resolve.graph import graph_of
from clubhaul.versions import parse_version
from clubhaul_dev import sample

URL, SUM = "https://charts.example/stable", "ab" * 32
LANTERN = "lantern.example.com/v1 Lantern"


def entry(version, **fields):
    return {"version": version, "urls": [f"lantern-{version}.tgz"], "digest": SUM} | fields


def blobs_of(index):
    problems = []
    data = index if isinstance(index, bytes) else yaml.safe_dump({"entries": index}).encode()
    charts = read_index(io.BytesIO(data), URL, problems.append)
    return [blob for name in sorted(charts) for blob in chart_blobs(name, charts[name], problems.append)], problems


def images(index):
    blobs, problems = blobs_of(index)
    return {blob["name"]: blob["image"] for blob in blobs if blob["schema"] == "olm.bundle"}, problems


def charts(*entries, name="lantern"):
    listed = [entry(each) if isinstance(each, str) else each for each in entries]
    return Catalog.from_blobs(blobs_of({name: listed})[0], name="charts")


def bundles(*versions, package="lantern", needs=None):
    blobs = sample.catalog_blobs(package, versions)
    blobs[-1]["properties"] += [needs] if needs else []
    return Catalog.from_blobs(blobs, name="bundles")


def step(catalog, running=None, kube_version=None, **want):
    installed = {"lantern": running} if running else {}
    return resolve([catalog], [Want("lantern", **want)], installed=installed, kube_version=kube_version).choices[0]


def path(choice):
    return [choice.bundle.version, *choice.then]


@pytest.mark.parametrize(
    ("url", "image"),
    [
        ("a.tgz", f"{URL}/a.tgz#sha256={SUM}"),
        ("./files/a b.tgz", f"{URL}/files/a b.tgz#sha256={SUM}"),
        ("../a.tgz", f"https://charts.example/a.tgz#sha256={SUM}"),
        ("/a.tgz", f"https://charts.example/a.tgz#sha256={SUM}"),
        ("//cdn.example/a.tgz", f"https://cdn.example/a.tgz#sha256={SUM}"),
        ("https://cdn.example/a.tgz?raw=true#top", f"https://cdn.example/a.tgz?raw=true#sha256={SUM}"),
        ("oci://registry.example/c/lantern:1.0.0+a", "registry.example/c/lantern:1.0.0_a"),
        ("oci://registry.example:5000/lantern", "registry.example:5000/lantern:1.0.0"),
    ],
)
def test_urls_are_read_as_helm_reads_them(url, image):
    assert images({"lantern": [entry("1.0.0", urls=[url, "unused.tgz"])]}) == ({"lantern.v1.0.0": image}, [])


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (entry("latest"), "lantern latest is left out: 'latest' is not a version"),
        (entry("1.2.3.4"), "is not a version"),
        (entry("2.0.0", urls=[]), "lantern 2.0.0 is left out: it has no URL"),
        (entry("2.0.0", urls=["file:///a.tgz"]), "its URL is not https://"),
        (entry("2.0.0", urls=["https://me:hunter2@cdn.example/a.tgz"]), "holds a login"),
        (entry("2.0.0", urls=["https://me:hun/ter2@cdn.example/a.tgz"]), "holds a login"),
        (entry("2.0.0", urls=["https://[/a.tgz"]), "its URL"),
        (entry("2.0.0", urls=["oci://registry.example/No Name"]), "its URL"),
        (entry("2.0.0", digest="md5:1234"), "its digest is no SHA-256"),
        (None, "an entry has no version"),
        (entry("2.0.0", type="library"), ""),
        (entry("2.0.0", removed=True), ""),
    ],
)
def test_a_bad_entry_hurts_only_itself(bad, told):
    found, problems = images({"lantern": [bad, entry("1.0.0")], "empty": None})
    assert (list(found), len(problems)) == (["lantern.v1.0.0"], int(bool(told)))
    assert told in "".join(problems)
    assert "ter2" not in "".join(problems)


def test_versions_stay_as_they_were_typed_and_the_last_duplicate_counts():
    text = b"""
    entries:
      Bad_Name: [{version: 1.0.0, urls: [a.tgz]}]
      odd: text
      lantern:
      - &first {version: 1.10, urls: [ten.tgz], description: "\xff \x07"}
      - {<<: *first, version: v2024.01.05}
      - {version: 3.0.0, urls: [new.tgz], created: 2024-02-01T00:00:00Z}
      - {version: v3.0.0, urls: [old.tgz], created: 2024-01-01T00:00:00Z}
    """
    found, problems = images(text)
    files = {"1.10.0": "ten", "2024.1.5": "ten", "3.0.0": "new"}
    assert found == {f"lantern.v{version}": f"{URL}/{file}.tgz" for version, file in files.items()}
    assert [problem.split()[1] for problem in problems] == ["odd", "'Bad_Name'", "lantern"]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (b"", "has no entries"),
        (b"<html><body>Sign in</body></html>", "has no entries"),
        (b"entries:\n  a:\n  - version: '1", "index.yaml, line 3"),
        (b"entries: {a: " + b"[" * 100_000, "the limit of|nesting depth"),
    ],
    ids=["empty", "a page", "cut", "deep"],
)
def test_what_is_no_index_is_refused(text, told):
    with pytest.raises(InputError, match=told):
        blobs_of(text)


VERSIONS = st.builds(
    "{}.{}.{}{}".format, *[st.integers(0, 3)] * 3, st.sampled_from(["", "", "", "-rc.1", "+up1", "-a+b"])
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)
FIELDS = ("version", "urls", "digest", "kubeVersion", "deprecated", "keywords", "description", "created", "<<")
MESSY = JUNK | st.dictionaries(st.sampled_from(FIELDS), JUNK).map(lambda fields: entry("9.0.0") | fields)
SPELLINGS = (
    lambda index: yaml.safe_dump(index).encode(),
    lambda index: yaml.safe_dump(index, default_flow_style=True, allow_unicode=True).encode(),
    lambda index: yaml.safe_dump(index).replace("\n", "\r\n").encode("utf-8-sig"),
    lambda index: yaml.safe_dump(index).encode("utf-16"),
    lambda index: json.dumps(index, indent="\t", ensure_ascii=False).encode(),
)


@settings(max_examples=40)
@given(st.sets(VERSIONS, min_size=1, max_size=6), st.lists(MESSY, max_size=4), st.randoms(), st.sampled_from(SPELLINGS))
def test_good_entries_survive_any_neighbours_order_and_spelling(versions, messy, random, spell):
    good = list(map(entry, sorted(versions)))
    random.shuffle(mixed := [*good, *messy])
    data = spell({"apiVersion": "v1", "entries": {"lantern": mixed, "other": messy}})
    assert images(data)[0].items() >= images({"lantern": good})[0].items()
    assert not validate_blobs(blobs_of(data)[0]).errors


@settings(max_examples=200)
@given(st.integers(0, 400), st.integers(0, 8), st.sampled_from([b"", *(bytes([c]) for c in b"\0\xff\t\n:-[{&*'\"!?")]))
def test_a_damaged_index_is_read_or_refused(at, length, put):
    data = yaml.safe_dump({"entries": {"lantern": [entry("1.0.0"), entry("2.0.0", keywords=["a"])]}}).encode()
    try:
        blobs = blobs_of(data[:at] + put + data[at + length :])[0]
    except InputError as error:
        assert "index.yaml" in str(error)  # noqa: PT017
    else:
        assert not validate_blobs(blobs).errors


@settings(max_examples=60)
@given(st.sets(VERSIONS, min_size=1, max_size=12))
def test_every_release_reaches_the_highest_through_the_last_of_each_major(versions):
    catalog = charts(*versions)
    releases = sorted(v for v in map(parse_version, versions) if not v.is_prerelease)
    last = {major_of(version): version for version in releases}
    for running in releases[:-1]:
        expected = [version.text for version in last.values() if version > running]
        choice = step(catalog, running.text)
        # A rebuild of what runs is the same version, and may be passed over.
        assert path(choice) in (expected, [v for v in expected if parse_version(v).precedence != running.precedence])
        assert choice.approved == (major_of(choice.bundle.order) == major_of(running))


def test_a_snapshot_grows_with_the_number_of_versions_and_not_its_square():
    sizes = [len(canonical(charts(*(f"1.{n}.0" for n in range(100, 100 + count))).packages)) for count in (100, 400)]
    assert sizes[1] < 4.1 * sizes[0]


HISTORY = charts("0.1.0", "0.1.5", "0.2.0", "1.0.0", "1.9.0", "1.10.0-rc.1", "2.0.0", "2.1.0", "3.0.0-rc.1")


@pytest.mark.parametrize(
    ("running", "want", "expected", "approved"),
    [
        (None, {}, ["2.1.0"], True),
        (None, {"version": ">=1.0.0"}, ["2.1.0"], True),
        (None, {"version": ">=3.0.0-0"}, ["3.0.0-rc.1"], True),
        ("2.1.0", {}, ["2.1.0"], True),
        ("3.0.0-rc.1", {}, ["3.0.0-rc.1"], True),
        ("0.1.0", {}, ["0.1.5", "0.2.0", "1.9.0", "2.1.0"], True),
        ("0.1.5", {}, ["0.2.0", "1.9.0", "2.1.0"], False),
        ("1.0.0", {"version": "1.x"}, ["1.9.0"], True),
        ("1.5.0", {}, ["1.9.0", "2.1.0"], True),
        ("1.10.0-rc.1", {}, ["2.1.0"], False),
        ("1.9.0", {"version": ">=1.0.0"}, ["2.1.0"], False),
        ("1.9.0", {"version": "2.x"}, ["2.1.0"], True),
        ("1.9.0", {"version": "2.0.0"}, ["2.0.0"], True),
        ("1.9.0", {"approved_major": "2.1.0"}, ["2.1.0"], True),
        ("1.9.0", {"approved_major": "2.0.0"}, ["2.0.0"], True),
        ("1.9.0", {"approved_major": "1.9.0"}, ["2.1.0"], False),
        ("0.2.0", {"approved_major": "2.1.0"}, ["1.9.0", "2.1.0"], True),
        ("1.9.0", {"version": "2.x", "approved": ""}, ["2.1.0"], False),
        ("0.1.5", {"automatic_up_to": "Minor", "approved": ""}, ["0.2.0", "1.9.0", "2.1.0"], False),
        ("1.0.0", {"self_certified": True}, ["1.9.0"], True),
        ("1.9.0", {"self_certified": True}, ["2.1.0"], False),
    ],
)
def test_steps_and_approvals(running, want, expected, approved):
    choice = step(HISTORY, running, **want)
    assert (path(choice), choice.approved) == (expected, approved)
    assert "-rc" not in choice.held
    assert approved or "approved" in want or "another major version" in choice.explain()


def test_a_chart_with_only_prereleases_says_so():
    assert "has only prereleases (1.0.0-rc.1). Name one in the range" in step(charts("1.0.0-rc.1")).reason


def test_kube_version_is_a_constraint_and_deprecated_a_deprecation():
    catalog = charts(
        entry("1.0.0", kubeVersion=">= 1.20.0 < 1.30.0"),
        entry("1.1.0", kubeVersion=">=1.28.0-0"),
        entry("1.2.0", kubeVersion="soon"),
        entry("1.3.0", deprecated=True),
    )
    choice = step(catalog, kube_version="v1.27.3-gke.1")
    assert (path(choice), choice.held) == (["1.0.0"], "1.2.0")
    assert "needs Kubernetes >=1.28.0-0" in choice.explain()
    assert list(choice.deprecations) == ["package"]
    assert step(catalog, kube_version="1.31.0", version="1.0.0").action == "refuse"
    assert set(step(catalog, version="1.3.0").deprecations) == {"package", "bundle"}


def test_other_content_under_the_running_version_changes_nothing():
    before, after = (charts(entry("1.0.0", digest=digest * 32)) for digest in ("ab", "cd"))
    request, _ = offline([before], [Want("lantern")], {"lantern": "1.0.0"}, Facts())
    (choice,) = decide(request, {"charts": after.packages}).choices
    assert (choice.action, choice.bundle) == ("keep", request.installed[0].bundle)
    assert is_republished(choice.bundle, *after.packages["lantern"].bundles.values())
    for moved in (entry("1.0.0", urls=["moved.tgz"]), entry("1.0.0", urls=[f"oci://r.example/lantern@sha256:{SUM}"])):
        assert not is_republished(choice.bundle, *charts(moved).packages["lantern"].bundles.values())


@pytest.mark.parametrize("self_certified", [False, True])
@pytest.mark.parametrize(
    ("own", "other"), [(charts("1.0.0"), bundles("1.0.0", "1.1.0")), (bundles("1.0.0"), charts("1.0.0", "1.1.0"))]
)
def test_an_extension_keeps_to_its_format(own, other, self_certified):
    want = Want("lantern", self_certified=self_certified)
    request, snapshots = offline([own, other], [want], {"lantern": "1.0.0"}, Facts())
    request = replace(request, installed=offline([own], [want], {"lantern": "1.0.0"}, Facts())[0].installed)
    assert [(c.action, c.held) for c in decide(request, snapshots).choices] == [("keep", "")]
    alone = replace(request, catalogs=request.catalogs[1:])
    assert decide(alone, snapshots).choices[0].action == "keep"
    (asked,) = decide(replace(alone, wants=(replace(want, version="1.1.0"),)), snapshots).choices
    assert "counts as another package. To move, run `clubhaul uninstall lantern --crds Keep --no-hooks`" in asked.reason
    assert "with equal priority" in resolve([own, other], [want]).choices[0].reason


def beside_a_chart(catalog, want, name="light"):
    request, snapshots = offline([charts("1.0.0", name=name), catalog], [Want(name), want], {name: "1.0.0"}, Facts())
    running = replace(request.installed[0], apis=(LANTERN,))
    facts = Facts(apis=(LANTERN,), managed_apis=(LANTERN,))
    return decide(replace(request, installed=(running,), facts=facts), snapshots)


def test_the_crds_of_a_chart_have_one_owner_and_meet_needs():
    refused = beside_a_chart(bundles("1.0.0"), Want("lantern"))
    assert [choice.action for choice in refused.choices] == ["refuse", "keep"]
    assert "`clubhaul uninstall light --crds Keep --no-hooks`" in refused.choice("lantern").reason
    api = {"type": "olm.gvk.required", "value": {"group": "lantern.example.com", "version": "v1", "kind": "Lantern"}}
    assert beside_a_chart(bundles("1.0.0", package="moth", needs=api), Want("moth")).choice("moth").providers == (
        "light",
    )


def test_a_chart_is_not_the_package_that_a_bundle_needs():
    needs = {"type": "olm.package.required", "value": {"packageName": "light", "versionRange": ">=1.0.0"}}
    moth = bundles("1.0.0", package="moth", needs=needs)
    assert "light is installed by a chart" in beside_a_chart(moth, Want("moth")).choice("moth").reason
    assert not resolve([moth, charts("1.0.0", name="light")], [Want("moth")]).ok


def test_a_chart_can_have_several_releases_but_not_beside_its_bundle():
    assert resolve([HISTORY], [Want("lantern", name="a"), Want("lantern", name="b")]).ok
    wants = [
        Want("lantern", name=name, selector={"matchLabels": {"olm.operatorframework.io/metadata.name": name}})
        for name in ("bundles", "charts")
    ]
    refused = resolve([HISTORY, bundles("1.0.0")], wants).choice("charts")
    assert "both provide lantern, one by a chart and one by a bundle" in refused.reason


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        (Rules(heads_only=True, platforms=("linux/arm64",)), "2.1.0"),
        (Rules(heads_only=True, installed=(Running("lantern", "0.2.0"),)), "1.9.0 2.1.0"),
        (Rules((Keep("lantern", version="0.1.0 || 2.0.0"),)), "0.1.0 0.1.5 0.2.0 1.9.0 2.0.0"),
        (Rules((Keep("lantern", version=">=2.1.0-0"),)), "2.1.0 3.0.0-rc.1"),
    ],
)
def test_curation_keeps_the_steps_between_majors_and_invents_no_edge(rules, kept):
    source = HISTORY.packages["lantern"]
    blobs = blobs_of({"lantern": [entry(bundle.version) for bundle in source.bundles.values()]})[0]
    blobs = list(cut(blobs, curate(HISTORY.packages, rules).packages["lantern"]))
    assert not validate_blobs(blobs).errors
    left = graph_of(Catalog.from_blobs(blobs).packages["lantern"]).ascending
    assert [bundle.version for bundle in left] == kept.split()
    assert all(later in graph_of(source).successors(bundle) for bundle, later in pairwise(left))


@pytest.mark.parametrize(("format_", "apis"), [("helm+v3", (LANTERN,)), ("plain+v0", ())])
def test_a_chart_from_a_bundle_provides_the_apis_of_the_crds_that_carry_its_name(format_, apis):
    facts, source = {"package": "light", "name": "light-1", "version": "1.0.0"}, {"type": "Upload"}
    status = {"format": format_, "facts": facts}
    bundle = Bundle.model_validate({"metadata": {"name": "light-1"}, "spec": {"source": source}, "status": status})
    spec = {"namespace": "light", "source": {"sourceType": "Bundle", "bundle": {"name": "light-1"}}}
    extension = as_extension({"metadata": {"name": "light"}, "spec": spec})
    extension.status.pivot = Pivot.model_construct(target=Target(**facts, bundle="light-1", source=source, facts=facts))
    served = Discovery("1.34.0", {LANTERN: "lanterns", "a.example/v1 Moth": "moths", "v1 Pod": "pods"})
    owned = served.owned([Definition("lanterns", 1, "light"), Definition("moths", 1, "other")])
    cluster = Catalogs([], [], {}), {"light": extension}, {"light-1": bundle}, [], Facts()
    state = build_state(*cluster, Policies([], None, None), None, {}, owned)
    assert state.request.installed[0].apis == apis
