import base64
from datetime import UTC, datetime

from clubhaul_applier.authority import ensure_certificate


def tls_secret(name, namespace, hosts):
    """A Secret with a new authority and a certificate for `hosts`."""
    issued = ensure_certificate(None, hosts, datetime.now(UTC))
    data = {key: base64.b64encode(issued[key]).decode() for key in ("ca.crt", "tls.crt", "tls.key")}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "data": data}
