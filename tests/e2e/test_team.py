"""What people can do with few rights, and what `images` tells of an image's pods and its fix."""

import json

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.kube import Ref
from tests.support.contexts import as_user
from tests.support.rbac import binding, role, rule
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")


def test_a_team_runs_its_one_extension_with_the_printed_roles(stack, tmp_path):
    op = Releases(stack, "owned").add("1.0.0").add("1.1.0").publish()
    stack.extension("owned", catalog={"version": "1.0.0"})
    assert "is a cluster admin" in stack.clubhaul("rbac", "owned", "--user", "ana", expect=1).stderr
    account = stack.clubhaul("bundle", "rbac", *op.versions.values(), "-n", "owned", "--extras").stdout
    stack.kubectl("apply", "-f", "-", input=account)
    op.install("1.0.0", catalog={"version": "1.0.0"}, serviceAccount={"name": "owned-installer"})
    stack.kubectl("apply", "-f", "-", input=stack.clubhaul("rbac", "owned", "--user", "ana").stdout)
    ana = as_user(stack, "ana", tmp_path)
    assert json.loads(ana("status", "owned", "-ojson").stdout)["extensions"][0]["ready"] is True
    assert "forbidden" in ana("status", expect=2).stderr
    assert "The spec is as it was" in ana("upgrade", "owned", "--version", "7.x", "--force", expect=1).stderr
    assert stack.read(ClusterExtension, "owned").spec.source.catalog.version == "1.0.0"
    assert "owned 1.1.0 is ready" in ana("upgrade", "owned", "--version", "1.1.0").stdout
    assert "No pivot" in ana("diff", "owned").stdout
    assert "clubhaul rollback owned" in ana("upgrade", "owned", "--version", "1.0.0", expect=1).stderr
    assert "goes back to owned.v1.0.0" in ana("rollback", "owned", "--to", "1.0.0").stdout
    stack.wait_ready("owned", "1.0.0")
    stack.remove(ClusterExtension, "owned")


def test_install_needs_no_right_to_the_history(stack, tmp_path):
    Releases(stack, "unaudited").add("1.0.0").publish()
    rules = [rule("*", "clusterextensions clustercatalogs", "olm.operatorframework.io"), rule("list", "nodes")]
    rules += [
        rule("list", "bundles", "clubhaul.dev"),
        rule("list", "customresourcedefinitions", "apiextensions.k8s.io"),
    ]
    stack.apply(role("unaudited", *rules))
    stack.apply(binding("unaudited", "unaudited", {"kind": "User", "name": "ben"}))
    done = as_user(stack, "ben", tmp_path)("install", "unaudited", "-n", "unaudited")
    assert "It follows the channel stable" in done.stdout
    assert "unaudited 1.0.0 is ready" in done.stdout


def test_images_names_the_nearest_release_without_one_and_the_pods_of_custom_resources(stack):
    def with_proxy(tag):
        def edit(spec):
            containers = spec["deployments"][0]["spec"]["template"]["spec"]["containers"]
            containers.append({"name": "proxy", "image": f"registry.example/holed/proxy:{tag}"})

        return edit

    op = Releases(stack, "holed")
    for version, tag in (("1.0.0", "v0.1"), ("1.1.0", "v0.1"), ("1.2.0", "v0.14.1"), ("1.3.0", "v0.15")):
        op.add(version, csv=with_proxy(tag))
    op.publish().install("1.0.0", catalog={"version": "1.0.0"})

    def owned_by(owner, obj):
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
            k: owner["metadata"][k] for k in ("name", "uid")
        }
        return stack.apply(obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}})

    between = owned_by(stack.apply(op.lantern()), Ref("v1", "ConfigMap", "set", "holed").stub())
    pod = {"serviceAccountName": "holed", "containers": [{"name": "a", "image": "registry.example/holed/proxy:v0.1"}]}
    owned_by(between, Ref("v1", "Pod", "one-0", "holed").stub() | {"spec": pod})
    shown = eventually(lambda: stack.clubhaul("images", "holed/proxy:v0.1").stdout)
    assert "operand  registry.example/holed/proxy:v0.1 (Lantern holed/one: one-0)" in shown
    assert "holed 1.2.0 is the nearest release without it" in shown
    assert json.loads(stack.clubhaul("images", "holed/proxy", "-ojson").stdout)["nearest"] == {"holed": None}
