"""What an extension's pending pivot would change, and how two of its revisions differ."""

from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.rollout import Changes, Revision
from clubhaul.errors import InputError
from clubhaul.install.privileges import powers_of
from clubhaul_cli.connect.cluster import open_kube, read_extension, system_namespace
from clubhaul_cli.extension import reviews
from clubhaul_cli.output import Format, say, say_json

POWERS = "What the new permissions allow"
_SECTIONS = {
    "permissions_gained": "Permissions gained",
    "needs": "Its pods need",
    "crd_findings": "CRD findings",
    "images_added": "Images added",
    "images_removed": "Images removed",
    "patches": "Patches",
    "added": "Objects added",
    "changed": "Objects changed",
    "removed": "Objects removed",
}


async def show_diff(name: str, output: Format) -> int:
    async with open_kube() as kube:
        extension = await read_extension(kube, name)
    reviews.remember(extension)
    status = extension.status
    pending, running = status.pending, status.pivot or status.install
    if output is Format.json:
        shown = pending and {
            "name": pending.target.name,
            "version": pending.target.version,
            "bundle": pending.target.bundle,
            "waitingFor": pending.waiting_for,
            "opensAt": pending.opens_at,
            "digest": pending.digest,
            "message": pending.message,
            "changes": pending.changes and pending.changes.to_object(),
        }
        say_json({"name": name, "running": running and running.target.name, "pending": shown})
    elif pending is None:
        say(f"No pivot of {name} is pending.")
    else:
        say(f"{running.target.name if running else 'Nothing installed'} -> {pending.target.name}")
        if pending.digest:
            say(f"Content {pending.digest}")
        if pending.changes:
            say_changes(pending.changes)
        say(f"\n{pending.message}")
    return int(pending is not None)


async def show_revisions(name: str, first: int | None, second: int | None, output: Format) -> int:
    from clubhaul.cluster.revisions import Revisions
    from clubhaul.install.diff import changes_between

    async with open_kube() as kube:
        status, stored = (await read_extension(kube, name)).status, Revisions(kube, system_namespace(), name)
        old, new = _revision(status, name, first), _revision(status, name, second)
        before, after = await stored.load(old.number), await stored.load(new.number)
    changes = changes_between(before.objects, after.objects, after.patched)
    if output is Format.json:
        say_json({"name": name, "from": old.to_object(), "to": new.to_object(), "changes": changes.to_object()})
    else:
        say(f"{old.name} (revision {old.number}) -> {new.name} (revision {new.number})")
        say_changes(changes)
    return int(bool(changes.added or changes.changed or changes.removed))


def _revision(status: ExtensionStatus, name: str, number: int | None) -> Revision:
    if number is None and (running := status.pivot or status.install):
        number = running.revision
    if found := next((revision for revision in status.revisions if revision.number == number), None):
        return found
    raise InputError(f"{name} has no revision {number or 'yet'}. `clubhaul history {name}` lists those that are kept.")


def sections_of(changes: Changes) -> dict[str, list[str]]:
    """By title, the weightiest first. That no permission is gained is worth saying too."""
    sections = {POWERS: powers_of(changes.permissions_gained)}
    sections |= {title: getattr(changes, field) for field, title in _SECTIONS.items()}
    # A name from a bundle must not be able to pass for a line of ours.
    return {
        title: [" ".join(line.split()) for line in lines] or ["none"]
        for title, lines in sections.items()
        if lines or title == _SECTIONS["permissions_gained"]
    }


def say_changes(changes: Changes) -> None:
    for title, lines in sections_of(changes).items():
        say("\n  ".join([f"\n{title}:", *lines]))
