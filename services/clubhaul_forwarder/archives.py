"""Write the history to a folder or a bucket, a stretch at a time, and trim the stretches that are safely there."""

import asyncio
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import obstore
import structlog
from obstore.store import LocalStore, S3Store

from clubhaul.bus.streams import EVENTS, first_sequence, history_id
from clubhaul.errors import InputError, UnreachableError
from clubhaul.runtime import Context
from clubhaul.runtime.archiving import Archiver
from clubhaul_forwarder.config import Archiving

_TIME = "%Y%m%dT%H%M%SZ"
_log = structlog.get_logger()


class Part(NamedTuple):
    """Its name holds all that must be remembered."""

    # The sequence number of its last message.
    last: int
    time: datetime
    history: str

    @property
    def name(self) -> str:
        return f"{self.time:{_TIME}}_{self.history}_{self.last}.zip"

    @classmethod
    def named(cls, name: str) -> "Part | None":
        found = re.fullmatch(r"(\d{8}T\d{6}Z)_([\w-]+)_(\d+)\.zip", name)
        return cls(int(found[3]), datetime.fromisoformat(found[1]), found[2]) if found else None


class Archives:
    def __init__(self, config: Archiving, context: Context) -> None:
        self._config, self._bus = config, context.bus
        self._archiver = Archiver(context.bus, context.kube, context.settings.system_namespace)
        try:
            self._store = LocalStore(config.to) if config.to.startswith("/") else _bucket(config)
        except (obstore.exceptions.BaseError, OSError, ValueError) as error:
            raise InputError(f"Archives cannot go to {config.to} ({_cause(error)}). Check archive.to.") from None

    async def keep(self) -> None:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                await self._keep(Path(scratch))
        except (obstore.exceptions.BaseError, OSError) as error:
            raise UnreachableError(f"Archives cannot be kept in {self._config.to}: {_cause(error)}") from None

    async def _keep(self, scratch: Path) -> None:
        stream, now = await self._bus.jetstream.stream_info(EVENTS), datetime.now(UTC)
        listed = (Part.named(item["path"]) for item in (await self._store.list_with_delimiter_async())["objects"])
        parts = sorted(part for part in listed if part and part.history == history_id(stream))
        after = parts[-1].last if parts else 0
        due = not parts or now - parts[-1].time >= timedelta(hours=self._config.every_hours)
        if due and after < stream.state.last_seq and await self._archiver.archive(file := scratch / "new", now, after):
            part = Part((await self._archiver.check(file, after)).sequence, now, history_id(stream))
            await self._store.put_async(part.name, file)
            _log.info("archived", to=part.name)
        if (days := self._config.trim_after_days) is not None:
            first = first_sequence(stream)
            old = [part for part in parts if part.last >= first and now - part.time >= timedelta(days)]
            if old:
                await self._archiver.verify(self._config.accept)
            for part in old:
                # What is checked is the stored copy.
                stored = await (await self._store.get_async(part.name)).bytes_async()
                await asyncio.to_thread((file := scratch / part.name).write_bytes, stored)
                await self._archiver.drop(await self._archiver.check(file))
                file.unlink()


def _bucket(config: Archiving) -> S3Store:
    # A bucket with Object Lock refuses an upload that has no checksum.
    given: Any = config.s3.model_dump(exclude_none=True) | {"checksum_algorithm": "SHA256"}
    plain = (config.s3.endpoint or "").startswith("http:")
    return S3Store.from_url(config.to, config=given, client_options={"allow_http": plain})


def _cause(error: Exception) -> str:
    """The lines that follow are a dump for developers."""
    return str(error).partition("\n")[0]
