"""Files in ConfigMaps, both ways."""

import base64
import gzip
import io
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, cast

from clubhaul.api.source import ConfigMapMount
from clubhaul.content import Folder, pack, size_of
from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.errors import InputError, about
from clubhaul.sources.archive import read_archive
from clubhaul.sources.limits import CHUNK
from clubhaul.sources.tree import Parts, Tree, split_path

# `kubectl apply` copies an object, as JSON, into an annotation of at most 256 KiB.
_MAX_DATA_BYTES = 240_000
_KEY = re.compile(r"(?!\.\.)[-._a-zA-Z0-9]{1,253}")


def _data(name: str, config_map: Object) -> dict[str, bytes]:
    if not config_map.get("immutable"):
        raise InputError(f"The ConfigMap {name} is not immutable. Set immutable: true on it.")
    text = {key: value.encode() for key, value in (config_map.get("data") or {}).items()}
    return text | {key: base64.b64decode(value) for key, value in (config_map.get("binaryData") or {}).items()}


async def fetch_config_maps(
    read: Callable[[str], Awaitable[Object]], mounts: Sequence[ConfigMapMount], tree: Tree
) -> None:
    owners: dict[Parts, str] = {}
    archives: dict[Parts, tuple[Path, str]] = {}

    def add(name: str, parts: Parts, size: int, chunks: Iterator[bytes]) -> None:
        if parts in owners:
            raise InputError(f"{'/'.join(parts)} is in both the ConfigMaps {owners[parts]} and {name}. Keep one.")
        owners[parts] = name
        tree.add_file(parts, size, chunks)

    def unpack(folder: Parts, path: Path, name: str) -> None:
        scratch = path.with_suffix(".files")
        scratch.mkdir()
        inner = Tree(scratch, tree.budget.fresh())
        with about(f"The archive that starts in the ConfigMap {name}"):
            read_archive(path, inner)
            files = inner.files()
        for parts, data in files:
            with data.open("rb") as file:
                add(name, folder + parts, data.stat().st_size, iter(partial(file.read, CHUNK), b""))

    for mount in mounts:
        name, folder = mount.config_map.name, split_path(mount.path or "")
        for key, data in sorted(_data(name, await read(name)).items()):
            tree.budget.download(len(data))
            if mount.archive:
                path, _ = archives.setdefault(folder, (tree.scratch / f"archive-{len(archives)}", name))
                with path.open("ab") as joined:
                    joined.write(data)
            else:
                add(name, (*folder, key), len(data), iter([data]))
    for folder, (path, name) in archives.items():
        await tree.budget.in_thread(partial(unpack, folder, path, name))


def _as_text(files: Folder, name: str) -> tuple[str, int] | None:
    """A file that a ConfigMap can hold readably, and the bytes that it takes."""
    if size_of(files, name) > _MAX_DATA_BYTES or not _KEY.fullmatch(name.rpartition("/")[2]):
        return None
    try:
        text = files[name].decode()
    except UnicodeDecodeError:
        return None
    # Go writes each of these as six characters.
    size = len(json.dumps([name, text])) + 5 * sum(map(text.count, "<>&"))
    return (text, size) if size <= _MAX_DATA_BYTES else None


def _groups(files: Folder) -> Iterator[tuple[str | None, Object]]:
    """The data of each ConfigMap with its folder, or with None for a piece of the archive."""
    rest = []
    for folder, names in groupby(sorted(files, key=lambda n: n.rpartition("/")), lambda n: n.rpartition("/")[0]):
        data: dict[str, str] = {}
        used = 0
        for name in names:
            if (found := _as_text(files, name)) is None:
                rest.append(name)
                continue
            if used + found[1] > _MAX_DATA_BYTES:
                yield folder, {"data": data}
                data, used = {}, 0
            data[name.rpartition("/")[2]] = found[0]
            used += found[1]
        if data:
            yield folder, {"data": data}
    if rest:
        packed = io.BytesIO()
        with gzip.GzipFile("", "wb", 9, packed, mtime=0) as compressed:
            pack(files.root, rest, cast(IO[bytes], compressed))
        encoded = base64.b64encode(packed.getvalue()).decode()
        for start in range(0, len(encoded), _MAX_DATA_BYTES):
            yield None, {"binaryData": {"piece": encoded[start : start + _MAX_DATA_BYTES]}}


def to_config_maps(files: Folder, stem: str, namespace: str) -> tuple[list[Object], list[ConfigMapMount]]:
    """Each is named after what it holds, so a new release repeats only those that changed."""
    objects: dict[str, Object] = {}
    mounts: list[Object] = []
    for folder, data in _groups(files):
        name = fit_name(stem, [folder, data])
        metadata = {"name": name, "namespace": namespace}
        objects[name] = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": True, **data}
        mounts.append(
            {"configMap": {"name": name}} | ({"archive": True} if folder is None else {"path": folder or None})
        )
    return list(objects.values()), [ConfigMapMount.model_validate(mount) for mount in mounts]
