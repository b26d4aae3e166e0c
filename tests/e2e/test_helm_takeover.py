"""Taking releases over from the real Helm, and giving them back."""

import base64
import gzip
import json
import subprocess

import pytest
import yaml

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.kube import Ref
from clubhaul.render.manifests import RBAC
from clubhaul.takeover.marks import ADOPTING, Adopting
from clubhaul_cli.conda import conda_programs
from tests.support.chart_repository import chart, chart_repository
from tests.support.data import ROOT
from tests.support.examples import BLOCK, check_step, steps_in
from tests.support.programs import CLUBHAUL, run
from tests.support.rbac import crd, plain, rule
from tests.support.real_charts import helm
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")
TEMPLATES = """
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {password: {{ $password | quote }}, token: {{ .Values.token | default "none" | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {checksum: {{ sha256sum $password | quote }}}
    spec:
      containers:
      - name: main
        image: registry.example/beacon:{{ .Values.tag | default .Chart.Version }}
        resources: {requests: {cpu: 0.5}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-{{ .Chart.Version }}}
data: {installed: {{ .Release.IsInstall | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-hook
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "registry.example/hook:{{ .Values.hook | default 1 }}"}]
"""


@pytest.fixture(scope="module")
def repository(stack):
    with chart_repository() as served:
        for version in ("1.0.0", "1.1.0"):
            served.add(chart("beacon", version, {"templates/all.yaml": TEMPLATES}))
            buoys = crd("Buoy", "buoy.example")
            buoys["spec"]["names"]["shortNames"] = [f"b{version[2]}"]
            served.add(chart("buoy", version, {"crds/buoys.yaml": json.dumps(buoys)}))
        served.publish(stack, "beacons")
        yield served


class Release:
    def __init__(self, stack, repository, namespace, name=None, *, chart="beacon", program=None):
        self.stack, self.namespace, self.name, self.program = stack, namespace, name or namespace, program
        self.source = (self.name, chart, "--repo", repository.url, "-n", namespace, "--create-namespace")

    def helm(self, version, *options, expect=0):
        arguments = ("upgrade", "--install", *self.source, "--version", version, "--wait", *options)
        return helm(self.stack, *arguments, program=self.program, expect=expect)

    def adopt(self, *options, expect=0):
        key = f"{self.namespace}/{self.name}"
        return self.stack.clubhaul("adopt", "--helm", key, "--timeout=90", *options, expect=expect)

    def items(self, api_version, kind, labels=""):
        return self.stack.run(self.stack.kube.items(Ref(api_version, kind, namespace=self.namespace), labels=labels))

    def records(self):
        return self.items("v1", "Secret", "owner=helm")

    def state(self):
        """What a takeover must leave as it is: the pods that serve, the hook's Job, and the password."""
        pods = self.items("v1", "Pod", f"app={self.name}")
        serving = [
            p for p in pods if "broken" not in json.dumps(p["spec"]) and "deletionTimestamp" not in p["metadata"]
        ]
        uids = {obj["metadata"]["uid"] for obj in (*serving, *self.items("batch/v1", "Job"))}
        return uids, self.stack.get("v1", "Secret", self.name, self.namespace)["data"]

    def version(self):
        return self.stack.read(ClusterExtension, self.name).status.install.bundle.version


def guide(stack, repository, heading, folder):
    section = (ROOT / "docs/guides/from-helm.md").read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    env = stack.env | {"PATH": f"{CLUBHAUL.parent}:{stack.env['PATH']}", "REPOSITORY": repository.url}
    env |= {f"HELM_{part}_HOME": str(folder) for part in ("CACHE", "CONFIG", "DATA")}
    for command, expected in (step for _, _, block in BLOCK.findall(section) for step in steps_in(block)):
        check_step(command, expected, done := run("sh", "-c", f"({command}\n) 2>&1", cwd=folder, env=env, expect=None))
        yield command, done


@pytest.mark.slow
def test_the_guide_installs_upgrades_and_removes_a_chart(stack, repository, tmp_path):
    assert [done.returncode for _, done in guide(stack, repository, "Installing a chart", tmp_path)] == [0] * 6
    stack.remove(ClusterCatalog, "harbour")


