"""An OCI image layout that also holds the catalog, for crossing an air gap."""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from clubhaul.catalog.blobs import catalog_files
from clubhaul.catalog.model import Record
from clubhaul.content import list_files, pack
from clubhaul.curate.subset import images_in
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.local.cache import write_atomically
from clubhaul.sources.references import DIGEST, parse_reference

T = TypeVar("T")
PREFIX = "oci:"
# A layout that leans on an earlier one has the second format, which releases that cannot complete it refuse.
_WHOLE, _FORMAT = 1, 2
RECORD = "clubhaul.json"
_NAME = "org.opencontainers.image.ref.name"
# An attachment is listed under its image's name, this, and its own tag or digest.
_JOIN = "+"
_VERSION = b'{"imageLayoutVersion":"1.0.0"}'


class RecordedImage(Record, frozen=True):
    digest: str
    layers: tuple[str, ...] = ()


class LayoutRecord(Record, frozen=True):
    format: int
    # The catalog's repository and tag in a mirror.
    name: str
    # The catalog's own image, if it came as one.
    image: str = ""
    # The digest of the catalog's files.
    files: str = ""
    # Every image that the catalog names, whether this layout or an earlier one brought it.
    images: dict[str, RecordedImage] = {}
    # By name, the digests of the images that an earlier layout brought, and that this one needs in the mirror.
    earlier: dict[str, str] = {}
    # The layers that were left out because those images have them.
    omitted: tuple[str, ...] = ()
    # The digest of each signature and other attachment, by its name in the index.
    attached: dict[str, str] = {}


class _Index(msgspec.Struct):
    manifests: list[Object] | None = None


class _Part(msgspec.Struct):
    digest: str
    urls: list[str] | None = None


class _Manifest(msgspec.Struct):
    manifests: list[_Part] | None = None
    config: _Part | None = None
    layers: list[_Part] | None = None


def layout_in(argument: str) -> "Layout | None":
    return (
        Layout(Path(argument.removeprefix(PREFIX)))
        if argument.startswith(PREFIX) and not argument.startswith("oci://")
        else None
    )


def attachment_name(ref: str, version: str) -> str:
    return f"{ref}{_JOIN}{version}"


def read_record(path: Path) -> LayoutRecord:
    if (record := _read(path, LayoutRecord)).format > _FORMAT:
        raise InputError(f"{path} was written by a later Clubhaul. Upgrade to read it.")
    return record


