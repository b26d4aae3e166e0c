"""bundle validate, and the ways to name a bundle."""

import json

import pytest
from kubernetes import client

from clubhaul.release.bundle_checks import TYPES
from tests.support.authoring import ANNOTATION, bundle, crd_file, csv_file, edit, line_of, pod_of, retype, tree
from tests.support.in_process import clubhaul

FILES = {"csv": csv_file, "crd": crd_file, "annotations": lambda folder: folder / "metadata/annotations.yaml"}


def validated(*arguments, expect=0):
    return json.loads(clubhaul("bundle", "validate", *arguments, "-o", "json", expect=expect).stdout)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("csv", "  annotations:\n", "  annotations:\n    olm.skiprange: <1.0.0\n", "Write olm.skipRange"),
        ("csv", "  annotations:\n", "  annotations:\n    olm.skipRange: '>>1'\n", ">>1"),
        ("csv", "  annotations:\n", "  annotations:\n    certified: false\n", "certified is true or false, not text"),
        ("csv", "replicas: 1", "replicas: '1'", "replicas is text, not a whole number"),
        (
            "csv",
            "- name: controller\n                image",
            "- env: [{name: A, value: 80}]\n                name: c\n                image",
            "env[0].value is a whole number, not text",
        ),
        ("csv", "  version: 1.0.0", "  version: 1.0", "not text"),
        ("csv", "supported: true", "supported: 'true'", "not true or false"),
        (
            "csv",
            "- name: lanterns.lantern.example.com\n      kind: Lantern\n      version: v1",
            "- {name: lanterns.lantern.example.com, version: v2}",
            "v2 of lanterns.lantern.example.com, which that CRD lacks",
        ),
        (
            "crd",
            "              lit: {type: boolean}\n",
            "              lit: {type: boolean}\n  - {name: v1, served: true}\n",
            "version v1 twice",
        ),
        ("annotations", "registry+v1", "registry+v2", "media type registry+v2 is not known"),
    ],
)
def test_what_opm_refuses_is_refused_at_its_line(tmp_path, file, old, new, words):
    path = FILES[file](folder := bundle(tmp_path, "1.0.0"))
    retype(path, old, new)
    found = next(
        finding for finding in validated(folder, expect=1)["findings"] if words in finding["message"] + finding["fix"]
    )
    changed = next(line for line in new.splitlines() if line not in old.splitlines())
    assert (found["level"], found["file"], found["line"]) == ("error", str(path), line_of(path, changed))


@pytest.mark.parametrize("modes", [None, [{"type": "AllNamespaces", "supported": False}]])
def test_a_bundle_needs_an_install_mode(tmp_path, modes):
    folder = bundle(tmp_path, "1.0.0", installModes=modes)
    (problem,) = validated(folder.parent, expect=1)["problems"]
    assert problem.startswith(f"{csv_file(folder)}, line ")
    assert "No install mode" in problem


def test_warnings_do_not_fail_it(tmp_path):
    def change(csv):
        pod_of(csv)["containers"][0]["envFrom"] = [{"secretRef": {"name": "licence"}}]
        rule = {"apiGroups": ["operators.coreos.com"], "resources": ["clusterserviceversions"], "verbs": ["get"]}
        csv["spec"]["install"]["spec"]["permissions"][0]["rules"].append(rule)

    folder = bundle(
        tmp_path, "1.0.0", skipRange="<1.0.0", installModes=[{"type": "SingleNamespace", "supported": True}]
    )
    edit(csv_file(folder), change)
    retype(folder / "metadata/annotations.yaml", f"{ANNOTATION}channels.v1", f"{ANNOTATION}channel.v1")
    result, text = validated(folder), clubhaul("bundle", "validate", folder).stdout
    assert [finding["rule"] for finding in result["findings"]] == ["ignored", "ignored", "own-csv", "pods", "pods"]
    assert "needs the Secret operators/licence" in result["warnings"][3]
    assert text.splitlines()[:-1] == [f"warning: {line}" for line in result["warnings"]]


def test_the_listed_types_are_those_of_kubernetes():
    kinds, queue = {}, ["V1DeploymentSpec"]
    for model in (getattr(client, name) for name in queue):
        for attribute, kind in model.openapi_types.items():
            if (kind := kind.removeprefix("List[").removesuffix("]")).startswith("V1"):
                queue += [kind] * (kind not in queue)
            else:
                kinds.setdefault(model.attribute_map[attribute], set()).add(kind)
    assert {
        key: {kind.__name__} for key, kind in TYPES.items() if key in kinds and key != "values"
    }.items() <= kinds.items()
    assert {key for key, found in kinds.items() if found in ({"int"}, {"bool"})} <= TYPES.keys()


def test_a_bundle_in_a_catalog_is_as_good_as_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder, _ = bundle(tmp_path, "1.0.0"), bundle(tmp_path, "1.1.0")
    clubhaul("catalog", "build", tmp_path / "lantern", "--out", tmp_path / "catalog")
    named = ("lantern@1.0.0", "--catalog", tmp_path / "catalog")
    for command in ("render", "rbac"):
        results = [
            json.loads(clubhaul("bundle", command, *source, "-n", "x", "-o", "json").stdout)
            for source in (named, [folder])
        ]
        assert results[0] == results[1]
    assert validated("lantern", *named[1:])["version"] == "1.1.0"
    assert json.loads(clubhaul("bundle", "pack", *named, "-o", "json").stdout)["items"][-1]["kind"] == "Bundle"
    clubhaul("bundle", "content", folder, "--out", tmp_path / "copy")
    assert tree(tmp_path / "copy") == tree(folder)
    assert "Choose from 1.0.0, 1.1.0" in clubhaul("bundle", "validate", "lantern@3.0.0", *named[1:], expect=2).stderr
    assert "lantern" in clubhaul("bundle", "validate", "lanturn@1.0.0", *named[1:], expect=2).stderr
