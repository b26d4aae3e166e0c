"""What may stand at the cursor, in the form that kubectl reads from its plugins. A slow cluster offers no names.

The words come as arguments, and the last is the one being typed. Each line of the answer is a candidate, with a tab
and its description if it has one. The last line says whether file names may stand there too.
"""

import os
import re
from collections.abc import Awaitable, Callable
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from typer._click.shell_completion import _resolve_context, _resolve_incomplete
from typer.core import TyperArgument, TyperCommand, TyperGroup

from clubhaul.api.names import api
from clubhaul.catalog import Catalog
from clubhaul.catalog.snapshot import decode_package, decode_snapshot
from clubhaul.digests import digest_of, short
from clubhaul.local.cache import cache_folder
from clubhaul_cli.help_text import summary_of

if TYPE_CHECKING:
    from clubhaul.kube import Kube
T = TypeVar("T")
_SECONDS = 5
_FILES_TOO, _NO_FILES = ":0", ":4"
# A catalog's names are other people's text, and a shell puts a candidate on the command line as it is.
_PLAIN = re.compile(r"[\w.@/+:=-]+", re.ASCII)
# Parameters, by their names in the commands' functions.
_EXTENSIONS = ("extension", "extensions", "decision")
_WANTS = ("want", "wants", "install", "package", "packages")


class _Remembered(msgspec.Struct):
    snapshot: str
    packages: list[str]


def extensions() -> list[str]:
    return _listed(lambda: api().extension[:2])


def namespaces() -> list[str]:
    return _listed(lambda: ("v1", "Namespace"))


def contexts() -> list[str]:
    from clubhaul.kube.kubeconfig import list_contexts

    return list(list_contexts().names)


def package_of(extension: str) -> str:
    from clubhaul.kube import Ref

    found = _ask(lambda kube: kube.get(Ref(*api().extension[:2], extension))) or {}
    return str(found["spec"]["source"]["catalog"]["packageName"])


def packages(sources: list[str]) -> list[str]:
    async def read(kube: "Kube") -> set[str]:
        return {name for each in (await _snapshots(kube)).items() for name in await _packages_in(*each)}

    return sorted({name for catalog in _local(sources) for name in catalog.packages} if sources else _ask(read))


def channels(package: str, sources: list[str]) -> list[str]:
    async def read(kube: "Kube") -> set[str]:
        from clubhaul_cli.connect.cluster import open_bus

        found: set[str] = set()
        async with open_bus() as bus:
            for snapshot in (await _snapshots(kube)).values():
                if index := decode_snapshot(await bus.store.get(snapshot)).packages.get(package):
                    found.update(decode_package(await bus.store.get(index)).channels)
        return found

    offered = (catalog.packages[package] for catalog in _local(sources) if package in catalog.packages)
    return sorted({name for each in offered for name in each.channels} if sources else _ask(read))


def _local(sources: list[str]) -> list[Catalog]:
    """An image is not pulled for this."""
    paths = (Path(source).expanduser() for source in sources)
    return [Catalog.load(path) for path in paths if path.exists()]


def _ask(question: Callable[["Kube"], Awaitable[T]]) -> T:
    import asyncio

    from clubhaul.kube import Kube

    async def ask() -> T:
        async with asyncio.timeout(_SECONDS), Kube.connect() as kube:
            return await question(kube)

    return asyncio.run(ask())


def _listed(kind: Callable[[], tuple[str, str]]) -> list[str]:
    """What a kind is called may be known only once the cluster has answered."""
    from clubhaul.kube import Ref

    return [obj["metadata"]["name"] for obj in _ask(lambda kube: kube.items(Ref(*kind()), metadata_only=True))]


async def _snapshots(kube: "Kube") -> dict[str, str]:
    from clubhaul.api import ClusterCatalog

    return {c.name: c.status.snapshot for c in await kube.read_all(ClusterCatalog) if c.offered and c.status.snapshot}


async def _packages_in(catalog: str, snapshot: str) -> list[str]:
    """Reaching NATS takes a port-forward, so the names are kept until the catalog changes."""
    file = cache_folder("package-names") / short(digest_of(catalog), 32)
    with suppress(OSError, msgspec.DecodeError):
        if (known := msgspec.json.decode(file.read_bytes(), type=_Remembered)).snapshot == snapshot:
            return known.packages
    from clubhaul.local.cache import write_atomically
    from clubhaul_cli.connect.cluster import open_bus

    async with open_bus() as bus:
        found = list(decode_snapshot(await bus.store.get(snapshot)).packages)
    write_atomically(file, msgspec.json.encode(_Remembered(snapshot, found)))
    return found


def print_candidates(root: TyperGroup, words: list[str]) -> None:
    found: dict[str, str] | None = {}
    typed = ""
    # Whatever is wrong with the line or the cluster, the command will say so when it is run.
    with Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere), suppress(Exception, KeyboardInterrupt):
        *before, typed = words or [""]
        ctx = _resolve_context(root, {}, "clubhaul", before)
        target, typed = _resolve_incomplete(ctx, before, typed)
        found = _candidates(ctx, target, typed)
    shown = [(word, text) for word, text in (found or {}).items() if word.startswith(typed) and _PLAIN.fullmatch(word)]
    for word, text in shown:
        print(f"{word}\t{text}".rstrip())
    print(_FILES_TOO if found is None or (not shown and typed.startswith((".", "/", "~"))) else _NO_FILES)


def _candidates(ctx: Any, target: Any, typed: str) -> dict[str, str] | None:
    """Each with its description. None where a path may stand."""
    if isinstance(target, TyperGroup | TyperCommand):
        group: Any = target
        if isinstance(target, TyperGroup) and not typed.startswith("-"):
            return {name: group.summary(name) for name in target.list_commands(ctx) if name.startswith(typed)}
        options = TyperCommand.shell_complete(group, ctx, typed)
        return {item.value: summary_of(item.help or "") for item in options}
    words = _values(ctx, target, typed)
    return None if words is None else dict.fromkeys(words, "")


def _values(ctx: Any, parameter: Any, typed: str) -> list[str] | None:
    if choices := getattr(parameter.type, "choices", None):
        return [str(getattr(choice, "value", choice)) for choice in choices]
    catalogs = list(ctx.params.get("catalog") or ())
    if parameter.name in _EXTENSIONS or (parameter.name == "name" and isinstance(parameter, TyperArgument)):
        return extensions()
    if parameter.name in _WANTS and not typed.startswith((".", "/", "~")):
        package, slash, _ = typed.partition("/")
        if slash:
            return [f"{package}/{channel}" for channel in channels(package, catalogs)] or None
        found = [name for name in packages(catalogs) if name.startswith(typed)]
        return None if not found and parameter.name in ("wants", "install") else found
    if parameter.name == "channel":
        # While an option lacks its value, the arguments stay unparsed.
        subject = re.split("[/@]", next(iter(ctx.args), None) or ctx.params.get("want") or ctx.params["name"])[0]
        return channels(subject if "want" in ctx.params else package_of(subject), catalogs)
    if parameter.name in ("namespace", "system_namespace"):
        return namespaces()
    if parameter.name == "context":
        return contexts()
    return [] if parameter.type.name.startswith(("int", "float")) or parameter.name in ("version", "timeout") else None
