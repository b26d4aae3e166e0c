import pytest

from clubhaul import render_bundle
from clubhaul.errors import ConfigError
from clubhaul.render.components import select_components
from tests.support.rbac import binding, crd, names, plain, role, rule

ACCOUNT = {"kind": "ServiceAccount", "name": "manager", "namespace": "home"}
BUNDLE = [
    crd("Widget"),
    role("viewer", rule("get", "widgets", "example.com")),
    role("manager", rule("list", "nodes")),
    binding("manager", "manager", ACCOUNT),
    binding("delegate", "system:auth-delegator", ACCOUNT),
    binding("everyone", "viewer", {"kind": "Group", "name": "system:authenticated"}),
    plain("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check.example.com"),
    plain("apps/v1", "Deployment", "manager", "home"),
]


def test_all_is_the_whole_bundle():
    assert select_components(BUNDLE, "All", "a") == BUNDLE


def test_apis_are_the_cluster_scoped_objects_that_serve_no_account():
    assert names(select_components(BUNDLE, "APIs", "a")) == ["widgets.example.com", "viewer", "everyone"]


def test_a_controllers_cluster_scoped_objects_carry_its_name_and_still_refer_to_each_other():
    manager, bound, delegate, webhook, deployment = select_components(BUNDLE, "Controller", "team-a")
    assert all(name.startswith("team-a-") for name in names([manager, bound, delegate, webhook]))
    assert bound["roleRef"]["name"] == manager["metadata"]["name"]
    assert delegate["roleRef"]["name"] == "system:auth-delegator"
    assert deployment == BUNDLE[-1]


def test_extensions_whose_names_are_prefixes_of_each_other_share_nothing():
    bundle = [role("kube-green-x"), binding("kube-green-x", "kube-green-x", ACCOUNT)]
    one, other = (set(names(select_components(bundle, "Controller", name))) for name in ("kube", "kube-green"))
    assert not one & other


def test_a_role_that_both_sides_bind_is_in_both():
    bundle = [*BUNDLE, binding("view", "viewer", ACCOUNT, namespace="home")]
    assert "viewer" in names(select_components(bundle, "APIs", "a"))
    controller = select_components(bundle, "Controller", "a")
    assert controller[-1]["roleRef"]["name"] in set(names(controller)) - {"viewer"}


@pytest.mark.parametrize("components", ["APIs", "Controller"])
def test_a_conversion_webhook_keeps_a_bundle_whole(components):
    converted = crd("Gadget")
    converted["spec"]["conversion"] = {"strategy": "Webhook"}
    with pytest.raises(ConfigError, match=r"conversion webhook of gadgets\.example\.com"):
        select_components([*BUNDLE, converted], components, "a")


def test_an_empty_part_is_refused():
    with pytest.raises(ConfigError, match="nothing that counts as APIs"):
        select_components(BUNDLE[-1:], "APIs", "a")


def test_strimzi_keeps_the_roles_that_its_controller_names_with_the_apis(data):
    objects = render_bundle(data / "bundles/strimzi-kafka-operator/0.51.0", "a", {"watchNamespace": "a"})
    apis, controller = (select_components(objects, part, "a") for part in ("APIs", "Controller"))
    assert {"strimzi-kafka-broker", "kafkas.kafka.strimzi.io"} <= set(names(apis))
    assert {obj["kind"] for obj in apis} == {"CustomResourceDefinition", "ClusterRole"}
    assert len(apis) + len(controller) == len(objects)
