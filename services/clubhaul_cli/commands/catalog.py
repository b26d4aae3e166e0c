"""Inspect, check and publish catalogs.

Examples:
  clubhaul catalog search postgres
  clubhaul catalog show cert-manager
"""

import gc
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec.structs import replace

from clubhaul.digests import canonical
from clubhaul.documents import Object, dump_yaml
from clubhaul.documents.text import as_lines, counted, one_line
from clubhaul.errors import InputError
from clubhaul.release.findings import RULES, as_sarif
from clubhaul.resolve import parse_want
from clubhaul_cli.arguments import (
    BundleImage,
    Catalogs,
    FromCluster,
    Installed,
    Out,
    Overwrite,
    Packages,
    Push,
    RuleFiles,
    Sign,
    Words,
)
from clubhaul_cli.commands import GROUPS, command
from clubhaul_cli.output import (
    TERMINAL,
    Format,
    Output,
    Report,
    Syntax,
    note,
    say,
    say_json,
    say_objects,
    say_result,
    say_table,
)

_SIGNS = {"gained": "+", "lost": "-", "changed": "~"}


@command("adopt")
def adopt_command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these ClusterCatalogs.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Create or update the Catalogs.")] = False,
    output: Output = Format.text,
) -> None:
    """Print OLM v1's ClusterCatalogs as Catalogs, or offer them, where the chart has `api: Own`.

    OLM's own stay as they are. Run it again when an upgrade of OpenShift has changed them.

    Examples:
      clubhaul catalog adopt --apply
    """
    import asyncio

    from clubhaul.cluster.olm_catalogs import copies_of_olms
    from clubhaul_cli.connect.cluster import open_kube

    async def copy() -> list[Object]:
        async with open_kube() as kube:
            copies = await copies_of_olms(kube, names or [], TERMINAL)
            return [await kube.apply(obj) for obj in copies] if apply else copies

    copies = asyncio.run(copy())
    if apply:
        offered = [obj["metadata"]["name"] for obj in copies]
        say_result(output, {"catalogs": offered}, f"Offered as Catalogs: {', '.join(offered) or 'none'}.")
    else:
        say_objects(copies, output)


@command("build")
def build_command(
    folder: Annotated[Path, typer.Argument(help="A folder with registry+v1 bundles in it, at any depth.")],
    bundle_image: BundleImage = "",
    out: Annotated[Path | None, typer.Option(help="Write the catalog to this folder, or add to the one there.")] = None,
    push: Push = None,
    output: Output = Format.text,
    sign: Sign = "",
    overwrite: Overwrite = False,
) -> None:
    """Make a valid catalog from bundle folders, or add them to one.

    --push also pushes the bundles' images. With neither --out nor --push, it only reports.

    Examples:
      clubhaul catalog build ./bundles --out ./catalog
    """
    from clubhaul.publish.build import build_catalog

    if sign and not push:
        raise InputError("--sign signs what is pushed. Add --push IMAGE.")
    versions, packages, pushed = build_catalog(
        folder, TERMINAL, bundle_image=bundle_image, out=out, push=push, sign=_signer(sign), overwrite=overwrite
    )
    if output is Format.json:
        linked = [line for built in packages for line in built.linked]
        left_out = [item for built in packages for item in built.left_out]
        say_json({"packages": versions, "linked": linked, "leftOut": left_out, "pushed": pushed})
    else:
        say_table(("PACKAGE", "VERSIONS"), ((name, " ".join(added)) for name, added in versions.items()))
        _say_written(out, pushed)


