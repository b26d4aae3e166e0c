"""`install`, `upgrade`, `uninstall`, `status --watch` and completion, on a cluster."""

import json
import os
import signal
import subprocess

import pytest
import yaml

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.kube import Ref
from clubhaul_dev import sample
from clubhaul_dev.processes import Process
from tests.support import in_process, olm_v0
from tests.support.blobs import needs, prop
from tests.support.histories import printing
from tests.support.least_privilege import write_kubeconfig
from tests.support.programs import CLUBHAUL, run
from tests.support.waiting import eventually


@pytest.fixture
def clubhaul(stack, tmp_path):
    def call(*arguments, expect=0):
        return in_process.clubhaul(*arguments, env=stack.env | {"XDG_CACHE_HOME": str(tmp_path)}, expect=expect)

    return call


def offer(stack, package, *versions, properties=(), broken=()):
    blobs = stack.push_sample(package, *versions, broken=broken)
    for blob in blobs[2:]:
        blob["properties"] += properties
    stack.publish(package, blobs)


def test_an_install_brings_its_dependencies_and_ends_with_an_example_that_works(stack, clubhaul):
    offer(stack, "mast", "1.0.0", properties=[needs("sail")])
    offer(stack, "sail", "1.0.0")
    done = clubhaul("install", "mast")
    for said in ("namespace mast-system", "Dependencies:\n  sail 1.0.0", "Permissions gained:", "Its pods need:"):
        assert said in done.stdout
    assert stack.read(ClusterExtension, "sail").status.is_true("Ready")
    run("bash", "-c", done.stdout.partition("To try it:")[2], env=stack.env)
    assert "already installed" in clubhaul("install", "mast").stdout
    assert "`clubhaul upgrade mast`" in clubhaul("install", "mast@2.x", expect=2).stderr

    assert "`clubhaul uninstall mast` first" in clubhaul("uninstall", "sail", "--yes", expect=1).stderr
    assert "Add --yes" in stack.clubhaul("uninstall", "mast", stdin=subprocess.DEVNULL, expect=2).stderr
    warned = clubhaul("uninstall", "mast", "--crds=Delete", "--dry-run").stdout
    assert "cannot be brought back" in warned
    assert not stack.read(ClusterExtension, "mast").metadata.deletion_timestamp
    kept = json.loads(clubhaul("uninstall", "mast", "--yes", "-ojson").stdout)["kept"]
    assert "the CRD lanterns.mast.example.com, with your 1 object" in kept
    assert any("the extension sail" in line for line in kept)
    assert stack.get("mast.example.com/v1", "Lantern", "porch", "mast-system")
    assert not stack.get("apps/v1", "Deployment", "mast", "mast-system")
    assert "lanterns.sail.example.com, which has no" in clubhaul("uninstall", "sail", "-y").stdout.partition("Kept:")[0]
    assert not stack.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "lanterns.sail.example.com")


def test_a_dry_run_prints_what_git_can_apply_and_git_keeps_the_last_word(stack, clubhaul):
    offer(stack, "keel", "1.0.0", "1.1.0")
    manifest = clubhaul("install", "keel@1.0.x", "--dry-run").stdout
    assert not stack.read(ClusterExtension, "keel")
    stack.kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f-", input=manifest)
    stack.wait_ready("keel", "1.0.0")
    assert "Flux applies keel" in clubhaul("upgrade", "keel", "--version=1.x", expect=1).stderr
    assert "Flux applies keel" in clubhaul("uninstall", "keel", "--yes", expect=1).stderr
    edit = yaml.safe_load(clubhaul("upgrade", "keel", "--version=1.x", "--dry-run").stdout)
    assert edit == {"spec": {"source": {"catalog": {"version": "1.x"}}}}
    assert stack.read(ClusterExtension, "keel").metadata.generation == 1
    assert "keel 1.1.0 is ready" in clubhaul("upgrade", "keel", "--version=1.x", "--force").stdout


