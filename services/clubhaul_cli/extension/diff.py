"""What a pending pivot or a first install would change, and how two revisions differ."""

import asyncio

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.rollout import Changes, Revision
from clubhaul.cluster.revisions import Revisions
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.install.diff import changes_between, sections_of
from clubhaul.install.manifests import manifests_for
from clubhaul.install.plan import in_full, on_default_channels, onto_cluster
from clubhaul.local.preview import Previews, digest_of_files, rendered
from clubhaul.resolve import Choice, Facts, decide
from clubhaul_cli.connect.cluster import open_bus, open_kube, read_extension, system_namespace
from clubhaul_cli.extension.approval import remember_review
from clubhaul_cli.extension.cluster_state import read_cluster_state
from clubhaul_cli.extension.plan import from_files, read_asked
from clubhaul_cli.output import TERMINAL, Format, say, say_json


async def show_diff(name: str, output: Format) -> int:
    async with open_kube() as kube:
        extension = await read_extension(kube, name)
    remember_review(extension)
    status = extension.status
    pending, running = status.pending, status.running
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

    async with open_kube() as kube:
        status, stored = (await read_extension(kube, name)).status, Revisions(kube, system_namespace(), name)
        old, new = _revision(status, name, first), _revision(status, name, second)
        before, after = await stored.load(old.number), await stored.load(new.number)
    changes = changes_between(before.with_hooks, after.with_hooks, after.patched)
    if output is Format.json:
        say_json({"name": name, "from": old.to_object(), "to": new.to_object(), "changes": changes.to_object()})
    else:
        say(f"{old.name} (revision {old.number}) -> {new.name} (revision {new.number})")
        say_changes(changes)
    return int(bool(changes.added or changes.changed or changes.removed))


def _revision(status: ExtensionStatus, name: str, number: int | None) -> Revision:
    if number is None and (running := status.running):
        number = running.revision
    if found := next((revision for revision in status.revisions if revision.number == number), None):
        return found
    raise InputError(f"{name} has no revision {number or 'yet'}. `clubhaul history {name}` lists those that are kept.")


def say_changes(changes: Changes) -> None:
    for title, lines in sections_of(changes).items():
        say("\n  ".join([f"\n{title}:", *lines]))


def show_install(wanted: str, namespace: str, catalogs: list[str] | None, output: Format) -> int:
    asked = read_asked([wanted], (), namespace)
    written = set(asked.manifests)
    if catalogs:
        request, snapshots = from_files(catalogs, (), asked, {}, Facts())
    else:
        state = asyncio.run(read_cluster_state())
        request, snapshots = onto_cluster(state.request, asked, Facts()), state.snapshots
        written |= set(state.extensions)
    request = on_default_channels(request, snapshots, written)
    decision, names = decide(in_full(request), snapshots), [want.key for want in asked.wants]
    choices: list[Choice] = []
    for name in names:
        choice = decision.choice(name)
        if choice and choice.action == "refuse":
            raise InputError(choice.reason)
        if choice and choice.action == "install":
            choices.append(choice)
            names += [provider for provider in choice.providers if provider not in names]
    if not choices:
        raise InputError(f"{wanted} leaves nothing to install. See an upgrade with `clubhaul diff NAME`.")
    manifests = {m["metadata"]["name"]: m for m in manifests_for(decision, request, snapshots, asked.manifests)}
    previews = Previews(request, catalogs, open_bus, TERMINAL)
    reviewed = [(choice, *_review(choice, manifests[choice.name], previews)) for choice in choices]
    if output is Format.json:
        say_json({"installs": [_as_json(*review) for review in reviewed]})
        return 1
    for place, (choice, digest, changes) in enumerate(reviewed):
        assert choice.bundle
        say("\n" * bool(place) + f"Nothing installed -> {choice.bundle.name}\nContent {digest}")
        say_changes(changes)
        approval = f'{{mode: Manual, approved: "{choice.bundle.version}", digest: "{digest}"}}'
        say(f"\nTo install this content and no other, give {choice.name} the spec.approval {approval}")
    return 1


def _review(choice: Choice, manifest: Object, previews: Previews) -> tuple[str, Changes]:
    assert choice.bundle
    files = previews.files(choice.bundle, choice.catalog)
    objects, patched, _ = rendered(files, choice.bundle, ClusterExtension.model_validate(manifest), choice.watch)
    return digest_of_files(files), changes_between([], objects, patched)


def _as_json(choice: Choice, digest: str, changes: Changes) -> Object:
    assert choice.bundle
    about_it = {"name": choice.name, "bundle": choice.bundle.name, "version": choice.bundle.version}
    return about_it | {"digest": digest, "changes": changes.to_object()}