def test_the_guide_takes_a_release_over_and_gives_it_back(stack, repository, tmp_path):
    release = Release(stack, repository, "coast", "north")
    release.helm("1.0.0", "--set", "token=hush-hush-token")
    before = release.state()
    for command, done in guide(stack, repository, "Taking a release over", tmp_path):
        assert "hush" not in done.stdout
        if command.endswith("coast/north"):
            assert not stack.read(ClusterExtension, "north")
            assert len(release.items("v1", "Secret")) == 2
        elif command.endswith("--apply"):
            assert release.state() == before
            assert not release.records()
            assert len(release.items("v1", "Secret", "clubhaul.dev/helm-release=north")) == 1
            assert stack.get("v1", "ConfigMap", "north-1.0.0", "coast")["data"] == {"installed": "true"}
            assert "hush" not in json.dumps(stack.read(ClusterExtension, "north").to_object())
            facts = [(e.data["origin"], e.data["csv"]) for e in stack.events("north") if "adoption" in e.type]
            assert facts == [("Helm", "beacon-1.0.0")] * 2
        elif command.startswith("clubhaul upgrade"):
            assert not release.state()[0] & before[0]
            assert not stack.get("v1", "ConfigMap", "north-1.0.0", "coast")
    assert release.state()[1]["token"] == before[1]["token"]


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_it_can_change_hands_again_and_keeps_what_was_changed_by_hand(stack, repository, major):
    program = conda_programs("helm-3", "kubernetes-helm=3") / "helm" if major == 3 else None
    release = Release(stack, repository, name := f"again-{major}", program=program)
    release.helm("1.0.0")
    stack.kubectl("patch", "secret", name, "-n", name, "-p", '{"stringData": {"password": "rotated"}}')
    for edit in (("set", "resources", "--requests=cpu=1"), ("set", "env", "A=b"), ("scale", "--replicas=2")):
        stack.kubectl(*edit[:-1], f"deployment/{name}", edit[-1], "-n", name)
    stack.kubectl("rollout", "status", f"deployment/{name}", "-n", name)
    before = release.state()
    assert "spec.replicas" in release.adopt("--apply").stderr
    assert release.state() == before
    stack.kubectl("delete", "clusterextension", name, "--cascade=orphan")
    release.helm("1.1.0", *["--force-conflicts"] * (major == 4))
    before = release.state()
    release.adopt("--apply")
    assert (release.state(), release.version()) == (before, "1.1.0")
    assert "already been handed" in release.adopt().stderr
    stack.clubhaul("uninstall", name, "--yes")
    assert not release.items("apps/v1", "Deployment")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "setting", "said"),
    [("unhooked", "hook=broken", "are not those of revision 2"), ("unrolled", "tag=broken", "are put back")],
)
def test_a_failed_upgrade_leaves_the_deployed_revision(stack, repository, name, setting, said):
    release = Release(stack, repository, name)
    release.helm("1.0.0")
    release.helm("1.1.0", "--set", setting, "--timeout=10s", expect=1)
    before = release.state()
    assert said in release.adopt("--apply").stderr
    assert (release.state(), release.version()) == (before, "1.0.0")
    assert not stack.get("v1", "ConfigMap", f"{name}-1.1.0", name)
    assert not stack.read(ClusterExtension, name).spec.config


@pytest.mark.slow
def test_a_helm_that_was_killed_leaves_the_revision_that_it_wrote(stack, repository):
    release = Release(stack, repository, "killed")
    release.helm("1.0.0")
    stack.kill("kubelet-stand-in")
    arguments = ("upgrade", *release.source, "--version=1.1.0", "--no-hooks", "--wait")
    with subprocess.Popen(
        [stack.folder / "bin/helm", *arguments], env=stack.env | {"HOME": str(stack.scratch())}
    ) as it:
        eventually(lambda: len(release.items("v1", "Pod", "app=killed")) == 2)
        it.kill()
    stack.up()
    stack.kubectl("rollout", "status", "deployment/killed", "-n", "killed")
    before = release.state()
    assert "takes over revision 2 (beacon-1.1.0, pending-upgrade)" in release.adopt("--apply").stderr
    assert (release.state(), release.version()) == (before, "1.1.0")


@pytest.mark.slow
def test_flux_keeps_a_release_until_it_is_suspended(stack, repository):
    release = Release(stack, repository, "fluxed", "fluxed-lamp")
    release.helm("1.0.0")
    stack.apply(crd("HelmRelease", "helm.toolkit.fluxcd.io", "v2"))
    flux = plain("helm.toolkit.fluxcd.io/v2", "HelmRelease", "lamp", "default", spec={"targetNamespace": "fluxed"})
    eventually(lambda: not stack.kubectl("apply", "-f-", input=json.dumps(flux), expect=None).returncode)
    assert "flux suspend helmrelease lamp -n default" in release.adopt("--apply", expect=1).stderr
    assert not stack.read(ClusterExtension, release.name)

    # The applier looks for itself.
    stack.run(stack.kube.patch(Ref.of(flux), {"spec": {"suspend": True}}))
    extension = yaml.safe_load(release.adopt().stdout)
    stack.run(stack.kube.patch(Ref.of(flux), {"spec": {"suspend": False}}))
    extension["metadata"]["annotations"][ADOPTING] = Adopting("beacon-1.0.0", "1.0.0", "1.0.0", []).annotation
    stack.apply(extension)
    stack.wait_for(ClusterExtension, release.name, "Progressing", saying="Flux manages it")
    assert release.records()
    stack.run(stack.kube.patch(Ref.of(flux), {"spec": {"suspend": True}}))
    release.adopt("--apply")


