"""Check an installation, and say what to mend. A check that cannot run is a finding too, and stops no other."""

from clubhaul.doctor import cluster, history
from clubhaul.doctor.cluster import Finding
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError


async def examine(kube: Kube, open_bus: history.OpenBus, namespace: str) -> list[Finding]:
    checks = {
        "kubernetes": cluster.kubernetes(kube),
        "crds": cluster.crds(kube),
        "admission": cluster.admission(kube, namespace),
        "services": cluster.services(kube, namespace),
        "pods": cluster.pods(kube, namespace),
        "nats": history.nats(open_bus),
        "history": history.history(kube, open_bus, namespace),
        "sources": cluster.sources(kube),
        "catalogs": cluster.catalogs(kube),
        "extensions": cluster.extensions(kube, namespace),
    }
    findings: list[Finding] = []
    for name, check in checks.items():
        try:
            findings += [finding async for finding in check]
        except ClubhaulError as error:
            denied = isinstance(error, KubeError) and error.status == 403
            mend = "Run this as someone who may read that." if denied else ""
            findings.append(Finding(name, "warning" if denied else "fault", str(error), mend))
        # Without the cluster or the CRDs, all else would fail for that one reason.
        if name in ("kubernetes", "crds") and findings[-1].state == "fault":
            break
    return findings
