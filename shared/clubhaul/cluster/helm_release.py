"""Read a Helm release from a cluster, and put its records where Helm no longer finds them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from clubhaul.digests import fit_name
from clubhaul.documents import Object, at
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError, RejectedError
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.takeover.helm import Release, Revision, flux_release_of, read_revision
from clubhaul.takeover.marks import ADOPTED_BY

# On a record that has been set aside: the name of its release.
_RELEASE_LABEL = "clubhaul.dev/helm-release"
_FLUX = "helm.toolkit.fluxcd.io"


@dataclass(frozen=True)
class Records:
    """The Secrets of one release."""

    kube: Kube
    # As namespace/name.
    key: str
    # Of the extension that may have set some of them aside already.
    uid: str = ""

    @property
    def secrets(self) -> Ref:
        return Ref("v1", "Secret", namespace=self.key.partition("/")[0])

    async def with_helm(self) -> list[Object]:
        return await self._list(f"owner=helm,name={self.key.partition('/')[2]}")

    async def aside(self) -> list[Object]:
        return await self._list(f"{ADOPTED_BY}={self.uid}") if self.uid else []

    async def read(self) -> Release:
        if not (secrets := [*await self.aside(), *await self.with_helm()]):
            raise await self._absent()
        revisions = await asyncio.to_thread(_since_deployed, secrets)
        if (last := revisions[-1]).info.status in ("uninstalled", "uninstalling"):
            raise RejectedError(f"It is {last.info.status}. Use `clubhaul install` instead.")
        refs = await asyncio.to_thread(lambda: {Ref.of(o).identity: Ref.of(o) for r in revisions for o in r.objects})
        return Release(revisions, {key: live for key, ref in refs.items() if (live := await self.kube.get(ref))})

    async def set_aside(self) -> None:
        """They are a user's history, so each is copied first. Its name must be free for the way back to Helm."""
        for secret in await self.with_helm():
            metadata, name = secret["metadata"], self.key.partition("/")[2]
            stem = f"clubhaul-helm-{name}-v{(number := metadata['labels'].get('version', ''))}"
            copy = Ref("v1", "Secret", fit_name(stem, metadata["uid"], 253), metadata["namespace"]).stub()
            copy["metadata"]["labels"] = {ADOPTED_BY: self.uid, _RELEASE_LABEL: name, "version": number}
            await self._quiet.apply(copy | {"type": _RELEASE_LABEL, "data": secret.get("data")})
            await self.kube.delete(Ref.of(secret), uid=metadata["uid"], version=metadata["resourceVersion"])

    @property
    def _quiet(self) -> Kube:
        """A record is packed, so no message can quote it, and as a value to hide it would match any word."""
        return replace(self.kube, sensitive=None)

    async def _list(self, labels: str) -> list[Object]:
        return await self._quiet.items(self.secrets, labels=labels)

    async def _absent(self) -> InputError:
        found: list[Object] = []
        with suppress(KubeError):
            found = await self.kube.items(Ref("v1", "Secret"), labels="owner=helm", metadata_only=True)
        keys = sorted({f"{s['metadata']['namespace']}/{s['metadata']['labels'].get('name')}" for s in found})
        elsewhere = [key for key in keys if key.partition("/")[2] == self.key.partition("/")[2]]
        close = f" Did you mean {elsewhere[0]}?" if elsewhere else did_you_mean(self.key, keys)
        return InputError(
            f"There is no Helm release {self.key}.{close} Name one that `helm list --all-namespaces` finds in Secrets."
        )


def _since_deployed(secrets: list[Object]) -> list[Revision]:
    """Earlier records are not read, so one that is damaged does not matter."""
    numbers = ((str(at(secret, "metadata", "labels", "version")), secret) for secret in secrets)
    by_number = {int(number): secret for number, secret in numbers if number.isdecimal()}
    revisions: list[Revision] = []
    for _, secret in sorted(by_number.items(), reverse=True) or enumerate(secrets):
        revisions.insert(0, read_revision(secret))
        if revisions[0].info.status in ("deployed", "superseded", "uninstalled"):
            break
    return revisions


async def check_flux(kube: Kube, release: Release) -> None:
    """Flux would install the release again as soon as its records are gone."""
    key = f"{release.running.namespace}/{release.running.name}"
    for found in await _helm_releases(kube):
        if key in flux_release_of(found) and not at(found, "spec", "suspend"):
            ref = Ref.of(found)
            raise RejectedError(
                f"Flux manages it, through the {ref}. Suspend that first, in Git if it comes from there, or with "
                f"`flux suspend helmrelease {ref.name} -n {ref.namespace}`. Flux uninstalls nothing when a "
                "suspended HelmRelease is deleted."
            )


async def _helm_releases(kube: Kube) -> list[Object]:
    for version in ("v2", "v2beta2", "v2beta1"):
        with suppress(UnknownKindError):
            return await kube.items(Ref(f"{_FLUX}/{version}", "HelmRelease"))
    return []
