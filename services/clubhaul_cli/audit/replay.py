"""Make recorded decisions again, and show what differs."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import typer

from clubhaul.audit.history import DECIDED
from clubhaul.audit.replay import Replayer, Verdict, WhatIf
from clubhaul.audit.story import extensions_like, find_decision
from clubhaul.catalog import Catalog
from clubhaul.digests import short
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError
from clubhaul.resolve import resolve
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import Format, say, say_json

_SHOWN_CHARACTERS = 300


def replay(
    decision: str | None,
    *,
    extension: str,
    catalogs: list[str] | None,
    kube_version: str | None,
    export: Path | None,
    output: Format,
    archives: Archives = None,
) -> None:
    what_if = _what_if(catalogs or [], kube_version)
    verdicts = asyncio.run(_replay(decision, extension, what_if, export, archives))
    if what_if and what_if.seen and (unknown := what_if.catalogs.keys() - what_if.seen - {""}):
        advice = f"{did_you_mean(min(unknown), what_if.seen)} Choose from {', '.join(sorted(what_if.seen))}."
        raise InputError(f"No decision used a catalog {min(unknown)}.{advice}")
    counts = Counter(verdict.result for verdict in verdicts)
    if output == Format.json:
        say_json({"ok": counts["same"] == len(verdicts), "decisions": verdicts})
    else:
        for verdict in verdicts:
            if verdict.result != "same":
                _show(verdict, supposed=bool(what_if))
        unreplayable = f" {counts['unreplayable']} cannot be replayed." if counts["unreplayable"] else ""
        told = "would change" if what_if else "came out the same"
        say(f"{counts['different' if what_if else 'same']} of {len(verdicts)} decisions {told}.{unreplayable}")
    raise typer.Exit(0 if counts["same"] == len(verdicts) else 1)


def _what_if(catalogs: list[str], kube_version: str | None) -> WhatIf | None:
    if kube_version is not None:
        # The resolver knows which spellings it takes.
        resolve([], [], kube_version=kube_version)
    loaded = {}
    for given in catalogs:
        name, _, path = ("", "", given) if Path(given).exists() or "=" not in given else given.partition("=")
        if name in loaded:
            raise InputError(f"Two catalogs stand in for {name or 'every catalog'}. Write each as NAME=PATH.")
        loaded[name] = Catalog.load(path).packages
    return WhatIf(loaded, kube_version) if loaded or kube_version else None


async def _replay(
    wanted: str | None, extension: str, what_if: WhatIf | None, export: Path | None, archives: Archives
) -> list[Verdict]:
    async with open_history(export, archives) as history:
        replayer = Replayer(history, what_if)
        if wanted is not None and (event := (await find_decision(history, wanted)).event):
            return [await replayer.replay(event)]
        verdicts = [await replayer.replay(event) async for event in history.events(name=extension, topic=DECIDED)]
        if extension and not verdicts:
            raise InputError(
                f"No decision is for the extension {extension}.{await extensions_like(history, extension)} "
                "`clubhaul audit state` lists the extensions."
            )
        return verdicts


def _show(verdict: Verdict, *, supposed: bool) -> None:
    heading = f"{short(verdict.id)} for {verdict.extension} at {verdict.time}"
    if verdict.result == "unreplayable":
        say(f"{heading} is unreplayable. {verdict.detail}\n")
        return
    say(f"{heading} {'would change' if supposed else 'is different'}:")
    for difference in verdict.differences:
        for sign, value in (("-", difference.recorded), ("+", difference.replayed)):
            if value is not None:
                say(f"  {sign} {difference.field}: {json.dumps(value, ensure_ascii=False)[:_SHOWN_CHARACTERS]}")
    say(f"  Now: {verdict.detail}\n")
