"""What `clubhaul upgrade` does: edit the spec if asked to, show the step that follows, and wait for it."""

import asyncio
import re
from contextlib import suppress

from clubhaul.api import ClusterExtension, state
from clubhaul.api.rollout import Changes
from clubhaul.cluster.state import State
from clubhaul.cluster.values import read_values
from clubhaul.documents import Object, dump_yaml
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.install.diff import changes_between
from clubhaul.install.manifests import added_for, as_extension
from clubhaul.install.spec import SpecRequest, appliers_of, apply_merge_patch, merge_patch, tool_of
from clubhaul.kube.wait import wait_for
from clubhaul.local.preview import Previews, rendered
from clubhaul.resolve import Decision, decide
from clubhaul_cli.connect.cluster import open_bus, open_kube, read_extension
from clubhaul_cli.extension.approval import remember_review
from clubhaul_cli.extension.cluster_state import state_if_allowed
from clubhaul_cli.extension.outcome import Outcome, Printer, create_all, notes_of
from clubhaul_cli.extension.spec import write_edit
from clubhaul_cli.extension.waiting import until_ready
from clubhaul_cli.output import TERMINAL, Format, note, say, say_json

# Releases that lose for these reasons are not what the spec asks for.
_NOT_WANTED = ("range", "no-path", "deprecated", "outranked")


def upgrade(asked: SpecRequest, *, dry_run: bool, force: bool, seconds: float | None, output: Format) -> int:
    """Without `seconds`, it does not wait."""
    printer, name = Printer(output, dry_run), asked.name
    present = _upgradable(asyncio.run(_read(name)))
    edit = asked.edit_of(present)
    edited = as_extension(apply_merge_patch(present.to_object(), {"spec": edit}))
    if (cluster := state_if_allowed()) is None:
        if not (dry_run or force) and (objection := _objection(present, edit, [])):
            return printer.end(Outcome(name, problem=objection))
        note("You may not read all that the decision depends on, so it is not foreseen.")
        if dry_run:
            _print(name, edit, [], output)
            return 0
        return printer.end(_unforeseen(present, edit, seconds, printer))
    request, snapshots = cluster.supposing(edited), cluster.snapshots
    choice = (decision := decide(request, snapshots)).choice(name)
    assert choice
    if choice.action == "refuse" or not choice.bundle:
        return printer.end(Outcome(name, problem=f"{choice.reason} Nothing was changed."))
    parent = {"spec": edited.spec.as_written()}
    added = [] if edited.spec.dependencies == "Automatic" else added_for(name, decision, parent, request, snapshots)
    if not (dry_run or force) and (objection := _objection(present, edit, added)):
        return printer.end(Outcome(name, problem=objection))
    printer(*choice.explain().split("\n"))
    printer.dependencies([choice], decision)
    version = [choice.bundle.version, *choice.then][-1]
    # What waits for approval is shown as the cluster has it, since that is what `approve` accepts.
    waits = not choice.approved or (not edit and _awaiting_approval(present))
    if (dry_run or not waits) and (changes := _expected_changes(present, edited, decision, cluster, version)):
        printer.changes(changes)
        printer("")
    if dry_run:
        _print(name, edit, added, output)
        return 0
    asyncio.run(_change(present, edit, added))
    facts = {"patch": {"spec": edit}, "version": version}
    if seconds is None:
        return printer.end(Outcome(name, f"`clubhaul status {name} --watch` follows it.", facts=facts))
    held = next((loss for loss in choice.lost if all(c.kind not in _NOT_WANTED for c in loss.causes)), None)
    if held and choice.action == "keep" and not choice.then:
        return printer.end(Outcome(name, problem=f"{name} is not upgraded. {held.explain()}", facts=facts))
    pinned = any(cause.kind == "range" for loss in choice.lost for cause in loss.causes)
    return printer.end(_waited(name, version, seconds, printer, facts, choice.held if pinned else ""))


def _unforeseen(present: ClusterExtension, edit: Object, seconds: float | None, printer: Printer) -> Outcome:
    """The resolver is asked by making the edit, which is taken back if it refuses."""
    name, facts = present.name, dict[str, object](patch={"spec": edit})
    asyncio.run(_change(present, edit, []))
    if seconds is None:
        return Outcome(name, f"`clubhaul status {name} --watch` follows it.", facts=facts)
    edited = asyncio.run(wait_for(lambda: _read(name), lambda found: found.decided, seconds))
    if not (decided := edited.decided):
        return Outcome(name, problem=f"The resolver has not answered. `clubhaul status {name}` says more.", facts=facts)
    if decided.refused or not decided.target:
        back = merge_patch(edited.spec.as_written(), present.spec.as_written()) if edit else {}
        asyncio.run(_change(edited, back, []))
        return Outcome(name, problem=f"{' '.join(state.reasons_of(edited))} The spec is as it was.")
    printer(*state.reasons_of(edited))
    version = [decided.target.version, *decided.then][-1]
    return _waited(name, version, seconds, printer, facts | {"version": version})


