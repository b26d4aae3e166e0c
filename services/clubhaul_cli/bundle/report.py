"""What is wrong with a bundle."""

from pathlib import Path

import typer
from msgspec.structs import replace

from clubhaul.content import Files, pack
from clubhaul.documents import Object
from clubhaul.documents.text import as_lines
from clubhaul.errors import InputError
from clubhaul.release.bundle_checks import check_annotations
from clubhaul.release.content import Content, least_config
from clubhaul.release.findings import Finding, finding_of
from clubhaul.render import Options
from clubhaul.render.formats import check_files, open_bundle
from clubhaul_cli.bundles import locate, read_config
from clubhaul_cli.output import Format, note, say, say_json


def run_helm(files: Files, options: Options) -> bytes:
    from clubhaul.sources.helm import template

    return template(files, options)


def validate_bundle(folder: str, config: Path | None, output: Format, catalog: list[str] | None) -> None:
    root, inline = locate(folder, catalog), read_config(config) if config else None
    found, facts = _examine(root, inline, authored=root == Path(folder))
    if not (root / "manifests").exists():
        # One wrapping folder is looked through.
        found = [replace(f, file=_within(root, f.file)) for f in found]
    # The files of an image or a catalog's bundle lie in the cache, which is no place to send anyone.
    prefix = f"{root}/" if root == Path(folder) else f"{folder}: "
    found = [replace(finding, file=(prefix + finding.file).rstrip("/: ")) for finding in dict.fromkeys(found)]
    errors, warnings = ([str(f) for f in found if f.level == level] for level in ("error", "warning"))
    if output is Format.json:
        say_json({"ok": not errors, "problems": errors, "warnings": warnings, "findings": found, **facts})
    else:
        named = f" of {facts['package']} {facts['version']}" if "package" in facts else ""
        verdict = f"{folder} is invalid." if errors else f"{folder} is a valid {facts['format']} bundle{named}."
        say(as_lines([*(f"warning: {line}" for line in warnings), *(f"error: {line}" for line in errors), verdict]))
    raise typer.Exit(1 if errors else 0)


def _within(root: Path, file: str) -> str:
    return next((f"{inner.name}/{file}" for inner in root.iterdir() if file and (inner / file).exists()), file)


def _examine(root: Path, inline: Object | None, *, authored: bool) -> tuple[list[Finding], Object]:
    found: list[Finding] = []
    try:
        files = open_bundle(root, authored=authored)
        found += check_annotations(files)
        format_, facts = check_files(files)
        content = Content(files, inline, run_helm)
        found += content.faults()
        if not any(finding.level == "error" for finding in found):
            found += [content.tell(need, "warning") for need in content.needs]
        if inline is None and least_config(facts.install_modes):
            note("note: it needs configuration, since it can only watch other namespaces. Set watchNamespace.")
    except InputError as error:
        return [*found, finding_of("invalid", "error", str(error), "", 0)], {}
    named = {"package": facts.package, "version": facts.version} if facts.package else {}
    return found, {"format": format_, "digest": pack(files.root, files, None), **named}
