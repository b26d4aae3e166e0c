"""What differs between two catalogs."""

from pathlib import Path

import typer

from clubhaul import Catalog
from clubhaul.curate import Rules
from clubhaul.curate.diff import Change, default_channel_gap, diff
from clubhaul.documents.text import one_line
from clubhaul_cli.catalogs import cluster_rules, file_rules, installed_rules
from clubhaul.local.catalogs import blame_unread_files, load_opened, opened
from clubhaul_cli.output import Format, note, say, say_json

_SIGNS = {"gained": "+", "lost": "-", "changed": "~"}


def show_diff(
    old: str, *, new: str, installed: list[str] | None, files: list[Path] | None, from_cluster: bool, output: Format
) -> None:
    rules = installed_rules(installed or ()) | file_rules(files or ())
    rules |= cluster_rules() if from_cluster else Rules()
    before, after = _load(old), _load(new)
    blame_unread_files([before], after.packages)
    blame_unread_files([after], before.packages)
    for name in sorted({running.package for running in rules.installed} - {*before.packages, *after.packages}):
        note(f"warning: {name} is installed, but is in neither catalog.")
    for name in sorted(before.packages.keys() & after.packages.keys()):
        if gap := default_channel_gap(before.packages[name], after.packages[name]):
            note(f"warning: {gap}")
    found = diff(before.packages, after.packages, rules.installed if rules.installed or from_cluster else None)
    if output is Format.json:
        say_json(found)
    else:
        whole = {change.package for change in found.changes if change.kind == "package"}
        for change in found.changes:
            if change.kind == "package" or change.package not in whole:
                say(one_line(_line(change)))
        for stranded in found.stranded:
            say(one_line(f"! {stranded.package} {stranded.version} would be stranded: {stranded.reason}."))
        if not found.changes:
            say("The catalogs offer the same.")
    raise typer.Exit(1 if found.changes else 0)


def _load(source: str) -> Catalog:
    with opened(source) as root:
        return load_opened(source, root)


def _line(change: Change) -> str:
    place = "/".join(filter(None, (change.package, change.channel)))
    return " ".join(filter(None, (_SIGNS[change.change], change.kind, place, change.bundle, change.detail)))
