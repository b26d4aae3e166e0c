"""`install.patches`. What they give is compared with the Kustomize that kubectl has built in."""

from copy import deepcopy

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.api.extension import Patch
from clubhaul.documents import dump_yaml
from clubhaul.errors import ConfigError
from clubhaul.install.patches import apply_patches
from clubhaul_dev.programs import find_programs
from tests.support.programs import run

OBJECTS = list(
    yaml.safe_load_all("""
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: ops, labels: {app: manager, tier: control}}
spec:
  replicas: 1
  template:
    spec:
      tolerations: [{key: a, operator: Exists}]
      volumes: [{name: cache, emptyDir: {}}, {name: certs, secret: {secretName: certs}}]
      containers:
      - name: controller
        image: registry.example/manager:1
        args: [--a, --b]
        env: [{name: A, value: "1"}, {name: B, value: "2"}, {name: C, value: "3"}]
        ports: [{containerPort: 80, name: web}, {containerPort: 81, name: admin}]
        volumeMounts: [{name: cache, mountPath: /cache}, {name: certs, mountPath: /certs}]
      - {name: proxy, image: registry.example/proxy:1}
---
apiVersion: v1
kind: Service
metadata: {name: manager-metrics, namespace: ops, annotations: {scrape: "yes"}}
spec:
  ports: [{port: 80, name: web}, {port: 81, name: admin}]
---
apiVersion: example.com/v1
kind: Lantern
metadata: {name: one, namespace: ops}
spec:
  env: [{name: A, value: hunter2}]
""")
)
HEAD = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: manager, namespace: ops}\n"
LABEL = "kind: Any\nmetadata: {name: any, labels: {patched: 'yes'}}"


def pod(text):
    return {"patch": f"{HEAD}spec: {{template: {{spec: {text}}}}}"}


def controller(text):
    return pod(f"{{containers: [{{name: controller, {text}}}]}}")


def patched(*patches):
    before = deepcopy(OBJECTS)
    found = apply_patches(OBJECTS, [Patch.model_validate(patch) for patch in patches], "ops")
    assert before == OBJECTS
    return found


CASES = [
    pod("{containers: [{name: sidecar, image: registry.example/sidecar:1}]}"),
    pod("{containers: [{name: proxy, image: registry.example/proxy:2}]}"),
    pod("{containers: [{name: proxy, $patch: delete}], tolerations: [{key: b}]}"),
    pod("{containers: [{$patch: replace}, {name: only, image: registry.example/only:1}]}"),
    pod("{volumes: [{name: cache, emptyDir: null, hostPath: {path: /tmp}}], initContainers: [{name: first}]}"),
    controller("args: [--c], env: [{name: C, value: '9'}, {name: D, value: '4'}, {name: A, $patch: delete}]"),
    controller("ports: [{containerPort: 81, name: debug}], volumeMounts: [{mountPath: /certs, readOnly: true}]"),
    {"patch": f"{HEAD}spec: {{$patch: replace, replicas: 2}}"},
    {"patch": f"{HEAD}$patch: delete"},
    {"target": {"kind": "Service"}, "patch": "kind: Service\nmetadata: {name: x}\nspec: {ports: [{port: 82}]}"},
    {"target": {"kind": "Lantern"}, "patch": "kind: Lantern\nmetadata: {name: x}\nspec: {env: [{name: B}]}"},
    {"target": {"name": "manager"}, "patch": LABEL},
    {"target": {"name": "manager.*", "version": "v1"}, "patch": LABEL},
    {"target": {"group": "apps|example.com"}, "patch": LABEL},
    {"target": {"labelSelector": "app=manager, tier in (control, data),!old"}, "patch": LABEL},
    {"target": {"annotationSelector": "scrape!=yes"}, "patch": LABEL},
    {
        "target": {"kind": "Deployment"},
        "patch": "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --c}",
    },
    {"target": {"kind": "Deployment"}, "patch": '[{"op": "remove", "path": "/spec/replicas"}]'},
]


@pytest.mark.parametrize("patch", CASES, ids=range(len(CASES)))
def test_a_patch_gives_what_kustomize_gives(patch, tmp_path):
    (tmp_path / "objects.yaml").write_text(dump_yaml(OBJECTS))
    (tmp_path / "kustomization.yaml").write_text(dump_yaml([{"resources": ["objects.yaml"], "patches": [patch]}]))
    theirs = yaml.safe_load_all(run(find_programs()["kubectl"], "kustomize", tmp_path).stdout)
    assert {obj["kind"]: obj for obj in patched(patch).objects} == {obj["kind"]: obj for obj in theirs}


def test_each_patch_is_reported_also_when_it_matches_nothing():
    found = patched({"patch": f"{HEAD}spec: {{replicas: 2}}"}, {"target": {"name": "manage"}, "patch": LABEL})
    assert found.unmatched == ["install.patches[1]: it matches no object (name manage)"]
    assert found.report == ["install.patches[0] changes Deployment ops/manager (spec.replicas)", *found.unmatched]


@pytest.mark.parametrize(
    ("target", "text", "said"),
    [
        ({}, "just words", "neither a mapping"),
        ({}, "a: [", "Correct the YAML"),
        (None, "spec: {replicas: 2}", "needs a target"),
        ({"name": "("}, LABEL, "no regular expression"),
        ({"labelSelector": "a b"}, LABEL, "no selector"),
        ({"kind": "Lantern"}, "- {op: test, path: /spec/env/0/value, value: x}", r"operation 1 \(test /spec"),
        ({"kind": "Lantern"}, "- {op: remove, path: /spec/absent/a}", "does not fit Lantern ops/one"),
        ({"kind": "Lantern"}, "- {op: replace, path: /metadata/name, value: two}", "would change the kind, name"),
        ({"kind": "Deployment"}, pod("{containers: [{image: x}]}")["patch"], "an item of containers has no name"),
    ],
)
def test_a_bad_patch_blames_the_configuration_and_quotes_no_value(target, text, said):
    with pytest.raises(ConfigError, match=rf"install.patches\[0\] cannot be applied: .*{said}") as caught:
        patched({"target": target, "patch": text})
    assert "hunter2" not in str(caught.value)


WORDS = st.sampled_from(["op", "path", "from", "value", "add", "move", "", "/spec", "/metadata", "$patch", "delete"])
WORDS |= st.sampled_from(["spec", "metadata", "labels", "env", "name", "ports"])
VALUES = st.recursive(
    st.none() | st.integers() | WORDS, lambda v: st.lists(v) | st.dictionaries(WORDS, v), max_leaves=8
)


@given(VALUES)
def test_no_patch_crashes(value):
    try:
        found = patched(
            {"target": {}, "patch": yaml.safe_dump(value)}, {"target": {"labelSelector": "a"}, "patch": LABEL}
        )
    except ConfigError:
        return
    assert all(obj["metadata"]["name"] for obj in found.objects)
