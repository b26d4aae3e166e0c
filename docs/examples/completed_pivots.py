"""Print each completed pivot, with nats-py alone. After a restart it goes on where it stopped."""

import asyncio
import json
import os

import nats


async def main() -> None:
    connection = await nats.connect(os.environ["CLUBHAUL_NATS_URL"], max_reconnect_attempts=-1)
    # The server remembers what a durable consumer has acknowledged.
    reader = await connection.jetstream().pull_subscribe(
        "clubhaul.v1.pivot.completed.*", durable="completed-pivots", stream="CLUBHAUL"
    )
    while True:
        try:
            (message,) = await reader.fetch(1, timeout=1)
        except TimeoutError:
            continue
        try:
            event = json.loads(message.data)
            print(event["id"], event["subject"], event["data"]["version"], flush=True)
        except (ValueError, KeyError, TypeError):
            await message.term()
        else:
            # Delivery is at least once, so real work should be safe to repeat for one id.
            await message.ack_sync()


asyncio.run(main())
