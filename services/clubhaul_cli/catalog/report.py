"""What is wrong with a catalog."""

import gc

import typer

from clubhaul.catalog.validate import validate
from clubhaul.documents.text import as_lines
from clubhaul.local.catalogs import opened
from clubhaul_cli.output import Format, say, say_json


def validate_catalog(path: str, output: Format) -> None:
    # Indexing makes many objects and no cycles, so looking for cycles only costs time.
    gc.disable()
    with opened(str(path)) as root:
        report = validate(root)
    if output is Format.json:
        counts = {"packages": report.packages, "bundles": report.bundles}
        say_json({"ok": report.ok, **counts, "errors": report.errors, "warnings": report.warnings})
    else:
        lines = [*(f"warning: {problem}" for problem in report.warnings), *(f"error: {p}" for p in report.errors)]
        counts = {"package": report.packages, "bundle": report.bundles}
        counts |= {"error": len(report.errors), "warning": len(report.warnings)}
        summary = ", ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
        say(as_lines([*lines, f"{path} is {'valid' if report.ok else 'invalid'}: {summary}."]))
    raise typer.Exit(0 if report.ok else 1)
