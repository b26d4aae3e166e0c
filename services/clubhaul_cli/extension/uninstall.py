"""What `clubhaul uninstall` does: say what goes and what stays, ask, delete the extension, and wait."""

import asyncio
import sys

from clubhaul.api import ClusterExtension
from clubhaul.cluster.uninstall import (
    Forecast,
    forecast_uninstall,
)
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.install.dependents import dependents
from clubhaul.install.spec import appliers_of, tool_of
from clubhaul.kube import Ref
from clubhaul_cli.connect.cluster import open_kube, read_extension, system_namespace
from clubhaul_cli.extension.outcome import Outcome, Printer
from clubhaul_cli.extension.spec import write_edit
from clubhaul_cli.extension.waiting import until_removed
from clubhaul_cli.output import Format, note


def uninstall(
    name: str, asked: Object, *, yes: bool, dry_run: bool, force: bool, seconds: float | None, output: Format
) -> int:
    """`asked` has fields of `spec.uninstall`. Without `seconds`, it does not wait."""
    printer = Printer(output)
    extension, others, forecast = asyncio.run(_look(name, asked))
    edit = {"uninstall": asked} if asked.items() - extension.spec.uninstall.to_object().items() else {}
    begun = bool(extension.metadata.deletion_timestamp)
    if objection := _objection(extension, others, force=force or begun or dry_run):
        return printer.end(Outcome(name, problem=objection))
    printer(f"{name} is already being uninstalled." if begun else f"Uninstalling {name}.")
    printer.section("Hooks that run", forecast.hooks)
    for title, lines in (("Deleted", forecast.removed), ("Kept", forecast.kept), ("Warning", forecast.warnings)):
        printer.section(title, lines)
    printer("")
    facts = {"deleted": forecast.removed, "kept": forecast.kept, "warnings": forecast.warnings, "hooks": forecast.hooks}
    if dry_run:
        return printer.end(Outcome(name, "Nothing was changed.", facts=facts))
    if not yes and (edit or not begun) and not _agrees(name):
        return printer.end(Outcome(name, problem="Nothing was changed.", facts=facts))
    asyncio.run(_delete(extension, edit))
    if seconds is None:
        return printer.end(Outcome(name, f"{name} is being uninstalled.", facts=facts))
    step = until_removed(name, extension.metadata.uid, seconds)
    if step.state != "done":
        rest = "Clubhaul goes on when it can, and this command waits for that again."
        return printer.end(Outcome(name, problem=f"{name} is not uninstalled yet. {step.message}\n{rest}", facts=facts))
    return printer.end(Outcome(name, f"{name} is uninstalled.", facts=facts))


def _objection(extension: ClusterExtension, others: dict[str, ClusterExtension], *, force: bool) -> str:
    name = extension.name
    # A deletion cannot be taken back, and this one would not end.
    if needing := dependents(name, others):
        return (
            f"{name} is needed by {', '.join(needing)}, so nothing was changed. "
            f"Run `clubhaul uninstall {needing[0]}` first."
        )
    if not force and (tool := next(filter(None, map(tool_of, appliers_of(extension))), "")):
        return (
            f"{tool} applies {name}, and would install it again. Nothing was changed. Remove it from what that "
            "applies; --dry-run says what is then kept. Or add --force."
        )
    return ""


def _agrees(name: str) -> bool:
    if not sys.stdin or not sys.stdin.isatty():
        raise InputError(f"There is no terminal to ask on, so {name} stays. Add --yes to uninstall it.")
    print(f"Uninstall {name}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def _delete(extension: ClusterExtension, edit: Object) -> None:
    async with open_kube() as kube:
        current = await read_extension(kube, extension.name)
        if (current.metadata.uid, current.spec.uninstall) != (extension.metadata.uid, extension.spec.uninstall):
            raise InputError(f"Someone changed {extension.name} meanwhile. Run this again, to see what is kept now.")
        if edit:
            await write_edit(kube, current, edit)
        await kube.delete(Ref.to(ClusterExtension, extension.name), uid=extension.metadata.uid)
    for manager in appliers_of(extension):
        note(f"warning: {manager} has applied {extension.name}, and applying it once more would install it again.")


async def _look(name: str, asked: Object) -> tuple[ClusterExtension, dict[str, ClusterExtension], Forecast]:
    async with open_kube() as kube:
        extension = await read_extension(kube, name)
        others, policy = await kube.read_all(ClusterExtension), extension.spec.uninstall.model_copy(update=asked)
        forecast = await forecast_uninstall(kube, system_namespace(), extension, others, policy)
    return extension, {other.name: other for other in others}, forecast
