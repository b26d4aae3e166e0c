"""The objects of each revision, kept in Secrets. They are rendered once, and maintained with NATS or without."""

import asyncio
import base64
from collections.abc import Collection
from contextlib import suppress

import msgspec
import zstandard

from clubhaul.api.extension import Configuration, ExtensionSpec
from clubhaul.api.resolution import Target
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.documents.text import without_login
from clubhaul.errors import ClubhaulError
from clubhaul.events.pivot import Images
from clubhaul.kube import Kube, Ref
from clubhaul.kube.sensitive import Sensitive
from clubhaul.render.images import images_named, images_run

FORMAT = 1
# The number under which a chart waits at a gate. It is no revision, and has never run.
DRAFT = 0
_OF_LABEL = "clubhaul.dev/revision-of"
_NUMBER_LABEL = "clubhaul.dev/revision"
# A Secret holds 1 MiB.
_PART_BYTES = 900 * 1024


class LostRevisionError(ClubhaulError):
    """A revision's Secrets are gone or damaged."""

    def __init__(self, message: str = "", number: int | None = None) -> None:
        super().__init__(message)
        self.number = number


class Rendering(msgspec.Struct, frozen=True, rename="camel"):
    format: int
    objects: list[Object]
    config: Object
    components: str
    # The Bundle that the CRDs came from, and its version. After a rollback, that is a later one.
    crds_bundle: str
    crds_version: str
    bundle_format: str = ""
    # The extras that it lacks, and why.
    skipped: list[str] = []
    # What `install.createNamespace` creates.
    namespace: Object | None = None
    # `install.patches`, and what each of them did.
    patches: list[Object] = []
    patched: list[str] = []
    # The CSV's relatedImages.
    related_images: list[str] = []
    # The values in a chart's objects that came from Secrets or `config`.
    sensitive: list[str] = []
    # Of a draft: the pivot that it was rendered for.
    draft_of: str = ""
    # Of a chart: its hooks, its NOTES.txt, and what `config.valuesFrom` held, with the digest of that.
    hooks: list[Object] = []
    notes: str = ""
    values: Object = {}
    values_digest: str = ""
    # The custom resources that were ready before its pivot, by CRD. Each is a digest of its namespace and name.
    operands: dict[str, list[str]] = {}

    @property
    def with_hooks(self) -> list[Object]:
        return [*self.objects, *self.hooks]

    @property
    def configuration(self) -> Configuration:
        return Configuration.model_validate(
            {"inline": self.config, "components": self.components, "patches": self.patches}
        )

    def images(self, target: Target) -> Images:
        run, own = images_run(self.with_hooks), target.source.image
        named = {*images_named(self.with_hooks), *self.related_images} - set(run)
        return Images(
            run=list(map(without_login, run)),
            named=sorted(map(without_login, named)),
            bundle=without_login(own.ref) if own else None,
        )


class Revisions:
    def __init__(self, kube: Kube, namespace: str, extension: str, sensitive: Sensitive | None = None) -> None:
        """`sensitive` learns the values of each revision that is loaded, which the spec may no longer have."""
        self._kube, self._namespace, self._extension, self._sensitive = kube, namespace, extension, sensitive
        # Those that were saved or loaded here. One instance serves one reconcile, or one command.
        self._saved: dict[int, bytes] = {}
        self._loaded: dict[int, Rendering] = {}

    async def save(self, number: int, rendering: Rendering) -> None:
        packed = await asyncio.to_thread(lambda: zstandard.compress(canonical(rendering), 6))
        parts = [packed[start : start + _PART_BYTES] for start in range(0, len(packed), _PART_BYTES)]
        for index, part in enumerate(parts):
            secret = self._secret(number, index).stub()
            secret["metadata"]["labels"] = {_OF_LABEL: self._extension, _NUMBER_LABEL: str(number)}
            data = {"part": part, "parts": str(len(parts)).encode()}
            encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
            await self._kube.apply(secret | {"type": "clubhaul.dev/revision", "data": encoded})
        self._saved[number] = packed
        self._loaded.pop(number, None)

    async def load(self, number: int) -> Rendering:
        with suppress(KeyError, ValueError, zstandard.ZstdError, msgspec.DecodeError):
            if number not in self._loaded and (packed := self._saved.pop(number, None) or await self._read(number)):
                self._loaded[number] = self._noted(await asyncio.to_thread(_decode, packed))
            return self._loaded[number]
        raise LostRevisionError(
            f"Revision {number} of {self._extension} cannot be read from the namespace {self._namespace}: "
            "its Secret is missing or damaged.",
            number,
        )

    async def _read(self, number: int) -> bytes:
        parts: list[bytes] = []
        while secret := await self._kube.get(self._secret(number, len(parts))):
            parts.append(base64.b64decode(secret["data"]["part"]))
            if len(parts) >= int(base64.b64decode(secret["data"]["parts"])):
                return b"".join(parts)
        return b""

    async def fill_in(self, spec: ExtensionSpec) -> None:
        """Give the spec, in memory, the configuration that its rollback only points to."""
        if (rollback := spec.restoring) and (stored := rollback.stored):
            if (found := (await self.load(stored.revision)).configuration).digest != stored.digest:
                raise LostRevisionError(f"Revision {stored.revision} of {self._extension} has another configuration.")
            rollback.configuration = found

    async def secrets(self) -> list[Object]:
        secrets = Ref("v1", "Secret", namespace=self._namespace)
        return await self._kube.items(secrets, labels=f"{_OF_LABEL}={self._extension}")

    async def keep_only(self, numbers: Collection[int]) -> None:
        self._saved, self._loaded = {}, {}
        labels = f"{_OF_LABEL}={self._extension}"
        if numbers:
            labels += f",{_NUMBER_LABEL} notin ({','.join(map(str, (DRAFT, *numbers)))})"
        secrets = Ref("v1", "Secret", namespace=self._namespace)
        for secret in await self._kube.items(secrets, labels=labels, metadata_only=True):
            await self._kube.delete(Ref.of(secret))

    def _noted(self, rendering: Rendering) -> Rendering:
        if self._sensitive:
            self._sensitive.note_configuration(rendering.config, (patch["patch"] for patch in rendering.patches))
            self._sensitive.note_configuration(rendering.values, ())
            self._sensitive.values.update(rendering.sensitive)
            for obj in rendering.with_hooks:
                self._sensitive.note_object(obj)
        return rendering

    def _secret(self, number: int, part: int) -> Ref:
        return Ref("v1", "Secret", f"clubhaul-revision-{number}-{part}-{self._extension}", self._namespace)


def _decode(packed: bytes) -> Rendering:
    rendering = msgspec.json.decode(zstandard.decompress(packed), type=Rendering)
    if rendering.format > FORMAT:
        raise ClubhaulError("A later release of Clubhaul wrote this revision. Upgrade Clubhaul again.")
    return rendering
