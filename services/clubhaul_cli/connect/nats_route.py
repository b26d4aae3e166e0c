"""Reach the chart's NATS with nothing but a kubeconfig: credentials from a Secret, and a port-forward."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pydantic import SecretStr

from clubhaul.api.names import CONTEXT
from clubhaul.bus import Bus, BusSettings
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.kubeconfig import default_kubeconfig, list_contexts, usual_kubeconfig
from clubhaul.kube.passwords import CA_CONFIG_MAP, password_ref, read_text
from clubhaul.kube.tunnel import Tunnel, ready_pod

SERVICE = "clubhaul-nats"
_PORT = 4222


class NoAuditorError(UnreachableError):
    """The user lacks the rights that the way to NATS takes."""


def is_elsewhere() -> bool:
    """Whether the context in use is not the usual kubeconfig's current one."""
    if Path(default_kubeconfig()).resolve() != Path(usual_kubeconfig()).resolve():
        return True
    return bool(CONTEXT.get()) and CONTEXT.get() != list_contexts().current


@asynccontextmanager
async def connect_through_cluster(settings: BusSettings, namespace: str, user: str) -> AsyncIterator[Bus]:
    async with AsyncExitStack() as exits:
        tunnel = None
        try:
            kube = await exits.enter_async_context(Kube.connect())
            secret = await _login(kube, user, namespace)
            if not (url := secret.get("url")):
                pod = await ready_pod(kube, Ref("v1", "Service", SERVICE, namespace))
                tunnel = await exits.enter_async_context(Tunnel.open(kube, pod, _PORT))
                url = f"nats://127.0.0.1:{tunnel.port}"
                # The chart's Job does not write to an admin's own Secrets.
                if "ca.crt" not in secret and (
                    found := await kube.get(Ref("v1", "ConfigMap", CA_CONFIG_MAP, namespace))
                ):
                    secret |= found.get("data", {})
        except ClubhaulError as error:
            if isinstance(error, KubeError) and error.status == 403 and user == "reader":
                raise NoAuditorError(
                    f"NATS cannot be reached through the cluster: {str(error).rstrip('.')}. "
                    f"The Role clubhaul-auditor in {namespace} grants what that takes."
                ) from None
            if "nats_url" in settings.model_fields_set:
                raise UnreachableError(
                    f"NATS was not found through the context {CONTEXT.get() or list_contexts().current}: "
                    f"{str(error).rstrip('.')}. "
                    "CLUBHAUL_NATS_URL is used only for the current context, so make this one current to use it."
                ) from None
            raise UnreachableError(
                f"CLUBHAUL_NATS_URL is not set, and NATS was not found through the cluster: {str(error).rstrip('.')}. "
                "Set that variable, or CLUBHAUL_SYSTEM_NAMESPACE to where Clubhaul is installed."
            ) from None
        changes: dict[str, object] = {"nats_url": SecretStr(url)}
        if not settings.nats_user:
            changes |= {"nats_user": secret.get("user"), "nats_password": SecretStr(secret.get("password", ""))}
        if secret.get("ca.crt") and not settings.nats_ca_file:
            authority = Path(exits.enter_context(tempfile.TemporaryDirectory()), "ca.crt")
            authority.write_text(secret["ca.crt"])
            changes["nats_ca_file"] = authority
        connecting = Bus.connect(
            settings.model_copy(update=changes), tls_hostname=f"{SERVICE}.{namespace}.svc" if tunnel else None
        )
        try:
            bus = await exits.enter_async_context(connecting)
        except UnreachableError as error:
            raise UnreachableError(tunnel.failure if tunnel and tunnel.failure else str(error)) from None
        yield bus


async def _login(kube: Kube, user: str, namespace: str) -> dict[str, str]:
    """An admin's own Secrets are in the system namespace, as were all those of 0.1.0."""
    generated = password_ref(user, namespace)
    places = dict.fromkeys((generated._replace(namespace=namespace), generated))
    for ref in places:
        if (found := await read_text(kube, ref)) is not None:
            return found
    raise UnreachableError(f"there is no {' and no '.join(map(str, places))}")
