"""`make test-publishing`: upgrade trials, each on a cluster of its own, and a catalog of every real package."""

import json
import shutil

import pytest

from clubhaul.catalog.validate import validate
from tests.support import programs
from tests.support.authoring import IMAGES, bundle, crd_file, csv_file, edit, retype
from tests.support.in_process import clubhaul


def test_the_trial_stops_where_an_example_would_break(tmp_path):
    example = {"apiVersion": "lantern.example.com/v1", "kind": "Lantern", "metadata": {"name": "stern"}}
    examples = json.dumps([example | {"spec": {"colour": "green"}}, example | {"spec": {"colour": 1}}])
    edit(
        csv_file(bundle(tmp_path, "1.0.0")),
        lambda csv: csv["metadata"]["annotations"].update({"alm-examples": examples}),
    )
    clubhaul("catalog", "build", tmp_path / "lantern", "--out", tmp_path / "old", *IMAGES)
    retype(crd_file(bundle(tmp_path, "1.1.0")), "colour: {type: string}", "colour: {type: string, enum: [red]}")
    clubhaul("catalog", "build", tmp_path / "lantern", "--out", tmp_path / "new", *IMAGES)
    options = ("--bundles", "lantern", "--no-pull", "--allow", "crd", "--upgrade", "-o", "json")
    done = programs.clubhaul("catalog", "check", "old", "new", *options, cwd=tmp_path, expect=1)
    refused, stopped = (found for found in json.loads(done.stdout)["findings"] if found["rule"] == "upgrade")
    assert (refused["level"], refused["fix"]) == ("warning", "Correct it in alm-examples.")
    assert stopped["level"] == "error"
    assert "did not upgrade" in stopped["message"]
    assert "stern" in stopped["message"]


@pytest.mark.parametrize(
    ("package", "versions", "needed"),
    [
        ("grafana-operator", ("5.22.2", "5.24.0"), ()),
        (
            "kuadrant-operator",
            ("0.11.0", "0.11.1"),
            ("authorino-operator", "dns-operator", "limitador-operator", "cert-manager"),
        ),
    ],
)
def test_real_operators_pass_the_trial(data, tmp_path, package, versions, needed):
    for name in needed:
        clubhaul("catalog", "build", data / "bundles" / name, "--out", tmp_path / "old", *IMAGES)
    clubhaul("catalog", "build", data / "bundles" / package / versions[0], "--out", tmp_path / "old", *IMAGES)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    clubhaul("catalog", "build", data / "bundles" / package / versions[1], "--out", tmp_path / "new", *IMAGES)
    options = ("--bundles", data / "bundles", "--no-pull", "--allow", "crd", "--upgrade")
    said = programs.clubhaul("catalog", "check", "old", "new", *options, cwd=tmp_path).stderr
    assert f"upgraded to {package}.v{versions[1]}" in said


def test_every_real_package_builds(data, tmp_path):
    result = json.loads(clubhaul("catalog", "build", data / "bundles", "--out", tmp_path, *IMAGES, "-o", "json").stdout)
    report = validate(tmp_path)
    assert (report.ok, report.packages) == (True, len(list(data.glob("bundles/*"))))
    assert report.bundles + len(result["leftOut"]) == len(list(data.glob("bundles/*/*")))
