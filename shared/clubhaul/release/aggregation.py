"""What Kubernetes' controller writes into a ClusterRole that has an aggregationRule, as far as one bundle tells."""

from collections.abc import Sequence

from clubhaul.documents import Object, mappings_in
from clubhaul.render.manifests import RBAC, kind_of
from clubhaul.resolve.selectors import matches, selector_problem

_CLUSTER_ROLE = (RBAC, "ClusterRole")


def with_aggregated_rules(objects: Sequence[Object]) -> list[Object]:
    roles = [obj for obj in objects if kind_of(obj) == _CLUSTER_ROLE]
    return [obj | {"rules": _rules(obj, roles)} if kind_of(obj) == _CLUSTER_ROLE else obj for obj in objects]


def _rules(role: Object, roles: list[Object]) -> list[Object]:
    reached = [role]
    for each in reached:
        rule = each.get("aggregationRule")
        for selector in mappings_in(rule.get("clusterRoleSelectors")) if isinstance(rule, dict) else ():
            if not selector_problem(selector):
                reached += [
                    r for r in roles if r not in reached and matches(selector, r["metadata"].get("labels") or {})
                ]
    return [rule for each in reached for rule in mappings_in(each.get("rules"))]
