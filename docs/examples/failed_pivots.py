"""Print a line for each pivot that fails. It finds NATS by the CLUBHAUL_NATS_* variables."""

import asyncio

from clubhaul.bus.consumer import consume
from clubhaul.events.pivot import PivotFailed


async def main() -> None:
    async for event, pivot in consume(PivotFailed, durable="failed-pivots"):
        print(f"{event.subject} failed to reach {pivot.version}: {pivot.message!r}", flush=True)


asyncio.run(main())
