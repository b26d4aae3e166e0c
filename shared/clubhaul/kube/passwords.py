"""Where the passwords of the chart's NATS users are.

Sources name Secrets of the system namespace, so the services that fetch them may read every Secret there.
What they must not read is in a second namespace, where each account may read only its own.
"""

import base64

from clubhaul.api.ref import Ref
from clubhaul.kube.client import Kube

# Pods of the system namespace mount these: users' own consumers, and NATS's nodes.
MOUNTED_USERS = ("reader", "route")
# The authority of the certificate that the chart issues to its NATS.
CA_CONFIG_MAP = "clubhaul-nats-ca"


def private_namespace(system_namespace: str) -> str:
    return f"{system_namespace[:55]}-private"


def password_ref(user: str, system_namespace: str) -> Ref:
    namespace = system_namespace if user in MOUNTED_USERS else private_namespace(system_namespace)
    return Ref("v1", "Secret", f"clubhaul-nats-{user}", namespace)


async def read_text(kube: Kube, secret: Ref) -> dict[str, str] | None:
    if (found := await kube.get(secret)) is None:
        return None
    data = found.get("data", {})
    return {key: base64.b64decode(value).decode(errors="replace").strip() for key, value in data.items()}
