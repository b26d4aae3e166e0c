"""Judge sources as the services would, with the user's own logins and settings."""

import asyncio
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import typer
from pydantic import ValidationError

from clubhaul.api.source import ConfigMapMount, GitRef, GitSource, HttpSource, Named, Source
from clubhaul.api.source_policy import SourcePolicy, SourcePolicySpec, Trust
from clubhaul.catalog import Catalog
from clubhaul.documents.keys import check_keys, shape_of
from clubhaul.documents.resources import resource_shape
from clubhaul.documents.text import shown
from clubhaul.errors import InputError
from clubhaul.local.catalogs import opened
from clubhaul.local.registry import open_images
from clubhaul.sources.cosign import policy_fault
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.trust import Verifier, describe
from clubhaul_cli.conda import conda_program
from clubhaul_cli.manifest_files import read_resources
from clubhaul_cli.output import TERMINAL, Format, say_json, say_table

_AT_ONCE = 8
_STATES = {True: "passed", False: "refused", None: "unchecked"}


def read_policies(path: Path) -> list[SourcePolicy]:
    policies = []
    shape = resource_shape(shape_of(SourcePolicySpec.model_json_schema()))
    for document in read_resources(path, ["SourcePolicy"]):
        check_keys(document, shape)
        try:
            policies.append(policy := SourcePolicy.model_validate(document.value))
        except ValidationError as error:
            steps, cause = (first := error.errors()[0])["loc"], first["msg"]
            if first["type"] == "string_pattern_mismatch":
                cause = (
                    "it is no PEM public key" if "publicKeys" in steps else "it is no host and path, or has a tag or *"
                )
            raise InputError(f"{document.at(*steps)}: {'.'.join(map(str, steps))}: {cause}. Correct it.") from None
        if fault := policy_fault(policy.spec):
            raise InputError(f"{document.where}: the SourcePolicy {policy.name} cannot work: {fault}. Correct it.")
    if not policies:
        raise InputError(f"{path} holds no SourcePolicy. Check the path.")
    return policies


async def judge(policies: Collection[SourcePolicy], sources: Sequence[Source]) -> list[Trust | None]:
    mirrors, slots = SourceSettings.from_environment().registry_mirrors, asyncio.Semaphore(_AT_ONCE)
    verifier = Verifier(mirrors, lambda _: open_images(), lambda: conda_program("cosign", "cosign=3", "cosign-3"))

    async def one(source: Source) -> Trust | None:
        async with slots:
            return await verifier.review(policies, source, None)

    return await asyncio.gather(*map(one, sources))


def check(path: Path, names: Sequence[str], catalog: str, output: Format) -> None:
    policies, sources = read_policies(path), list(map(_source, names))
    if catalog:
        with opened(catalog, TERMINAL) as root:
            bundles = (b for package in Catalog.load(root).packages.values() for b in package.bundles.values())
            sources += map(_source, sorted({bundle.image for bundle in bundles if bundle.image}))
    if not sources:
        raise InputError("There is nothing to try. Name a source, or a catalog with bundle images.")
    trusts = asyncio.run(judge(policies, sources))
    results = [
        {
            "source": describe(source),
            "state": _STATES[trust.passed] if trust else "passed",
            "signers": (trust and trust.signers) or [],
            "message": trust.message if trust else f"No SourcePolicy matches {describe(source)}.",
        }
        for source, trust in zip(sources, trusts, strict=True)
    ]
    states = {str(result["state"]) for result in results}
    if output is Format.json:
        say_json({"ok": states == {"passed"}, "sources": results})
    else:
        say_table(("STATE", "WHY"), ((result["state"], result["message"]) for result in results))
    raise typer.Exit(1 if "refused" in states else 2 if "unchecked" in states else 0)


def _source(name: str) -> Source:
    """A policy treats a Git repository and an archive at one URL alike."""
    try:
        if name == "upload:":
            return Source(type="Upload")
        if name.startswith("configmap:"):
            mount = ConfigMapMount(config_map=Named(name=name.removeprefix("configmap:")))
            return Source(type="ConfigMaps", config_maps=[mount])
        if re.match(r"(?i)https?://", name):
            return Source(type="HTTP", http=HttpSource(url=name))
        if re.match(r"ssh://|[\w.-]+@(?!sha\d+:)[\w.-]+:", name):
            return Source(type="Git", git=GitSource(repository=name, ref=GitRef()))
        return Source.of_image(name.removeprefix("docker://"))
    except ValidationError:
        raise InputError(f"{shown(name)[:200]!r} is not the address of a source. Correct it.") from None
