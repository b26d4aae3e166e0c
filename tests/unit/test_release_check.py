"""catalog check, with the bundles at hand."""

import json
import shutil

import pytest

from clubhaul.release.content import Content
from clubhaul.release.edge_checks import check_edges
from clubhaul.render.formats import open_bundle
from clubhaul_dev.layout import free_port
from tests.support.authoring import IMAGES, bundle, crd_file, csv_file, edit, line_of, pod_of, retype
from tests.support.curation import chain, entry, needs, package, save
from tests.support.data import real_data
from tests.support.in_process import clubhaul


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def check(*arguments, expect):
    return json.loads(clubhaul("catalog", "check", *arguments, "-o", "json", expect=expect).stdout)["findings"]


@pytest.fixture
def compare(tmp_path):
    def run(old, new, *options, expect=1):
        paths = save(tmp_path / "old.json", old), save(tmp_path / "new.json", new)
        return [found for found in check(*paths, "--no-pull", *options, expect=expect) if found["rule"] != "unchecked"]

    return run


def test_stranded_versions_are_found_in_each_channel(compare):
    old = package("a", stable=chain("a", "1.0.0", "2.0.0"), fast=chain("a", "1.0.0", "2.0.0"))
    new = package("a", stable=chain("a", "1.0.0", "2.0.0"), fast=[entry("a", "3.0.0", "2.0.0")])
    (found,) = compare(old, new)
    assert (found["rule"], found["line"]) == ("stranded", 3)
    assert found["message"].startswith("a 1.0.0 in the channel fast would be stranded")
    new[2]["entries"][0]["skipRange"] = "<3.0.0"
    assert compare(old, new, expect=0) == []
    (found,) = compare([*old, *package("b", stable=chain("b", "1.0.0"))], old)
    assert (found["file"][-8:], "its package is gone" in found["message"]) == ("old.json", True)


def test_a_published_bundle_must_not_change(compare):
    old, new = (package("a", stable=chain("a", "1.0.0")) for _ in range(2))
    new[2]["image"] += "-again"
    (found,) = compare(old, new)
    assert (found["rule"], found["line"], found["message"]) == (
        "changed",
        3,
        "a.v1.0.0 is published, and differs in image.",
    )
    assert compare(old, new, "--allow", "changed", "--strict", expect=0)[0]["level"] == "warning"
    assert compare(old, [dict(reversed(blob.items())) for blob in reversed(old)], expect=0) == []


def test_dependencies_that_nothing_meets(compare, tmp_path):
    oil, old = package("oil", stable=chain("oil", "1.0.0")), package("a", stable=chain("a", "1.0.0"))
    new = package("a", {"2.0.0": [needs("oil", "<2.0.0")]}, stable=chain("a", "1.0.0", "2.0.0"))
    assert [found["rule"] for found in compare(old, new)] == ["dependency"]
    assert compare(old, new, "--with", save(tmp_path / "other.json", oil), expect=0) == []
    (found,) = compare([*new, *oil], [*new, *package("oil", stable=[entry("oil", "2.0.0", "1.0.0")])], "-p", "oil")
    assert (found["message"].split()[0], found["fix"]) == ("a.v2.0.0", "Keep oil.v1.0.0, which did.")


def test_a_moved_default_channel_is_a_warning(compare):
    old = package("a", v1=chain("a", "1.0.0"))
    new = package("a", v2=chain("a", "2.0.0"), v1=chain("a", "1.0.0"))
    assert [found["rule"] for found in compare(old, new, expect=0)] == ["default-channel"]
    compare(old, new, "--strict")


def release(tmp_path, change, images=IMAGES):
    """1.0.0 and 1.1.0 are published, and 1.2.0 upgrades from both."""
    bundle(tmp_path / "in", "1.0.0"), bundle(tmp_path / "in", "1.1.0")
    clubhaul("catalog", "build", "in", "--out", "old", *images)
    change(folder := bundle(tmp_path / "in", "1.2.0", replaces="1.1.0", skips=["lantern.v1.0.0"]))
    shutil.copytree("old", "new")
    clubhaul("catalog", "build", folder, "--out", "new", *images)
    return folder


def harm(folder):
    def change(csv):
        pod_of(csv)["containers"][0]["envFrom"] = [{"secretRef": {"name": "licence"}}]
        rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}
        csv["spec"]["install"]["spec"]["permissions"][0]["rules"].append(rule)

    edit(csv_file(folder), change)
    retype(crd_file(folder), "colour: {type: string}", "colour: {type: string, enum: [red]}")


