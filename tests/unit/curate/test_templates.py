import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.catalog import Bundle
from clubhaul.catalog.validate import validate_blobs
from clubhaul.curate.bundle_blob import describe, describe_briefly
from clubhaul.curate.channels import is_whole
from clubhaul.curate.diff import changed_fields
from clubhaul.curate.templates import Streams, semver_channels
from clubhaul.documents import parse_documents, read_documents
from tests.support.authoring import IMAGES, bundle, tree
from tests.support.curation import chain, package, save
from tests.support.in_process import clubhaul

VERSIONS = ("1.0.0", "1.0.1", "1.1.0", "1.1.1", "1.2.0", "2.0.0", "2.0.0+b")
SOURCE = [*package("a", stable=chain("a", *VERSIONS[:-1]))]
SOURCE += [package("a", s=chain("a", "2.0.0+b"))[-1], *package("b", stable=chain("b", "1.0.0"))]


@pytest.fixture
def render(tmp_path):
    def run(text, *options, expect=0):
        (tmp_path / "t.yaml").write_bytes(text.encode())
        source = save(tmp_path / "source.json", SOURCE)
        done = clubhaul("catalog", "render", tmp_path / "t.yaml", "--bundles-from", source, *options, expect=expect)
        return [document.value for document in parse_documents(done.stdout.encode(), "out")], done.stderr

    return run


def level(name, *versions):
    return f"{name}:\n  Bundles:\n" + "".join(f"  - Image: registry.example/a:{version}\n" for version in versions)


def edges(blobs):
    def short(entry):
        names = [entry["name"], entry.get("replaces"), *(f"-{name}" for name in entry.get("skips", ()))]
        return " ".join(filter(None, names)).replace("a.v", "")

    return {blob["name"]: list(map(short, blob["entries"])) for blob in blobs if blob["schema"] == "olm.channel"}


def test_a_semver_template_makes_minor_channels_whose_edges_cross(render):
    blobs, said = render("Schema: olm.semver\n" + level("Stable", *reversed(VERSIONS[:5])) + level("Fast", "2.0.0"))
    assert edges(blobs) == {
        "fast-v2.0": ["2.0.0"],
        "stable-v1.0": ["1.0.0", "1.0.1 -1.0.0"],
        "stable-v1.1": ["1.1.0", "1.1.1 1.0.1 -1.0.0 -1.1.0"],
        "stable-v1.2": ["1.2.0 1.1.1 -1.0.0 -1.0.1 -1.1.0"],
    }
    assert (blobs[0]["defaultChannel"], said) == ("stable-v1.2", "")


@pytest.mark.parametrize(
    ("preference", "versions", "default"),
    [("", "1.0.0 2.0.0", "fast-v2.0"), ("major", "1.0.0 2.0.0", "fast-v2"), ("major", "1.0.0 1.1.0", "fast-v1.1")],
)
def test_the_default_channel_begins_highest(render, preference, versions, default):
    text = "schema: olm.semver\ngenerateMajorChannels: yes\nGENERATEMINORCHANNELS: true\n"
    text += f"defaultChannelTypePreference: {preference}\n"
    assert render(text + level("fast", *versions.split()))[0][0]["defaultChannel"] == default


@given(st.sets(st.tuples(*[st.integers(0, 2)] * 3), min_size=1), st.booleans(), st.booleans())
def test_every_semver_channel_is_valid_and_no_edge_crosses_a_major(numbers, major, minor):
    bundles = [Bundle("a", text, text) for text in (".".join(map(str, version)) for version in numbers)]
    for entries in semver_channels({"fast": bundles}, Streams(major, minor)).entries.values():
        assert is_whole({entry.name: entry for entry in entries}, {entry.name for entry in entries})
        assert all(
            old[0] == e.name[0] and old < e.name for e in entries for old in filter(None, (e.replaces, *e.skips))
        )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Schema: olm.semver\nStabel: {}", "line 2.*Stabel.*Did you mean stable"),
        ("Schema: olm.semver\nStable:\nBundles:\n- Image: x", "line 3.*Bundles is not known at the top level"),
        ("Schema: olm.semver\n" + level("Fast", "1.0.0") + "    Image: y", "line 5.*Image is given twice"),
        ("Schema: olm.semver\nStable:\n  Bundles:\n  - x", "line 4.*Expected `object`"),
        ("Schema: olm.semver\n" + level("Fast", "2.0.0", "2.0.0+b"), "build metadata"),
        ("Schema: olm.semver\n" + level("Fast", "1.0.0") + "  - Image: registry.example/b:1.0.0", "packages a, b"),
        ("Schema: olm.semver\nDefaultChannelTypePreference: major\n" + level("Fast", "1.0.0"), "generates none"),
        ("Schema: olm.semver\n", "names no bundle"),
        ("schema: olm.template.basic\nentires: []", "line 2.*Did you mean entries"),
        ("schema: olm.template.basic\nentries:\n\t- schema: olm.package", "line 3.*tab"),
        ("schema: olm.template.basic\nentries:\n- {schema: x}\n- schema: olm.bundle", "line 4.*no image"),
        ("schema: olm.template.substitutes", "not known"),
    ],
)
def test_mistakes_are_named(render, text, words):
    assert re.search(words, render(text, expect=2)[1])


