"""One decision, with its causes and effects."""

from pathlib import Path

import msgspec

from clubhaul.audit.describe import approval_in, changed_by, describe_inputs, line, root_cause
from clubhaul.audit.history import MissingInputError
from clubhaul.audit.inputs import Inputs
from clubhaul.audit.story import find_decision, tell
from clubhaul.documents.times import show_time
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import Format, say, say_json


async def show_decision(wanted: str, export: Path | None, output: Format, archives: Archives = None) -> None:
    async with open_history(export, archives) as history:
        entry = await find_decision(history, wanted)
        event, story, inputs = entry.event, await tell(history, entry), Inputs(history)
        assert event
        recorded = None
        try:
            recorded = msgspec.json.decode(await inputs.recorded(event))
            rows = describe_inputs(await inputs.request(event))
        except (MissingInputError, msgspec.DecodeError) as error:
            rows = [("unknown", str(error))]
    if output == Format.json:
        causes, effects = ([found.whole() for found in part] for part in (story.causes, story.effects))
        say_json(
            {"decision": entry.whole(), "inputs": recorded, "causes": causes, "root": story.root, "effects": effects}
        )
        return
    say(f"Decision {event.id}")
    say(f"for {event.subject}, generation {event.data.get('generation')}, at {show_time(event.time)}")
    if manager := changed_by(event):
        say(f"The spec was last written by the client {manager}.")
    for approval in filter(None, dict.fromkeys(approval_in(effect.event) for effect in story.effects if effect.event)):
        say(f"Its pivot was {' '.join(approval.split())}.")
    sections = {
        "Reasons": event.text("explanation").splitlines(),
        "Inputs": [f"{label:<10} {text}" for label, text in rows],
        "Caused by": [root_cause(story.root), *(line(cause.event) for cause in story.causes[::-1] if cause.event)],
        "Led to": [line(effect.event) for effect in story.effects if effect.event] or ["nothing that was recorded"],
    }
    for title, lines in sections.items():
        say("\n  ".join([f"\n{title}", *lines]))
