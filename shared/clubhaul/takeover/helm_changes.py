"""What taking a Helm release over changes, and what it puts off. It names fields and never quotes their values."""

from clubhaul.api.ref import Ref
from clubhaul.crds import compare_crds
from clubhaul.differences import changes
from clubhaul.documents import Object
from clubhaul.install.ownership import as_stored
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.takeover.helm import Live, Release
from clubhaul.takeover.live import differing


def changes_of(release: Release, rendered: list[Object], live: Live) -> dict[str, list[str]]:
    """By title. `live` has those of the first revision's objects that exist."""
    now, findings, finished = list[str](), list[str](), release.finished_jobs()
    for obj in release.first_objects(rendered):
        if not (held := live.get((ref := Ref.of(obj)).identity)):
            now += [] if ref in finished else [f"{ref} is added"]
        elif fields := differing(obj, release.with_marks(held)):
            now.append(_with_fields(obj, fields))
            findings += map(str, compare_crds(held, obj).findings) if kind_of(obj) == CRD else ()
    now += (f"{Ref.of(obj)} is removed, unless it holds data" for obj in release.leftovers())
    sections = {
        "What changes now, besides owner labels": now or ["nothing"],
        "CRD findings": findings,
        "What the next upgrade or change of values also changes, as it would under Helm": _later(release, rendered),
    }
    return {title: lines for title, lines in sections.items() if lines}


def _later(release: Release, rendered: list[Object]) -> list[str]:
    """Random values, a post-renderer's work, and edits by hand."""
    fresh, lines = {Ref.of(obj).identity: as_stored(obj) for obj in rendered}, []
    for obj in release.running.objects:
        if not (new := fresh.pop((ref := Ref.of(obj)).identity, None)):
            lines.append(f"{ref} is removed")
        elif held := release.live.get(ref.identity):
            found = changes(as_stored(obj), new)
            dropped = [change.field for change in found if change.before and change.after is None]
            if fields := list(dict.fromkeys([*differing(new, held), *dropped])):
                lines.append(_with_fields(obj, fields))
    return lines + [f"{Ref.of(obj)} is added" for obj in fresh.values() if kind_of(obj) != CRD]


def _with_fields(obj: Object, fields: list[str]) -> str:
    return f"{Ref.of(obj)} ({', '.join(fields[:4])}{', ...' if fields[4:] else ''})"
