"""What `install` and `upgrade` work out with no cluster, and how they read a status while they wait."""

import json

import pytest
import yaml

from clubhaul.api.state import progress_towards
from clubhaul.documents import dump_yaml
from clubhaul.local.preview import example_in, namespace_in
from clubhaul_applier.pivot.faults import Reason
from clubhaul_cli.extension.status import changed_lines, overview_of
from clubhaul_dev import sample
from tests.support.in_process import clubhaul
from tests.support.machine import Machine, fault
from tests.support.sources import write

CRASH = [fault(Reason.CRASHING)]
PREFIX = "operatorframework.io/"


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    for package, version in (("mast", "1.0.0"), ("mast", "2.0.0"), ("sail", "1.0.0")):
        sample.write_bundle(folder / "packages" / package / version, package, version)
    needs = {"dependencies": [{"type": "olm.package", "value": {"packageName": "sail", "version": ">=1.0.0"}}]}
    write(folder / "packages/mast/2.0.0", {"metadata/dependencies.yaml": dump_yaml([needs])})
    env = {"XDG_CACHE_HOME": str(folder / "cache")}
    clubhaul("catalog", "build", folder / "packages", "--out", folder / "catalog", env=env)
    start = ("install", "--dry-run", "--catalog", folder / "catalog")
    return lambda *arguments, expect=0: clubhaul(*start, *arguments, env=env, expect=expect)


def test_a_dry_run_prints_only_manifests_and_tells_the_rest_beside_them(install):
    done = install("mast")
    sail, mast = yaml.safe_load_all(done.stdout)
    assert (sail["metadata"]["name"], sail["spec"]["namespace"]) == ("sail", "mast-system")
    assert mast["spec"] == {
        "namespace": "mast-system",
        "source": {"sourceType": "Catalog", "catalog": {"packageName": "mast", "channels": ["stable"]}},
        "install": {"createNamespace": True},
    }
    for said in ("Dependencies:\n  sail 1.0.0", "ServiceAccount mast-system/sail, cluster-wide", "Its pods need:"):
        assert said in done.stderr
    assert done.stderr.count("Holders of the role") == 2


def test_options_reach_the_manifest_and_manual_approval_covers_what_was_shown(install):
    options = ("--channel=stable", "--version=1.x", "--name=pole", "-ndeck", "--approval=manual", "-ojson")
    (pole,) = json.loads(install("mast", *options).stdout)["items"]
    assert (pole["metadata"]["name"], pole["spec"]["namespace"]) == ("pole", "deck")
    assert pole["spec"]["source"]["catalog"] == {"packageName": "mast", "channels": ["stable"], "version": "1.x"}
    assert pole["spec"]["approval"].keys() == {"mode", "approved", "digest"}
    assert pole["spec"]["approval"]["approved"] == "1.0.0"


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("maast", 1, "Did you mean mast?"),
        ("mast@9.x", 1, "Change the range"),
        ("mast@1.x --version 2.x", 2, "Say it once"),
        ("mast --version=", 2, "--version is empty"),
        ("mast --name Mast", 2, "cannot be a name"),
        ("Mast", 2, "only lower-case"),
        ("./bundle", 2, "`clubhaul run`"),
        ("catalog/mats", 1, "no catalog has the package mats. Did you mean mast?"),
        ("pole mast", 2, "For example: clubhaul install cert-manager"),
        ("mast --create-namespace", 2, "created anyway"),
        ("mast --service-account No_Account", 2, "cannot be the extension's spec.serviceAccount.name"),
        ("m" * 70, 2, "cannot be the extension's spec.namespace"),
        ("mast --timeout soon", 2, "like 90s"),
    ],
)
def test_what_cannot_be_done_prints_no_manifest(install, arguments, code, said):
    done = install(*arguments.split(), expect=code)
    assert (done.stdout, said in done.stderr) == ("", True), done.stderr


def test_suggestions_that_make_no_sense_are_passed_over():
    template = {f"{PREFIX}suggested-namespace-template": '{"metadata": {"name": "first"}}'}
    assert namespace_in(template | {f"{PREFIX}suggested-namespace": "second"}) == "first"
    assert namespace_in({f"{PREFIX}suggested-namespace-template": "[{", f"{PREFIX}suggested-namespace": "$(id)"}) == ""
    own = {"apiVersion": "a.example/v1", "kind": "A", "metadata": {"name": "a"}}
    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding"}
    examples = [7, binding, own | {"metadata": {"name": "a", "namespace": "placeholder"}, "status": {}}]
    assert example_in({"alm-examples": json.dumps(examples)}, frozenset({"a.example/v1 A"})) == own
    assert example_in({"alm-examples": "[{"}, frozenset({"a.example/v1 A"})) is None


def state(machine, version):
    resolved = ("Resolved", True, "Succeeded", "Why.")
    if not machine.status.condition("Resolved"):
        machine.status.conditions += machine.status.stated(machine.extension.metadata.generation, [resolved])
    return progress_towards("lantern", version, {"lantern": machine.extension}).state


def test_a_wait_ends_when_the_version_runs_and_not_at_an_earlier_ready():
    machine = Machine().install("1.0.0")
    assert state(machine, "1.0.0") == "done"
    assert state(machine.decide("1.1.0"), "1.1.0") == "unanswered"
    assert state(machine.reconcile(faults=[fault(Reason.NOT_READY)]), "1.1.0") == "going"
    assert state(machine.reconcile(), "1.1.0") == "done"
    assert state(machine.edit(revisionHistoryLimit=2), "1.1.0") == "unanswered"


def test_a_wait_ends_when_only_a_person_can_help():
    assert state(Machine().install("1.0.0").decide("1.1.0", approved=False).reconcile(), "1.1.0") == "halted"
    assert state(Machine().install("1.0.0").delete(), "1.0.0") == "halted"
    machine = Machine().install("1.0.0").decide("1.1.0").reconcile(faults=CRASH)
    assert state(machine, "1.1.0") == "going"
    assert state(machine.wait(11).reconcile(faults=CRASH), "1.1.0") == "halted"


def test_a_stuck_hop_on_the_way_is_given_time_to_be_displaced():
    machine = Machine().install("1.0.0").decide("1.1.0", then=["1.2.0"]).reconcile(faults=CRASH)
    assert state(machine.wait(11).reconcile(faults=CRASH), "1.2.0") == "elsewhere"


def test_a_watch_prints_only_what_changed():
    machine = Machine().install("1.0.0")
    before = overview_of([machine.extension], [])
    after = overview_of([machine.decide("1.1.0").reconcile(faults=CRASH).extension], [])
    assert list(changed_lines(before, before)) == []
    assert next(changed_lines(before, after)).startswith("extension lantern: 1.0.0 -> 1.1.0, not ready.")
    assert list(changed_lines(after, overview_of([], []))) == ["extension lantern: removed"]


def test_a_wait_may_name_a_bundle_as_run_does():
    machine = Machine().install("1.0.0")
    assert state(machine, machine.status.install.target.bundle) == "done"
    wanted = machine.decide("1.1.0").status.resolution.target.bundle
    assert state(machine.reconcile(faults=[fault(Reason.NOT_READY)]), wanted) == "going"
    assert state(machine.reconcile(), wanted) == "done"
