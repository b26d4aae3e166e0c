"""What `clubhaul status` prints: a row for each extension and catalog, and with `--watch` a line for each change."""

import asyncio
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
import structlog
import typer

from clubhaul.api import ClusterCatalog, ClusterExtension, state
from clubhaul.api.model import Resource
from clubhaul.api.names import CONTEXT
from clubhaul.api.rollout import Scope
from clubhaul.cluster.served_apis import apis_of
from clubhaul.cluster.state import read_foreign
from clubhaul.documents import Object
from clubhaul.documents.text import one_line
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.informer import Informer
from clubhaul.kube.wait import is_outage
from clubhaul.runtime.liveness import read_services
from clubhaul.takeover.marks import ADOPTED_FROM, Source
from clubhaul_cli.connect.cluster import open_kube, read_extension, system_namespace
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.connect.contexts import read_contexts, say_side_by_side
from clubhaul_cli.output import Format, note, say, say_json, say_table

R = TypeVar("R", bound=Resource)
Overview = dict[str, list[Object]]
# The other fields of a row are too long for a column.
_COLUMNS = {
    "extensions": ("namespace", "scope", "installed", "decided", "ready", "message"),
    "catalogs": ("priority", "packages", "serving", "message"),
}
# Changes that come together are shown together.
_GATHER_SECONDS = 0.2
# A Lease runs out without any change that a watch would tell of.
_LEASE_SECONDS = 5


def overview_of(
    extensions: Sequence[ClusterExtension], catalogs: Sequence[ClusterCatalog], services: state.Services = state.AT_WORK
) -> Overview:
    return {
        "extensions": [_extension_row(extension, services) for extension in extensions],
        "catalogs": [_catalog_row(catalog, services) for catalog in catalogs],
        "attention": msgspec.to_builtins(state.needs_attention(extensions, catalogs, CONTEXT.get(), services)),
    }


def _extension_row(extension: ClusterExtension, services: state.Services) -> Object:
    status, health = extension.status, state.health_of(extension, services)
    known = health.state != "unknown"
    target = status.resolution.target if status.resolution else None
    return {
        "name": extension.name,
        "namespace": extension.spec.namespace,
        "scope": describe_scope(status.scope) if status.scope else None,
        "installed": status.install.bundle.version if status.install else None,
        "decided": target.version if target else None,
        "health": health.state,
        "ready": state.is_ready(extension) if known else None,
        "message": state.ready_message(extension) if known else health.detail,
        "clusterPermissions": (status.scope.cluster_permissions if status.scope else None) or [],
        "newest": state.newest(status) or None,
        "adoptedFrom": extension.metadata.annotations.get(ADOPTED_FROM),
    } | state.hold_of(extension).to_object()


def _catalog_row(catalog: ClusterCatalog, services: state.Services) -> Object:
    health = state.catalog_health(catalog, services)
    known, message = health.state != "unknown", state.progress_message(catalog.status)
    return {
        "name": catalog.name,
        "priority": catalog.spec.priority,
        "packages": catalog.status.packages,
        "serving": state.is_serving(catalog) if known else None,
        "message": (message or "Waiting for the catalog-watcher.") if known else health.detail,
    }


def describe_scope(scope: Scope) -> str:
    where = "cluster" if scope.namespaces is None else ",".join(scope.namespaces) or "idle"
    return {"APIs": "APIs", "Controller": f"Controller:{where}"}.get(scope.components, where)


def _versions(row: Object) -> str:
    return " -> ".join(dict.fromkeys([row["installed"] or "none", *filter(None, [row["decided"]])]))


def versions_of(overview: Overview) -> dict[str, str]:
    """Each extension in a few words, as `1.0.0 -> 1.1.0 (approval)`."""
    cells, concerns = {}, msgspec.convert(overview["attention"], list[state.Concern])
    for row in overview["extensions"]:
        own = (concern.kind for concern in concerns if concern.is_about_extension and concern.name == row["name"])
        kinds = dict.fromkeys([*["unknown"] * (row["ready"] is None), *own])
        cells[row["name"]] = _versions(row) + (f" ({', '.join(kinds)})" if kinds else "")
    return cells


