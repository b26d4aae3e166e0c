"""What the SourcePolicies say of the content that is here, and what others would say."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from clubhaul.api import Bundle, ClusterCatalog
from clubhaul.api.source import Source
from clubhaul.api.source_policy import SourcePolicy, Trust
from clubhaul.doctor.cluster import Finding
from clubhaul.kube import Kube
from clubhaul.sources.cosign import policy_fault
from clubhaul_cli.source_policies import judge, read_policies

_CHECK = "sources"


async def sources(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    if not (policies := await kube.read_all(SourcePolicy)):
        yield Finding(_CHECK, "ok", "There is no SourcePolicy, so every source is allowed.")
        return
    findings = [
        Finding(_CHECK, "fault", f"The SourcePolicy {policy.name} cannot work: {fault}.", "Correct it.")
        for policy in policies
        if (fault := policy_fault(policy.spec))
    ]
    findings += _failing([(holder, holder.status.trust) for holder in await _holders(kube)])
    for finding in findings or [Finding(_CHECK, "ok", "All content passes the SourcePolicies.")]:
        yield finding


async def try_policies(path: Path) -> list[Finding]:
    """As if they were applied: each replaces the cluster's policy of its name."""
    tried = read_policies(path)
    async with Kube.connect() as kube:
        policies = {policy.name: policy for policy in (*await kube.read_all(SourcePolicy), *tried)}
        # A bundle inside a catalog goes as its catalog does, and a Curated catalog as the one that it follows.
        pinned = [(holder, source) for holder in await _holders(kube) if (source := _pinned(holder))]
    trusts = await judge(policies.values(), [source for _, source in pinned])
    failing = _failing([(holder, trust) for (holder, _), trust in zip(pinned, trusts, strict=True)])
    return failing or [Finding(_CHECK, "ok", f"All {len(pinned)} catalogs and bundles would pass.")]


async def _holders(kube: Kube) -> list[ClusterCatalog | Bundle]:
    return [*await kube.read_all(ClusterCatalog), *await kube.read_all(Bundle)]


def _pinned(holder: ClusterCatalog | Bundle) -> Source | None:
    source = holder.status.resolved_source or holder.spec.source
    return None if source.type in ("Curated", "Snapshot") else Source.model_validate(source.to_object())


def _failing(judged: Sequence[tuple[ClusterCatalog | Bundle, Trust | None]]) -> list[Finding]:
    findings = []
    for holder, trust in judged:
        if trust and not trust.passed:
            users = holder.status.active_in if isinstance(holder, Bundle) else None
            serves = isinstance(holder, ClusterCatalog) and holder.status.is_true("Serving")
            mend = f"It keeps running in {', '.join(users)}." if users else "Its last snapshot stays in use." * serves
            message = f"{type(holder).__name__} {holder.name}: {trust.message}"
            findings.append(Finding(_CHECK, "fault" if trust.passed is False and mend else "warning", message, mend))
    return findings
