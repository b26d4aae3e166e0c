import asyncio
from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.auditing.source import From, open_history
from clubhaul_cli.auditing.times import show_time
from clubhaul_cli.output import Format, Output, say, say_json


def command(
    decision: Annotated[
        str, typer.Argument(metavar="ID", help="The start of an id, or an extension for its latest decision.")
    ],
    export: From = None,
    output: Output = Format.text,
) -> None:
    """Show one decision: its reasons, its inputs, what caused it and what came of it."""
    asyncio.run(_show(decision, export, output))


async def _show(wanted: str, export: Path | None, output: Format) -> None:
    import msgspec

    from clubhaul.audit.history import MissingInputError
    from clubhaul.audit.inputs import Inputs
    from clubhaul.audit.story import find_decision, tell
    from clubhaul_cli.auditing.prose import changed_by, describe_inputs, line, root_cause

    async with open_history(export) as history:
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
    sections = {
        "Reasons": event.text("explanation").splitlines(),
        "Inputs": [f"{label:<10} {text}" for label, text in rows],
        "Caused by": [root_cause(story.root), *(line(cause.event) for cause in story.causes[::-1] if cause.event)],
        "Led to": [line(effect.event) for effect in story.effects if effect.event] or ["nothing that was recorded"],
    }
    for title, lines in sections.items():
        say("\n  ".join([f"\n{title}", *lines]))
