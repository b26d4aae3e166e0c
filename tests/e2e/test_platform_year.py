"""A platform's year with a real operator, from a reviewed change to a restore."""

import json

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from tests.support.contexts import as_user
from tests.support.objects import freeze
from tests.support.operands import create_many, say_ready
from tests.support.programs import clubhaul
from tests.support.real_bundles import push_chain
from tests.support.stack import running_stack
from tests.support.waiting import eventually

NAME, CATALOG = "authorino-operator", "registry.example/real/catalog:latest"
AUTH_CONFIGS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "authconfigs.authorino.kuadrant.io")
COUNT = 700


def manifests(folder, version):
    # No container runs, so nothing would answer the conversion webhook.
    patch = {"target": {"name": AUTH_CONFIGS.name}, "patch": "{spec: {conversion: null}}"}
    spec = {
        "namespace": "auth",
        "serviceAccount": {"name": f"{NAME}-installer"},
        "source": {"sourceType": "Catalog", "catalog": {"packageName": NAME, "version": version}},
        "install": {"patches": [patch]},
    }
    catalog = Ref.to(ClusterCatalog, "real").stub() | {"spec": {"source": {"type": "Image", "image": {"ref": CATALOG}}}}
    folder.mkdir()
    (folder / "all.yaml").write_text(dump_yaml([catalog, Ref.to(ClusterExtension, NAME).stub() | {"spec": spec}]))
    return folder


def prepare(stack, bundles):
    stack.push_catalog(CATALOG, push_chain(stack, bundles))
    stack.kubectl("create", "namespace", "auth")
    stack.kubectl("apply", "-f", "-", input=clubhaul("bundle", "rbac", *bundles, "-n", "auth").stdout)


def waits(stack, gate, saying=""):
    def test(found):
        pending = found.status.pending
        return pending and pending.waiting_for == gate and saying in pending.message

    return stack.wait_until(ClusterExtension, NAME, test).status


@pytest.mark.slow
def test_a_platforms_year(data, tmp_path):
    bundles = [data / "bundles" / NAME / version for version in ("0.11.1", "0.12.0", "0.13.1", "0.14.0")]
    base, head = manifests(tmp_path / "base", "0.11.1"), manifests(tmp_path / "head", "0.13.1")
    backup, cache = tmp_path / "backup.zip", {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with running_stack(tmp_path / "first") as stack:
        prepare(stack, bundles)
        stack.kubectl("apply", "-f", base)
        stack.wait_ready(NAME, "0.11.1")
        spec = {"listener": {"tls": {"enabled": False}}, "oidcServer": {"tls": {"enabled": False}}}
        server = Ref("operator.authorino.kuadrant.io/v1beta1", "Authorino", "main", "auth").stub() | {"spec": spec}
        say_ready(stack, stack.apply(server), True)
        config = Ref("authorino.kuadrant.io/v1beta1", "AuthConfig", "one", "auth").stub()
        create_many(stack, config | {"spec": {"hosts": ["shop.example"]}}, COUNT)

        # A pull request is reviewed with no cluster, and merged.
        offline = cache | {"CLUBHAUL_REGISTRY_MIRRORS": stack.env["CLUBHAUL_REGISTRY_MIRRORS"], "KUBECONFIG": "none"}
        shown = clubhaul("diff", "--base", base, "--head", head, env=offline).stdout
        assert f"{NAME}: 0.11.1 -> 0.12.0 -> 0.13.1" in shown
        assert "authorino-operator:v0.13.1" in shown
        stack.kubectl("apply", "-f", head)

        # The first hop leaves a resource unready, so the second waits.
        waits(stack, "Operands")
        say_ready(stack, server, False)
        assert waits(stack, "Operands", "Authorino auth/main stopped being ready").install.bundle.version == "0.12.0"
        say_ready(stack, server, True)
        stack.clubhaul("approve", NAME)
        stack.wait_ready(NAME, "0.13.1")

        # A team gets the operator, and cannot pass the platform's freeze.
        policy = Ref.to(ExtensionPolicy, "holidays").stub()
        stack.apply(policy | {"spec": {"binding": True, "freezes": freeze(3600)}})
        stack.kubectl("apply", "-f", "-", input=stack.clubhaul("rbac", NAME, "--user", "team").stdout)
        team = as_user(stack, "team", tmp_path)
        assert "freeze" in team("upgrade", NAME, "--version", "0.14.0", expect=1).stderr
        override = json.dumps({"spec": {"approval": {"by": "", "override": {"version": "0.14.0", "reason": "soon"}}}})
        trial = ("patch", "clusterextension", NAME, "--type=merge", "-p", override, "--as=team", "--dry-run=server")
        eventually(lambda: "is binding" in stack.kubectl(*trial, expect=None).stderr)
        assert "is binding" in team("approve", NAME, "--override", "In a hurry", expect=2).stderr
        assert "still stored in v1beta1" in team("diff", NAME, expect=1).stdout
        stack.apply(policy | {"spec": {"binding": True}})
        waits(stack, "Operands")
        team("approve", NAME)

        # That release drops a stored version, and the applier dies while it rewrites the objects.
        def is_midway(found):
            return (pending := found.status.pending) and pending.migration and pending.migration.rewritten

        stack.wait_until(ClusterExtension, NAME, is_midway)
        stack.kill("applier")
        assert "v1beta1" in stack.get(*AUTH_CONFIGS)["status"]["storedVersions"]
        stack.up()
        stack.wait_ready(NAME, "0.14.0", 180)
        assert "v1beta1" not in stack.get(*AUTH_CONFIGS)["status"]["storedVersions"]
        kept = stack.run(stack.kube.items(Ref("authorino.kuadrant.io/v1beta3", "AuthConfig")))
        assert [obj["spec"]["hosts"] for obj in kept] == [["shop.example"]] * COUNT
        revisions, events = stack.read(ClusterExtension, NAME).status.revisions, stack.events()
        (key := tmp_path / "audit.pem").write_text(stack.clubhaul("audit", "key").stdout)
        stack.clubhaul("backup", backup)

    # The cluster is lost.
    with running_stack(tmp_path / "second") as stack:
        prepare(stack, bundles)
        stack.clubhaul("restore", backup)
        restored = stack.wait_ready(NAME, "0.14.0")
        assert [r.version for r in restored.status.revisions][: len(revisions)] == [r.version for r in revisions]
        assert stack.read(ExtensionPolicy, "holidays").spec.binding
        assert [event.id for event in stack.events()][: len(events)] == [event.id for event in events]

        def verified():
            return stack.clubhaul("audit", "verify", "--key", key, expect=None).stdout

        eventually(lambda: "No fault" in verified(), 30, verified)
        stack.clubhaul("audit", "replay")
