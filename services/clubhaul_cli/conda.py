"""Programs from conda-forge, fetched once into the user's cache."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from clubhaul.errors import ClubhaulError
from clubhaul.local.cache import cache_folder
from clubhaul_cli.output import note


def conda_programs(name: str, *packages: str) -> Path:
    """Install packages from conda-forge once, under `name`, and return the folder of their programs."""
    with cached_folder(name) as (folder, complete):
        if not complete:
            note(f"Fetching {', '.join(packages)} from conda-forge into {folder} (once)")
            try:
                asyncio.run(_install(folder, packages))
            except Exception as error:
                raise ClubhaulError(f"Fetching from conda-forge failed: {error}. Check the network.") from None
    return folder / "bin"


def conda_program(name: str, package: str, folder: str) -> str:
    """One program, from the PATH or else from conda-forge."""
    if found := shutil.which(name):
        return found
    if not find_spec("rattler"):
        raise ClubhaulError(
            f"This needs {name}, which the image lacks. Put it on the PATH, or install Clubhaul with pip."
        )
    try:
        return str(conda_programs(folder, package) / name)
    except ClubhaulError as error:
        raise ClubhaulError(f"This needs {name}. {error} Or put {name} on the PATH.") from None


async def _install(folder: Path, packages: tuple[str, ...]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=folder, show_progress=os.isatty(2))


@contextmanager
def cached_folder(name: str) -> Iterator[tuple[Path, bool]]:
    """A cache folder under a lock, and whether an earlier fetch into it finished."""
    root = cache_folder("programs")
    folder = root / name
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        complete = (folder / ".complete").exists()
        if not complete:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        yield folder, complete
        (folder / ".complete").touch()
