"""Run a local stack's services with the chart's own service accounts and NATS users."""

import re
import secrets

import yaml

from clubhaul.kube import Kube
from clubhaul.kube.passwords import password_ref
from clubhaul_dev.layout import SERVICES, SYSTEM_NAMESPACE
from tests.support.chart import rendered

_RBAC = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


class Privileges:
    def __init__(self, **values):
        self._chart = rendered({"forwarder": {"configSecret": "forwarding"}} | values)
        (self._users,) = (obj["data"]["users.conf"] for obj in self._chart if "users.conf" in obj.get("data", ()))
        self.passwords = {user: f"p{secrets.token_hex()}" for user in re.findall(r'user: "(.+)"', self._users)}

    def nats_users(self):
        """The chart's `authorization` block, with the passwords filled in."""
        return re.sub(
            r"\$PASSWORD_(\w+)", lambda found: self.passwords[found[1].lower().replace("_", "-")], self._users
        )

    def nats_url(self, url, user="admin"):
        return url.replace("://", f"://{user}:{self.passwords[user]}@")

    async def grant(self, folder):
        """Create the accounts and roles, and give each service its credentials."""
        async with Kube.connect("chart", str(folder / "kubeconfig")) as kube:
            for obj in self._chart:
                if obj["kind"] in _RBAC:
                    await kube.apply(obj)
        for service in SERVICES:
            lines = (f"{name}={value}\n" for name, value in (await self.login(folder, service)).items())
            (folder / f"{service}.env").write_text("".join(lines))

    async def login(self, folder, service):
        """The variables with which a service runs as its own account and NATS user."""
        async with Kube.connect("chart", str(folder / "kubeconfig")) as kube:
            await write_kubeconfig(kube, folder, f"clubhaul-{service}", service)
            secret = password_ref(service, SYSTEM_NAMESPACE)
            await kube.apply(secret.stub() | {"stringData": {"user": service, "password": self.passwords[service]}})
        return {"CLUBHAUL_NATS_SECRET": secret.name, "KUBECONFIG": str(folder / f"{service}.kubeconfig")}


async def write_kubeconfig(kube, folder, account, name):
    """Write NAME.kubeconfig with a new token of a service account, and return that token."""
    path = f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/{account}/token"
    token = (await kube.call("POST", path, {"spec": {"expirationSeconds": 86400}}))["status"]["token"]
    config = yaml.safe_load((folder / "kubeconfig").read_text())
    config["users"][0]["user"] = {"token": token}
    (folder / f"{name}.kubeconfig").write_text(yaml.safe_dump(config))
    return token


def nats_violations(*logs):
    return sorted(
        {line.split(" - ", 2)[-1] for log in logs for line in log.read_text().splitlines() if "Violation" in line}
    )