def test_with_no_channel_given_the_default_one_is_written(stack, clubhaul):
    def written(*arguments):
        # A plan also prints the extensions that other tests have left on the stack.
        (jib,) = (m for m in yaml.safe_load_all(clubhaul(*arguments).stdout) if m["metadata"]["name"] == "jib")
        return jib["spec"]["source"]["catalog"].get("channels")

    def with_channels(default, **channels):
        listed = [
            {"schema": "olm.channel", "package": "jib", "name": name, "entries": [{"name": f"jib.v{version}"}]}
            for name, version in channels.items()
        ]
        return [blobs[0] | {"defaultChannel": default}, *listed, *blobs[2:]]

    blobs = stack.push_sample("jib", "1.0.0", "3.0.0")
    stack.publish("jib", with_channels("stable", stable="1.0.0", preview="3.0.0"))
    stack.publish("jib-fallback", with_channels("edge", old="1.0.0", edge="3.0.0"), priority=-1)
    assert written("install", "jib", "--dry-run") == written("plan", "jib", "-oyaml") == ["stable"]
    assert written("install", "jib", "--version=3.0.0", "--dry-run") == ["preview"]
    assert "jib.v1.0.0" in clubhaul("diff", "--install", "jib", expect=1).stdout
    said = clubhaul("install", "jib").stdout
    for words in ("jib 1.0.0 is ready", "follows the channel stable", "with the rights of a cluster admin"):
        assert words in said
    assert written("install", "jib", "--dry-run") == written("plan", "jib", "-oyaml") == ["stable"]
    clubhaul("uninstall", "jib", "--yes")
    stack.extension("jib")
    stack.wait_ready("jib", "3.0.0")


def test_an_upgrade_approves_nothing(stack, clubhaul):
    offer(stack, "oar", "1.0.0", "1.1.0")
    clubhaul("install", "oar@1.0.0", "--approval=Manual")
    held = clubhaul("upgrade", "oar@1.x", expect=1)
    assert "registry.example/sample/oar:1.1.0" in held.stdout
    assert "clubhaul approve oar" in held.stderr
    clubhaul("approve", "oar")
    assert "oar 1.1.0 is ready" in clubhaul("upgrade", "oar").stdout
    assert "does not downgrade" in clubhaul("upgrade", "oar@1.0.0", expect=1).stderr
    assert stack.read(ClusterExtension, "oar").spec.source.catalog.version == "1.x"


def test_manual_approval_fits_manifests_that_the_catalog_holds_itself(stack, clubhaul, tmp_path):
    sample.write_bundle(tmp_path / "bundles/1.0.0", "cleat", "1.0.0")
    clubhaul("catalog", "build", tmp_path / "bundles", "--push", image := "registry.example/test/cleat:latest")
    stack.apply_catalog("cleat", image)
    stack.wait_for(ClusterCatalog, "cleat", "Serving", status="True")
    assert "waits for approval" not in clubhaul("install", "cleat", "--approval=Manual").stdout
    offline = clubhaul("diff", "--install", "cleat", "--catalog", image, expect=1).stdout
    assert stack.read(ClusterExtension, "cleat").status.install.digest in offline


def test_a_change_of_configuration_is_waited_for(stack, clubhaul, tmp_path):
    offer(stack, "helm", "1.0.0")
    clubhaul("install", "helm", "-n", "bridge")
    (values := tmp_path / "values.yaml").write_text("deploymentConfig: {replicas: 2}")
    clubhaul("upgrade", "helm", "--values", values)
    assert stack.get("apps/v1", "Deployment", "helm", "bridge")["status"]["readyReplicas"] == 2
    values.write_text("deploymentConfig: {replica: 1}")
    assert "Did you mean replicas?" in clubhaul("upgrade", "helm", "--values", values, expect=2).stderr
    assert stack.read(ClusterExtension, "helm").spec.inline == {"deploymentConfig": {"replicas": 2}}


@pytest.mark.slow
def test_an_install_that_crashes_says_why_and_can_be_removed(stack, clubhaul):
    offer(stack, "buoy", "1.0.0", broken=["1.0.0"])
    said = clubhaul("install", "buoy", expect=1).stderr
    assert "CrashLoopBackOff" in said
    assert "--timeout" not in said
    clubhaul("uninstall", "buoy", "--yes")


def test_what_belongs_to_olm_v0_is_refused_with_adopt(stack, clubhaul):
    offer(stack, "hull", "1.0.0")
    olm_v0.serve_apis(stack)
    stack.apply(olm_v0.subscription("hull", "olm", "hull.v1.0.0"))
    for command, code in (("install", 1), ("upgrade", 2), ("uninstall", 2)):
        assert "`clubhaul adopt olm/hull --apply`" in clubhaul(command, "hull", expect=code).stderr
    assert not stack.read(ClusterExtension, "hull")


