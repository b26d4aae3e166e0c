"""Where OpenShift's mirror sets say that an image is to be had."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from clubhaul.documents import Object
from clubhaul.sources.references import Reference, parse_reference


@dataclass(frozen=True)
class MirrorSets:
    # The entries of all ImageDigestMirrorSets, and those of all ImageTagMirrorSets.
    by_digest: tuple[Object, ...] = ()
    by_tag: tuple[Object, ...] = ()

    def places(self, image: Reference) -> list[Reference]:
        """To be tried in this order. A digest may be what a tag was pinned to, so tags' mirrors count for it too."""
        of_digests, of_tags = _closest(self.by_digest, image), _closest(self.by_tag, image)
        found = [*(_mirrors(of_digests, image) if image.is_pinned else ()), *_mirrors(of_tags, image)]
        barred = any(
            e.get("mirrors") and e.get("mirrorSourcePolicy") == "NeverContactSource" for e in of_digests + of_tags
        )
        return list(dict.fromkeys(found if barred else [*found, image]))


def _rest(source: str, image: Reference) -> str | None:
    """What follows the source in the image's name, if that begins with it."""
    name = f"{image.host}/{image.repository}"
    if source.startswith("*."):
        return f"/{image.repository}" if image.host.endswith(source[1:]) else None
    return name[len(source) :] if f"{name}/".startswith(f"{source}/") else None


def _closest(entries: Iterable[Object], image: Reference) -> list[Object]:
    matching = [entry for entry in entries if _rest(entry["source"], image) is not None]
    closest = max((entry["source"] for entry in matching), key=lambda s: (not s.startswith("*"), len(s)), default="")
    return [entry for entry in matching if entry["source"] == closest]


def _mirrors(entries: list[Object], image: Reference) -> list[Reference]:
    """Several lists for one source are merged so that each keeps its order, if they agree."""
    lists = [entry.get("mirrors") or [] for entry in entries]
    names = list(dict.fromkeys(name for each in lists for name in each))
    before = {name: [a for each in lists for a, b in pairwise(each) if b == name] for name in names}
    try:
        names = list(TopologicalSorter(before).static_order())
    except CycleError:
        names.sort()
    places = (parse_reference(f"{name}{_rest(entries[0]['source'], image)}") for name in names)
    return [replace(image, host=place.host, repository=place.repository) for place in places]
