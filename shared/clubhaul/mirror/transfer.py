"""Copy images with their signatures and other attachments, skipping what the target already has."""

import asyncio
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from clubhaul.catalog.model import Record
from clubhaul.digests import canonical
from clubhaul.errors import ClubhaulError, InputError, UnreachableError, about
from clubhaul.local.registry import spell
from clubhaul.mirror.layout import Layout, attachment_name
from clubhaul.mirror.names import destination
from clubhaul.processes import communicate
from clubhaul.reporter import Reporter
from clubhaul.sources import oci
from clubhaul.sources.images import Images
from clubhaul.sources.references import Reference, parse_reference
from clubhaul.sources.registry import Repository
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.signatures import attachment_tag, read_manifest, referrers_of

# When this many fail before any succeeds, the fault is not with single images.
_GIVE_UP_AFTER = 12
_SUFFIXES = (".sig", ".att", ".sbom")
_MAX_MANIFESTS = 1000


class Crane:
    """It moves the bytes: it keeps digests, copies every platform, and skips layers that are already there."""

    def __init__(self, program: str, settings: SourceSettings) -> None:
        self._program, self._settings = program, settings

    async def copy(self, source: Reference, target: Reference) -> None:
        if self._is_plain(source) == self._is_plain(target):
            await self._run(source, "copy", spell(source), spell(target))
            return
        # --insecure would also stop the checking of the other registry's certificate.
        with tempfile.TemporaryDirectory(prefix="clubhaul-") as layout:
            await self.pull(source, Path(layout))
            await self.push(Path(layout), target)

    async def pull(self, source: Reference, layout: Path) -> None:
        await self._run(source, "pull", "--format=oci", spell(source), str(layout.absolute()))

    async def push(self, layout: Path, target: Reference) -> None:
        """The layout holds one image."""
        await self._run(target, "push", str(layout.absolute()), spell(target))

    async def repositories(self, host: str) -> list[str]:
        return (await self._run(Reference("", host, "", ""), "catalog", host)).split()

    async def tags(self, image: Reference) -> list[str]:
        return (await self._run(image, "ls", f"{image.host}/{image.repository}")).split()

    async def manifest(self, image: Reference) -> str:
        return await self._run(image, "manifest", spell(image))

    async def delete(self, image: Reference) -> None:
        await self._run(image, "delete", spell(image))

    def _is_plain(self, image: Reference) -> bool:
        return image.host in self._settings.plain_http_registries

    async def _run(self, image: Reference, *arguments: str) -> str:
        authority = self._settings.source_ca_file
        process = await asyncio.create_subprocess_exec(
            self._program,
            *arguments,
            *(["--insecure"] if self._is_plain(image) else []),
            env={**os.environ, **({"SSL_CERT_FILE": str(authority)} if authority else {})},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        printed, said = await communicate(process)
        if process.returncode:
            cause = said.decode(errors="replace").rpartition("Error: ")[2].strip()[:500]
            raise ClubhaulError(f"crane {arguments[0]} failed: {cause}")
        return printed.decode(errors="replace")


class Copied(Record, frozen=True):
    image: str
    outcome: Literal["copied", "present", "earlier", "failed"]
    digest: str = ""
    error: str = ""
    # How many signatures and other attachments it has.
    attached: int = 0

    def __str__(self) -> str:
        return f"{self.outcome:<7} {self.image}{f': {self.error}' if self.error else ''}"


@dataclass(frozen=True)
class Transfer:
    # With no layout, each image comes from its own registry.
    source: Layout | None
    target: Layout | str
    crane: Crane
    settings: SourceSettings
    # A client that applies no mirrors: the target must be asked itself.
    images: Images
    # By name, the digests of the images that an earlier layout has brought.
    earlier: Mapping[str, str] = field(default_factory=dict)
    # The charts that were archives, and so are in no registry.
    charts: Layout | None = None
    # Two names of one image would both rewrite its list of referrers.
    _attaching: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock), init=False)

    async def all(self, refs: Iterable[str], jobs: int, reporter: Reporter) -> list[Copied]:
        slots = asyncio.Semaphore(jobs)
        outcomes: Counter[str] = Counter()

        async def run(ref: str) -> Copied:
            async with slots:
                reporter.note(str(result := await self.one(ref)))
                outcomes[result.outcome] += 1
                if outcomes["failed"] == outcomes.total() == _GIVE_UP_AFTER:
                    raise ClubhaulError(
                        f"The first {_GIVE_UP_AFTER} images all failed. Check both registries and the logins."
                    )
                return result

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(run(ref)) for ref in refs]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [task.result() for task in tasks]

    async def one(self, ref: str, to: Reference | None = None) -> Copied:
        try:
            image = parse_reference(ref)
            origin = image.mirrored(self.settings.registry_mirrors)
            place = self.target if isinstance(self.target, Layout) else to or destination(self.target, image)
            there = await self._digest_at(ref, place)
            known = image.version in (there, self.earlier.get(ref))
            digest = image.version if known else await self._digest_of(ref, origin)
            # These go first, so that no cluster finds the image without its signature.
            async with self._attaching[digest]:
                attached = await self._attach(ref, replace(origin, version=digest), place)
            if isinstance(place, Layout) and self.earlier.get(ref) == digest:
                return Copied(ref, "earlier", digest, attached=attached)
            if there == digest:
                return Copied(ref, "present", digest, attached=attached)
            try:
                await self._copy(ref, replace(origin, version=digest), place)
            except ClubhaulError:
                if isinstance(place, Layout):
                    raise
                # A registry may refuse a manifest while another copy is still storing a layer that the two share.
                await self._copy(ref, replace(origin, version=digest), place)
            if (arrived := await self._digest_at(ref, place)) != digest:
                raise InputError(f"It arrived as {arrived}, not {digest}. Use a registry that keeps digests.")
        except ClubhaulError as error:
            return Copied(ref, "failed", error=str(error))
        return Copied(ref, "copied", digest, attached=attached)

    async def _attach(self, ref: str, origin: Reference, place: Layout | Reference) -> int:
        """An image that is there already may have been signed since. crane lists each referrer that it pushes."""
        if holder := self._holder(ref):
            found = holder.attachments(ref)
        else:
            async with self.images.repository(spell(origin)) as repository:
                found = await attachments_of(repository, origin.version)
        if isinstance(place, Layout) and (gone := place.attachments(ref).keys() - found.keys()):
            place.unlist([attachment_name(ref, version) for version in gone])
        for version, digest in found.items():
            name, to = (
                attachment_name(ref, version),
                place if isinstance(place, Layout) else replace(place, version=version),
            )
            if (there := await self._digest_at(name, to)) == digest:
                continue
            with about(f"Its attachment {version}"):
                await self._copy(name, replace(origin, version=digest), to)
            if there and isinstance(to, Reference) and version.endswith((".sig", ".att")):
                async with self.images.repository(spell(to), "pull,push") as repository:
                    await keep_signatures(repository, version, there)
        return len(found)

    async def lacking(self) -> list[str]:
        """The images of earlier layouts that the target registry does not have."""
        assert self.source
        assert isinstance(self.target, str)
        found = []
        for ref, digest in sorted(self.earlier.items()):
            place = destination(self.target, parse_reference(ref))
            # If the layout brings a newer image of that name, only the older one's layers matter.
            if (
                await self._digest_at(ref, replace(place, version=digest) if self.source.digest(ref) else place)
                != digest
            ):
                found.append(ref)
        return found

    async def moved_on(self) -> list[str]:
        """The layout's tags whose image the target registry has, though that tag names another by now."""
        assert self.source
        assert isinstance(self.target, str)
        found = []
        for ref, recorded in sorted(self.source.record().images.items()):
            place = destination(self.target, parse_reference(ref))
            has_moved = await self._digest_at(ref, place) not in (None, recorded.digest)
            if has_moved and await self._digest_at(ref, replace(place, version=recorded.digest)):
                found.append(ref)
        return found

    def _holder(self, ref: str) -> Layout | None:
        return self.charts if self.charts and self.charts.digest(ref) else self.source

    async def _digest_of(self, ref: str, origin: Reference) -> str:
        if (holder := self._holder(ref)) is None:
            return (await self.images.resolve(spell(origin))).rpartition("@")[2]
        if digest := holder.digest(ref) or self.earlier.get(ref):
            return digest
        raise InputError(f"{holder.folder} does not hold it. Mirror to that folder again.")

    async def _digest_at(self, ref: str, place: Layout | Reference) -> str | None:
        if isinstance(place, Layout):
            return place.digest(ref)
        try:
            return (await self.images.resolve(spell(place))).rpartition("@")[2]
        except ClubhaulError:
            # Some registries refuse to speak of a repository that does not exist yet. The copy shows a real fault.
            return None

    async def _copy(self, ref: str, origin: Reference, place: Layout | Reference) -> None:
        holder = self._holder(ref)
        if holder and isinstance(place, Layout):
            place.take(ref, holder)
        elif isinstance(place, Layout):
            with place.receiving(ref) as view:
                await self.crane.pull(origin, view)
        elif holder:
            with holder.only(ref) as view:
                await self.crane.push(view, place)
        else:
            await self.crane.copy(origin, place)


