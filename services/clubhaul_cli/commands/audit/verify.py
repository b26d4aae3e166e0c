import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clubhaul.digests import short
from clubhaul.errors import InputError
from clubhaul_cli.auditing.source import From, open_history
from clubhaul_cli.output import Format, Output, say, say_json

if TYPE_CHECKING:
    from clubhaul.audit.verify import Verifier

_SHORTEST_HEAD = 12


def command(
    head: Annotated[
        str | None, typer.Option(metavar="ID", help="A head that you noted earlier, which the chain must still hold.")
    ] = None,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="FINDING", help="A finding that you have looked into. Repeatable.")
    ] = None,
    export: From = None,
    output: Output = Format.text,
) -> None:
    """Check the chain of decisions against its anchor, and each pivot against its decision. Exits 1 on a fault."""
    from msgspec.structs import replace

    if head is not None and len(short(head, 64)) < _SHORTEST_HEAD:
        raise InputError(f"--head is too short to prove anything. Give at least {_SHORTEST_HEAD} digits, or all.")
    verifier = asyncio.run(_read(export))
    findings = [replace(f, fault=False) if f.id in (accept or ()) else f for f in verifier.findings(head)]
    faults = sum(finding.fault for finding in findings)
    last, length = next(iter(verifier.chained), None), len(verifier.chained)
    if output == Format.json:
        say_json({"ok": not faults, "events": verifier.events, "decisions": length, "head": last, "findings": findings})
    else:
        for finding in findings:
            grade = "FAULT" if finding.fault else "accepted" if finding.id in (accept or ()) else "note"
            say(f"{grade} {finding.id} {finding.kind}: {' '.join(finding.message.split())}")
        scope = f"{length} chained decisions among {verifier.events} events"
        if faults:
            say(f"{faults} {'fault' if faults == 1 else 'faults'} in {scope}.")
        else:
            say(f"No fault in {scope}." + (f"\nThe head is {last}." if last else ""))
    raise typer.Exit(1 if faults else 0)


async def _read(export: Path | None) -> "Verifier":
    from clubhaul.audit.verify import Verifier

    async with open_history(export, anchored=True) as history:
        verifier = Verifier(history.origin)
        async for entry in history.entries():
            verifier.add(entry)
    return verifier
