"""Judge a source by the SourcePolicies: by its address, and by the signatures of the digest that will be used."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from clubhaul.api.source import ImageSource, Source
from clubhaul.api.source_policy import SourcePolicy, Trust
from clubhaul.digests import digest_of
from clubhaul.documents.text import about_address, shown
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.kube import Informer, Kube, Ref
from clubhaul.sources.cosign import installed_cosign, policy_fault, signers_of, verification_error
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.images import Images
from clubhaul.sources.policy import addresses_of, deciding, parse_address
from clubhaul.sources.references import parse_reference
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.signatures import Signature, key_that_signed, read_signatures, signature_listing
from clubhaul.sources.web import Web

_REMEMBERED = 256


class UntrustedError(InputError):
    """A SourcePolicy refuses a source."""


class _Known(NamedTuple):
    trust: Trust
    # The signatures that were there. A refusal stands until they change.
    listing: tuple[str, ...]


def describe(source: Source) -> str:
    if source.config_maps:
        names = list(dict.fromkeys(mount.config_map.name for mount in source.config_maps))
        return ", ".join(f"configmap:{name}" for name in names[:3]) + " and others" * bool(names[3:])
    address = source.image.ref if source.image else source.git.repository if source.git else None
    return shown(address or (source.http.url if source.http else f"{source.type.lower()}:"))


def require(trust: Trust | None) -> None:
    if trust and not trust.passed:
        raise (UnreachableError if trust.passed is None else UntrustedError)(trust.message)


def _deciding(policies: Collection[SourcePolicy], source: Source, mirrors: Mapping[str, str]) -> list[SourcePolicy]:
    with about_address(describe(source)):
        return deciding(policies, *addresses_of(source, mirrors)) if policies else []


def by_address(policies: Collection[SourcePolicy], source: Source, mirrors: Mapping[str, str]) -> Trust | None:
    """What can be told without asking a server. `passed` is None where signatures decide."""
    if not (found := _deciding(policies, source, mirrors)):
        return None
    names, subject = [policy.name for policy in found], describe(source)
    verifying = [policy.name for policy in found if policy.spec.action == "Verify"]
    # Without a version, so that it reads the same for a source and for what it was pinned to.
    subject = parse_reference(source.image.ref).name if source.image and not verifying else subject
    checked = digest_of([[(policy.name, policy.spec.to_object()) for policy in found], subject])
    if denying := [policy.name for policy in found if policy.spec.action == "Deny"]:
        passed, message = False, f"{denying[0]} denies {subject}. Use another source, or change the policy."
    elif verifying and not source.image:
        advice = "Publish it as a signed image, or allow it with a longer prefix."
        passed, message = False, f"{verifying[0]} wants {subject} signed, and only images can be. {advice}"
    elif verifying:
        passed, message = None, f"{verifying[0]} wants {subject} signed"
    else:
        passed, message = True, f"{names[0]} allows {subject}."
    return Trust(passed=passed, policies=names, message=f"The SourcePolicy {message}", checked=checked)


class Verifier:
    def __init__(
        self,
        mirrors: Mapping[str, str],
        open_images: Callable[[ImageSource], AbstractAsyncContextManager[Images]],
        cosign: Callable[[], str] = installed_cosign,
    ) -> None:
        self._mirrors, self._open_images, self._cosign = mirrors, open_images, cosign
        self._known: dict[str, _Known] = {}
        # Each cosign takes as much memory as a service.
        self._running = asyncio.Lock()

    async def admit(self, policies: Collection[SourcePolicy], source: Source) -> tuple[Source, Trust | None]:
        """The source to fetch, which is pinned if signatures decide. Raises when the registry cannot be read."""
        if (trust := by_address(policies, source, self._mirrors)) is None or trust.passed is not None:
            return source, trust
        assert source.image
        if not parse_reference(source.image.ref).is_pinned:
            async with self._open_images(source.image) as images:
                image = source.image.model_copy(update={"ref": await images.resolve(source.image.ref)})
            return await self.admit(policies, source.model_copy(update={"image": image}))
        known = self._known.get(trust.checked)
        if not (known and known.trust.passed):
            known = await self._verify(_deciding(policies, source, self._mirrors), source.image, trust, known)
            self._known[trust.checked] = known
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
        return source, known.trust

    async def review(self, policies: Collection[SourcePolicy], pinned: Source, before: Trust | None) -> Trust | None:
        """For content that is here already. It never raises, and asks nobody about what passed under these policies."""
        try:
            trust = by_address(policies, pinned, self._mirrors)
        except InputError as error:
            return Trust(passed=False, policies=[], message=str(error), checked="")
        if trust is None or trust.passed is not None:
            return trust
        before = before if before and before.checked == trust.checked else None
        try:
            return before if before and before.passed else (await self.admit(policies, pinned))[1]
        except (ClubhaulError, OSError) as error:
            if before and before.passed is False:
                return before
            return trust.model_copy(update={"message": f"{trust.message}, which cannot be checked now: {error}"})

    async def _verify(
        self, found: list[SourcePolicy], image: ImageSource, trust: Trust, known: _Known | None
    ) -> _Known:
        digest = parse_reference(image.ref).version
        async with self._open_images(image) as images, images.repository(image.ref) as repository:
            listing = await signature_listing(repository, digest)
            if known and listing == known.listing:
                return known
            signers = []
            for policy in (policy for policy in found if policy.spec.action == "Verify"):
                async with aclosing(read_signatures(repository, listing)) as signatures:
                    signer, cause = await self._signer(policy, signatures, digest)
                if not signer:
                    message = f"The SourcePolicy {policy.name} refuses {image.ref}: {cause}."
                    message += " Sign it, or change the policy."
                    return _Known(trust.model_copy(update={"passed": False, "message": message}), listing)
                signers.append((policy.name, signer))
        told = " and by ".join(f"{signer}, as the SourcePolicy {name} requires" for name, signer in signers)
        names = sorted({signer for _, signer in signers})
        update = {"passed": True, "signers": names, "message": f"{image.ref} is signed by {told}."}
        return _Known(trust.model_copy(update=update), listing)

    async def _signer(self, policy: SourcePolicy, signatures: AsyncIterator[Signature], digest: str) -> tuple[str, str]:
        """Who of the policy's signers signed this digest, or else why nobody did."""
        said, own, foreign = policy_fault(policy.spec), False, False
        async for signature in signatures:
            if digest not in signature.images:
                foreign = True
                continue
            own = True
            if key := key_that_signed(policy.spec, signature):
                return key, ""
            for signer in signers_of(policy.spec) if signature.has_certificate else ():
                async with self._running:
                    refusal = await verification_error(await asyncio.to_thread(self._cosign), signer, signature, digest)
                if refusal is None:
                    return signer.name, ""
                said = said or f"cosign: {refusal}"
        if not own:
            return "", "the signature that it carries is of another image" if foreign else "it has no signature"
        return "", f"no signature is by a key or an identity of that policy{f' ({said})' if said else ''}"


