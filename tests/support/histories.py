"""Stored exports, copies of them to tamper with, and a NATS of a test's own."""

import asyncio
import copy
import json
import os
import subprocess
import tempfile
import zipfile
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path

from msgspec.structs import replace
from pydantic import ValidationError

from clubhaul.audit.archive import Archive, write_archive
from clubhaul.audit.checkpoint import PAGE_MARKS, Checkpoint, Mark, Page, fingerprint
from clubhaul.audit.history import Entry, History, MissingInputError
from clubhaul.audit.signing import SigningKey
from clubhaul.bus.history import StreamHistory
from clubhaul.digests import canonical, digest
from clubhaul.events import Event, subject_token
from clubhaul_dev.programs import debian_program
from tests.support.data import ROOT
from tests.support.waiting import eventually

RELEASES = sorted((ROOT / "tests/releases").glob("*/"))
EXPORT = ROOT / "tests/releases/0.1.0/history.zip"
SIGNED_EXPORT = ROOT / "tests/releases/0.2.0/history.zip"
KEY = SigningKey.generate()


def address(event):
    topic = event["type"].removeprefix("dev.clubhaul.").removesuffix(".v1")
    return f"clubhaul.v1.{topic}.{subject_token(event['subject'])}"


def stored(item):
    return item if isinstance(item, tuple) else (address(item), canonical(item))


class Copy(History):
    """A history whose `log` is a list of events as plain data, or of (subject, bytes)."""

    def __init__(self, origin, log, objects):
        self.origin, self.log, self.objects = origin, log, objects

    @classmethod
    def of(cls, path=EXPORT):
        async def read():
            with Archive.open(path) as archive:
                objects = {name: await archive.content(name) for name in archive.digests()}
                return cls(archive.origin, [entry.whole() async for entry in archive.entries()], objects)

        return asyncio.run(read())

    async def entries(self, *, name="", topic="", after=0):
        assert (name, topic) == ("", "")
        for sequence, item in enumerate(self.log[after:], after + 1):
            yield Entry.read(sequence, *stored(item))

    async def content(self, name):
        if name not in self.objects:
            raise MissingInputError(name)
        return self.objects[name]

    def find(self, topic, subject=None):
        found = [event for event in self.log if event["type"] == f"dev.clubhaul.{topic}.v1"]
        return [event for event in found if subject in (None, event["subject"])]

    @property
    def decisions(self):
        return self.find("resolution.decided")

    def save(self, path):
        with path.open("wb") as file:
            asyncio.run(write_archive(self, file))
        return path


_original = cache(Copy.of)


def signed(key=KEY, log=None, **fields):
    """The history of 0.1.0, as if it had been signed, in pages of ten."""
    original = _original()
    history = Copy(original.origin, copy.deepcopy(log or original.log), dict(original.objects))
    return sign(history, key, 10, **fields)


def sign(history, key=KEY, page_marks=PAGE_MARKS, **fields):
    checkpoint = Checkpoint(history.origin.history, history.origin.time, **fields)
    for sequence, event in enumerate(history.log, 1):
        if len((page := checkpoint.page).marks) == page_marks:
            history.objects[name := digest(canonical(page))] = canonical(page)
            checkpoint = replace(checkpoint, page=Page(page.end, name))
        seconds = int(datetime.fromisoformat(event["time"]).timestamp())
        checkpoint = checkpoint.extended(Mark(fingerprint(*stored(event)), seconds), sequence)
    return with_checkpoint(history, key.sign(checkpoint))


def with_checkpoint(history, checkpoint):
    anchor = history.origin.anchor
    history.origin = replace(history.origin, anchor=anchor.with_head(replace(anchor.heads[-1], checkpoint=checkpoint)))
    return history


def members_of(export):
    with zipfile.ZipFile(export) as source:
        return {name: source.read(name) for name in source.namelist()}


def repacked(path, change, export=EXPORT):
    """`change` edits the members, by name."""
    change(members := members_of(export))
    with zipfile.ZipFile(path, "w") as packed:
        for name, data in members.items():
            packed.writestr(name, data)
    return path


def leaves(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
    return [path] if items is None else [leaf for key, item in items for leaf in leaves(item, (*path, key))]


@contextmanager
def nats_server(folder, program=None, **config):
    """Yields its address, as host:port."""
    folder.mkdir(exist_ok=True)
    config = {"listen": "127.0.0.1:-1", "ports_file_dir": str(folder)} | config
    config["jetstream"] = {"store_dir": str(folder)} | config.get("jetstream", {})
    (folder / "nats.conf").write_text(json.dumps(config, indent=1))
    command = [program or debian_program("nats-server", "usr/sbin/nats-server"), "--config", folder / "nats.conf"]
    with (folder / "nats.log").open("w") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            ports = folder / f"nats-server_{server.pid}.ports"
            eventually(lambda: ports.exists() and ports.read_text(), 30, (folder / "nats.log").read_text)
            yield json.loads(ports.read_text())["nats"][0].partition("//")[2]
        finally:
            server.terminate()


@contextmanager
def printing(folder, *command, env):
    """Run a program that does not end. Yields a function that waits until it has printed so many lines."""
    with tempfile.NamedTemporaryFile("w", dir=folder) as sink:

        def lines(count, seconds=90):
            def read():
                found = Path(sink.name).read_text().split("\n")[:-1]
                assert process.poll() is None, f"{command} exited {process.returncode}"
                return len(found) >= count and found

            return eventually(read, seconds, Path(sink.name).read_text)

        with subprocess.Popen(command, env=os.environ | env, stdout=sink) as process:
            try:
                yield lines
            finally:
                process.terminate()


async def read_history(bus):
    """Yield each stored event with its sequence number, or None for a message that is no event."""
    async for entry in (await StreamHistory.open(bus)).entries():
        try:
            event = Event.model_validate_json(entry.body)
        except ValidationError:
            event = None
        yield entry.sequence, event
