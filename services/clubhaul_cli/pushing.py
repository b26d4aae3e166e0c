"""Push a folder as an image, with the user's own registry logins."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from clubhaul.sources.credentials import user_keychain
from clubhaul.sources.images import Images
from clubhaul.sources.settings import SourceSettings
from clubhaul_cli.output import Format, say, say_json


def push(folder: Path, names: list[str], ref: str, prefix: str, labels: Mapping[str, str], output: Format) -> None:
    async def run() -> str:
        async with Images(SourceSettings.from_environment(), user_keychain()) as images:
            return await images.push(folder, names, ref, prefix=prefix, labels=labels)

    pinned = asyncio.run(run())
    if output is Format.json:
        say_json({"ref": pinned, "files": len(names)})
    else:
        say(pinned)
