"""CRDs on a live cluster: what a new one would do to the objects that are stored under the present one."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from clubhaul.crds import Finding, compare_crds, harm
from clubhaul.crds.findings import Change
from clubhaul.crds.upgrade import converts_by_webhook, storage_version
from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref

_NAMED = 20
_WHOLE = (Change.SCOPE, Change.KIND, Change.STORED_VERSION)


async def objections(kube: Kube, live: Object, new: Object, enforcement: str, *, migrating: bool = False) -> list[str]:
    """Why the CRD may not change like this. Nothing when it may. With `migrating`, its objects are rewritten first."""
    if enforcement == "None":
        return []
    rewritten = live | {"status": {"storedVersions": [storage_version(live)]}}
    report = await asyncio.to_thread(compare_crds, rewritten if migrating else live, new)
    if enforcement == "Strict" and not report.safe:
        return [f"{finding}." for finding in report.findings] + [
            "Strict blocks every unsafe change. Set install.preflight.crdUpgradeSafety.enforcement to LiveData to "
            "block only those that hurt a stored object."
        ]
    by_version: dict[str, list[Finding]] = {}
    for finding in (*report.findings, *report.doubts, *(_lost_by_rewriting(live) if migrating else ())):
        by_version.setdefault(_readable_version(live, finding), []).append(finding)
    found: list[str] = []
    for version, findings in by_version.items():
        try:
            async for page in _pages(kube, live, version):
                found += await asyncio.to_thread(_harms, findings, page)
                findings = [finding for finding in findings if finding.change not in _WHOLE]
                if len(found) >= _NAMED or not findings:
                    break
        except KubeError as error:
            if error.status != 404 or version in _served_versions(live):
                raise _unlisted(error) from None
            found.append(f"{findings[0]}. Its objects cannot be checked, since {version} is not served.")
    if not found:
        return []
    advice = (
        "Mend those objects, or delete them and lose what they hold. Setting "
        "install.preflight.crdUpgradeSafety.enforcement to None goes on regardless, and may lose their fields."
    )
    if any(f.change is Change.STORED_VERSION for f in report.findings):
        advice += (
            " A stored version can go once the running release stores another: install.storageMigration Automatic then"
            " rewrites every object, and takes the version out of the CRD's status.storedVersions."
        )
    return [*found[:_NAMED], advice]


def _unlisted(error: KubeError) -> KubeError:
    """Whatever the code, a failed list says nothing of the new CRD."""
    return KubeError(403 if error.status == 403 else 503, f"its objects cannot be listed: {error}")


def _harms(findings: list[Finding], objects: list[Object]) -> list[str]:
    """What would hurt any object is said of one."""
    pairs = ((f, obj) for place, obj in enumerate(objects) for f in findings if not place or f.change not in _WHOLE)
    return [f"{f}. In {Ref.of(obj)}, {how}." for f, obj in pairs if (how := harm(f, obj))]


def can_migrate(live: Object, new: Object) -> bool:
    dropped, storage = dropped_stored_versions(live, new), storage_version(live)
    return bool(dropped) and storage not in dropped and storage in _served_versions(live)


def _lost_by_rewriting(live: Object) -> Iterator[Finding]:
    """With no conversion webhook, a field that only an older version has is dropped from what is stored."""
    for version in {*live["status"]["storedVersions"]} & {*_served_versions(live)}:
        versions = [each | {"storage": each["name"] == version} for each in live["spec"]["versions"]]
        findings = compare_crds(live | {"spec": live["spec"] | {"versions": versions}}, live).findings
        yield from (finding for finding in findings if finding.change in (Change.REMOVED, Change.PRUNED))


async def in_use(kube: Kube, live: Object) -> bool:
    """Whether any object of a CRD exists. One that serves no version counts as in use, and an outage is raised."""
    try:
        page = await kube.call("GET", _collection(live, _any_version(live)), limit="1")
    except KubeError as error:
        if error.status == 404 and not _served_versions(live):
            return True
        raise _unlisted(error) from None
    return bool(page["items"] or page["metadata"].get("continue"))


def dropped_stored_versions(live: Object, new: Object) -> set[str]:
    stored = (live.get("status") or {}).get("storedVersions") or ()
    return set(stored) - {version["name"] for version in new["spec"]["versions"]}


async def release_stored_versions(kube: Kube, live: Object, new: Object) -> None:
    """The API server keeps a version that was ever stored, even when no object is left. Tell it that none is."""
    dropped = dropped_stored_versions(live, new)
    if not dropped or await in_use(kube, live):
        return
    held = [v | {"storage": False, "served": False} for v in live["spec"]["versions"] if v["name"] in dropped]
    between = await kube.apply(new | {"spec": new["spec"] | {"versions": [*new["spec"]["versions"], *held]}})
    if not await in_use(kube, between):
        await kube.patch(Ref.of(new), {"status": {"storedVersions": [storage_version(new)]}}, subresource="status")


def _served_versions(live: Object) -> list[str]:
    return [version["name"] for version in live["spec"]["versions"] if version["served"]]


def _any_version(live: Object) -> str:
    """The storage version if possible, since reading it needs no conversion webhook."""
    served, storage = _served_versions(live), storage_version(live)
    return storage if storage in served or not served else served[0]


def _readable_version(live: Object, finding: Finding) -> str:
    if finding.version in _served_versions(live):
        return finding.version
    # With a webhook, another version has another shape, so the finding could not be tried on it.
    whole = finding.change in _WHOLE
    stored = finding.version in ((live.get("status") or {}).get("storedVersions") or ())
    return finding.version if stored and converts_by_webhook(live) and not whole else _any_version(live)


def _collection(live: Object, version: str) -> str:
    return f"/apis/{live['spec']['group']}/{version}/{live['spec']['names']['plural']}"


async def stored_objects(kube: Kube, live: Object) -> AsyncIterator[Object]:
    async for page in _pages(kube, live, _any_version(live)):
        for obj in page:
            yield obj


async def _pages(kube: Kube, live: Object, version: str) -> AsyncIterator[list[Object]]:
    params = {"limit": "200"}
    while True:
        page = await kube.call("GET", _collection(live, version), None, None, **params)
        yield page["items"] or []
        if not (token := page["metadata"].get("continue")):
            return
        params["continue"] = token
