"""catalog build over folders as authors keep them, and onto catalogs that exist."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul import Catalog
from clubhaul.catalog import Entry
from clubhaul.catalog.validate import validate
from clubhaul.curate.channels import heads, is_whole, reached_from
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.publish.build import Existing
from tests.support.authoring import IMAGES, bundle, csv_file, edit, retype, tree
from tests.support.curation import chain, package, save
from tests.support.in_process import clubhaul
from tests.support.sources import write


def build(folder, out, *options, expect=0):
    return clubhaul("catalog", "build", folder, "--out", out, *IMAGES, *options, expect=expect)


def graph(out):
    """By channel, each version with the one that it replaces and those that it skips."""
    assert validate(out).ok
    channels = Catalog.load(out).packages["lantern"].channels
    told = {
        c: [" ".join(filter(None, (e.name, e.replaces, *(f"-{s}" for s in e.skips)))) for e in entries]
        for c, entries in channels.items()
    }
    return {channel: [text.replace("lantern.v", "") for text in texts] for channel, texts in told.items()}


def test_adding_a_bundle_loses_nothing(tmp_path):
    root, out = tmp_path / "in", tmp_path / "out"
    bundle(root, "1.0.0"), bundle(root, "1.0.0", "oil")
    build(root, out)
    notice = {
        "schema": "olm.deprecations",
        "package": "lantern",
        "entries": [{"reference": {"schema": "olm.package"}, "message": "Old."}],
    }
    with (out / "lantern/catalog.json").open("a") as file:
        file.write(json.dumps(notice))
    before = tree(out)
    build(bundle(tmp_path / "next", "1.1.0"), out)
    assert graph(out) == {"stable": ["1.0.0", "1.1.0 1.0.0"]}
    assert tree(out)["oil/catalog.json"] == before["oil/catalog.json"]
    assert Catalog.load(out).packages["lantern"].deprecation == "Old."
    after = tree(out)
    assert "warning" not in build(root, out).stderr
    assert tree(out) == after


def test_a_published_bundle_is_replaced_only_when_asked(tmp_path):
    folder, out = bundle(tmp_path / "in", "1.0.0"), tmp_path / "out"
    build(folder, out)
    before = tree(out)
    edit(csv_file(folder), lambda csv: csv["spec"].update(minKubeVersion="1.30.0"))
    assert "minKubeVersion" in build(folder, out, expect=2).stderr
    assert tree(out) == before
    build(folder, out, "--overwrite")
    assert Catalog.load(out).packages["lantern"].bundles["lantern.v1.0.0"].min_kube_version == "1.30.0"


def test_a_catalog_that_opm_wrote_is_added_to_in_its_own_form(tmp_path):
    text = dump_yaml(package("lantern", stable=chain("lantern", "1.0.0")))
    out, new = write(tmp_path / "out", {"lantern/catalog.yaml": f"# Ours.\n{text}"}), bundle(tmp_path, "1.1.0")
    assert "has comments" in build(new, out, expect=2).stderr
    write(out, {"lantern/catalog.yaml": text})
    build(new, out)
    assert (list(tree(out)), graph(out)) == (["lantern/catalog.yaml"], {"stable": ["1.0.0", "1.1.0 1.0.0"]})
    assert "cannot be added to" in build(new, write(out, {"oil/catalog.yaml": "a:\n\tb: c"}), expect=2).stderr
    assert "did not write" in build(new, write(tmp_path / "mine", {"notes.txt": "mine"}), expect=2).stderr


def test_curate_does_not_delete_what_its_source_lacks(tmp_path):
    build(bundle(tmp_path, "1.0.0"), out := tmp_path / "out")
    source = save(tmp_path / "c.json", package("a", stable=chain("a", "1.0.0")))
    assert "lantern" in clubhaul("catalog", "curate", source, "--out", out, expect=2).stderr
    assert "No longer kept" in clubhaul("catalog", "curate", source, "--out", out, "--overwrite").stderr


@pytest.mark.parametrize(
    ("ci", "expected"),
    [
        ("reviewers: [someone]", ["1.0.0", "1.1.0 1.0.0", "1.1.1 1.1.0", "1.2.0 1.1.1"]),
        ("updateGraph: replaces-mode", ["1.1.1", "1.2.0 1.1.1"]),
        ("\ufeff---\r\nupdateGraph: 'semver-mode' # ours\r\n", ["1.0.0", "1.1.0 1.0.0", "1.1.1 1.1.0", "1.2.0 1.1.1"]),
        ("updateGraph: semver-skippatch", ["1.0.0", "1.1.0 1.0.0", "1.1.1 1.0.0 -1.1.0", "1.2.0 1.1.1"]),
    ],
)
def test_update_modes(tmp_path, ci, expected):
    for version in ("1.0.0", "1.1.0", "1.1.1"):
        bundle(tmp_path, version)
    bundle(tmp_path, "1.2.0", replaces="1.1.1")
    build(write(tmp_path / "lantern", {"ci.yaml": ci}), tmp_path / "out")
    assert graph(tmp_path / "out") == {"stable": expected}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("ci.yaml", "reviewers: []\nupdategraph: semver-mode", "ci.yaml, line 2.*Did you mean updateGraph"),
        ("ci.yaml", "fbc:\n  updateGraph: semver-mode", "line 2.*belongs at the top level"),
        ("ci.yaml", "updateGraph: semver", "Did you mean semver-mode"),
        ("ci.yaml", "updateGraph:\xa0semver-mode\nreviewers: []", "line 1.*no-break space"),
        ("ci.yaml", "```yaml\nupdateGraph: semver-mode\n```", "line 1.*Markdown"),
        ("ci.yaml", "reviewers:\n\t- a", "line 2.*tab"),
        (
            "1.0.0/release-config.yaml",
            "catalog_templates:\n- template_name: a\n  channel: [a]",
            "line 3.*mean channels",
        ),
        ("1.0.0/metadata/annotations.yaml", "annotations:\n\ta: b", "line 2.*tab"),
    ],
)
def test_files_that_cannot_be_used(tmp_path, name, text, words):
    bundle(tmp_path, "1.0.0")
    assert re.search(words, build(write(tmp_path / "lantern", {name: text}), tmp_path / "out", expect=2).stderr)


def test_release_config_decides_the_channel_and_the_edges(tmp_path):
    bundle(tmp_path, "1.1.0"), bundle(tmp_path, "1.1.1", replaces="1.1.0")
    config = (
        "catalog_templates:\n  - template_name: basic.yaml\n    channels: [stable, 4.10]\n    replaces: lantern.v1.1.1"
    )
    write(bundle(tmp_path, "1.1.2", channel="alpha"), {"release-config.yaml": config})
    build(tmp_path / "lantern", out := tmp_path / "out")
    assert graph(out) == {"4.10": ["1.1.2 1.1.1"], "stable": ["1.1.0", "1.1.1 1.1.0", "1.1.2 1.1.1"]}
    assert Catalog.load(out).packages["lantern"].default_channel == "stable"


def test_release_config_for_a_semver_template(tmp_path):
    template = "Schema: olm.semver\nGenerateMajorChannels: true\nStable: {Bundles: [{Image: x}]}"
    write(
        tmp_path / "lantern",
        {"catalog-templates/s.yaml": template},
    )
    for version in ("1.0.0", "1.0.1", "1.1.0"):
        config = {"release-config.yaml": "catalog_templates: [{template_name: s.yaml, channels: [Stable]}]"}
        build(write(bundle(tmp_path, version), config), out := tmp_path / "out")
    assert graph(out) == {"stable-v1": ["1.0.0", "1.0.1 -1.0.0", "1.1.0 1.0.1 -1.0.0"]}


def test_a_side_branch_is_left_out_and_named(tmp_path):
    bundle(tmp_path, "1.0.0"), bundle(tmp_path, "1.0.1", replaces="1.0.0"), bundle(tmp_path, "1.1.0", replaces="1.0.0")
    result = json.loads(build(tmp_path / "lantern", out := tmp_path / "out", "-o", "json").stdout)
    assert [(item["bundle"], item["channel"]) for item in result["leftOut"]] == [("lantern.v1.0.1", "stable")]
    assert graph(out) == {"stable": ["1.0.0", "1.1.0 1.0.0"]}
    assert "No bundle could be added" in build(tmp_path / "lantern/1.0.1", out, expect=1).stderr
    assert "2 heads" in build(bundle(tmp_path, "2.0.0", replaces="1.0.0"), out, expect=1).stderr


@pytest.mark.parametrize("later", [False, True])
def test_a_mistyped_replaces_is_named_and_drops_nothing(tmp_path, later):
    bundle(tmp_path, "1.0.0")
    retype(csv_file(bundle(tmp_path, "1.1.0", replaces="1.0.0")), "lantern.v1.0.0", "lantern.1.0.0")
    if later:
        bundle(tmp_path, "1.2.0", replaces="1.1.0")
    said = build(tmp_path / "lantern", tmp_path / "out", expect=1).stderr
    assert "replaces lantern.1.0.0, which is not in the package. Did you mean lantern.v1.0.0?" in said


@pytest.mark.parametrize("replaces", [None, "1.0.0"])
def test_a_moved_default_channel_needs_an_edge(tmp_path, replaces):
    bundle(tmp_path, "1.0.0"), bundle(tmp_path, "2.0.0", channel="v2", replaces=replaces)
    said = build(tmp_path / "lantern", tmp_path / "out").stderr
    assert ("nothing in v2 upgrades from lantern.v1.0.0" in said) is (replaces is None)


def test_a_skip_range_is_written_so_that_opm_reads_it(tmp_path):
    folder = bundle(tmp_path, "1.1.0")
    edit(csv_file(folder), lambda csv: csv["metadata"]["annotations"].update({"olm.skipRange": "<v1.1.0"}))
    assert "Write '<1.1.0'" in build(folder, tmp_path / "out").stderr
    assert Catalog.load(tmp_path / "out").packages["lantern"].channels["stable"][0].skip_range == "<1.1.0"


@given(st.data())
def test_what_is_kept_of_any_channel_is_valid(data):
    channel = {}
    for name in "abcdefg"[: data.draw(st.integers(1, 7))]:
        older = st.sampled_from([*channel, "gone"])
        channel[name] = Entry(name, data.draw(older), tuple(data.draw(st.sets(older, max_size=2))))
    kept = reached_from(channel, head := max(channel))
    assert is_whole(channel, kept)
    assert heads(channel, kept) == {head}
    assert kept == set(channel) or not is_whole(channel, set(channel))


def test_real_packages_with_two_heads_or_a_bad_icon(data, tmp_path):
    said = "".join(
        build(data / "bundles" / name, tmp_path).stderr for name in ("node-healthcheck-operator", "nlp-server")
    )
    assert "node-healthcheck-operator.v0.10.3 is left out of the channel stable" in said
    assert (report := validate(tmp_path)).ok
    assert report.bundles == 8


def test_a_second_writer_is_not_overwritten(tmp_path):
    build(bundle(tmp_path, "1.0.0"), out := tmp_path / "out")
    slower = Existing(out, ["lantern"], print)
    build(bundle(tmp_path, "1.1.0"), out)
    with pytest.raises(InputError, match="changed while this ran"):
        slower.write(tmp_path, "lantern", "lantern/catalog.json")
    assert graph(out) == {"stable": ["1.0.0", "1.1.0 1.0.0"]}
