"""Registries, with the user's own logins."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from clubhaul.errors import UnreachableError
from clubhaul.sources.credentials import user_keychain
from clubhaul.sources.images import Images
from clubhaul.sources.references import Reference, parse_reference
from clubhaul.sources.settings import SourceSettings


def open_images(settings: SourceSettings | None = None) -> Images:
    return Images(settings or SourceSettings.from_environment(), user_keychain())


def without_mirrors(settings: SourceSettings) -> SourceSettings:
    """For a registry that must be asked itself."""
    return settings.model_copy(update={"registry_mirrors": {}})


def present(refs: Iterable[str], settings: SourceSettings | None = None) -> dict[str, str]:
    """The pinned reference of each that exists, for those who are about to push there."""

    async def run() -> dict[str, str]:
        found = {}
        async with open_images(settings) as images:
            for ref in refs:
                # Some registries deny a repository that does not exist yet to those who ask only to pull.
                async with images.repository(ref, "pull,push") as repository:
                    if digest := await repository.find((image := parse_reference(ref)).version):
                        found[ref] = image.pinned(digest)
        return found

    try:
        return asyncio.run(run())
    except UnreachableError as error:
        raise UnreachableError(f"{error} To push without comparing what is there, add --overwrite.") from None


def push_folder(
    folder: Path,
    names: Iterable[str],
    ref: str,
    labels: Mapping[str, str],
    prefix: str = "",
    sign: Callable[[str], None] | None = None,
) -> str:
    """Returns the pinned reference."""

    async def run() -> str:
        async with open_images() as images:
            return await images.push(folder, names, ref, prefix=prefix, labels=labels, sign=sign)

    return asyncio.run(run())


def spell(image: Reference) -> str:
    return f"{image.host}/{image.repository}{'@' if image.is_pinned else ':'}{image.version}"