class Layout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.catalog = folder / "catalog"
        self._record = folder / RECORD
        self._entries: dict[str, Object] = {}
        if (folder / "index.json").exists():
            for entry in _read(folder / "index.json", _Index).manifests or ():
                self._entries[(entry.get("annotations") or {}).get(_NAME) or entry.get("digest", "")] = entry

    def create(self) -> None:
        ours = (self.folder / "oci-layout").exists() and (self._record.exists() or not self.catalog.exists())
        if not ours and self.folder.exists() and any(self.folder.iterdir()):
            raise InputError(f"{self.folder} holds other files. Name a new folder, or one from an earlier mirror.")
        (self.folder / "blobs").mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / "oci-layout", _VERSION)
        # What is not here whole, such as an image whose layers were left out, is fetched again.
        self._entries = {ref: entry for ref, entry in self._entries.items() if self._is_whole(entry["digest"])}
        self._save_index()

    def record(self) -> LayoutRecord:
        if not self._record.exists() or not self.catalog.is_dir():
            raise InputError(f"oci:{self.folder} holds no catalog. Let `clubhaul catalog mirror` finish writing it.")
        return read_record(self._record)

    def save_catalog(self, catalog: Path, name: str, image: str, record: LayoutRecord) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            (new := Path(scratch, "new")).mkdir()
            for path in catalog_files(catalog):
                copy = new / (path.name if path == catalog else path.relative_to(catalog))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            if self.catalog.exists():
                self.catalog.rename(Path(scratch, "old"))
            form, files = _FORMAT if record.earlier else _WHOLE, pack(new, list_files(new), None)
            write_atomically(self._record, canonical(replace(record, format=form, name=name, image=image, files=files)))
            new.rename(self.catalog)

    def digest(self, ref: str) -> str | None:
        return self._entries.get(ref, {}).get("digest")

    @property
    def refs(self) -> list[str]:
        return sorted(ref for ref in self._entries if _JOIN not in ref)

    def attachments(self, ref: str) -> dict[str, str]:
        """Each one's digest, by its tag or else by that digest."""
        start = attachment_name(ref, "")
        return {n.removeprefix(start): entry["digest"] for n, entry in self._entries.items() if n.startswith(start)}

    def unlist(self, names: Collection[str]) -> None:
        """Their blobs stay, since a copy that is under way may be using them."""
        self._entries = {name: entry for name, entry in self._entries.items() if name not in names}
        self._save_index()

    def blob(self, digest: str) -> Path:
        if not DIGEST.fullmatch(digest):
            raise InputError(f"{self.folder} is damaged: {digest[:80]!r} is no digest. Copy the folder again.")
        return self.folder.joinpath("blobs", *digest.split(":"))

    def parts(self, digest: str) -> Iterator[tuple[str, bool]]:
        """The digest of each blob of an image, on every platform, and whether it is a layer."""
        yield digest, False
        manifest = _read(path, _Manifest) if (path := self.blob(digest)).exists() else _Manifest()
        for member in manifest.manifests or ():
            yield from self.parts(member.digest)
        yield from [(manifest.config.digest, False)] if manifest.config else ()
        # A layer with addresses of its own is not kept in registries.
        yield from ((layer.digest, True) for layer in manifest.layers or () if not layer.urls)

    def _is_whole(self, digest: str) -> bool:
        try:
            return all(self.blob(part).exists() for part, _ in self.parts(digest))
        except InputError:
            return False

    def forget(self, refs: Collection[str], layers: Collection[str] = ()) -> None:
        """Remove these images and layers, and every blob that no image needs any more."""
        self.unlist(refs)
        needed = {part for entry in self._entries.values() for part, _ in self.parts(entry["digest"])} - set(layers)
        for path in self.folder.glob("blobs/*/*"):
            if f"{path.parent.name}:{path.name}" not in needed:
                path.unlink()

    @contextlib.contextmanager
    def receiving(self, ref: str) -> Iterator[Path]:
        """A layout for crane to add one image to. The image is listed here only when all of it has arrived."""
        with self._view([]) as view:
            yield view
            (entry,) = _read(view / "index.json", _Index).manifests or []
        self.add(ref, entry)

    def add(self, ref: str, entry: Object) -> None:
        self._entries[ref] = {**entry, "annotations": {_NAME: ref}}
        self._save_index()

    def take(self, ref: str, other: "Layout") -> None:
        for part, _ in other.parts(other._entries[ref]["digest"]):
            self.blob(part).parent.mkdir(exist_ok=True)
            write_atomically(self.blob(part), other.blob(part).read_bytes())
        self.add(ref, other._entries[ref])

    def only(self, ref: str) -> contextlib.AbstractContextManager[Path]:
        """A layout of one image, which is what crane pushes."""
        return self._view([self._entries[ref]])

    @contextlib.contextmanager
    def _view(self, entries: list[Object]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
            Path(scratch, "blobs").symlink_to((self.folder / "blobs").absolute())
            Path(scratch, "oci-layout").write_bytes(_VERSION)
            Path(scratch, "index.json").write_bytes(_index(entries))
            yield Path(scratch)

    def _save_index(self) -> None:
        write_atomically(self.folder / "index.json", _index([self._entries[ref] for ref in sorted(self._entries)]))


def _index(entries: list[Any]) -> bytes:
    return canonical({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": entries})


def _read(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}. Copy the folder again.") from None


def recorded_images(since: str) -> dict[str, RecordedImage]:
    """What the mirror has once a layout is pushed. The layout's record is enough, without the rest of it."""
    path = Path(since.removeprefix(PREFIX))
    if not (record := path / RECORD if path.is_dir() else path).is_file():
        raise InputError(f"--since {since} names no archive. Give the last one's folder, or its {RECORD}.")
    if images := read_record(record).images:
        return images
    # The first release recorded no images.
    layout = Layout(record.parent)
    return _recorded(layout, layout.refs)


def _recorded(layout: Layout, refs: Iterable[str]) -> dict[str, RecordedImage]:
    digests = {ref: layout.digest(ref) or "" for ref in refs}
    return {
        ref: RecordedImage(d, tuple(sorted({p for p, is_layer in layout.parts(d) if is_layer})))
        for ref, d in digests.items()
    }


def record_of(
    layout: Layout, digests: Mapping[str, str], since: Mapping[str, RecordedImage], catalog_image: str
) -> LayoutRecord:
    """`digests` has the images that the catalog names. A registry shares layers only within a repository."""

    def repository(ref: str) -> tuple[str, str]:
        return (image := parse_reference(ref)).host, image.repository

    known = {ref: since[ref] for ref, digest in digests.items() if ref in since and since[ref].digest == digest}
    recorded = _recorded(layout, (ref for ref in digests if ref not in known))
    # Those that the catalog still names come last and win, since pruning will not have removed them.
    holders = {(repository(ref), layer): ref for ref in (*since, *known) for layer in since[ref].layers}
    uses = [(repository(ref), layer) for ref, image in recorded.items() for layer in image.layers]
    needed = {layer for place, layer in uses if (place, layer) not in holders}
    named = [*digests, *filter(None, [catalog_image])]
    attached = {attachment_name(ref, v): digest for ref in named for v, digest in layout.attachments(ref).items()}
    whole = _recorded(layout, [*attached, *filter(None, [catalog_image])])
    needed |= {layer for image in whole.values() for layer in image.layers}
    omitted = {layer for _, layer in uses} - needed
    earlier = {ref: since[ref].digest for ref in (*known, *(holders[use] for use in uses if use[1] in omitted))}
    return LayoutRecord(
        1, "", images=known | recorded, earlier=earlier, omitted=tuple(sorted(omitted)), attached=attached
    )


def images_of_layout(layout: Layout) -> list[str]:
    """Its record also has those that only bundles name."""
    return sorted({*images_in(layout.catalog), *layout.record().images})


def faults_of(layout: Layout) -> Iterator[str]:
    """Hash all that would be pushed."""
    record = layout.record()
    if record.files and pack(layout.catalog, list_files(layout.catalog), None) != record.files:
        yield f"The files in {layout.catalog} have changed since the archive was made."
        return
    sound: dict[str, bool] = {}
    for ref in [*images_of_layout(layout), *filter(None, [record.image]), *record.attached]:
        digest = layout.digest(ref)
        if digest is None and ref in record.images and record.earlier.get(ref) == record.images[ref].digest:
            continue
        if digest is None or digest != record.images.get(ref, RecordedImage(record.attached.get(ref, digest))).digest:
            yield f"{ref} is not in the archive."
            continue
        for part, is_layer in layout.parts(digest):
            if not (is_layer and part in record.omitted):
                sound[part] = sound[part] if part in sound else _has_digest(layout.blob(part), part)
                if not sound[part]:
                    yield f"{ref}: {layout.blob(part)} is {'damaged' if layout.blob(part).exists() else 'missing'}."
                    break


def _has_digest(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, digest.partition(":")[0]).hexdigest() == digest.partition(":")[2]
