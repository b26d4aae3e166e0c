"""The user's cache. Any of it can be deleted while no command runs."""

import os
from pathlib import Path
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.sources.references import DIGEST
from clubhaul_cli.output import progress



def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "clubhaul", name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder




def remember(path: Path, data: bytes) -> None:
    """Write a file that other runs may be reading."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(data)
    partial.replace(path)


