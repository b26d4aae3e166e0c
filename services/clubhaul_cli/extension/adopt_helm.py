"""What `clubhaul adopt --helm` does: show what a release becomes, or ask for its takeover."""

import asyncio
import re
from dataclasses import replace

from clubhaul.api import ClusterExtension
from clubhaul.catalog.charts import is_chart
from clubhaul.cluster.helm_release import Records, check_flux
from clubhaul.cluster.state import State
from clubhaul.content import Folder
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError, InputError, RejectedError
from clubhaul.install.manifests import as_extension
from clubhaul.install.rendering import objects_of, render_options
from clubhaul.kube import Kube, Ref
from clubhaul.kube.discovery import discover
from clubhaul.kube.lookup import lookup_server
from clubhaul.local.preview import Previews
from clubhaul.render.hooks import split_hooks
from clubhaul.resolve import decide
from clubhaul.sources.helm import template
from clubhaul.takeover.helm import Release, Revision, name_for, resources_for
from clubhaul.takeover.helm_changes import changes_of
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING, Adopting, Source
from clubhaul_cli.connect.cluster import open_bus, open_kube
from clubhaul_cli.extension.adopt import Asked
from clubhaul_cli.output import TERMINAL, Format, note, say_objects


def begin(asked: Asked, state: State, present: ClusterExtension | None, shown_as: Format | None) -> tuple[str, str]:
    if not re.fullmatch(r"[a-z0-9-]{1,63}/[a-z0-9.-]{1,53}", key := (source := asked.source).key):
        raise InputError(f"--helm takes NAMESPACE/RELEASE, not {key}. `helm list --all-namespaces` shows both.")
    release = asyncio.run(_read(source, present))
    revision = release.running
    name = present.name if present else asked.name or name_for(revision, set(state.extensions))
    if not present and name in state.extensions:
        raise RejectedError(f"The extension {name} exists. Choose another --name.")
    catalog, version = _offer_of(revision, state)
    manifest, values = resources_for(source, revision, name, catalog, version, asked.service_account or "")
    extension = as_extension(manifest)
    if present:
        extension.spec.install.components = present.spec.install.components
    choice = decide(request := state.supposing(extension), state.snapshots).choice(name)
    assert choice
    if choice.action == "refuse" or not choice.bundle:
        raise RejectedError(choice.reason)
    files = Previews(request, None, open_bus, TERMINAL).files_if_possible(choice.bundle, choice.catalog)
    asyncio.run(_show(release, extension, files))
    if values:
        note(f"Its values go into the {Ref.of(values)}, which --apply creates.")
    if shown_as:
        say_objects([manifest], shown_as)
        note("Nothing was changed. Add --apply to take it over, and commit this afterwards.")
    else:
        manifest["metadata"]["annotations"][ADOPTING] = Adopting(revision.bundle, version, version, []).annotation
        asyncio.run(_create(manifest, values, present))
    return name, version


async def _read(source: Source, present: ClusterExtension | None) -> Release:
    async with open_kube() as kube:
        release = await Records(kube, source.key, present.metadata.uid if present else "").read()
        await check_flux(kube, release)
        return release


def _offer_of(revision: Revision, state: State) -> tuple[str, str]:
    """The catalog that has the release's chart, and the version as it is written there."""
    chart, found = revision.chart.metadata, []
    for ref in state.request.catalogs:
        package = state.snapshots.get(ref.snapshot, {}).get(chart.name)
        for bundle in package.bundles.values() if package and is_chart(package) else ():
            # Flux adds a digest to the version of a chart from a registry.
            if bundle.version.partition("+")[0] == revision.version.partition("+")[0]:
                found.append((bundle.version != revision.version, -ref.priority, ref.name, bundle.version))
    if not found:
        raise RejectedError(
            f"No catalog offers the chart {chart.name} {chart.version}. Create a ClusterCatalog of the type Helm for "
            "its repository. If that has dropped the version, upgrade the release with Helm first."
        )
    return min(found)[2:]


async def _show(release: Release, extension: ClusterExtension, files: Folder | None) -> None:
    running, last = release.running, release.revisions[-1]
    note(f"The extension {extension.name} takes over {running}, and stays at that version until you upgrade it.")
    if running is not release.applied:
        note(f"The pods of {release.applied} never replaced the ones that serve, so its objects are put back.")
    elif running is not last:
        note(f"The objects are not those of {last}.")
    if last.info.status.startswith("pending"):
        note("warning: If Helm is still at work on the release, let it finish first.")
    if files is None:
        return
    async with open_kube() as kube:
        try:
            rendered = await _rendered(kube, files, extension, running)
        except ClubhaulError as error:
            note(f"warning: The chart cannot be rendered here, so what changes is not shown. {error}")
            return
        refs = {Ref.of(obj).identity: Ref.of(obj) for obj in release.first_objects(rendered)}
        live = {key: found for key, ref in refs.items() if (found := release.live.get(key) or await kube.get(ref))}
    if obstacles := release.foreign(list(live.values()), extension.name):
        raise RejectedError("\n".join(obstacles))
    for title, lines in changes_of(release, rendered, live).items():
        note("\n".join([f"{title}:", *lines]))


async def _rendered(kube: Kube, files: Folder, extension: ClusterExtension, revision: Revision) -> list[Object]:
    """As the applier would. An error may quote a value."""
    cluster, kube = await discover(kube), kube.hiding_values_of(extension)
    assert kube.sensitive
    kube.sensitive.note_configuration(values := revision.config or {}, ())
    async with lookup_server(kube) as server:
        options = replace(
            render_options(extension, extension.status, None, values),
            kube_version=cluster.version.removeprefix("v"),
            api_versions=cluster.api_versions,
            is_upgrade=True,
            lookup_server=server,
        )
        try:
            objects, *_ = await asyncio.to_thread(objects_of, files, options, extension.spec.configuration, template)
        except InputError as error:
            raise InputError(kube.hide(str(error))) from None
    return split_hooks(objects)[0]


async def _create(manifest: Object, values: Object | None, present: ClusterExtension | None) -> None:
    async with open_kube() as kube:
        if values:
            held, own = await kube.get(Ref.of(values)), at(values, "metadata", "annotations", ADOPTED_FROM)
            if held and at(held, "metadata", "annotations", ADOPTED_FROM) != own:
                raise RejectedError(f"The {Ref.of(values)} exists and is not for this release. Choose another --name.")
        if not present:
            # So that nothing is left behind if admission refuses it.
            await kube.create(manifest, dry_run=True)
        if values:
            await kube.apply(values)
        if present:
            manifest["spec"].setdefault("config", None)
        await (kube.patch(Ref.of(manifest), manifest) if present else kube.create(manifest))
