import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.install.permissions import installer_needs
from clubhaul.render.rules import Permission, allows, as_rules, least, permissions_in
from tests.support.rbac import RBAC, binding, crd, plain, role, rule

PERMISSIONS = st.sets(
    st.builds(
        Permission,
        st.sampled_from(["get", "list", "*"]),
        st.sampled_from(["", "apps", "*"]),
        st.sampled_from(["pods", "pods/log", "*/log", "*"]),
        st.sampled_from(["", "x", "y"]),
        st.sampled_from(["", "a", "b"]),
        st.just(""),
    )
    | st.builds(lambda url: Permission("get", url=url), st.sampled_from(["/a", "/a*", "/a/b", "/a/*", "*"])),
    max_size=12,
)


@pytest.mark.parametrize(
    ("held", "wanted", "allowed"),
    [
        (rule("*", "*", "*"), Permission("get", "apps", "deployments/scale", "x", "a"), True),
        (rule("get", "pods"), Permission("get", "", "pods/log"), False),
        (rule("get", "*/log"), Permission("get", "", "pods/log"), True),
        (rule("get", "pods", names="x"), Permission("get", "", "pods"), False),
        (rule("get list", "pods"), Permission("*", "", "pods"), False),
        (rule("*", "*", "*"), Permission("get", url="/metrics"), False),
        ({"nonResourceURLs": ["/m*"], "verbs": ["get"]}, Permission("get", url="/metrics"), True),
        ({"apiGroups": [None], "resources": ["pods"], "verbs": ["get"]}, Permission("get", "", "pods"), True),
    ],
)
def test_rules_compare_as_in_kubernetes(held, wanted, allowed):
    assert allows(permissions_in([held]), wanted) == allowed


@given(PERMISSIONS)
def test_rules_grant_exactly_the_permissions_they_were_made_from(permissions):
    assert {p for place, rules in as_rules(permissions).items() for p in permissions_in(rules, place)} == permissions


@given(PERMISSIONS)
def test_the_least_set_allows_everything_and_has_nothing_to_spare(permissions):
    kept = least(permissions)
    assert all(allows(kept, permission) for permission in permissions)
    assert not any(allows(kept - {permission}, permission) for permission in kept)


def test_writes_are_limited_to_the_bundles_own_names():
    assert installer_needs([plain("networking.k8s.io/v1", "NetworkPolicy", "x", "a")]).lines() == [
        "list, watch on networkpolicies.networking.k8s.io in a",
        "create, delete, get, patch on networkpolicies.networking.k8s.io named x in a",
    ]


def test_a_role_takes_its_rules_or_the_verb_escalate():
    needs = installer_needs([role("reader", rule("get list", "secrets"), namespace="a")])
    held = needs.direct | {Permission("get", "", "secrets")}
    assert needs.unmet(held).lines() == ["list on secrets in a (to write the bundle's roles)"]
    assert not needs.unmet(held | {Permission("escalate", RBAC, "roles", namespace="a")}).lines()
    assert not any(permission.verb in ("escalate", "bind") for permission in needs.least())


def test_roles_whose_rules_are_unknown_take_bind_or_escalate():
    aggregated = role("sum") | {"aggregationRule": {"clusterRoleSelectors": [{}]}}
    needs = installer_needs([aggregated, binding("b", "view", namespace="a")])
    assert needs.least() - needs.direct == {
        Permission("escalate", RBAC, "clusterroles", "sum"),
        Permission("bind", RBAC, "clusterroles", "view", "a"),
    }


def test_crd_status_is_needed_only_to_drop_a_stored_version():
    def needs_status(stored):
        needs = installer_needs([crd("Widget")], stored={"widgets.example.com": stored})
        return any(permission.resource.endswith("/status") for permission in needs.least())

    assert needs_status(["v1beta1", "v1"])
    assert not needs_status(["v1"])