@pytest.mark.slow
def test_helm_keeps_its_release_until_every_check_has_passed(stack, repository):
    release = Release(stack, repository, "checked")
    release.helm("1.0.0", "--set", "token=one")
    before = release.state()
    extension = yaml.safe_load(release.adopt("--service-account=installer").stdout)
    stack.apply(Ref("v1", "ServiceAccount", "installer", "checked").stub())
    stack.apply(plain(f"{RBAC}/v1", "Role", "installer", "checked", rules=[rule("get list watch", "*", "*")]))
    stack.kubectl(
        "create", "rolebinding", "it", "--role=installer", "--serviceaccount=checked:installer", "-n", "checked"
    )
    assert "lacks these permissions" in release.adopt("--service-account=installer", "--apply", expect=1).stderr
    stack.remove(ClusterExtension, "checked")
    assert (len(release.records()), release.state()) == (1, before)

    stack.apply(plain(f"{RBAC}/v1", "Role", "installer", "checked", rules=[rule("*", "*", "*")]))
    stack.apply(extension)
    stack.wait_for(ClusterExtension, "checked", "Progressing", saying="clubhaul adopt --helm checked/checked")
    stack.kill("applier")
    release.adopt("--apply", "--timeout=1", expect=1)
    release.helm("1.0.0", "--set", "token=two")
    stack.up()
    stack.wait_for(ClusterExtension, "checked", "Progressing", saying="differs from that in its values")
    before = release.state()
    release.adopt("--apply")
    assert release.state() == before


@pytest.mark.slow
def test_it_goes_on_when_only_some_records_were_set_aside(stack, repository):
    release = Release(stack, repository, "halfway")
    release.helm("1.0.0")
    release.helm("1.1.0")
    before = release.state()
    stack.kill("applier")
    release.adopt("--apply", "--timeout=1", expect=1)
    last, uid = release.records()[-1], stack.read(ClusterExtension, "halfway").metadata.uid
    copy = plain("v1", "Secret", "copy", "halfway", data=last["data"])
    copy["metadata"]["labels"] = {"clubhaul.dev/adopted-by": uid, "version": "2"}
    stack.apply(copy)
    stack.run(stack.kube.delete(Ref.of(last)))
    stack.up()
    release.adopt("--apply")
    assert (release.state(), release.version(), release.records()) == (before, "1.1.0", [])
    stack.clubhaul("uninstall", "halfway", "--yes")
    assert not stack.get("v1", "Secret", "halfway", "halfway")


@pytest.mark.slow
def test_crds_are_brought_up_to_date_and_a_second_release_gets_another_name(stack, repository):
    first, second = (Release(stack, repository, namespace, "buoy", chart="buoy") for namespace in ("east", "west"))
    first.helm("1.0.0")
    first.helm("1.1.0")
    assert "CustomResourceDefinition buoys.buoy.example (spec.names.shortNames" in first.adopt("--apply").stderr
    live = stack.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "buoys.buoy.example")
    assert live["spec"]["names"]["shortNames"] == ["b1"]
    one, other = (Release(stack, repository, namespace, "twin") for namespace in ("east", "west"))
    for release in (one, other):
        release.helm("1.0.0")
        release.adopt("--apply")
    assert stack.read(ClusterExtension, "twin-west").spec.install.release_name == "twin"
    second.helm("1.1.0")
    assert "Controller" in second.adopt("--apply", expect=1).stderr
    assert len(second.records()) == 1


@pytest.mark.slow
def test_what_cannot_be_taken_over_says_why(stack, repository):
    release = Release(stack, repository, "odd")
    release.helm("1.0.0", "--no-hooks")
    assert "Did you mean odd/odd?" in stack.clubhaul("adopt", "--helm", "default/odd", expect=2).stderr
    assert "NAMESPACE/RELEASE" in stack.clubhaul("adopt", "--helm", "odd", expect=2).stderr
    (record,) = release.records()
    stored = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"]))))
    stored["chart"]["metadata"]["version"] = "0.9.0"
    for content, said, code in (
        (gzip.compress(json.dumps(stored).encode()), "No catalog offers the chart beacon 0.9.0", 1),
        (b"damaged", "is not a record of Helm", 2),
    ):
        stack.run(stack.kube.patch(Ref.of(record), {"stringData": {"release": base64.b64encode(content).decode()}}))
        assert said in release.adopt("--apply", expect=code).stderr
    assert not stack.read(ClusterExtension, "odd")


@pytest.mark.slow
def test_what_helm_has_taken_back_is_no_orphan(stack, repository):
    files = {"crds/marks.yaml": json.dumps(crd("Mark", "seamark.example"))}
    repository.add(chart("seamark", "1.0.0", files))
    repository.publish(stack, "beacons")
    program = conda_programs("helm-3", "kubernetes-helm=3") / "helm"
    release = Release(stack, repository, "returned", chart="seamark", program=program)
    stack.extension("returned", "seamark")
    stack.wait_ready("returned", "1.0.0")
    stack.kubectl("delete", "clusterextension", "returned", "--cascade=orphan")
    release.helm("1.0.0")
    stack.extension("newcomer", "seamark")
    stack.wait_ready("newcomer", "1.0.0")
    assert stack.get("v1", "ConfigMap", "returned", "returned")
