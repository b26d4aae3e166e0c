"""A parcel is a layout folder on its way across an air gap: what it may leave out, and whether it is sound."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from clubhaul.content import list_files, pack
from clubhaul.errors import InputError
from clubhaul.sources.references import parse_reference
from clubhaul_cli.catalog.images import images_in
from clubhaul_cli.mirror.layout import PREFIX, RECORD, Cargo, Carried, Layout, attachment_name, read_cargo


def brought_by(parcel: str) -> dict[str, Carried]:
    """What the mirror has once a parcel is pushed. The parcel's record is enough, without the rest of it."""
    path = Path(parcel.removeprefix(PREFIX))
    if not (record := path / RECORD if path.is_dir() else path).is_file():
        raise InputError(f"--since {parcel} names no parcel. Give the last one's folder, or its {RECORD}.")
    if images := read_cargo(record).images:
        return images
    # The first release recorded no images.
    layout = Layout(record.parent)
    return _carried(layout, layout.refs)


def _carried(layout: Layout, refs: Iterable[str]) -> dict[str, Carried]:
    digests = {ref: layout.digest(ref) or "" for ref in refs}
    return {
        ref: Carried(d, tuple(sorted({p for p, is_layer in layout.parts(d) if is_layer}))) for ref, d in digests.items()
    }


def record_of(layout: Layout, digests: Mapping[str, str], since: Mapping[str, Carried], catalog_image: str) -> Cargo:
    """`digests` has the images that the catalog names. A registry shares layers only within a repository."""

    def repository(ref: str) -> tuple[str, str]:
        return (image := parse_reference(ref)).host, image.repository

    known = {ref: since[ref] for ref, digest in digests.items() if ref in since and since[ref].digest == digest}
    carried = _carried(layout, (ref for ref in digests if ref not in known))
    # Those that the catalog still names come last and win, since pruning will not have removed them.
    holders = {(repository(ref), layer): ref for ref in (*since, *known) for layer in since[ref].layers}
    uses = [(repository(ref), layer) for ref, image in carried.items() for layer in image.layers]
    needed = {layer for place, layer in uses if (place, layer) not in holders}
    named = [*digests, *filter(None, [catalog_image])]
    attached = {attachment_name(ref, v): digest for ref in named for v, digest in layout.attachments(ref).items()}
    whole = _carried(layout, [*attached, *filter(None, [catalog_image])])
    needed |= {layer for image in whole.values() for layer in image.layers}
    omitted = {layer for _, layer in uses} - needed
    earlier = {ref: since[ref].digest for ref in (*known, *(holders[use] for use in uses if use[1] in omitted))}
    return Cargo(1, "", images=known | carried, earlier=earlier, omitted=tuple(sorted(omitted)), attached=attached)


def images_of_parcel(layout: Layout) -> list[str]:
    """Its record also has those that only bundles name."""
    return sorted({*images_in(layout.catalog, warn=False), *layout.cargo().images})


def faults_of(layout: Layout) -> Iterator[str]:
    """Hash all that would be pushed."""
    cargo = layout.cargo()
    if cargo.files and pack(layout.catalog, list_files(layout.catalog), None) != cargo.files:
        yield f"The files in {layout.catalog} have changed since the parcel was made."
        return
    sound: dict[str, bool] = {}
    for ref in [*images_of_parcel(layout), *filter(None, [cargo.image]), *cargo.attached]:
        digest = layout.digest(ref)
        if digest is None and ref in cargo.images and cargo.earlier.get(ref) == cargo.images[ref].digest:
            continue
        if digest is None or digest != cargo.images.get(ref, Carried(cargo.attached.get(ref, digest))).digest:
            yield f"{ref} is not in the parcel."
            continue
        for part, is_layer in layout.parts(digest):
            if not (is_layer and part in cargo.omitted):
                sound[part] = sound[part] if part in sound else _has_digest(layout.blob(part), part)
                if not sound[part]:
                    yield f"{ref}: {layout.blob(part)} is {'damaged' if layout.blob(part).exists() else 'missing'}."
                    break


def _has_digest(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, digest.partition(":")[0]).hexdigest() == digest.partition(":")[2]
