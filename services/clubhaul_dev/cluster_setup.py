"""Put into the local cluster what the chart would: its namespaces, the CRDs and the admission policies."""

import asyncio

from clubhaul.api.admission import policies
from clubhaul.api.definitions import RESOURCES, definitions
from clubhaul.errors import UnreachableError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.passwords import private_namespace
from clubhaul_dev.layout import SYSTEM_NAMESPACE, Layout


async def prepare_cluster(layout: Layout) -> bool:
    """Returns False while the API server is not ready."""
    async with Kube.connect("clubhaul-dev", layout.variables()["KUBECONFIG"]) as kube:
        try:
            async with kube.transport.send("GET", "/readyz"):
                pass
        except (UnreachableError, KubeError):
            await asyncio.sleep(0.2)
            return False
        namespaces = (SYSTEM_NAMESPACE, private_namespace(SYSTEM_NAMESPACE))
        for obj in (*(Ref("v1", "Namespace", name).stub() for name in namespaces), *definitions()):
            await kube.apply(obj)
        try:
            for resource in RESOURCES:
                await kube.items(Ref.to(resource))
        except KubeError:
            return False
        # A policy whose parameter CRD is missing denies all that it matches, so these come last.
        for obj in policies(SYSTEM_NAMESPACE):
            await kube.apply(obj)
    return True