@command("check")
def check_command(
    old: Annotated[str, typer.Argument(help="The published catalog: a folder, a file or an image.")],
    new: Annotated[str, typer.Argument(help="The catalog that is to replace it.")],
    packages: Packages = None,
    bundles: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Your bundle folders, for findings to point into.")
    ] = None,
    others: Annotated[
        list[str] | None, typer.Option("--with", metavar="CATALOG", help="Another catalog that meets dependencies.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help=f"Never fail for one of: {', '.join(RULES)}. Repeatable.")
    ] = None,
    pull: Annotated[bool, typer.Option(help="Pull the bundles whose manifests are not at hand.")] = True,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Also install the old head on a local cluster, with its examples, and upgrade."),
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail for warnings too.")] = False,
    output: Annotated[Report, typer.Option("--output", "-o", help="The form of the result.")] = Report.text,
) -> None:
    """Say whether a release would strand or break those who run the last one. Exits with 1 if so.

    Examples:
      clubhaul catalog check registry.example/catalog:latest ./catalog
    """
    from clubhaul.local.catalogs import load_catalog
    from clubhaul.publish.check import Contents, check_bundles, read_release
    from clubhaul.release.catalog_checks import check_catalogs

    allowed = set(allow or ())
    if unknown := sorted(allowed - set(RULES)):
        raise InputError(f"--allow {unknown[0]} names no rule. Choose from {', '.join(RULES)}.")
    if upgrade and "dev" not in GROUPS:
        raise InputError("--upgrade needs the local stack, which the image lacks. Install Clubhaul with pip.")
    release = read_release(old, new, packages or (), TERMINAL)
    catalogs = [load_catalog(source, TERMINAL) for source in others or ()]
    contents = Contents(bundles or (), TERMINAL, pull=pull)
    found = [*check_catalogs(release, catalogs), *check_bundles(release, contents)]
    if upgrade:
        found += pkgutil.resolve_name("clubhaul_dev.upgrade_trial:try_upgrades")(release, catalogs, contents)
    found = [replace(f, level="warning") if f.rule in allowed else f for f in dict.fromkeys(found)]
    errors = sum(finding.level == "error" for finding in found)
    ok = not errors and not (strict and any(finding.rule not in allowed for finding in found))
    if output is Report.sarif:
        say_json(as_sarif(found))
    elif output is Report.json:
        added, edges = [b.name for b in release.added], [[start.name, end.name] for start, end in release.edges]
        say_json({"ok": ok, "packages": release.changed, "bundles": added, "edges": edges, "findings": found})
    else:
        for f in sorted(found, key=lambda finding: finding.level == "error"):
            say(as_lines([f"{f.file}:{f.line}: {f.level}: {f.message} [{f.rule}]", f"    {f.fix}"]))
        counts = {"package": len(release.changed), "new bundle": len(release.added), "new edge": len(release.edges)}
        say(f"Checked {_counts(counts)}: {_counts({'error': errors, 'warning': len(found) - errors})}.")
    raise typer.Exit(0 if ok else 1)


@command("curate")
def curate_command(
    source: Annotated[str, typer.Argument(help="The catalog: a folder, a file or an image.")],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="WANT", help="Keep package[/channel][@range]. Repeatable.")
    ] = None,
    heads_only: Annotated[bool, typer.Option("--heads-only", help="Keep only each channel's head.")] = False,
    platform: Annotated[
        list[str] | None, typer.Option(metavar="OS/ARCH", help="Keep bundles that run there. Repeatable.")
    ] = None,
    installed: Installed = None,
    files: RuleFiles = None,
    select_catalog: Annotated[
        str, typer.Option(metavar="IMAGE", help="Which catalog of an ImageSetConfiguration that lists several.")
    ] = "",
    from_cluster: FromCluster = False,
    out: Out = None,
    images: Annotated[Path | None, typer.Option(help="Write the images to mirror to this file.")] = None,
    push: Push = None,
    output: Output = Format.text,
    overwrite: Overwrite = False,
) -> None:
    """Cut a catalog down, keeping what it depends on and the upgrade paths of what is installed.

    With no package named, every package is kept. With neither --out nor --push, it only reports.

    Examples:
      clubhaul catalog curate ./catalog --keep cert-manager/stable --out ./curated
    """
    from clubhaul.curate import Keep, Rules
    from clubhaul.publish.curate import curate_catalog
    from clubhaul_cli.rules import cluster_rules, file_rules, installed_rules

    keeps = tuple(Keep(w.package, tuple(w.channels), w.version or "") for w in map(parse_want, keep or ()))
    rules = Rules(keeps, heads_only, tuple(platform or ())) | installed_rules(installed or ())
    rules |= file_rules(files or (), select_catalog or source)
    cluster = cluster_rules() if from_cluster else None
    catalog, curation, needed, pushed = curate_catalog(
        source, rules, TERMINAL, cluster=cluster, out=out, images=images, push=push, overwrite=overwrite
    )
    if output is Format.json:
        say_json({**msgspec.to_builtins(curation), "images": needed, "pushed": pushed})
        return
    if curation.added:
        say_table(("ADDED", "CHANNEL", "BECAUSE"), ((a.bundle, a.channel, a.reason) for a in curation.added))
    for name, kept in curation.packages.items():
        if kept.default_channel != (before := catalog.packages[name].default_channel):
            say(one_line(f"The default channel of {name} is now {kept.default_channel}, not {before}."))
    bundles = sum(len(package.bundles) for package in catalog.packages.values())
    say(
        f"Kept {len(curation.packages)} of {len(catalog.packages)} packages and "
        f"{curation.bundle_count} of {bundles} bundles. Images to mirror: {len(needed)}."
    )
    _say_written(out, pushed)