async def attachments_of(repository: Repository, digest: str) -> dict[str, str]:
    """Each one's digest, by its tag or else by that digest. An index's images and attachments can have their own."""
    found: dict[str, str] = {}
    try:
        subjects = [digest, *(member.digest for member in (await read_manifest(repository, digest)).manifests or ())]
    except UnreachableError:
        raise
    except ClubhaulError:
        # A mirror may hold an image that its source has since deleted.
        return found
    for subject in subjects:
        for suffix in _SUFFIXES:
            if there := await repository.find(tag := attachment_tag(subject, suffix)):
                found[tag] = there
                subjects += [there] * (suffix == ".sbom" and there not in subjects)
        referrers = [referrer.digest for referrer in await referrers_of(repository, subject)]
        found |= {referrer: referrer for referrer in referrers}
        subjects += [referrer for referrer in dict.fromkeys(referrers) if referrer not in subjects]
        if len(subjects) > _MAX_MANIFESTS:
            raise InputError(f"It has over {_MAX_MANIFESTS:,} images and attachments. Remove some.")
    return found


async def keep_signatures(repository: Repository, tag: str, replaced: str) -> None:
    """Such a tag lists signatures as layers. Those that were added in the mirror stay beside the source's."""
    now, before = [msgspec.json.decode((await repository.manifest(version))[1]) for version in (tag, replaced)]
    layers = now.get("layers") or []
    if own := [layer for layer in before.get("layers") or () if layer not in layers]:
        await repository.put_manifest(
            tag, now.get("mediaType", oci.MANIFEST), canonical(now | {"layers": layers + own})
        )
