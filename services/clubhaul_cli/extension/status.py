"""One row for each extension and catalog, as `clubhaul status` shows them."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import typer

from clubhaul.api import ClusterCatalog, ClusterExtension, state
from clubhaul.api.model import Resource
from clubhaul.api.state import hold_of, needs_attention
from clubhaul.documents import Object
from clubhaul.documents.text import one_line
from clubhaul.errors import UnreachableError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.kubeconfig import CONTEXT
from clubhaul.olm_v0.marks import ADOPTED_FROM
from clubhaul_cli.connect.cluster import open_kube, read_extension
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.connect.contexts import read_contexts, say_side_by_side
from clubhaul_cli.extension.served_apis import read_apis
from clubhaul_cli.output import Format, note, say, say_json, say_table

Overview = dict[str, list[Object]]
_KINDS: tuple[type[Resource], ...] = (ClusterExtension, ClusterCatalog)
# Changes that come together are shown together.
_GATHER_SECONDS = 0.2
# What needs a person also depends on how long something has lasted.
_REFRESH_SECONDS = 10
_RETRY_SECONDS = 2


async def read_overview(only: Sequence[str] = ()) -> dict[str, list[Object]]:
    async with open_kube() as kube:
        # Among several clusters, it is no mistake that one lacks an extension.
        if only and not several_contexts().names:
            extensions = [await read_extension(kube, name) for name in dict.fromkeys(only)]
        else:
            extensions = [found for found in await kube.read_all(ClusterExtension) if not only or found.name in only]
        return overview_of(extensions, await kube.read_all(ClusterCatalog))


def overview_of(extensions: list[ClusterExtension], catalogs: list[ClusterCatalog]) -> dict[str, list[Object]]:
    return {
        "extensions": [_extension(extension) for extension in extensions],
        "catalogs": [_catalog(catalog) for catalog in catalogs],
        "attention": msgspec.to_builtins(needs_attention(extensions, catalogs, CONTEXT.get())),
    }


def versions_of(overview: dict[str, list[Object]]) -> dict[str, str]:
    """Each extension in a few words, as `1.0.0 -> 1.1.0 (approval)`."""
    cells = {}
    for row in overview["extensions"]:
        versions = dict.fromkeys([row["installed"] or "none", *filter(None, [row["decided"]])])
        kinds = dict.fromkeys(c["kind"] for c in overview["attention"] if c["name"] == row["name"])
        kinds.pop("catalog", None)
        cells[row["name"]] = " -> ".join(versions) + (f" ({', '.join(kinds)})" if kinds else "")
    return cells


def _extension(extension: ClusterExtension) -> Object:
    status, ready = extension.status, extension.status.condition("Ready")
    current = ready if ready and ready.observed_generation == extension.metadata.generation else None
    target = status.resolution.target if status.resolution else None
    return {
        "name": extension.name,
        "namespace": extension.spec.namespace,
        "scope": describe_scope(status.scope.components, status.scope.namespaces) if status.scope else None,
        "installed": status.install.bundle.version if status.install else None,
        "decided": target.version if target else None,
        "ready": current is not None and current.status == "True",
        "message": current.message if current else "Waiting for a decision on its spec.",
        "clusterPermissions": (status.scope.cluster_permissions if status.scope else None) or [],
        "newest": state.newest(status) or None,
        "adoptedFrom": extension.metadata.annotations.get(ADOPTED_FROM),
    } | hold_of(extension)


def describe_scope(components: str, namespaces: list[str] | None) -> str:
    where = "cluster" if namespaces is None else ",".join(namespaces) or "idle"
    return {"APIs": "APIs", "Controller": f"Controller:{where}"}.get(components, where)


def _catalog(catalog: ClusterCatalog) -> Object:
    progress = catalog.status.condition("Progressing")
    return {
        "name": catalog.name,
        "priority": catalog.spec.priority,
        "packages": catalog.status.packages,
        "serving": catalog.status.is_true("Serving"),
        "message": progress.message if progress else "Waiting for the catalog-watcher.",
    }


# Too long for a column, so they follow the tables.
_REMARKS = ("clusterPermissions", "newest", "adoptedFrom", "waitingFor", "opensAt", "hold", "approvalProblem")


def show_status(apis: bool, output: Format, only: Sequence[str] = ()) -> None:
    read = _read_apis if apis else partial(read_overview, only)
    if names := several_contexts().names:
        answers = asyncio.run(read_contexts(names, read))
        if output == Format.json:
            say_json(answers.to_object(dict))
        else:
            say_side_by_side("API" if apis else "EXTENSION", answers, _api_versions if apis else versions_of)
            found = [(name, c) for name, overview in answers.read.items() for c in overview.get("attention", ())]
            say_attention([c | {"name": f"{name}: {c['name']}"} for name, c in found if c["level"] != "notice"])
            answers.note_failures()
        raise typer.Exit(1 if answers.failed else 0)
    overview = asyncio.run(read())
    if output == Format.json:
        say_json(overview)
    elif apis:
        _say_apis(overview["apis"])
    else:
        say_overview(overview)


async def _read_apis() -> dict[str, list[Object]]:
    return {"apis": await read_apis()}


def _api_versions(overview: dict[str, list[Object]]) -> dict[str, str]:
    return {api["api"]: ",".join(api["versions"]) or "-" for api in overview["apis"]}


def say_attention(concerns: list[Object]) -> None:
    if concerns:
        say()
    for concern in concerns:
        advice = "" if f"`{concern['command']}`" in concern["message"] else f"\nRun `{concern['command']}`."
        text = f"{concern['name']} ({concern['kind']}): {concern['message']}{advice * (concern['level'] != 'notice')}"
        say(text.replace("\n", "\n  "))


def say_overview(overview: dict[str, list[Object]]) -> None:
    for place, section in enumerate(("extensions", "catalogs")):
        if place:
            say()
        if rows := overview[section]:
            columns = [key for key in rows[0] if key not in _REMARKS]
            headers = [section[:-1].upper(), *(key.upper() for key in columns[1:])]
            say_table(headers, [[_cell(row[key]) for key in columns] for row in rows])
        else:
            say(f"No {section}.")
    say_attention(overview["attention"])
    for row in overview["extensions"]:
        if row["adoptedFrom"]:
            say(f"\n{row['name']} came from the Subscription {row['adoptedFrom']}.")
        if row["clusterPermissions"]:
            say("\n  ".join([f"\n{row['name']} is scoped, and still has cluster-wide:", *row["clusterPermissions"]]))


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


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else str(value).partition("\n")[0]


def _where(namespaces: list[str] | None) -> str:
    return "(all)" if namespaces is None else ",".join(namespaces) or "(none)"


def watch_status(output: Format, only: Sequence[str] = ()) -> None:
    asyncio.run(_watch(output, only))


def changed_lines(before: Overview, after: Overview) -> Iterator[str]:
    for section, describe in (("extensions", _extension_line), ("catalogs", _catalog_line)):
        old, new = ({row["name"]: describe(row) for row in overview[section]} for overview in (before, after))
        for name in sorted(old | new):
            if old.get(name) != new.get(name):
                yield one_line(f"{section[:-1]} {name}: {new.get(name, 'removed')}")


def _extension_line(row: Object) -> str:
    versions = " -> ".join(dict.fromkeys([row["installed"] or "none", *filter(None, [row["decided"]])]))
    return f"{versions}, {'ready' if row['ready'] else 'not ready'}. {row['message']}"


def _catalog_line(row: Object) -> str:
    return f"{'serving' if row['serving'] else 'not serving'}. {row['message']}"


async def _watch(output: Format, only: Sequence[str]) -> None:
    shown: Overview | None = None
    lost = False
    async with open_kube() as kube:
        for name in only:
            await read_extension(kube, name)
        while True:
            try:
                async for overview in _overviews(kube, only):
                    if lost:
                        note("The cluster answers again.")
                    _show(shown, overview, output)
                    shown, lost = overview, False
            except (UnreachableError, KubeError) as error:
                status = error.status if isinstance(error, KubeError) else 503
                if shown is None or (status < 500 and status not in (410, 429) and not lost):
                    raise
                if status != 410 and not lost:
                    lost = True
                    note(f"warning: {error} What is shown may be out of date until it answers again.")
                await asyncio.sleep(_RETRY_SECONDS)


def _show(before: Overview | None, after: Overview, output: Format) -> None:
    if before == after:
        return
    if output is Format.json:
        say_json(after, one_line=True)
    elif before is None:
        say_overview(after)
        say()
    else:
        for line in changed_lines(before, after):
            say(f"{time.strftime('%H:%M:%S')}  {line}")
        known = {(concern["name"], concern["kind"]) for concern in before["attention"]}
        say_attention([concern for concern in after["attention"] if (concern["name"], concern["kind"]) not in known])


async def _overviews(kube: Kube, only: Sequence[str]) -> AsyncIterator[Overview]:
    """Ends only with an error. An Informer would hide that."""
    held: list[dict[str, Any]] = [{} for _ in _KINDS]
    changed, versions = asyncio.Event(), []

    async def follow(kind: type[Resource], objects: dict[str, Any], version: str) -> None:
        while True:
            async for change, obj in kube.watch(Ref.to(kind), version):
                version = obj["metadata"]["resourceVersion"]
                if change == "DELETED":
                    objects.pop(obj["metadata"]["name"], None)
                elif change != "BOOKMARK":
                    objects[obj["metadata"]["name"]] = kind.model_validate(obj)
                changed.set()

    for kind, objects in zip(_KINDS, held, strict=True):
        pages = [page async for page in kube.pages(Ref.to(kind))]
        objects |= {obj["metadata"]["name"]: kind.model_validate(obj) for page in pages for obj in page["items"]}
        versions.append(pages[-1]["metadata"]["resourceVersion"])
    tasks = [asyncio.create_task(follow(*each)) for each in zip(_KINDS, held, versions, strict=True)]
    for task in tasks:
        task.add_done_callback(lambda _: changed.set())
    try:
        while True:
            changed.clear()
            for task in filter(asyncio.Task.done, tasks):
                task.result()
            extensions, catalogs = ([objects[name] for name in sorted(objects)] for objects in held)
            yield overview_of([found for found in extensions if not only or found.name in only], catalogs)
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _REFRESH_SECONDS)
            await asyncio.sleep(_GATHER_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
