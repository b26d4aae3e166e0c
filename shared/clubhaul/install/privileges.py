"""What gained permissions amount to. One short line of RBAC can be every Secret in the cluster."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from clubhaul.render.manifests import RBAC
from clubhaul.render.rules import Permission, allows

# A status and the history hold the permissions only as the lines that the applier's diff wrote.
_LINE = re.compile(r"(.+?), (cluster-wide|where it is bound|in \S+): (.+)")
_RULE = re.compile(r"([^\s.]+)\.?(\S*) \(([^()]*)\)")
_ROLE = re.compile(r"all that the ClusterRole (cluster-admin|admin|edit) allows")
_EVERYTHING = "do anything"
_READ, _WRITE = "get list watch", "create update patch"
_SECRETS, _PODS = "read every Secret", "run pods as any service account"
_OF_ROLES = {"cluster-admin": [_EVERYTHING], "admin": [_SECRETS, _PODS], "edit": [_SECRETS, _PODS]}
# What it can do, given any of these verbs on any of these resources of this group.
_POWERS = (
    (_EVERYTHING, "*", "*", "*"),
    (_SECRETS, _READ, "", "secrets"),
    ("write Secrets", _WRITE, "", "secrets"),
    ("give itself more permissions", "escalate bind", RBAC, "roles clusterroles"),
    ("act as others", "impersonate", "", "users groups serviceaccounts"),
    ("get a token of any service account", "create", "", "serviceaccounts/token"),
    (_PODS, "create", "", "pods"),
    (_PODS, _WRITE, "apps", "deployments daemonsets statefulsets replicasets"),
    (_PODS, _WRITE, "batch", "jobs cronjobs"),
    ("run commands in any pod", "create get", "", "pods/exec"),
)
# These resources are in no namespace, so a RoleBinding does not grant them.
_CLUSTER_POWERS = (
    ("run commands in any pod", "create get", "", "nodes/proxy"),
    ("change what others write", _WRITE, "admissionregistration.k8s.io", "mutatingwebhookconfigurations"),
)


def privileges_of(gained: Sequence[str]) -> list[str]:
    """A sentence for each holder and place. It names the well-known dangers, and not every one."""
    targets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in filter(None, map(_LINE.fullmatch, gained)):
        targets[line[1], line[2]].append(line[3])
    said = []
    for (holder, place), granted in targets.items():
        if privileges := list(dict.fromkeys(_privileges(granted, everywhere=place == "cluster-wide"))):
            where = "in the whole cluster" if place == "cluster-wide" else place
            said.append(f"{holder}, {where}: can {_EVERYTHING if _EVERYTHING in privileges else '; '.join(privileges)}")
    return said


def _privileges(targets: Sequence[str], *, everywhere: bool) -> Iterator[str]:
    rules = filter(None, map(_RULE.fullmatch, targets))
    held = {Permission(verb, rule[2], rule[1]) for rule in rules for verb in rule[3].split(", ")}
    for power, verbs, group, resources in _POWERS + _CLUSTER_POWERS * everywhere:
        if any(allows(held, Permission(verb, group, name)) for verb in verbs.split() for name in resources.split()):
            yield power
    for role in filter(None, map(_ROLE.fullmatch, targets)):
        yield from _OF_ROLES[role[1]]