def test_a_sound_release_has_no_finding(tmp_path):
    release(tmp_path, lambda folder: None)
    said = clubhaul("catalog", "check", "old", "new", "--bundles", "in", "--no-pull").stdout
    assert said == "Checked 1 package, 1 new bundle, 2 new edges: 0 errors, 0 warnings.\n"


def test_each_finding_along_the_new_edges_has_its_file_line_and_fix(tmp_path):
    folder = release(tmp_path, harm)
    found = {finding["rule"]: finding for finding in check("old", "new", "--bundles", "in", "--no-pull", expect=1)}
    csv, crd = csv_file(folder), crd_file(folder)
    assert {rule: (f["level"], tmp_path / f["file"], f["line"]) for rule, f in found.items()} == {
        "crd": ("error", crd, line_of(crd, "colour")),
        "permissions": ("warning", csv, line_of(csv, "- secrets") - 3),
        "pods": ("error", csv, line_of(csv, "deployments:") + 1),
    }
    assert found["crd"]["message"].startswith(
        "From 1.0.0, 1.1.0 to lantern.v1.2.0: lanterns.lantern.example.com v1 spec.colour"
    )
    assert "kubectl create secret" in found["pods"]["fix"]
    (run,) = json.loads(
        clubhaul("catalog", "check", "old", "new", "--bundles", "in", "--no-pull", "-o", "sarif", expect=1).stdout
    )["runs"]
    places = {result["ruleId"]: result["locations"][0]["physicalLocation"] for result in run["results"]}
    assert places["crd"] == {
        "artifactLocation": {"uri": found["crd"]["file"]},
        "region": {"startLine": found["crd"]["line"]},
    }
    assert places.keys() <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    for rule in run["tool"]["driver"]["rules"]:
        assert all(0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help"))


def test_manifests_in_the_catalog_are_checked_too(tmp_path):
    release(tmp_path, harm, images=())
    found = check("old", "new", expect=1)
    assert {(f["rule"], f["file"], f["line"]) for f in found} == {
        (r, "new/lantern/catalog.json", 5) for r in ("crd", "permissions", "pods")
    }
    assert {f["file"].partition("/")[0] for f in check("old", "new", "--bundles", "in", expect=1)} == {"in"}


def test_a_new_bundle_that_cannot_be_pulled_fails_the_check(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUBHAUL_REGISTRY_MIRRORS", f"registry.example=127.0.0.1:{free_port(set())}")
    release(tmp_path, harm)
    assert [(found["rule"], found["level"]) for found in check("old", "new", expect=1)] == [("unchecked", "error")]
    found = check("old", "new", "--bundles", "in", expect=1)
    assert {("unchecked", "warning"), ("crd", "error")} <= {(f["rule"], f["level"]) for f in found}


@pytest.mark.parametrize("at_hand", [(), ("--bundles", "in")])
def test_a_dropped_install_mode_is_an_error(tmp_path, at_hand):
    release(tmp_path, lambda folder: edit(csv_file(folder), lambda csv: csv["spec"]["installModes"].pop()))
    if at_hand:
        # Then only the bundles' own files tell.
        for file in tmp_path.glob("*/lantern/catalog.json"):
            file.write_text(file.read_text().replace('"installModes"', '"other"'))
    (found,) = (f for f in check("old", "new", "--no-pull", *at_hand, expect=1) if f["level"] == "error")
    assert found["rule"] == "install-mode"
    assert found["message"].startswith("From 1.0.0, 1.1.0 to lantern.v1.2.0: the install mode AllNamespaces is dropped")


def test_permissions_that_become_cluster_wide_are_a_gain(tmp_path):
    release(tmp_path, lambda folder: retype(csv_file(folder), " permissions:", " clusterPermissions:"))
    found = check("old", "new", "--bundles", "in", "--no-pull", "--strict", expect=1)
    assert "cluster-wide: lanterns.lantern.example.com (get, list, patch, watch)" in found[0]["message"]


def test_what_an_aggregated_role_gave_is_no_gain():
    versions = [real_data() / "bundles/kube-green" / version for version in ("0.6.0", "0.7.1")]
    old, new = (Content(open_bundle(folder)) for folder in versions)
    found = check_edges("new", new, {"0.6.0": old})
    assert [finding.message for finding in found if finding.rule == "permissions"] == []