def show_status(apis: bool, output: Format, only: Sequence[str]) -> None:
    read = _read_apis if apis else partial(_read_overview, only)
    if names := several_contexts().names:
        answers = asyncio.run(read_contexts(names, read))
        if output == Format.json:
            say_json(answers.to_object(dict))
        else:
            say_side_by_side("API" if apis else "EXTENSION", answers, _api_versions if apis else versions_of)
            found = [(name, c) for name, overview in answers.read.items() for c in overview.get("attention", ())]
            _say_attention([c | {"name": f"{name}: {c['name']}"} for name, c in found if c["level"] != "notice"])
            answers.note_failures()
        raise typer.Exit(1 if answers.failed else 0)
    overview = asyncio.run(read())
    if output == Format.json:
        say_json(overview)
    elif apis:
        _say_apis(overview["apis"])
    else:
        _say_overview(overview, only)


async def _read_overview(only: Sequence[str]) -> Overview:
    async with open_kube() as kube:
        # Among several clusters, it is no mistake that one lacks an extension.
        if only and not several_contexts().names:
            extensions = [await read_extension(kube, name) for name in dict.fromkeys(only)]
        else:
            extensions = [found for found in await kube.read_all(ClusterExtension) if not only or found.name in only]
        catalogs = await _catalogs(kube, only)
        return overview_of(extensions, catalogs or (), await read_services(kube, system_namespace()))


async def _catalogs(kube: Kube, only: Sequence[str]) -> list[ClusterCatalog] | None:
    """None for one who asks about some extensions, and has rights on those alone."""
    try:
        return await kube.read_all(ClusterCatalog)
    except KubeError as error:
        if error.status != 403 or not only:
            raise
        return None


def _say_overview(overview: Overview, only: Sequence[str]) -> None:
    for place, (section, columns) in enumerate(_COLUMNS.items()):
        if place and only and not overview[section]:
            continue
        if place:
            say()
        if rows := overview[section]:
            headers = [title.upper() for title in (section.removesuffix("s"), *columns)]
            say_table(headers, [[_cell(key, row[key]) for key in ("name", *columns)] for row in rows])
        else:
            say(f"No {section}.")
    _say_attention(overview["attention"])
    for row in overview["extensions"]:
        if row["adoptedFrom"]:
            say(f"\n{row['name']} came from the {Source.of({ADOPTED_FROM: row['adoptedFrom']})}.")
        if row["clusterPermissions"]:
            say("\n  ".join([f"\n{row['name']} is scoped, and still has cluster-wide:", *row["clusterPermissions"]]))


def _cell(key: str, value: object) -> str:
    if key in ("ready", "serving"):
        return "unknown" if value is None else "yes" if value else "no"
    return "-" if value is None else str(value).partition("\n")[0]


def _say_attention(concerns: list[Object]) -> None:
    if concerns:
        say()
    for concern in concerns:
        advice = "" if f"`{concern['command']}`" in concern["message"] else f"\nRun `{concern['command']}`."
        text = f"{concern['name']} ({concern['kind']}): {concern['message']}{advice * (concern['level'] != 'notice')}"
        say(text.replace("\n", "\n  "))


async def _read_apis() -> Overview:
    async with open_kube() as kube:
        extensions = await kube.read_all(ClusterExtension)
        try:
            foreign = await read_foreign(kube)
        except KubeError as error:
            if error.status != 403:
                raise
            note(f"OLM's operators are left out. {error}")
            foreign = []
    return {"apis": apis_of(extensions, foreign)}


def _api_versions(overview: Overview) -> dict[str, str]:
    return {api["api"]: ",".join(api["versions"]) or "-" for api in overview["apis"]}