async def _read(name: str) -> ClusterExtension:
    async with open_kube() as kube:
        return await read_extension(kube, name)


def _upgradable(extension: ClusterExtension) -> ClusterExtension:
    name = extension.name
    if extension.metadata.deletion_timestamp:
        raise InputError(f"{name} is being uninstalled. Install it again when `clubhaul uninstall {name}` has ended.")
    if not extension.spec.source.catalog:
        raise InputError(f"{name} comes from a Bundle and no catalog. Give it new content with `clubhaul run {name}`.")
    return extension


def _objection(present: ClusterExtension, edit: Object, added: list[Object]) -> str:
    """kubectl is a person's tool, and gets only a warning."""
    managers = [manager for manager in appliers_of(present, edit) if manager != "kubectl"]
    managers += filter(tool_of, appliers_of(present) if added else ())
    if not managers:
        return ""
    owner = tool_of(managers[0]) or f"The field manager {managers[0]}"
    cause = "which needs new dependencies" if added else "and would undo this change"
    return (
        f"{owner} applies {present.name}, {cause}. Nothing was changed. Make the change in what it applies: "
        "--dry-run prints that. Or add --force."
    )


def _expected_changes(
    present: ClusterExtension, edited: ClusterExtension, decision: Decision, cluster: State, version: str
) -> Changes | None:
    """From what runs to the end of the path."""
    choice = decision.choice(present.name)
    assert choice
    assert choice.bundle
    running = next((item for item in cluster.request.installed if item.name == present.name), None)
    if not running or (running.bundle.version == version and present.spec.inline == edited.spec.inline):
        return None
    snapshot = next((ref.snapshot for ref in cluster.request.catalogs if ref.name == choice.catalog), "")
    package = cluster.snapshots.get(snapshot, {}).get(choice.package) if choice.then else None
    last = next((b for b in (package.bundles.values() if package else ()) if b.version == version), choice.bundle)
    previews = Previews(cluster.request, None, open_bus, TERMINAL)
    if (new := previews.files_if_possible(last, choice.catalog)) is None:
        return None
    if (values := asyncio.run(_values(present))) is None:
        return None
    objects, patched, _ = rendered(new, last, edited, choice.watch, values)
    if (old := previews.files_if_possible(running.bundle, running.catalog)) is None:
        return None
    try:
        before = rendered(old, running.bundle, present, choice.watch, values)[0]
    except InputError:
        # This may be the very edit that mends its configuration.
        return None
    return changes_between(before, objects, patched)


async def _values(extension: ClusterExtension) -> Object | None:
    async with open_kube() as kube:
        try:
            return await read_values(kube, extension.spec)
        except ClubhaulError as error:
            note(f"warning: The changes are not shown, as the values cannot be read. {error}")
            return None


def _print(name: str, edit: Object, added: list[Object], output: Format) -> None:
    if output is Format.json:
        say_json({"name": name, "patch": {"spec": edit}, "applied": False, "dependencies": added})
        return
    if edit or added:
        say(dump_yaml([*([{"spec": edit}] if edit else []), *added]).rstrip("\n"))
    merge = "Merge the spec into the extension, where null removes a field." if edit else "Its spec needs no edit."
    note(f"Nothing was changed. {merge}{' Add the extensions for its new dependencies.' if added else ''}")


async def _change(present: ClusterExtension, edit: Object, added: list[Object]) -> None:
    if edit:
        async with open_kube() as kube:
            await write_edit(kube, present, edit)
    if added:
        await create_all(added)


def _waited(name: str, version: str, seconds: float, printer: Printer, facts: Object, pinned_out: str = "") -> Outcome:
    step = until_ready(name, version, seconds)
    if step.state == "done":
        # A range, since one exact version would also hold back its fixes.
        later = re.sub(r"^(\d+\.\d+)\.\d+$", r"\1.x", pinned_out)
        more = f" For a later release: `clubhaul upgrade {name} --version {later}`." if later else ""
        done = f"{name} {step.version} is ready.{more}"
        return Outcome(name, done, facts=facts | {"version": step.version}, notes=asyncio.run(notes_of(name)))
    advice = ""
    with suppress(ClubhaulError):
        extension = asyncio.run(_read(name))
        if changes := _awaiting_approval(extension):
            printer.changes(changes)
            printer("")
            remember_review(extension)
        elif state.stuck(extension.status):
            back = f" `clubhaul rollback {name}` goes back." if extension.status.pivot else ""
            advice = f"\nClubhaul keeps trying. Mend that, or allow a later release, which takes its place.{back}"
    return Outcome(name, problem=f"{name} is not upgraded yet. {step.message_for(name)}{advice}", facts=facts)


def _awaiting_approval(extension: ClusterExtension) -> Changes | None:
    pending = extension.status.pending
    return pending.changes if pending and pending.waiting_for == "Approval" else None