def test_names_are_found_completed_and_corrected(stack, clubhaul):
    about = prop("olm.csv.metadata", description="Turns the stern.", keywords=["steering"])
    offer(stack, "rudder", "1.0.0", properties=[about])
    for word in ("steering", "stern"):
        assert "Turns the stern." in clubhaul("search", word).stdout
    assert "Did you mean rudder?" in clubhaul("install", "ruder", expect=1).stderr
    assert clubhaul("__complete", "install", "rud").stdout == "rudder\n:4\n"
    assert clubhaul("__complete", "install", "rudder/").stdout == "rudder/stable\n:4\n"
    clubhaul("install", "rudder", "--name=tiller", "--no-wait")
    assert clubhaul("__complete", "upgrade", "tiller", "--channel", "").stdout == "stable\n:4\n"
    assert stack.kubectl("__complete", "clubhaul", "uninstall", "til").stdout.split()[0] == "tiller"
    assert "tiller" in stack.kubectl("clubhaul", "status", "tiller").stdout
    for command in ("status", "explain", "upgrade", "uninstall", "diff", "history", "pause"):
        assert "Did you mean tiller?" in clubhaul(command, "tiler", expect=2).stderr


@pytest.mark.slow
def test_a_wait_and_a_watch_outlast_the_api_server(stack, clubhaul, tmp_path):
    offer(stack, "anchor", "1.0.0")
    with printing(tmp_path, CLUBHAUL, "status", "--watch", env=stack.env) as lines:
        lines(1)
        stack.kill("applier")
        assert "--timeout" in clubhaul("install", "anchor", "--timeout=2s", expect=1).stderr
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": os.environ | stack.env, "text": True}
        with subprocess.Popen([CLUBHAUL, "install", "anchor", "--timeout=5m"], **options) as waiting:
            try:
                assert any(line.startswith("anchor: ") for line in waiting.stdout)
                stack.kill("kube-apiserver")
                assert any("Waiting for it." in line for line in waiting.stdout)
            finally:
                stack.up()
            assert "anchor 1.0.0 is ready" in (said := waiting.stdout.read()), said
        eventually(lambda: any("extension anchor: 1.0.0, ready." in line for line in lines(1)))
        stack.run(stack.kube.delete(Ref.to(ClusterExtension, "anchor")))
        eventually(lambda: any(line.endswith("extension anchor: removed") for line in lines(1)))


def test_an_upgrade_passes_no_freeze_and_an_interrupted_wait_changes_nothing(stack, clubhaul):
    offer(stack, "winch", "1.0.0", "1.1.0", broken=["1.1.0"])
    clubhaul("install", "winch@1.0.0")
    stack.kubectl("label", "clusterextension", "winch", "frozen=yes")
    freeze = {"from": "2020-01-01T00:00:00Z", "until": "2999-01-01T00:00:00Z", "reason": "holidays"}
    policy = Ref("clubhaul.dev/v1alpha1", "ExtensionPolicy", "winch")
    stack.apply(policy.stub() | {"spec": {"selector": {"matchLabels": {"frozen": "yes"}}, "freezes": [freeze]}})
    assert "It may start at 2999-01-01" in clubhaul("upgrade", "winch@1.x", expect=1).stderr
    stack.run(stack.kube.delete(policy))
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "env": os.environ | stack.env, "text": True}
    with subprocess.Popen([CLUBHAUL, "upgrade", "winch"], **options) as waiting:
        assert any(line.startswith("winch: ") for line in waiting.stderr)
        waiting.send_signal(signal.SIGINT)
        assert "Clubhaul goes on" in waiting.stderr.read()
    assert waiting.returncode == 130
    assert "`clubhaul rollback winch` goes back" in clubhaul("upgrade", "winch", expect=1).stderr


def test_a_user_who_may_not_foresee_the_decision_is_told_what_else_to_do(stack):
    stack.kubectl("create", "serviceaccount", "guest", "-n", "clubhaul-system")
    stack.run(write_kubeconfig(stack.kube, stack.folder, "guest", "guest"))
    env = stack.env | {"KUBECONFIG": str(stack.folder / "guest.kubeconfig")}
    assert "--dry-run --catalog" in in_process.clubhaul("install", "mast", env=env, expect=2).stderr


@pytest.mark.slow
def test_a_service_that_is_not_running_is_named(stack, clubhaul):
    offer(stack, "bell", "1.0.0")
    try:
        assert Process(stack.folder, "resolver").stop()
        assert "The resolver is not running" in clubhaul("install", "bell", expect=1).stderr
    finally:
        stack.up()
