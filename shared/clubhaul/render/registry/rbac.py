"""Service accounts, roles and bindings: for the operator, and for those who use its kinds."""

from collections.abc import Iterable, Iterator
from copy import deepcopy

from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.render.extras import USER_ROLES, as_extra
from clubhaul.render.manifests import CRD, RBAC, kind_of
from clubhaul.render.options import Options
from clubhaul.render.registry.bundle import RegistryBundle
from clubhaul.render.registry.config import NO_NAMESPACE
from clubhaul.render.registry.csv import Permission

_READ_NAMESPACES = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]}
# Kubernetes gives editors what viewers have.
_VERBS = {"admin": ["*"], "edit": ["create", "update", "patch", "delete"], "view": ["get", "list", "watch"]}


def render_rbac(bundle: RegistryBundle, options: Options, watched: list[str]) -> Iterator[Object]:
    strategy = bundle.spec.install.spec
    namespaced, cluster_wide = _by_account(strategy.permissions), _by_account(strategy.cluster_permissions)
    owner = options.name or bundle.package
    for account in sorted({*namespaced, *cluster_wide} - {"default"}):
        metadata = {"name": account, "namespace": options.namespace}
        yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    for account, rules in cluster_wide.items():
        yield from _grant(owner, "cluster", account, options.namespace, rules, None)
    places = sorted({*watched, options.namespace}) if options.own_namespace_permissions else watched
    for account, rules in namespaced.items() if watched != [NO_NAMESPACE] else ():
        if watched:
            for place in places:
                yield from _grant(owner, "watched", account, options.namespace, rules, place)
        else:
            yield from _grant(owner, "watched", account, options.namespace, [*rules, _READ_NAMESPACES], None)


def _by_account(permissions: list[Permission]) -> dict[str, list[Object]]:
    rules: dict[str, list[Object]] = {}
    for permission in permissions:
        rules.setdefault(permission.service_account_name or "default", []).extend(permission.rules)
    return rules


def _grant(owner: str, use: str, account: str, home: str, rules: list[Object], place: str | None) -> Iterator[Object]:
    # The name leaves the version out, so that an upgrade changes a role in place.
    name = fit_name(account if account.startswith(owner) else f"{owner}-{account}", [owner, use, account, home])
    yield from role_and_binding(name, rules, [account], home, place)


def role_and_binding(
    name: str, rules: list[Object], accounts: Iterable[str], home: str, place: str | None
) -> list[Object]:
    """Grant the accounts of the namespace `home` these rules in `place`, or everywhere."""
    kind = "Role" if place else "ClusterRole"
    bound = binding(name, kind, name, accounts, home, place)
    role = {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": dict(bound["metadata"]), "rules": deepcopy(rules)}
    return [role, bound]


def binding(name: str, kind: str, role: str, accounts: Iterable[str], home: str, place: str | None) -> Object:
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": f"{kind}Binding",
        "metadata": {"name": name, "namespace": place} if place else {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": home} for account in accounts],
    }


def render_user_roles(bundle: RegistryBundle, owner: str) -> Iterator[Object]:
    owned = {definition.name for definition in bundle.spec.customresourcedefinitions.owned}
    shipped = {obj["metadata"]["name"]: obj["spec"] for obj in bundle.others if kind_of(obj) == CRD}
    crds = sorted(name for name in owned if shipped[name].get("scope") == "Namespaced")
    resources = {(shipped[name]["group"], shipped[name]["names"]["plural"]) for name in crds}
    resources |= {(api.group, api.name) for api in bundle.spec.apiservicedefinitions.owned if api.name}
    for level, verbs in _VERBS.items() if resources else ():
        rules = [
            {"apiGroups": [group], "resources": sorted(r for g, r in resources if g == group), "verbs": list(verbs)}
            for group in sorted({group for group, _ in resources})
        ]
        if level == "view" and crds:
            definitions = {"apiGroups": [CRD[0]], "resources": ["customresourcedefinitions"], "resourceNames": crds}
            rules.append(definitions | {"verbs": ["get"]})
        name = fit_name(f"{owner}-{level}", [owner, USER_ROLES, level])
        metadata = {"name": name, "labels": {f"{RBAC}/aggregate-to-{level}": "true"}}
        role = {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}
        yield as_extra(USER_ROLES, role)
