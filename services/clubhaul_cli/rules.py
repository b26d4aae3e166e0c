"""What to keep and what is installed, from arguments, files and the cluster."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from clubhaul.curate import Rules, Running
from clubhaul.curate.inputs import KINDS, read_rules, rules_of
from clubhaul.documents import Object
from clubhaul.versions import parse_version
from clubhaul_cli.arguments import split_installed
from clubhaul_cli.manifest_files import read_resources
from clubhaul_cli.output import note


def installed_rules(pairs: Iterable[str]) -> Rules:
    running = []
    for package, version in map(split_installed, pairs):
        parse_version(version)
        running.append(Running(package, version))
    return Rules(installed=tuple(running))


def file_rules(paths: Sequence[Path], catalog: str = "") -> Rules:
    if not paths:
        return Rules()
    rules = read_rules((document for path in paths for document in read_resources(path, KINDS)), catalog)
    for line in rules.notes:
        note(f"warning: {line}")
    return rules


def cluster_rules() -> Rules:
    import asyncio

    rules = Rules()
    for obj in asyncio.run(_installed_objects()):
        rules |= rules_of(obj) or Rules()
    return rules


async def _installed_objects() -> list[Object]:
    from clubhaul.api import ClusterExtension
    from clubhaul.kube import Ref, UnknownKindError
    from clubhaul_cli.connect.cluster import open_kube

    objects: list[Object] = []
    async with open_kube() as kube:
        for ref in (Ref.to(ClusterExtension), Ref("operators.coreos.com/v1alpha1", "Subscription")):
            # A cluster may have either kind, or both.
            with contextlib.suppress(UnknownKindError):
                objects += [{**item, "apiVersion": ref.api_version, "kind": ref.kind} for item in await kube.items(ref)]
    return objects
