"""How `install`, `upgrade` and `uninstall` tell what they are about to do, and how it ended."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from clubhaul.api import ClusterExtension
from clubhaul.api.rollout import Changes
from clubhaul.cluster.revisions import Revisions
from clubhaul.documents import Object
from clubhaul.documents.text import one_line
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.install.diff import sections_of
from clubhaul.kube import KubeError, Ref
from clubhaul.resolve import Choice, Decision
from clubhaul_cli.connect.cluster import open_kube, system_namespace
from clubhaul_cli.output import Format, note, say, say_json


@dataclass(frozen=True)
class Outcome:
    name: str
    done: str = ""
    problem: str = ""
    # Further fields of the JSON.
    facts: Object = field(default_factory=dict)
    # A chart's NOTES.txt.
    notes: str = ""


@dataclass(frozen=True)
class Printer:
    output: Format
    # Whether stdout is for manifests.
    manifests: bool = False

    def __call__(self, *lines: str) -> None:
        for line in lines:
            (note if self.manifests or self.output is Format.json else say)(one_line(line))

    def section(self, title: str, lines: Sequence[str]) -> None:
        if lines:
            self("", f"{title}:", *(f"  {line}" for line in lines))

    def changes(self, changes: Changes) -> None:
        for title, lines in sections_of(changes).items():
            self.section(title, lines)

    def dependencies(self, choices: Sequence[Choice], decision: Decision) -> None:
        needed = {name: decision.choice(name) for choice in choices for name in choice.providers}
        self.section("Dependencies", [found.reason if found else name for name, found in sorted(needed.items())])

    def end(self, outcome: Outcome) -> int:
        """Returns the exit code."""
        if self.output is Format.json:
            ended = {"name": outcome.name, "ok": not outcome.problem, "problem": outcome.problem or None}
            say_json(ended | outcome.facts | ({"notes": outcome.notes} if outcome.notes else {}))
        elif outcome.problem:
            note(outcome.problem)
        else:
            (note if self.manifests else say)(
                "\n\nThe chart's notes:\n".join(filter(None, [outcome.done, outcome.notes]))
            )
        return int(bool(outcome.problem))


async def notes_of(name: str) -> str:
    """They may hold passwords, so they are only in the revision's Secret, which not everyone may read."""
    with suppress(ClubhaulError):
        async with open_kube() as kube:
            if (extension := await kube.read(ClusterExtension, name)) and (install := extension.status.install):
                return (await Revisions(kube, system_namespace(), name).load(install.revision)).notes
    return ""


async def create_all(objects: list[Object], *, insisting: str = "") -> None:
    """One that exists is left as it is, unless it is the extension `insisting`. All are tried first, as a dry run."""
    async with open_kube() as kube:
        for dry_run in (True, False):
            for obj in objects:
                try:
                    await kube.create(obj, dry_run=dry_run)
                except KubeError as error:
                    if error.status == 409 and Ref.of(obj) == Ref.to(ClusterExtension, insisting):
                        raise InputError(f"Someone has just created {insisting}. Run this again.") from None
                    # Whoever may not create a Namespace leaves that to the applier.
                    if error.status != 409 and (error.status, obj["kind"]) != (403, "Namespace"):
                        raise