BASIC = """schema: olm.template.basic
entries:
- {schema: olm.package, name: a, defaultChannel: 4.10}
- schema: olm.channel
  package: a
  name: 4.10
  entries:
  - name: a.v1.0.0
  - name: a.v1.0.1
    replaces: a.v1.0.0
- {schema: olm.bundle, image: "registry.example/a:1.0.0"}
- {schema: olm.bundle, name: a.v1.0.1, Image: "registry.example/a:1.0.1"}
- {schema: example.note, package: a, text: "na\u00efve"}
"""


def test_a_basic_template_is_the_same_however_it_is_saved(render):
    blobs, said = render(BASIC)
    assert (edges(blobs), blobs[2:4], blobs[4]["text"], said) == (
        {"4.10": ["1.0.0", "1.0.1 1.0.0"]},
        SOURCE[2:4],
        "na\u00efve",
        "",
    )
    assert render("\ufeff---\r\n" + BASIC.replace("\n", "\r\n") + "---\r\n")[0] == blobs
    assert render(BASIC, "-o", "yaml")[0] == blobs


def test_a_slip_in_a_basic_template_is_warned_of(render):
    assert re.search(
        "line 10.*replace is not known.*Did you mean replaces", render(BASIC.replace("replaces", "replace"))[1]
    )
    assert "line 4: channel 4.10" in render(BASIC.replace("replaces: a.v1.0.0", "replaces: a.v1.0"))[1]


def test_a_catalog_comes_back_from_its_template(render, tmp_path):
    template = clubhaul("catalog", "template", save(tmp_path / "c.json", SOURCE), "-p", "b").stdout
    assert "properties" not in template
    assert render(template)[0] == SOURCE[-3:]


def test_a_folder_in_either_form(tmp_path):
    def blob(*arguments):
        return json.loads(clubhaul("catalog", "render", *arguments).stdout)

    folder = bundle(tmp_path, "1.0.0")
    summary, whole = blob(folder, *IMAGES), blob(folder, *IMAGES, "--bundle-objects")
    assert [item["type"] for item in whole["properties"]].count("olm.bundle.object") == 2
    assert blob(save(tmp_path / "c.json", [whole]), "--csv-metadata") == summary
    assert changed_fields(whole, summary) == []


@pytest.mark.parametrize("name", ["kube-green/0.7.1", "cat-facts-operator/1.1.0"])
def test_a_real_bundle_becomes_the_blob_that_opm_made_of_it(data, name):
    published = (document.value for document in read_documents(data / "v4.20" / name.split("/")[0] / "catalog.yaml"))
    theirs = next(blob for blob in published if blob.get("name") == name.replace("/", ".v"))
    files = tree(data / "bundles" / name)
    ours = describe_briefly(files, theirs["image"]).blob
    assert ours == describe(files, theirs["image"]).blob
    assert changed_fields(theirs, ours) == []


@pytest.mark.parametrize(
    ("name", "version", "fault"),
    [
        ("a-v1.0.0-2", "1.0.0", ""),
        ("a.v1.0.0-2", "1.0.0", "Name it a-v1.0.0-2"),
        ("a-v1.0.0+b-2", "1.0.0+b", "build metadata"),
    ],
)
def test_a_release_is_validated_as_opm_does(name, version, fault):
    blobs = package("a", stable=chain("a", "1.0.0"))
    blobs[1]["entries"][0]["name"] = blobs[2]["name"] = name
    blobs[2]["properties"][0]["value"] |= {"version": version, "release": "2"}
    assert [fault in error.message for error in validate_blobs(blobs).errors] == [True] * bool(fault)


def test_a_misspelt_edge_in_a_catalog_is_warned_of():
    blobs = package("a", stable=chain("a", "1.0.0"))
    blobs[1]["entries"][0]["skiprange"] = "<1.0.0"
    (warning,) = validate_blobs(blobs).warnings
    assert "Did you mean skipRange" in warning.message
