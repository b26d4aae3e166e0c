"""RBAC rules as sets of single permissions, which can be compared the way the API server compares them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from clubhaul.documents import Object, mappings_in


class Permission(NamedTuple):
    verb: str
    group: str = ""
    resource: str = ""
    # Empty for any name, and for the whole cluster.
    name: str = ""
    namespace: str = ""
    url: str = ""


def permissions_in(rules: Any, namespace: str = "") -> set[Permission]:
    found: set[Permission] = set()
    for rule in mappings_in(rules):
        verbs, groups, resources, names, urls = (
            _texts(rule.get(field)) for field in ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
        )
        found.update(Permission(*parts, namespace) for parts in product(verbs, groups, resources, names or [""]))
        found.update(Permission(verb, url=url) for verb, url in product(verbs, urls))
    return found


def allows(held: Collection[Permission], wanted: Permission) -> bool:
    return any(wider in held for wider in _widenings(wanted))


def least(permissions: Collection[Permission]) -> set[Permission]:
    """Without those that another one includes."""
    return {p for p in permissions if not any(wider != p and wider in permissions for wider in _widenings(p))}


def as_rules(permissions: Iterable[Permission]) -> dict[str, list[Object]]:
    """Rules that grant exactly these, by namespace."""
    verbs: dict[Permission, set[str]] = defaultdict(set)
    for permission in permissions:
        verbs[permission._replace(verb="")].add(permission.verb)
    # Names of one resource share a rule, and so do whole resources of one group.
    merged: dict[tuple[str, str, str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for p, allowed in sorted(verbs.items()):
        field = "nonResourceURLs" if p.url else "resourceNames" if p.name else "resources"
        key = p.namespace, p.group, p.resource if p.name else "", field, tuple(sorted(allowed))
        merged[key].append(p.url or p.name or p.resource)
    rules: dict[str, list[Object]] = defaultdict(list)
    for (namespace, group, resource, field, shared), values in sorted(merged.items()):
        target = {} if field == "nonResourceURLs" else {"apiGroups": [group], "resources": [resource]}
        rules[namespace].append(target | {field: values, "verbs": list(shared)})
    return dict(rules)


def describe(permissions: Iterable[Permission]) -> list[str]:
    """One line for each rule, like `get, list on secrets in team-a`."""
    return [
        f"{', '.join(rule['verbs'])} on {_target(rule)} {f'in {namespace}' if namespace else 'cluster-wide'}"
        for namespace, rules in as_rules(permissions).items()
        for rule in rules
    ]


def _target(rule: Object) -> str:
    if "nonResourceURLs" in rule:
        return ", ".join(rule["nonResourceURLs"])
    group = f".{rule['apiGroups'][0]}" if rule["apiGroups"][0] else ""
    parts = (resource.partition("/") for resource in rule["resources"])
    resources = ", ".join(f"{resource}{group}{slash}{sub}" for resource, slash, sub in parts)
    return f"{resources} named {', '.join(rule['resourceNames'])}" if "resourceNames" in rule else resources


def _widenings(p: Permission) -> Iterator[Permission]:
    """Every permission that includes this one, itself too."""
    if p.url:
        urls = [p.url, *(f"{p.url[:end]}*" for end in range(len(p.url.rstrip("*")) + 1))]
        return (Permission(verb, url=url) for verb in (p.verb, "*") for url in urls)
    _, slash, sub = p.resource.partition("/")
    resources = {p.resource, "*", f"*{slash}{sub}"}
    choices = product({p.verb, "*"}, {p.group, "*"}, resources, {p.name, ""}, {p.namespace, ""})
    return (Permission(*parts) for parts in choices)


def _texts(value: Any) -> list[str]:
    # The API server reads a null in a list of strings as the empty string, which names the core group.
    return ["" if item is None else str(item) for item in value] if isinstance(value, list) else []