@command("diff")
def diff_command(
    old: Annotated[str, typer.Argument(help="The catalog as it was: a folder, a file or an image.")],
    new: Annotated[str, typer.Argument(help="The catalog as it will be.")],
    installed: Installed = None,
    files: RuleFiles = None,
    from_cluster: FromCluster = False,
    output: Output = Format.text,
) -> None:
    """Show the packages, bundles and edges gained and lost, and the versions that would be stranded.

    With nothing named as installed, every version is tried. Exits with 1 when the catalogs differ.

    Examples:
      clubhaul catalog diff registry.example/catalog:latest ./catalog --from-cluster
    """
    from clubhaul.curate import Rules
    from clubhaul.curate.diff import default_channel_gap, diff
    from clubhaul.local.catalogs import blame_unread_files, load_catalog
    from clubhaul_cli.rules import cluster_rules, file_rules, installed_rules

    rules = installed_rules(installed or ()) | file_rules(files or ())
    rules |= cluster_rules() if from_cluster else Rules()
    before, after = load_catalog(old, TERMINAL), load_catalog(new, TERMINAL)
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
                place = "/".join(filter(None, (change.package, change.channel)))
                words = (_SIGNS[change.change], change.kind, place, change.bundle, change.detail)
                say(one_line(" ".join(filter(None, words))))
        for stranded in found.stranded:
            say(one_line(f"! {stranded.package} {stranded.version} would be stranded: {stranded.reason}."))
        if not found.changes:
            say("The catalogs offer the same.")
    raise typer.Exit(1 if found.changes else 0)


class Form(StrEnum):
    text = "text"
    json = "json"
    mermaid = "mermaid"
    dot = "dot"


@command("graph")
def graph_command(
    want: Annotated[str, typer.Argument(help="package[/channel][@range]")],
    catalog: Catalogs = None,
    output: Annotated[Form, typer.Option("--output", "-o", help="The form of the result.")] = Form.text,
) -> None:
    """Draw the upgrade edges that the resolver would follow.

    Examples:
      clubhaul catalog graph cert-manager/stable -o mermaid
    """
    from clubhaul.resolve.drawing import as_dot, as_mermaid, as_text, drawing_of
    from clubhaul_cli.catalogs import offering

    wanted = parse_want(want)
    offered = offering(wanted, catalog)
    drawings = [drawing_of(item.catalog, item.package, wanted.channels, wanted.version or "") for item in offered]
    if output is Form.json:
        say_json(drawings)
    else:
        say({Form.text: as_text, Form.mermaid: as_mermaid, Form.dot: as_dot}[output](drawings))


@command("list")
def list_command(
    source: Annotated[str | None, typer.Argument(metavar="[CATALOG]", help="The same as --catalog.")] = None,
    catalog: Catalogs = None,
    output: Output = Format.text,
) -> None:
    """List packages, each with the head of its default channel.

    Examples:
      clubhaul catalog list
      clubhaul catalog list ./catalog
    """
    from clubhaul_cli.catalogs import browse

    packages = [listed.summary() for listed in browse([*filter(None, [source]), *(catalog or ())])]
    if output is Format.json:
        say_json([{key: value for key, value in p.items() if key not in ("title", "summary")} for p in packages])
        return
    rows = []
    for package in packages:
        state = "(unreadable)" if package["problem"] else "(deprecated)" if package["deprecation"] else ""
        channels = f"{', '.join(package['channels'])} {state}"
        rows.append((package["name"], package["catalog"], package["version"], package["defaultChannel"], channels))
    say_table(("PACKAGE", "CATALOG", "VERSION", "DEFAULT", "CHANNELS"), rows)


