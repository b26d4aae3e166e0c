"""What the commands that make and compare catalogs share: their inputs, and handing over the result."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.catalog.validate import validate
from clubhaul.content import list_files
from clubhaul.curate import Rules, Running
from clubhaul.curate.inputs import read_rules, rules_of
from clubhaul.documents import Object, read_documents
from clubhaul.errors import InputError
from clubhaul.versions import parse_version
from clubhaul_cli.output import note

Installed = Annotated[
    list[str] | None, typer.Option("--installed", metavar="PKG=VERSION", help="An installed version. Repeatable.")
]
RuleFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--file",
        "-f",
        help="A curated ClusterCatalog, ClusterExtensions, Subscriptions or an ImageSetConfiguration. Repeatable.",
    ),
]
FromCluster = Annotated[
    bool, typer.Option("--from-cluster", help="Read the cluster's ClusterExtensions and Subscriptions.")
]
Out = Annotated[Path | None, typer.Option(help="Write the catalog to this folder.")]
Push = Annotated[str | None, typer.Option(metavar="IMAGE", help="Publish the catalog as this image.")]


def installed_rules(pairs: Iterable[str]) -> Rules:
    running = []
    for pair in pairs:
        package, _, version = (side.strip() for side in pair.partition("="))
        if not package or not version:
            raise InputError(f"--installed {pair} is not PKG=VERSION. Write it like my-operator=1.2.3.")
        parse_version(version)
        running.append(Running(package, version))
    return Rules(installed=tuple(running))


def file_rules(paths: Sequence[Path], catalog: str = "") -> Rules:
    """A folder stands for the YAML and JSON files in it."""
    files = [
        file
        for path in paths
        for file in ([path / name for name in list_files(path)] if path.is_dir() else [path])
        if file == path or file.suffix.lower() in (".yaml", ".yml", ".json")
    ]
    return read_rules((document for file in files for document in read_documents(file)), catalog) if paths else Rules()


def cluster_rules() -> Rules:
    rules = Rules()
    for obj in asyncio.run(_installed_objects()):
        rules |= rules_of(obj) or Rules()
    return rules


async def _installed_objects() -> list[Object]:
    from clubhaul.api import ClusterExtension
    from clubhaul.kube import Ref, UnknownKindError
    from clubhaul_cli.cluster import open_kube

    objects: list[Object] = []
    async with open_kube() as kube:
        for ref in (Ref.to(ClusterExtension), Ref("operators.coreos.com/v1alpha1", "Subscription")):
            # A cluster may have either kind, or both.
            with contextlib.suppress(UnknownKindError):
                objects += [{**item, "apiVersion": ref.api_version, "kind": ref.kind} for item in await kube.items(ref)]
    return objects


def stop_if_invalid(folder: Path, advice: str) -> None:
    if errors := validate(folder).errors:
        for problem in errors:
            note(f"error: {problem.package}: {problem.message}" if problem.package else f"error: {problem}")
        note(f"The catalog would not be valid, so nothing was written. {advice}")
        raise typer.Exit(1)


def push_folders(pushes: Iterable[tuple[Path, list[str], str, str, dict[str, str]]]) -> list[str]:
    """Each is a folder, its files, a reference, their place in the image and its labels. Returns pinned references."""
    from clubhaul.sources.credentials import user_keychain
    from clubhaul.sources.images import Images
    from clubhaul.sources.settings import SourceSettings

    async def run() -> list[str]:
        async with Images(SourceSettings.from_environment(), user_keychain()) as images:
            return [await images.push(f, names, ref, prefix=at, labels=labels) for f, names, ref, at, labels in pushes]

    return asyncio.run(run())


def push_catalog(folder: Path, ref: str) -> str:
    from clubhaul.sources.images import CATALOG_FOLDER, CATALOG_LABEL

    return push_folders([(folder, list_files(folder), ref, CATALOG_FOLDER, {CATALOG_LABEL: CATALOG_FOLDER})])[0]
