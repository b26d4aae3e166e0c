"""The images of a past time, from the events with which pivots started."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from clubhaul.api import ClusterExtension
from clubhaul.audit.history import Envelope
from clubhaul.audit.state import State, caveats
from clubhaul.cluster.revisions import LostRevisionError
from clubhaul.errors import ClubhaulError
from clubhaul.events.pivot import Images
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.cluster import open_kube
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.images.present import read_uses
from clubhaul_cli.images.uses import Survey, uses_of

_UNRECORDED = "The history has no record of its images at that time: that pivot is trimmed, lost, or from 0.1.0."


class Starts:
    """Of each extension, the start of the last completed pivot and of all that followed it."""

    def __init__(self) -> None:
        self._state = State()
        self._starts: dict[str, list[Envelope]] = {}

    def add(self, event: Envelope) -> None:
        self._state.add(event)
        starts = self._starts.setdefault(event.text("uid"), [])
        if event.topic == "pivot.started":
            starts.append(event)
        elif event.topic == "pivot.completed":
            starts[:] = [start for start in starts if start.data.get("revision") == event.data.get("revision")][-1:]

    def survey(self) -> Survey:
        survey = Survey()
        for name, standing in self._state.extensions.items():
            starts = self._starts[standing.uid]
            if standing.removed:
                continue
            if standing.version and standing.version not in (start.text("version") for start in starts):
                survey.unknown[name] = _UNRECORDED
            for start in starts:
                try:
                    survey.images += uses_of(name, start.text("version"), Images.model_validate(start.data["images"]))
                except (KeyError, ValidationError):
                    survey.unknown[name] = _UNRECORDED
        return survey


async def survey_past(at: datetime | None, export: Path | None, archives: Archives) -> Survey:
    starts, first, sequence = Starts(), None, 0
    async with open_history(export, archives) as history:
        async for entry in history.entries():
            sequence = sequence or entry.sequence
            if event := entry.event:
                first = first or event.time
                if at is None or event.time <= at:
                    starts.add(event)
    survey = starts.survey()
    survey.warnings += caveats(at, sequence, first, history.origin.time if export else None)
    if at and not export:
        try:
            await _fill_in(survey, at, first)
        except ClubhaulError as error:
            survey.warnings.append(f"The cluster was not asked for what the history lacks: {error}")
    return survey


async def _fill_in(survey: Survey, at: datetime, first: datetime | None) -> None:
    """A revision that has been installed since before that time tells what the history cannot."""
    told = {use.extension for use in survey.images} - set(survey.unknown)
    async with open_kube() as kube:
        for extension in await kube.read_all(ClusterExtension):
            name, status, created = extension.name, extension.status, extension.metadata.creation_timestamp
            if name in told or not (install := status.install):
                continue
            if created and created <= at and (not first or created < first.replace(microsecond=0)):
                survey.unknown[name] = _UNRECORDED
            later = [r for r in status.revisions if r.number > install.revision and r.started_at <= at]
            if name in survey.unknown and install.event.time and install.event.time <= at and not later:
                with suppress(LostRevisionError):
                    survey.images += await read_uses(kube, name, install)
                    del survey.unknown[name]
