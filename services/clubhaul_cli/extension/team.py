"""What `clubhaul rbac` prints: the roles with which a team runs one extension."""

from collections.abc import Sequence

from clubhaul.api import ClusterExtension
from clubhaul.errors import InputError, RejectedError
from clubhaul.install.permissions import granting
from clubhaul.render.manifests import RBAC
from clubhaul.render.rules import Permission
from clubhaul.runtime.lease import lease_ref
from clubhaul.runtime.liveness import JOBS
from clubhaul_cli.connect.cluster import open_kube, read_extension, system_namespace
from clubhaul_cli.output import Syntax, note, say_objects


async def show_rbac(name: str, groups: Sequence[str], users: Sequence[str], output: Syntax) -> None:
    named = [*(("Group", group) for group in groups), *(("User", user) for user in users)]
    if not named or not all(who.strip() for _, who in named):
        raise InputError("Say who the team is, with --group or --user.")
    async with open_kube() as kube:
        spec, names = (await read_extension(kube, name)).spec, ClusterExtension.names()
    if not (account := spec.service_account):
        raise RejectedError(
            f"{name} has no spec.serviceAccount, so whoever may edit it is a cluster admin. Give it the account that "
            "`clubhaul bundle rbac` prints, and try again."
        )
    leases = [lease_ref(service, system_namespace()) for service in JOBS]
    permissions = [
        *(Permission(verb, names.group, names.plural, name) for verb in ("get", "list", "watch", "patch", "update")),
        Permission("impersonate", "", "serviceaccounts", account.name, spec.namespace),
        *(Permission("get", lease.group, "leases", lease.name, lease.namespace) for lease in leases),
    ]
    subjects = [{"apiGroup": RBAC, "kind": kind, "name": who} for kind, who in named]
    say_objects(granting(permissions, f"clubhaul:team:{name}", subjects), output)
    note(
        f"With this, the team can also act as the account {spec.namespace}/{account.name}. It can override each "
        "ExtensionPolicy that is not binding."
    )
