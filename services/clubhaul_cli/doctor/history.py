"""How long the history's room will last, and whether it is signed."""

from collections.abc import AsyncIterator

from clubhaul.bus import BusSettings
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import EVENTS
from clubhaul.bus.usage import TRIM, Usage, usage
from clubhaul.doctor.cluster import Finding
from clubhaul.kube import Kube, Ref
from clubhaul.kube.anchor import AnchorStore
from clubhaul_cli.connect.cluster import open_bus

_SOON_DAYS = 30
_LIMITS = {"events": "history_max_bytes", "content": "content_max_bytes"}


async def history(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    async with open_bus() as bus:
        stored = (await bus.jetstream.stream_info(EVENTS)).state.last_seq
        opened = await StreamHistory.open_anchored(bus, AnchorStore(kube, namespace).read)
        stores = await usage(bus.jetstream, await _limits(kube, namespace, bus.settings))
    for store in stores:
        yield _room(store)
    if (signed := checkpoint.sequence if (checkpoint := opened.origin.checkpoint) else 0) < stored:
        yield Finding(
            "history", "warning", f"The last {stored - signed} events are unsigned.", "Read the resolver's log."
        )


def _room(found: Usage) -> Finding:
    message = f"The {found.store} store is at {found.used / found.limit:.0%} of {found.limit / 2**20:,.0f} MiB"
    if found.days_left is None:
        return Finding("history", "ok", f"{message}, and the retention keeps it there.")
    if found.days_left >= _SOON_DAYS:
        left = f"{found.days_left:,.0f}" if found.days_left < 3650 else "over 3,650"
        return Finding("history", "ok", f"{message}, with {left} days left.")
    message += f", with {found.days_left:.0f} days left. When it is full, upgrades stop."
    mend = f"{TRIM}. Or raise CLUBHAUL_{_LIMITS[found.store].upper()}."
    return Finding("history", "warning" if found.days_left else "fault", message, mend)


async def _limits(kube: Kube, namespace: str, settings: BusSettings) -> BusSettings:
    """The services' own limits where the chart sets them, and else those of this shell."""
    ours = await kube.items(Ref("apps/v1", "Deployment", namespace=namespace), labels="app.kubernetes.io/name=clubhaul")
    variables = {
        variable["name"].removeprefix("CLUBHAUL_").lower(): variable.get("value", "")
        for deployment in ours
        for variable in deployment["spec"]["template"]["spec"]["containers"][0].get("env", ())
    }
    given = {name: max(int(variables[name]), 1) for name in _LIMITS.values() if variables.get(name, "").isdigit()}
    return settings.model_copy(update=given)
