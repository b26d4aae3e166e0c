import asyncio

import typer

from clubhaul.digests import short
from clubhaul_cli.output import Format, Output, say, say_json


def command(output: Output = Format.text) -> None:
    """Make every decision again from the stream alone. Exits 1 unless all come out the same."""
    results = asyncio.run(_replay())
    faults = [result for result in results if result["result"] != "same"]
    if output == Format.json:
        say_json({"ok": not faults, "decisions": results})
    else:
        for fault in faults:
            say(f"{short(fault['id'])} for {fault['extension']} is {fault['result']}. {fault['detail']}")
        say(f"{len(results) - len(faults)} of {len(results)} decisions came out the same.")
    raise typer.Exit(1 if faults else 0)


async def _replay() -> list[dict[str, str]]:
    import msgspec

    from clubhaul.audit.replay import Verdict, replay
    from clubhaul.bus import MissingContentError
    from clubhaul.bus.history import read_history
    from clubhaul.bus.snapshots import Snapshots
    from clubhaul.digests import canonical
    from clubhaul.events.resolution import ResolutionDecided
    from clubhaul.resolve import Request
    from clubhaul_cli.cluster import open_bus

    results = []
    async with open_bus() as bus:
        snapshots = Snapshots(bus.store)
        async for _, event in read_history(bus, ResolutionDecided.subject()):
            if event is None:
                continue
            try:
                fact = event.fact(ResolutionDecided)
                inputs = canonical(fact.inputs) if fact.inputs else await bus.store.get(fact.inputs_digest)
                request = msgspec.json.decode(inputs, type=Request)
                loaded = {ref.snapshot: await snapshots.load(ref.snapshot) for ref in request.catalogs if ref.snapshot}
                verdict = replay(request, loaded, event.subject, fact.choice)
            except (MissingContentError, ValueError) as error:
                verdict = Verdict("unreplayable", str(error))
            results.append({"id": event.id, "extension": event.subject, **verdict._asdict()})
    return results
