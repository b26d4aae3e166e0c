"""Check a history against its anchor and its signature."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

import typer
from msgspec.structs import replace

from clubhaul.audit.history import History
from clubhaul.audit.signing import key_id, read_public_key
from clubhaul.audit.verify import Finding, Verifier
from clubhaul.digests import short
from clubhaul.documents.reader import read_text
from clubhaul.documents.times import show_time
from clubhaul.errors import InputError
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import Format, say, say_json

_SHORTEST_HEAD = 12


class Verification(NamedTuple):
    findings: list[Finding]
    events: int
    signed: int
    decisions: int
    head: str | None
    # The verdict, in sentences.
    summary: list[str]
    time: datetime

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]


@dataclass(frozen=True)
class Standard:
    """What a reader asks of a history, beyond being whole."""

    keys: Sequence[bytes] = ()
    head: str | None = None
    accepted: Sequence[str] = ()

    @classmethod
    def read(cls, keys: Sequence[Path], head: str | None, accept: list[str] | None) -> Self:
        if head is not None and len(short(head, 64)) < _SHORTEST_HEAD:
            raise InputError(f"--head is too short to prove anything. Give at least {_SHORTEST_HEAD} digits, or all.")
        return cls([read_public_key(read_text(key), key) for key in keys], head, accept or ())

    async def check(self, history: History) -> Verification:
        verifier = await Verifier.of(history, self.keys)
        findings = [replace(f, fault=False) if f.id in self.accepted else f for f in verifier.findings(self.head)]
        last, length = next(iter(verifier.chained), None), len(verifier.chained)
        scope = f"{length} chained decisions among {verifier.events} events"
        if faults := sum(finding.fault for finding in findings):
            summary = [f"{faults} {'fault' if faults == 1 else 'faults'} in {scope}."]
        else:
            summary = [f"No fault in {scope}.", signing_of(verifier, checked=bool(self.keys))]
            summary += [f"The head is {last}."] if last else []
        signed = verifier.coverage.signed if verifier.coverage else 0
        return Verification(findings, verifier.events, signed, length, last, summary, history.origin.time)

    async def verify(self, export: Path | None, archives: Archives) -> Verification:
        async with open_history(export, archives, anchored=True) as history:
            return await self.check(history)

    def grade(self, finding: Finding) -> str:
        return "FAULT" if finding.fault else "accepted" if finding.id in self.accepted else "note"


def verify(
    head: str | None,
    accept: list[str] | None,
    export: Path | None,
    output: Format,
    archives: Archives = None,
    keys: Sequence[Path] = (),
) -> None:
    standard = Standard.read(keys, head, accept)
    found = asyncio.run(standard.verify(export, archives))
    if output == Format.json:
        counts = {"events": found.events, "signed": found.signed, "unsigned": found.events - found.signed}
        chain = {"decisions": found.decisions, "head": found.head}
        say_json({"ok": not found.faults, **counts, **chain, "findings": found.findings})
    else:
        for finding in found.findings:
            say(f"{standard.grade(finding)} {finding.id} {finding.kind}: {' '.join(finding.message.split())}")
        say("\n".join(found.summary))
    raise typer.Exit(1 if found.faults else 0)


def signing_of(verifier: Verifier, *, checked: bool) -> str:
    coverage = verifier.coverage
    if not coverage or not coverage.checkpoint.signature:
        return "It is unsigned, as 0.1.0 wrote it, so only its decisions were checked."
    checkpoint, unsigned = coverage.checkpoint, verifier.events - coverage.signed
    key = f"the key {key_id(coverage.checkpoint.signature.key)}"
    told = f"{coverage.signed} events are signed with {key}, as of {show_time(checkpoint.time)}."
    if unsigned:
        told += f" {unsigned} are unsigned: written before signing began, or since then."
    return told if checked else f"{told} Add --key to check whose key that is."
