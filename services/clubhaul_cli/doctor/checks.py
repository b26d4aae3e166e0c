"""Run every check. One that cannot run is a finding too, and does not stop the others."""

import asyncio
import textwrap
from collections.abc import AsyncIterator
from pathlib import Path

import typer
from nats.js.errors import NotFoundError

from clubhaul.bus.streams import DEAD_LETTERS, EVENTS
from clubhaul.doctor import cluster
from clubhaul.doctor.cluster import Finding
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube, KubeError
from clubhaul.runtime.delivery import durables
from clubhaul.runtime.settings import Settings, load_settings
from clubhaul_cli.connect.cluster import open_bus
from clubhaul_cli.doctor.history import history
from clubhaul_cli.doctor.sources import sources, try_policies
from clubhaul_cli.output import Format, note, say, say_json
from clubhaul_cli.services import SERVICES, service_class

# A burst of installs leaves fewer events than this waiting.
_LAG = 100


async def examine() -> list[Finding]:
    namespace = load_settings(Settings).system_namespace
    findings: list[Finding] = []
    first = (cluster.kubernetes, cluster.crds)
    rest = (
        cluster.admission,
        cluster.services,
        cluster.pods,
        nats,
        history,
        sources,
        cluster.catalogs,
        cluster.extensions,
    )
    async with Kube.connect() as kube:
        for check in (*first, *rest):
            try:
                findings += [finding async for finding in check(kube, namespace)]
            except ClubhaulError as error:
                denied = isinstance(error, KubeError) and error.status == 403
                mend = "Run this as someone who may read that." if denied else ""
                findings.append(Finding(check.__name__, "warning" if denied else "fault", str(error), mend))
            # Without the cluster or the CRDs, all else would fail for that one reason.
            if check in first and findings[-1].state == "fault":
                break
    return findings


async def nats(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    async with open_bus() as bus:
        try:
            stream = await bus.jetstream.stream_info(EVENTS)
            dead = (await bus.jetstream.stream_info(DEAD_LETTERS)).state.messages
            consumers = {consumer.name: consumer for consumer in await bus.jetstream.consumers_info(EVENTS)}
        except NotFoundError:
            yield Finding("nats", "fault", "The streams are missing.", "Start the services, which make them.")
            return
    yield Finding("nats", "ok", f"The history has {stream.state.messages} events.")
    if behind := [peer.name or "" for peer in (stream.cluster and stream.cluster.replicas) or () if not peer.current]:
        yield Finding("nats", "warning", f"Copies are behind or away: {', '.join(behind)}.", "Check those nodes.")
    if dead:
        mend = f"Find who publishes them: they are in the stream {DEAD_LETTERS}. Purge it afterwards."
        yield Finding("nats", "warning", f"{dead} unreadable events were set aside.", mend)
    for name, consumer in consumers.items():
        if name.startswith("forwarder-") and consumer.num_redelivered:
            stalled = (
                f"The sink {name.removeprefix('forwarder-')} takes no events, and {consumer.num_pending} more wait."
            )
            yield Finding("nats", "warning", stalled, "Read the forwarder's log.")
    for service in SERVICES:
        for durable in durables(service_class(service)):
            if durable not in consumers:
                yield Finding("nats", "fault", f"The consumer {durable} is missing.", f"Restart the {service}.")
            elif (lag := consumers[durable].num_pending or 0) > _LAG:
                yield Finding("nats", "warning", f"{durable} is {lag} events behind.", f"Read the {service}'s log.")


def report(output: Format, policy: Path | None = None, archive: Path | None = None) -> None:
    if archive and archive.exists():
        raise InputError(f"{archive} exists. Choose another file.")
    findings = asyncio.run(try_policies(policy) if policy else examine())
    healthy = all(finding.state != "fault" for finding in findings)
    if output == Format.json:
        say_json({"ok": healthy, "findings": findings})
    else:
        for finding in findings:
            text = "\n".join(filter(None, (finding.message, finding.mend)))
            say(f"{finding.state:8} {finding.check:16} {textwrap.indent(text, ' ' * 26).lstrip()}")
    if archive:
        from clubhaul_cli.doctor.archive import write_archive

        for gap in asyncio.run(write_archive(archive, findings)):
            note(f"warning: The archive lacks {gap}")
        note(f"Wrote {archive}. It has no Secrets and no configuration values. It does name users, hosts and images.")
    raise typer.Exit(0 if healthy else 1)