@command("mirror")
def mirror_command(
    source: Annotated[str, typer.Argument(help="A folder, a file, an image, a chart repository, or oci:FOLDER.")],
    target: Annotated[str, typer.Argument(help="A registry, as host[:port][/path], or oci:FOLDER.")],
    name: Annotated[
        str, typer.Option(metavar="REPOSITORY:TAG", help="The catalog's name there. By default, after the source.")
    ] = "",
    settings: Annotated[
        Path | None, typer.Option(help="Write the ClusterCatalog and the nodes' mirror settings to this folder.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="How many images to copy at once.")] = 4,
    output: Output = Format.text,
    since: Annotated[
        str,
        typer.Option(metavar="ARCHIVE", help="Leave out what this archive brought: its folder, or its clubhaul.json."),
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Copy a catalog with its bundle and related images, keeping digests and skipping what is there.

    The catalog goes last, and only when every image has arrived. Exits with 1 when one did not.

    Examples:
      clubhaul catalog mirror ./curated mirror.example/operators --settings ./settings
      clubhaul catalog mirror ./curated oci:archive
    """
    from clubhaul.mirror.layout import PREFIX
    from clubhaul.mirror.names import cluster_catalog, mirrors_variable, settings_files
    from clubhaul.mirror.run import mirror
    from clubhaul_cli.connect.tools import find_crane

    if settings and target.startswith(PREFIX):
        raise InputError(f"With {target} as the target, there are no --settings yet. Add that when you push it.")
    result = mirror(source, target, TERMINAL, find_crane, name=name, jobs=jobs, since=since, overwrite=overwrite)
    if settings and result.catalog:
        for file, text in settings_files(result.catalog, result.mirrors).items():
            (settings / file).parent.mkdir(parents=True, exist_ok=True)
            (settings / file).write_text(text)
    if output is Format.json:
        say_json(result)
        raise typer.Exit(0 if result.catalog else 1)
    counts = Counter(copy.outcome for copy in result.images)
    earlier = f"{counts['earlier']} in an earlier archive, " * bool(counts["earlier"])
    say(f"Images: {counts['copied']} copied, {counts['present']} already there, {earlier}{counts['failed']} failed.")
    if attached := sum(copy.attached for copy in result.images):
        say(f"Signatures and other attachments: {attached}.")
    if result.catalog is None:
        say("The catalog was not published. Mend the failures and run this again: what was copied is skipped.")
    elif result.catalog.startswith(PREFIX):
        say(f"Take the folder across, then run: clubhaul catalog mirror {result.catalog} REGISTRY")
    else:
        say(f"\nGive Clubhaul's services this setting:\n\n{mirrors_variable(result.mirrors)}")
        say(f"Apply this catalog:\n\n{dump_yaml([cluster_catalog(result.catalog)])}")
        say(f"The nodes need the same mirrors: {f'see {settings}' if settings else '--settings FOLDER writes them'}.")
    raise typer.Exit(0 if result.catalog else 1)


@command("push")
def push_command(
    path: Annotated[Path, typer.Argument(help="The catalog: a folder or one file.")],
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/catalog:latest.")],
    output: Output = Format.text,
    sign: Sign = "",
) -> None:
    """Check a catalog, push it as an image, and print its reference by digest. Exits with 1 if it is not valid.

    Examples:
      clubhaul catalog push ./catalog registry.example/catalog:latest
    """
    from clubhaul.publish.push import files_to_publish, push_catalog, require_valid

    _, names = files_to_publish(path)
    require_valid(path, "Correct it, and push again.", TERMINAL)
    pinned = push_catalog(path, ref, _signer(sign))
    say_result(output, {"ref": pinned, "files": len(names)}, pinned)


@command("render")
def render_command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="A basic or semver template, a bundle's image or folder, or a catalog file."
        ),
    ],
    bundles_from: Annotated[
        list[str] | None,
        typer.Option(metavar="CATALOG", help="Take bundles from this catalog, and pull only the rest. Repeatable."),
    ] = None,
    bundle_image: BundleImage = "",
    objects: Annotated[
        bool | None,
        typer.Option(
            "--bundle-objects/--csv-metadata",
            help="Each bundle's manifests in full, or the summary of its CSV. Pulled bundles get the summary.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[Syntax, typer.Option("--output", "-o", help="JSON has one blob a line.")] = Syntax.json,
) -> None:
    """Print the catalog that a template stands for, as opm would, or the blobs of bundles.

    Examples:
      clubhaul catalog render template.yaml -o yaml > catalog.yaml
    """
    from clubhaul.publish.render import render_catalog

    blobs = render_catalog(
        sources, TERMINAL, bundles_from=bundles_from or (), bundle_image=bundle_image, objects=objects
    )
    if output is Syntax.json:
        sys.stdout.writelines(f"{blob.json_line().decode()}\n" for blob in blobs)
    else:
        sys.stdout.writelines(f"---\n{dump_yaml([blob.document().value])}" for blob in blobs)


@command("search")
def search_command(words: Words, catalog: Catalogs = None, output: Output = Format.text) -> None:
    """Find packages by name, provided API, title, summary or keyword.

    Examples:
      clubhaul catalog search postgres backup
      clubhaul catalog search kafka --catalog ./catalog
    """
    from clubhaul_cli.catalogs import search

    search(words, catalog, output)


@command("show")
def show_command(
    want: Annotated[str, typer.Argument(help="package[/channel][@range]")],
    catalog: Catalogs = None,
    output: Output = Format.text,
) -> None:
    """Show a package's channels and versions, and what its best matching bundle provides and needs.

    Examples:
      clubhaul catalog show cert-manager/stable
    """
    from clubhaul.browse import details_of
    from clubhaul_cli.catalogs import details_text, offering

    wanted = parse_want(want)
    shown = [details_of(listed, wanted) for listed in offering(wanted, catalog, described=True)]
    say_result(output, shown, "\n\n".join(map(details_text, shown)))
    raise typer.Exit(0 if any(details["bundle"] for details in shown) else 1)


@command("template")
def template_command(
    source: Annotated[str, typer.Argument(metavar="CATALOG", help="A catalog file, folder or image.")],
    packages: Packages = None,
    output: Annotated[Syntax, typer.Option("--output", "-o", help="The form of the result.")] = Syntax.yaml,
) -> None:
    """Print a catalog as a basic template, in which each bundle is only its image.

    Examples:
      clubhaul catalog template ./catalog > template.yaml
    """
    from clubhaul.publish.render import template_of

    template = template_of(source, packages or (), TERMINAL)
    sys.stdout.write(f"{canonical(template).decode()}\n" if output is Syntax.json else dump_yaml([template]))


@command("validate")
def validate_command(
    path: Annotated[str, typer.Argument(help="A catalog file, folder or image.")], output: Output = Format.text
) -> None:
    """Check a catalog as strictly as opm does, and list every problem.

    Examples:
      clubhaul catalog validate ./catalog
    """
    from clubhaul.catalog.validate import validate
    from clubhaul.local.catalogs import opened

    # Indexing makes many objects and no cycles, so looking for cycles only costs time.
    gc.disable()
    with opened(path, TERMINAL) as root:
        report = validate(root)
    if output is Format.json:
        counts = {"packages": report.packages, "bundles": report.bundles}
        say_json({"ok": report.ok, **counts, "errors": report.errors, "warnings": report.warnings})
    else:
        lines = [*(f"warning: {problem}" for problem in report.warnings), *(f"error: {p}" for p in report.errors)]
        counts = {"package": report.packages, "bundle": report.bundles}
        counts |= {"error": len(report.errors), "warning": len(report.warnings)}
        say(as_lines([*lines, f"{path} is {'valid' if report.ok else 'invalid'}: {_counts(counts)}."]))
    raise typer.Exit(0 if report.ok else 1)


def _signer(key: str) -> Callable[[str], None] | None:
    if not key:
        return None
    from clubhaul_cli.connect.tools import signer

    return signer(key)


def _say_written(out: Path | None, pushed: str | None) -> None:
    say("\n".join([f"Wrote {out}."] * bool(out) + [f"Pushed {pushed}."] * bool(pushed)) or "Nothing was written.")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(counted(count, noun) for noun, count in counts.items())
