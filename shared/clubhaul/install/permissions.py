"""What an account must be allowed in order to install, maintain and remove a set of objects.

Kubernetes lets an account write a role or a binding if it holds all that the role grants, or has the verb
`escalate` or `bind` on it. Those verbs let it grant itself anything, so the least account holds the rules instead.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clubhaul.documents import Object, mappings_in
from clubhaul.render.components import BINDINGS, CLUSTER_ROLE, bound_role
from clubhaul.render.manifests import CRD, RBAC, Kind, kind_of
from clubhaul.render.rules import Permission, allows, as_rules, describe, least, permissions_in
from clubhaul.render.serving_certificates import requested_secrets

_ROLES = {CLUSTER_ROLE, (RBAC, "Role")}
_IRREGULAR = {"Endpoints": "endpoints", "SecurityContextConstraints": "securitycontextconstraints"}


@dataclass(frozen=True)
class Grant:
    """Writing one role or binding. It takes either the override or all of the rules."""

    override: Permission
    # None where holding rules does not help: the role is aggregated, or is not among the objects.
    rules: frozenset[Permission] | None


@dataclass
class Needs:
    direct: set[Permission] = field(default_factory=set)
    grants: list[Grant] = field(default_factory=list)

    def least(self) -> set[Permission]:
        granted = ([grant.override] if grant.rules is None else grant.rules for grant in self.grants)
        return least(self.direct.union(*granted))

    def unmet(self, held: Collection[Permission]) -> "Needs":
        grants = []
        for grant in (grant for grant in self.grants if not allows(held, grant.override)):
            lacking = grant.rules and frozenset(rule for rule in grant.rules if not allows(held, rule))
            if lacking is None or lacking:
                grants.append(Grant(grant.override, lacking))
        return Needs({permission for permission in self.direct if not allows(held, permission)}, grants)

    def lines(self) -> list[str]:
        everything = self.least()
        granted = describe(everything - self.direct)
        return describe(everything & self.direct) + [f"{line} (to write the bundle's roles)" for line in granted]


def installer_needs(
    objects: list[Object],
    *,
    pruned: Iterable[Object] = (),
    stored: Mapping[str, Collection[str]] | None = None,
    plurals: Mapping[Kind, str] | None = None,
    roles: Iterable[Object] = (),
    openshift_certificates: bool = False,
) -> Needs:
    """`stored` has each CRD's stored versions. `roles` are those of the cluster that the objects bind.

    With `openshift_certificates`, the account also issues the Secrets that OpenShift would.
    """
    crds = [obj for obj in objects if kind_of(obj) == CRD]
    known = {(crd["spec"]["group"], crd["spec"]["names"]["kind"]): crd["spec"]["names"]["plural"] for crd in crds}
    known |= plurals or {}
    needs = Needs()
    for obj in (*objects, *certificate_secrets(objects, openshift=openshift_certificates)):
        # A server-side apply names its object, so even `create` can be limited to that name.
        needs.direct |= on_object(obj, ("get", "create", "patch", "delete"), known)
        needs.direct |= {p._replace(name="") for p in on_object(obj, ("list", "watch"), known)}
    for obj in pruned:
        needs.direct |= on_object(obj, ("get", "delete"), known)
    for crd in crds:
        spec, name = crd["spec"], crd["metadata"]["name"]
        needs.direct.add(Permission("list", spec["group"], spec["names"]["plural"]))
        if set((stored or {}).get(name, ())) - {version["name"] for version in mappings_in(spec.get("versions"))}:
            needs.direct.add(Permission("patch", CRD[0], "customresourcedefinitions/status", name))
    needs.grants += _grants(objects, roles)
    return needs


def lifetime_permissions(versions: Iterable[list[Object]]) -> set[Permission]:
    """The least that takes an extension through these renderings in turn, and removes it."""
    permissions: set[Permission] = set()
    stored: dict[str, set[str]] = {}
    for objects in versions:
        permissions |= installer_needs(objects, stored=stored, openshift_certificates=True).least()
        for crd in (obj for obj in objects if kind_of(obj) == CRD):
            spec, served = crd["spec"], {version["name"] for version in mappings_in(crd["spec"].get("versions"))}
            if stored.get(crd["metadata"]["name"], served) - served:
                permissions.add(Permission("patch", spec["group"], spec["names"]["plural"]))
            storing = (v["name"] for v in mappings_in(crd["spec"].get("versions")) if v.get("storage"))
            stored.setdefault(crd["metadata"]["name"], set()).update(storing)
    return least(permissions)


def on_object(obj: Object, verbs: Iterable[str], plurals: Mapping[Kind, str]) -> set[Permission]:
    kind = kind_of(obj)
    resource = plurals.get(kind) or _guess_plural(kind[1])
    return {Permission(verb, kind[0], resource, obj["metadata"]["name"], _namespace(obj)) for verb in verbs}


def certificate_secrets(objects: Iterable[Object], *, openshift: bool = False) -> Iterator[Object]:
    """Stubs of the Secrets that the applier adds for Services."""
    for obj in objects:
        for name in requested_secrets(obj, openshift=openshift):
            yield {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": _namespace(obj)}}


def installer_objects(permissions: Iterable[Permission], account: str, namespace: str) -> list[Object]:
    """An account, with the roles and bindings that give it exactly these permissions."""
    subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
    own = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account, "namespace": namespace}}
    return [own, *granting(permissions, f"clubhaul:installer:{namespace}:{account}", [subject])]


def granting(permissions: Iterable[Permission], name: str, subjects: Sequence[Object]) -> list[Object]:
    objects: list[Object] = []
    for place, rules in as_rules(permissions).items():
        kind = "Role" if place else "ClusterRole"
        metadata = {"name": name} | ({"namespace": place} if place else {})
        binding = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": list(map(dict, subjects))}
        objects.append({"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": dict(metadata), "rules": rules})
        objects.append({"apiVersion": f"{RBAC}/v1", "kind": f"{kind}Binding", "metadata": metadata} | binding)
    return objects


def role_of(binding: Object) -> tuple[str, str, str]:
    """The kind, name and namespace of the role that a binding grants."""
    kind, name = bound_role(binding)
    return kind, name, _namespace(binding) if kind == "Role" else ""


def _grants(objects: list[Object], others: Iterable[Object]) -> Iterator[Grant]:
    roles = {(o["kind"], o["metadata"]["name"], _namespace(o)): o for o in (*others, *objects) if kind_of(o) in _ROLES}
    for obj in objects:
        if kind_of(obj) in _ROLES:
            verb, kind, name, role = "escalate", obj["kind"], obj["metadata"]["name"], obj
        elif kind_of(obj) in BINDINGS:
            verb, (kind, name) = "bind", bound_role(obj)
            role = roles.get(role_of(obj), {})
        else:
            continue
        place = _namespace(obj)
        override = Permission(verb, RBAC, _guess_plural(kind), name, place)
        # The rules of an aggregated role are known once the cluster has filled them in, and has given it a UID.
        unknown = not role or (role.get("aggregationRule") and "uid" not in role["metadata"])
        yield Grant(override, None if unknown else frozenset(permissions_in(role.get("rules"), place)))


def _namespace(obj: Object) -> str:
    return obj["metadata"].get("namespace") or ""


def _guess_plural(kind: str) -> str:
    word = kind.lower()
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return f"{word[:-1]}ies"
    return _IRREGULAR.get(kind) or word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
