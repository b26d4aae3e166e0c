"""One thing to mend, with where it is. A list of them can be told as SARIF, for a code review."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal
from urllib.parse import quote

from clubhaul.catalog.model import Record
from clubhaul.documents import Object

Level = Literal["error", "warning"]
# What each finds, and what to do about it.
RULES = {
    "invalid": ("opm or Clubhaul would refuse the catalog or the bundle.", "Correct the field that the finding names."),
    "ignored": ("Something that the author wrote has no effect.", "Correct its spelling or its place, or remove it."),
    "stranded": (
        "An installed version would have no way to the head of its channel.",
        "Let a newer bundle of the channel replace or skip it.",
    ),
    "default-channel": (
        "The default channel moves, and the old one's head does not lead to it.",
        "Let a bundle of the new default channel replace or skip that head.",
    ),
    "changed": (
        "A published bundle has other content under the same name or version.",
        "Put it back, and release the change as a new version.",
    ),
    "crd": (
        "A CRD change could break stored objects.",
        "Keep what was valid, or make the change in a new version of the API.",
    ),
    "install-mode": ("An upgrade drops an install mode.", "Keep supporting it, for those who run the operator in it."),
    "permissions": ("An upgrade gains permissions.", "Remove the rule, or tell those who approve upgrades."),
    "dependency": ("Nothing meets a dependency.", "Keep a bundle that meets it, or name its catalog with --with."),
    "pods": ("Pods need something that the bundle does not ship.", "Ship it, or mark the reference as optional."),
    "own-csv": (
        "The operator asks to read a ClusterServiceVersion, and none is created.",
        "Let the operator start without one.",
    ),
    "upgrade": ("The upgrade failed on a local cluster.", "Mend the cause, and check again with --upgrade."),
    "unchecked": ("Something could not be checked.", "Push the bundle's image, or name its folder with --bundles."),
}


class Finding(Record, frozen=True, omit_defaults=False):
    rule: str
    level: Level
    file: str
    # 0 for a whole folder.
    line: int
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message} {self.fix}".rstrip()


def finding_of(rule: str, level: Level, text: str, file: str, line: int = 1) -> Finding:
    """From an error's message, which may start with its own file and line, and ends with the next step."""
    if place := re.match(r"(\S[^\n]*?)(?:, line (\d+)|(?<=\.yaml)|(?<=\.yml)|(?<=\.json)): ", text):
        file, line, text = place[1], int(place[2] or 1), text[place.end() :]
    message, stop, fix = text.rpartition(". ")
    return Finding(rule, level, file, line, f"{message}." if stop else text, fix if stop else "Correct it.")


def listing(words: Sequence[str], most: int = 4) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


def as_sarif(findings: Iterable[Finding]) -> Object:
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.level,
            "message": {"text": f"{finding.message} {finding.fix}"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": "file://" * finding.file.startswith("/") + quote(finding.file)},
                        "region": {"startLine": finding.line or 1},
                    }
                }
            ],
        }
        for finding in findings
    ]
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": text},
            "fullDescription": {"text": f"{text} {fix}"},
            "help": {"text": f"{fix} To accept it, give `clubhaul catalog check` the option --allow {rule}."},
        }
        for rule, (text, fix) in RULES.items()
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "Clubhaul", "rules": rules}}, "results": results}],
    }
