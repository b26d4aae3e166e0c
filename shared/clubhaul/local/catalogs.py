"""A catalog that a user names: a file, a folder, an image or a chart repository."""

import contextlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from clubhaul.catalog import Catalog
from clubhaul.documents.text import nearest_names, one_of, shown, without_login
from clubhaul.errors import InputError
from clubhaul.reporter import Reporter

if TYPE_CHECKING:
    from clubhaul.sources.settings import SourceSettings
# With a host and a tag or digest, so that a mistyped path is never looked for on the network.
_IMAGE = re.compile(r"(?:docker://)?((?:localhost|[\w\[][^/]*[.:][^/]*)/.*:[^/]+)")


@contextlib.contextmanager
def opened(source: str, reporter: Reporter, settings: "SourceSettings | None" = None) -> Iterator[Path]:
    """The catalog on disk. Of an image, only the catalog's folder is unpacked."""
    if source and Path(source).exists():
        yield Path(source)
        return
    if not (image := image_in(source)) and not is_repository(source):
        raise InputError(
            f"{without_login(source)} does not exist.{_beside(Path(source))} "
            "Name a catalog file or folder, an image as host/name:tag, or the URL of a chart repository."
        )
    import asyncio

    with tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        if image:
            reporter.note(f"Pulling {without_login(image)}")
            asyncio.run(_pull(image, Path(scratch, "catalog"), settings))
        else:
            from clubhaul.local.charts import write_repository

            reporter.note(f"Reading {shown(source)}")
            for problem in write_repository(source, Path(scratch, "catalog"))[:5]:
                reporter.warn(problem)
        yield Path(scratch, "catalog")


def _beside(path: Path) -> str:
    with contextlib.suppress(OSError):
        close = nearest_names(path.name, (found.name for found in islice(path.parent.iterdir(), 10_000)))
        return one_of([str(path.parent / name) for name in close])
    return ""


def load_opened(source: str, path: Path, reporter: Reporter, priority: int = 0) -> Catalog:
    """A catalog is named after its file, folder or image."""
    name = None if Path(source).exists() else last_name(source)
    catalog = Catalog.load(path, name=name, priority=priority)
    for problem in catalog.problems[:5]:
        reporter.warn(problem)
    return catalog


def last_name(address: str) -> str:
    return re.split("[@?]", address)[0].removesuffix("/index.yaml").rstrip("/").rpartition("/")[2].partition(":")[0]


def load_catalog(source: str, reporter: Reporter, priority: int = 0) -> Catalog:
    with opened(source, reporter) as path:
        return load_opened(source, path, reporter, priority)


def blame_unread_files(catalogs: Sequence[Catalog], packages: Iterable[str]) -> None:
    """A package that is missing may be in a file that could not be read. That is unusable input, and not a no."""
    unread = [problem for catalog in catalogs for problem in catalog.unread]
    if unread and (absent := [name for name in packages if not any(name in c.packages for c in catalogs)]):
        raise InputError(f"{absent[0]} was not found, and may be in what could not be read. {unread[0]}")


async def _pull(ref: str, target: Path, settings: "SourceSettings | None") -> None:
    from clubhaul.local.registry import open_images
    from clubhaul.sources.images import CATALOG_LABEL

    async with open_images(settings) as images:
        await images.pull(ref, target, folder_label=CATALOG_LABEL)


def is_repository(argument: str) -> bool:
    return argument.startswith(("https://", "http://", "oci://"))


def image_in(argument: str) -> str:
    """The image that an argument names, or nothing."""
    return found[1] if (found := _IMAGE.fullmatch(argument)) and not is_repository(argument) else ""
