"""Run a local stack's services with the chart's own service accounts and NATS users."""

import base64
import re

import yaml

from clubhaul.kube import Kube
from clubhaul_cli.dev.layout import SERVICES, SYSTEM_NAMESPACE
from tests.support.chart import render

_RBAC = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


class Privileges:
    def __init__(self, **values):
        self._chart = render(**values)
        self.passwords = {
            name.removeprefix("clubhaul-nats-"): base64.b64decode(obj["data"]["password"]).decode()
            for (kind, name), obj in self._chart.items()
            if kind == "Secret"
        }

    def nats_users(self):
        """The chart's `authorization` block, with the passwords filled in."""
        users = self._chart["ConfigMap", "clubhaul-nats"]["data"]["users.conf"]
        return re.sub(r"\$PASSWORD_(\w+)", lambda found: self.passwords[found[1].lower().replace("_", "-")], users)

    def nats_login(self, user):
        return {"CLUBHAUL_NATS_USER": user, "CLUBHAUL_NATS_PASSWORD": self.passwords[user]}

    def nats_url(self, url, user="admin"):
        return url.replace("://", f"://{user}:{self.passwords[user]}@")

    async def grant(self, folder):
        """Create the accounts and roles, and give each service its credentials."""
        async with Kube.connect("chart", str(folder / "kubeconfig")) as kube:
            for (kind, _), obj in self._chart.items():
                if kind in _RBAC:
                    await kube.apply(obj)
            for service in SERVICES:
                await write_kubeconfig(kube, folder, f"clubhaul-{service}", service)
                lines = (f"{name}={value}\n" for name, value in self.nats_login(service).items())
                (folder / f"{service}.env").write_text("".join(lines))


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