def _say_apis(apis: list[Object]) -> None:
    if not apis:
        say("No installed operator provides an API.")
        return
    rows = []
    for api in apis:
        defined = [api["api"], ",".join(api["versions"]) or "-", ", ".join(map(_who, api["definedBy"])) or "-"]
        controllers = [[_who(found), _where(found["namespaces"])] for found in api["controllers"]]
        rows += [defined + controller for controller in controllers or [["-", "-"]]]
    say_table(["API", "VERSIONS", "DEFINED BY", "CONTROLLER", "NAMESPACES"], rows)


def _who(found: Object) -> str:
    return f"{found['name']} {found['version'] if found['manager'] == 'Clubhaul' else '(' + found['manager'] + ')'}"


def _where(namespaces: list[str] | None) -> str:
    return "(all)" if namespaces is None else ",".join(namespaces) or "(none)"


def watch_status(output: Format, only: Sequence[str]) -> None:
    # An informer logs each retry, and the command tells of an outage once.
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    asyncio.run(_watch(output, only))


async def _watch(output: Format, only: Sequence[str]) -> None:
    shown: Overview | None = None
    changed, lost = asyncio.Event(), False
    async with open_kube() as kube:
        for name in only:
            await read_extension(kube, name)
        extensions = [
            Informer(kube, Ref.to(ClusterExtension, name), ClusterExtension.trimmed, lambda *_: changed.set())
            for name in dict.fromkeys(only or [""])
        ]
        catalogs = Informer(kube, Ref.to(ClusterCatalog), ClusterCatalog.trimmed, lambda *_: changed.set())
        informers: list[Informer[Any]] = [
            *extensions,
            *([] if only and await _catalogs(kube, only) is None else [catalogs]),
        ]
        services = await read_services(kube, system_namespace())

        async def follow_services() -> None:
            nonlocal services
            while True:
                await asyncio.sleep(_LEASE_SECONDS)
                # The informers tell of an outage.
                with suppress(ClubhaulError):
                    services = await read_services(kube, system_namespace())
                    changed.set()

        running = asyncio.gather(*(informer.run() for informer in informers), follow_services())
        try:
            while True:
                await asyncio.sleep(_GATHER_SECONDS)
                error = next((informer.error for informer in informers if informer.error), None)
                if error and not lost:
                    if shown is None or not is_outage(error):
                        raise error
                    note(f"warning: {error} What is shown may be out of date until it answers again.")
                elif lost and not error:
                    note("The cluster answers again.")
                lost = error is not None
                if not any(informer.listing for informer in informers) and (shown is None or changed.is_set()):
                    changed.clear()
                    found = _sorted(each for informer in extensions for each in informer.items.values())
                    overview = overview_of(found, _sorted(catalogs.items.values()), services)
                    _say_changes(shown, overview, output, only)
                    shown = overview
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)


def _sorted(resources: Iterable[R]) -> list[R]:
    return sorted(resources, key=lambda found: found.name)


def _say_changes(before: Overview | None, after: Overview, output: Format, only: Sequence[str]) -> None:
    if before == after:
        return
    if output is Format.json:
        say_json(after, one_line=True)
    elif before is None:
        _say_overview(after, only)
        say()
    else:
        for line in changed_lines(before, after):
            say(f"{time.strftime('%H:%M:%S')}  {line}")
        known = {(concern["name"], concern["kind"]) for concern in before["attention"]}
        _say_attention([concern for concern in after["attention"] if (concern["name"], concern["kind"]) not in known])


def changed_lines(before: Overview, after: Overview) -> Iterator[str]:
    for section, describe in (("extensions", _extension_line), ("catalogs", _catalog_line)):
        old, new = ({row["name"]: describe(row) for row in overview[section]} for overview in (before, after))
        for name in sorted(old | new):
            if old.get(name) != new.get(name):
                yield one_line(f"{section[:-1]} {name}: {new.get(name, 'removed')}")


def _extension_line(row: Object) -> str:
    return f"{_versions(row)}, {_word(row, 'ready')}. {row['message']}"


def _catalog_line(row: Object) -> str:
    return f"{_word(row, 'serving')}. {row['message']}"


def _word(row: Object, key: str) -> str:
    return "unknown" if row[key] is None else key if row[key] else f"not {key}"