class TrustedFetcher(Fetcher):
    """Nothing is asked of a source that a SourcePolicy denies, nor fetched before it passes."""

    def __init__(self, settings: SourceSettings, kube: Kube, namespace: str, changed: Callable[[], None]) -> None:
        super().__init__(settings, kube, namespace)
        self.informer = Informer(kube, Ref.to(SourcePolicy), SourcePolicy.model_validate, lambda *_: changed())
        self.verifier = Verifier(settings.registry_mirrors, self.images)

    async def policies(self, *, fresh: bool) -> Collection[SourcePolicy]:
        """New content is judged by fresh ones, so that a policy holds from the moment that it is applied."""
        assert self._kube
        return await self._kube.read_all(SourcePolicy) if fresh else list(self.informer.items.values())

    async def check_address(self, source: Source) -> None:
        trust = by_address(await self.policies(fresh=True), source, self.settings.registry_mirrors)
        require(trust if trust and trust.passed is False else None)

    async def resolve(self, source: Source) -> Source | None:
        await self.check_address(source)
        return await super().resolve(source)

    async def fetch(self, source: Source, target: Path, *, folder_label: str | None = None) -> Source:
        source, trust = await self.verifier.admit(await self.policies(fresh=True), source)
        require(trust)
        return await super().fetch(source, target, folder_label=folder_label)

    async def review(self, pinned: Source, before: Trust | None, *, fresh: bool = False) -> Trust | None:
        """The informer may lag, so it is not believed when it says that something has changed."""
        trust = before if fresh else await self.verifier.review(await self.policies(fresh=False), pinned, before)
        if fresh or trust != before:
            return await self.verifier.review(await self.policies(fresh=True), pinned, before)
        return trust

    def web(self) -> contextlib.aclosing[Web]:
        return contextlib.aclosing(Web(self.settings, self._check_redirect))

    def _check_redirect(self, url: URL) -> None:
        for policy in deciding(self.informer.items.values(), parse_address(str(url), indirect=True)):
            if policy.spec.action != "Allow":
                raise UntrustedError(
                    f"It redirects to {shown(url)}, which the SourcePolicy {policy.name} does not allow. "
                    "Use another source, or change the policy."
                )
