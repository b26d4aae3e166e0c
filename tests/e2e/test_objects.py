"""What becomes of installed objects: charts that look things up, former managers, Secrets, and values in refusals."""

import base64
import json
import zipfile
from dataclasses import replace

import pytest
import yaml

from clubhaul.api import ClusterExtension
from clubhaul.documents import dump_yaml
from clubhaul.install.ownership import selector_for
from clubhaul.kube import Ref
from tests.support.charts import Chart
from tests.support.objects import config_map, converted, edit_as, service
from tests.support.pod_specs import container, pod_spec, workload
from tests.support.programs import run
from tests.support.rbac import crd, plain
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")
LOGIN = """
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"""
RELEASE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: release}
data:
  release: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  cluster: "{{ .Capabilities.APIVersions.Has "clubhaul.dev/v1alpha1/Bundle" }} {{ .Capabilities.KubeVersion.Version }}"
"""


def secret(name, data, **fields):
    return Ref("v1", "Secret", name).stub() | {"stringData": data} | fields


def test_a_chart_sees_the_cluster_and_its_release_as_under_helm_upgrade(stack):
    # Helm itself would refuse an object whose CRD is yet to come.
    own_api = crd("Knot", "lookup.example.com", "v1"), plain("lookup.example.com/v1", "Knot", "one", "lookup")
    subchart = {"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}"}
    subchart["charts/sub/templates/release.yaml"] = RELEASE
    chart = Chart(stack, "lookup").offer("1.0.0", LOGIN, *own_api, files=subchart).install()
    chart.ready("1.0.0")
    password, version = chart.values("login"), stack.run(stack.kube.call("GET", "/version"))["gitVersion"]
    assert chart.get("ConfigMap", "release")["data"] == {"release": "1 true false", "cluster": f"true {version}"}
    chart.offer("1.1.0", LOGIN, RELEASE).ready("1.1.0")
    assert chart.values("login") == password
    chart.install({"other": "values"}).ready("1.1.0")
    assert chart.values("login") == password
    assert chart.get("ConfigMap", "release")["data"]["release"] == "3 false true"


def test_a_chart_looks_things_up_as_the_extensions_account(stack):
    chart = Chart(stack, "nosy").offer("1.0.0", LOGIN.replace(".Release.Namespace", '"kube-system"'))
    stack.kubectl("create", "serviceaccount", "installer", "-n", "nosy")
    stack.kubectl("create", "rolebinding", "it", "-n", "nosy", "--clusterrole=admin", "--serviceaccount=nosy:installer")
    assert "nosy:installer" in chart.install(serviceAccount={"name": "installer"}).says('namespace "kube-system"')
    assert stack.read(ClusterExtension, "nosy").status.pending.fault.blame == "Permission"


def test_what_was_reviewed_of_a_chart_is_applied(stack):
    named = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a{{ randNumeric 12 }} }}"
    chart = Chart(stack, "reviewed").offer("1.0.0", named).install(approval={"mode": "Manual"})
    stack.wait_until(ClusterExtension, "reviewed", lambda e: e.status.pending and e.status.pending.changes)
    [added] = json.loads(chart.command("diff", "reviewed", "-o", "json", expect=1))["pending"]["changes"]["added"]
    chart.install(approval={"mode": "Manual", "approved": "1.0.0"}).ready("1.0.0")
    assert chart.get("ConfigMap", added.rpartition("/")[2])


def test_an_object_that_asks_to_be_kept_is_never_pruned_or_uninstalled(stack):
    def kept(obj):
        obj["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
        return obj

    api = kept(crd("Knot", "kept.example.com", "v1"))
    lasting = api, kept(service("late")), config_map("plain")
    chart = Chart(stack, "kept").offer("1.0.0", kept(config_map("early")), *lasting).install()
    chart.ready("1.0.0")
    chart.offer("1.1.0", *lasting).ready("1.1.0")
    assert chart.get("ConfigMap", "early")
    assert "early" not in chart.command("diff", "kept", "--from", "1", expect=None)
    told = json.loads(chart.command("uninstall", "kept", "--yes", "-o", "json"))
    assert told["deleted"] == ["1 of these kinds: ConfigMap"]
    assert all([chart.get("ConfigMap", "early"), chart.get("Service", "late"), stack.get(*Ref.of(api))])
    assert not chart.get("ConfigMap", "plain")


def test_the_preview_of_an_uninstall_leaves_out_what_another_extension_owns(stack):
    api = crd("Knot", "passed.example.com", "v1")
    chart = Chart(stack, "giver").offer("1.0.0", api, config_map("a")).install()
    chart.ready("1.0.0")
    chart.offer("1.1.0", config_map("a")).ready("1.1.0")
    Chart(stack, "taker").offer("1.0.0", api).install().ready("1.0.0")
    told = json.loads(chart.command("uninstall", "giver", "--dry-run", "-o", "json"))
    assert told["deleted"] == ["1 of these kinds: ConfigMap"]


def test_a_secret_is_replaced_only_with_all_of_its_values(stack):
    def release(version, password, **fields):
        frozen = secret("frozen", {"password": password}, immutable=True)
        return chart.offer(version, secret("typed", {"username": "ann", "password": ""}, **fields), frozen)

    chart = Chart(stack, "replaced")
    release("1.0.0", "first").install().ready("1.0.0")
    theirs = {"password": "filled", "extra": "added"}
    edit_as(stack, "kubectl-edit", typed := Ref("v1", "Secret", "typed", "replaced"), {"stringData": theirs})
    # The finalizer parts the deletion from the creation, as a crash would.
    edit_as(stack, "test", typed, {"metadata": {"finalizers": ["example.com/hold"]}})
    release("1.1.0", "first", type="kubernetes.io/basic-auth").says("typed is being deleted")
    edit_as(stack, "test", typed, {"metadata": {"finalizers": None}})
    chart.ready("1.1.0")
    assert chart.get("Secret", "typed")["type"] == "kubernetes.io/basic-auth"
    assert chart.values("typed") == {"username": "ann"} | theirs
    chart.offer("1.2.0", secret("frozen", {"password": "first", "more": "new"}, immutable=True)).ready("1.2.0")
    assert chart.values("typed") == {"username": "ann"} | theirs
    assert "Secret replaced/frozen is immutable" in release("1.3.0", "second").says(
        "would lose the value of more, password"
    )
    assert chart.values("frozen") == {"password": "first", "more": "new"}


def test_an_immutable_secret_keeps_its_value(stack):
    chart = Chart(stack, "frozen").offer("1.0.0", secret("key", {"key": "first"}, immutable=True)).install()
    chart.ready("1.0.0")
    chart.offer("1.1.0", secret("key", {"key": "second"}, immutable=True)).says("would lose the value of key")
    ignored = [{"target": {"kind": "Secret", "name": "key"}, "paths": ["/data/key"]}]
    chart.install(install={"ignoreFields": ignored}).ready("1.1.0")
    assert chart.values("key") == {"key": "first"}


def test_a_crd_drops_a_webhook_that_was_given_an_authority_and_is_refused_under_its_own_name(stack):
    def unconverted(spec):
        converted("injected")(spec)
        del spec["conversion"]

    def rescoped(spec):
        unconverted(spec)
        spec["versions"] = [spec["versions"][1] | {"storage": True}]

    op = Releases(stack, "injected").add("1.0.0", crd=converted("injected")).publish()
    op.install("1.0.0", install={"preflight": {"crdUpgradeSafety": {"enforcement": "None"}}})
    authority = yaml.safe_load(stack.kubectl("get", "cm", "kube-root-ca.crt", "-o", "yaml").stdout)["data"]["ca.crt"]
    webhook = {"clientConfig": {"caBundle": base64.b64encode(authority.encode()).decode()}}
    edit_as(stack, "cert-manager-cainjector", Ref.of(op.crd()), {"spec": {"conversion": {"webhook": webhook}}})
    op.add("1.1.0", crd=unconverted).publish()
    stack.wait_ready("injected", "1.1.0", 40)
    assert op.crd()["spec"]["conversion"] == {"strategy": "None"}
    stack.apply(op.lantern())
    op.add("1.2.0", crd=rescoped).publish()
    said = stack.wait_for(ClusterExtension, "injected", "Progressing", saying="would refuse", seconds=40)
    assert '"lanterns.injected.example.com" is invalid: status.storedVersions' in said.status.pending.message


def app(namespace, name, port):
    spec = pod_spec(container(image="registry.example/test/app:1") | {"name": name})
    ports = [{"name": "web", "port": port}]
    return workload("Deployment", "app", spec, namespace), service("app", ports=ports), config_map("app", **{name: "1"})


@pytest.mark.parametrize(
    ("former", "earlier"),
    [
        ("helm", False),
        ("kubectl", False),
        ("unknown", False),
        ("operator-controller", True),
        ("kubectl", True),
        ("unknown", True),
    ],
)
def test_a_release_drops_the_former_managers_fields_and_leaves_those_of_others(stack, former, earlier):
    chart = Chart(stack, name := f"from-{former}{'-earlier' * earlier}")
    objects = app(name, "old", 80)
    for obj in objects:
        obj["metadata"]["namespace"] = name
    if former == "helm":
        run(stack.folder / "bin/helm", "install", name, chart.folder("1.0.0", *objects), "-n", name, env=stack.env)
    elif former == "kubectl":
        stack.kubectl("apply", "-f", "-", input=dump_yaml(objects))
    else:
        for obj in objects:
            stack.run(replace(stack.kube, manager=former).create(obj))
    stack.kubectl("label", "-n", name, "deploy/app", "svc/app", "cm/app", *selector_for(name).split(","), "team=a")
    stack.kubectl("rollout", "restart", "-n", name, "deploy/app")
    edit_as(stack, "autoscaler", Ref.of(objects[0]), {"spec": {"replicas": 2}}, subresource="scale")
    edit_as(stack, "kubectl-edit", Ref.of(objects[2]), {"data": {"mine": "1"}})
    before = {Ref.of(obj): stack.get(*Ref.of(obj))["metadata"]["managedFields"] for obj in objects}
    chart.offer("1.0.0", *objects).install().ready("1.0.0")
    for ref in before if earlier else ():
        # As 0.2.0 left it: both own what the release sets.
        entries = [e for e in before[ref] if e["manager"] in (former, "kubectl-client-side-apply")]
        entries += stack.get(*ref)["metadata"]["managedFields"]
        edit_as(stack, "test", ref, {"metadata": {"managedFields": entries}})

    chart.offer("1.1.0", *app(name, "new", 81)).ready("1.1.0")
    deployment = chart.get("Deployment", "app")
    assert [c["name"] for c in deployment["spec"]["template"]["spec"]["containers"]] == ["new"]
    assert [port["port"] for port in chart.get("Service", "app")["spec"]["ports"]] == [81]
    if former != "unknown":
        assert chart.get("ConfigMap", "app")["data"] == {"new": "1", "mine": "1"}
    assert (deployment["metadata"]["labels"]["team"], deployment["spec"]["replicas"]) == ("a", 2)
    assert "kubectl.kubernetes.io/restartedAt" in deployment["spec"]["template"]["metadata"]["annotations"]


QUOTED = """
{{- if .Values.fail }}{{ fail (printf "%s is too weak" .Values.fail) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: quoted, labels: {label: {{ .Values.label | default "none" | upper | quote }} }}
data: {note: {{ .Values.note | default "none" | quote }} }
---
apiVersion: v1
kind: Secret
metadata: {name: quoted}
data: {note: {{ dig "data" "key" "" (lookup "v1" "Secret" .Release.Namespace "theirs") | quote }} }
"""


def test_guarantee_10_no_value_reaches_status_events_logs_history_or_archive(stack, tmp_path):
    def policy(name, resource, expression, message):
        admission, match = "admissionregistration.k8s.io/v1", {"matchLabels": {"kubernetes.io/metadata.name": "quoted"}}
        rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": [resource]}]
        spec = {"matchConstraints": {"resourceRules": rules, "namespaceSelector": match}}
        spec["validations"] = [{"expression": expression, "messageExpression": message}]
        stack.apply(plain(admission, "ValidatingAdmissionPolicy", name, spec=spec))
        bound = {"policyName": name, "validationActions": ["Deny"]}
        stack.apply(plain(admission, "ValidatingAdmissionPolicyBinding", name, spec=bound))

    def refused(text, values, **spec):
        seen.append(chart.install(values, **spec).says(text))
        seen.append(stack.read(ClusterExtension, "quoted").status.model_dump_json())

    chart, seen = Chart(stack, "quoted"), []
    noted = "has(object.data) && 'note' in object.data"
    policy("maps", "configmaps", f"!({noted}) || object.data.note == 'none'", "'the note ' + object.data.note")
    policy("secrets", "secrets", f"!({noted}) || size(object.data.note) == 0", "'the key ' + object.data.note")
    probe = ("create", "secret", "generic", "probe", "-n", "quoted", "--from-literal=note=a", "--dry-run=server")
    eventually(lambda: stack.kubectl(*probe, expect=None).returncode)
    schema = {"values.schema.json": json.dumps({"properties": {"size": {"type": "integer"}}})}
    chart.offer("1.0.0", QUOTED, files=schema).install().ready("1.0.0")

    refused("metadata.labels: Invalid value", {"label": "hush-1!"})
    assert "ConfigMap quoted/quoted" in seen[0]
    assert "a valid label must be" in seen[0]
    refused("the note", {"note": "hush"})
    refused("is too weak", {"fail": 'hush"2'})
    refused("config.inline.size", {"size": "hush-3"})
    patch = {"target": {"kind": "ConfigMap"}, "patch": "data: {note: hush-4}"}
    refused("the note", {}, install={"patches": [patch]})
    refused("cannot be applied", {}, install={"patches": [patch | {"patch": "data: {note: *hush5}"}]})
    stack.apply(secret("theirs", {"key": "hush-6"}) | {"metadata": {"name": "theirs", "namespace": "quoted"}})
    refused("the key", {"other": True})

    # A controller quotes what is wrong with a pod.
    policy("pods", "pods", "false", "'the argument ' + object.spec.containers[0].args[0]")
    probe = ("run", "probe", "-n", "quoted", "--image=a", "--dry-run=server", "--", "a")
    eventually(lambda: "the argument" in stack.kubectl(*probe, expect=None).stderr)
    chart.offer("1.1.0", workload("Deployment", "app", pod_spec(container(args=["{{ .Values.arg }}"])), "quoted"))
    refused("the argument", {"arg": "hush-7"})

    chart.command("doctor", "--archive", tmp_path / "support.zip", expect=None)
    with zipfile.ZipFile(tmp_path / "support.zip") as archive:
        seen += (archive.read(name).decode() for name in archive.namelist())
    seen += (str(event.data) for event in stack.events("quoted"))
    seen += ((stack.folder / f"{name}.log").read_text() for name in ("applier", "resolver"))
    seen.append(stack.kubectl("get", "events", "-n", "default", "-o", "json").stdout)
    assert [text[:600] for text in seen if "hush" in text.lower() or "aHVzaC02" in text] == []
