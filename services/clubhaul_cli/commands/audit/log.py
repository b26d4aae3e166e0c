import asyncio

from clubhaul_cli.output import Format, Output, note, say, say_json


def command(output: Output = Format.text) -> None:
    """List every event, oldest first. As JSON, one CloudEvent a line."""
    asyncio.run(_log(output))


async def _log(output: Format) -> None:
    from pydantic import ValidationError

    from clubhaul.bus.history import read_history
    from clubhaul.events import Fact
    from clubhaul_cli.cluster import open_bus

    async with open_bus() as bus:
        async for sequence, event in read_history(bus):
            if event is None:
                note(f"Message {sequence} is not a CloudEvent.")
            elif output == Format.json:
                say_json(event.to_object(), one_line=True)
            else:
                try:
                    summary = event.fact(Fact.KINDS[event.type]).summary()
                except (KeyError, ValidationError):
                    summary = "(unreadable data)"
                topic = event.type.removeprefix("dev.clubhaul.").removesuffix(".v1")
                say(f"{event.time:%Y-%m-%d %H:%M:%S}  {topic:<18}  {event.subject}: {' '.join(summary.split())}")
