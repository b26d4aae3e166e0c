"""A backup is a ZIP file.

backup.json     the format, and the cluster's objects in the order in which they are created
history.zip     an audit export
content/HEX     uploaded bundles, which no source could give again
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import msgspec

from clubhaul.api.ref import Ref
from clubhaul.documents import Object
from clubhaul.errors import InputError

FORMAT = 1
MANIFEST, HISTORY, CONTENT = "backup.json", "history.zip", "content/"
_MAX_MANIFEST_BYTES = 2**30


class Operator(msgspec.Struct):
    extension: Object
    # The Secrets of its revisions, and last its inventory.
    records: list[Object]
    # What its workloads ran.
    images: list[str]


class Backup(msgspec.Struct, rename="camel"):
    format: int
    time: datetime
    namespace: str
    # Namespaces, Secrets, ConfigMaps, policies, catalogs and Bundles.
    objects: list[Object]
    # Each after those that it needs.
    operators: list[Operator]
    signing_key: Object | None = None

    @property
    def secrets(self) -> list[str]:
        """What makes the file as secret as the cluster is."""
        held = ["the key that signs the history"] * bool(self.signing_key)
        held += (f"the {Ref.of(obj)}" for obj in self.objects if obj["kind"] == "Secret")
        return held + ["the revisions, with every value and Secret that the operators were installed with"] * any(
            operator.records for operator in self.operators
        )


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[Backup, zipfile.ZipFile]]:
    """All of it is checked first, so that a damaged file changes nothing."""
    advice = "Copy it again, or make one with `clubhaul backup`."
    with path.open("rb") as file:
        try:
            members = zipfile.ZipFile(file)
            if MANIFEST not in members.NameToInfo or HISTORY not in members.NameToInfo:
                raise InputError(f"{path} is not a backup. An audit export is restored by `clubhaul audit import`.")
            if members.getinfo(MANIFEST).file_size > _MAX_MANIFEST_BYTES:
                raise InputError(f"{path} lists more than {_MAX_MANIFEST_BYTES >> 30} GiB of objects. {advice}")
            if damaged := members.testzip():
                raise InputError(f"{path} is damaged, in {damaged}. {advice}")
            found = msgspec.json.decode(members.read(MANIFEST), type=dict)
            if found.get("format") != FORMAT:
                raise InputError(f"{path} is from a later release of Clubhaul. Upgrade the command line.")
            backup = msgspec.convert(found, Backup)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, msgspec.DecodeError):
            raise InputError(f"{path} is not a backup, or is truncated. {advice}") from None
        yield backup, members
