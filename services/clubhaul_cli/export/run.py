"""Read the cluster, and print the export."""

import asyncio
import sys

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Package
from clubhaul.cluster.state import load_catalogs
from clubhaul.documents import Object, dump_yaml
from clubhaul.errors import ClubhaulError
from clubhaul_cli.connect.cluster import open_bus, open_kube, read_extension, system_namespace
from clubhaul_cli.export.gather import Export
from clubhaul_cli.export.manifests import manifest, with_providers
from clubhaul_cli.output import Syntax, note, say_json


def export(names: list[str], output: Syntax, *, pin: bool, policies: bool) -> None:
    objects = asyncio.run(_read(names, pin=pin, policies=policies))
    if output is Syntax.json:
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    elif objects:
        # Content must arrive as it is, and YAML escapes what could control a terminal.
        sys.stdout.write(dump_yaml(objects))
    else:
        note("There is nothing to export.")


async def _read(names: list[str], *, pin: bool, policies: bool) -> list[Object]:
    async with open_kube() as kube:
        extensions = {e.name: e for e in await kube.read_all(ClusterExtension) if not e.metadata.deletion_timestamp}
        for name in names:
            if name not in extensions:
                extensions[name] = await read_extension(kube, name)
        chosen = with_providers(names or list(extensions), extensions)
        catalogs = {c.name: c for c in await kube.read_all(ClusterCatalog) if not c.metadata.deletion_timestamp}
        bundles = {bundle.name: bundle for bundle in await kube.read_all(Bundle)}
        used = {e.status.install.target.catalog or "" for e in chosen if pin and e.status.install} & set(catalogs)
        found = Export(kube, system_namespace(), pin, catalogs, bundles, await _packages(catalogs, used))
        for name in () if names else catalogs:
            await found.add_catalog(name)
        for extension in chosen:
            await found.add_extension(extension)
        # Policies go first, so that they judge the rest.
        rules: list[SourcePolicy | ExtensionPolicy] = []
        if policies:
            rules += [*await kube.read_all(SourcePolicy), *await kube.read_all(ExtensionPolicy)]
    for warning in found.warnings:
        note(f"warning: {warning}")
    if found.needs:
        note(f"The other cluster also needs {', '.join(sorted(found.needs))}.")
    return [*(manifest(type(rule), rule.metadata, rule.spec) for rule in rules), *found.objects.values()]


async def _packages(catalogs: dict[str, ClusterCatalog], used: set[str]) -> dict[str, dict[str, Package]]:
    """Of those catalogs, and of those that they curate."""
    if not used:
        return {}
    followed = {curated.from_ for name in used if (curated := catalogs[name].spec.source.curated)}
    wanted = [catalog for name, catalog in catalogs.items() if name in used | followed and catalog.available]
    async with open_bus() as bus:
        refs, snapshots = await load_catalogs(wanted, Snapshots(bus.store))
    if absent := [ref.name for ref in refs if not ref.snapshot]:
        raise ClubhaulError(f"The catalog {absent[0]} has not loaded, so no pin can be checked. See `clubhaul status`.")
    return {ref.name: snapshots[ref.snapshot] for ref in refs}
