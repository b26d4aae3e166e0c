"""Gather what each page shows, from the cluster and from the index of the history."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from clubhaul.api.state import Concern, needs_attention
from clubhaul.audit.describe import approval_in, describe_inputs
from clubhaul.audit.history import DECIDED, Envelope, MissingInputError
from clubhaul.audit.index import TROUBLED, Found
from clubhaul.audit.replay import Replayer
from clubhaul.audit.selection import Selection
from clubhaul.audit.state import Standing, caveats
from clubhaul.documents.text import did_you_mean
from clubhaul.documents.times import end_of_second, parse_time, show_time
from clubhaul.errors import InputError, UnreachableError
from clubhaul.events import topics_named
from clubhaul.kube.kubeconfig import CONTEXT
from clubhaul.resolve import CatalogRef
from clubhaul.resolve.drawing import drawing_of
from clubhaul_cli.connect.contexts import Answers, read_contexts
from clubhaul_cli.connect.nats_route import is_elsewhere
from clubhaul_cli.extension.status import _read_overview
from clubhaul_cli.ui import catalog_pages, history_pages, pages, rows
from clubhaul_cli.ui.catalogs import Shelf
from clubhaul_cli.ui.fleet_page import fleet_page
from clubhaul_cli.ui.graph import Mark, catalog_graph, upgrade_graph
from clubhaul_cli.ui.live import Cluster, Connections
from clubhaul_cli.ui.markup import Child, Markup, tag
from clubhaul_cli.ui.reader import Reader
from clubhaul_cli.ui.rows import Row
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.widgets import banner, prose

_CHANGES = {topic for noun in ("pivot", "extension", "adoption") for topic in topics_named(noun)}
_TROUBLES = {TROUBLED, "pivot.failed", "extension.unhealthy", "catalog.failed", "bundle.failed"}
_PIVOTS = {"pivot.started", "pivot.completed", "pivot.failed"}
_LATEST_TROUBLES, _LATEST_EVENTS, _GRAPHED_EVENTS = 5, 15, 60


class Site:
    """Without `live` connections, it shows an export."""

    def __init__(
        self, reader: Reader, live: Connections | None = None, shell: Shell | None = None, contexts: Sequence[str] = ()
    ) -> None:
        self.reader, self.shelf = reader, Shelf(reader, live)
        self._live, self._shell, self._contexts = live, shell or Shell(), contexts
        # Its snapshots are kept from one page to the next, and only one page at a time may load them.
        self._replayer, self._replaying = Replayer(reader), asyncio.Lock()

    @property
    def shell(self) -> Shell:
        """The user may switch contexts while the page is open, and a pasted command must still reach this one."""
        with suppress(InputError):
            return replace(self._shell, context=CONTEXT.get() if not self._live or is_elsewhere() else "")
        return replace(self._shell, context=CONTEXT.get())

    async def overview(self, at: str = "") -> Child:
        time = end_of_second(parse_time(at, "The time")) if at.strip() else None
        cluster, index = await self._read(now=time is None), self.reader.index
        known, exported = cluster is not None and not cluster.problem, None if self._live else self.reader.read_at
        found = await self._with_other_channels(await self._rows(cluster, time), cluster, time)
        remarks = [] if known else caveats(time, self.reader.first_sequence, index.first_time, exported)
        if time:
            remarks.append("This is the past, as the history tells it.")
        then = time or exported
        page = pages.today_page(
            found,
            index.select(Selection(topics=_CHANGES, until=time), _LATEST_EVENTS),
            index.select(Selection(topics=_TROUBLES, until=time), _LATEST_TROUBLES),
            catalogs=self._failing_catalogs(cluster, time),
            stopped=cluster.stopped if cluster else (),
            then=show_time(then) if then else "",
            certain=known,
            shell=self.shell,
        )
        return [_unreadable(cluster), [banner("plain", remark) for remark in remarks], page]

    async def extension(self, name: str) -> Child:
        cluster, index = await self._read(name), self.reader.index
        row = next(iter(await self._with_other_channels(await self._rows(cluster, name=name), cluster)), None)
        if row is None and (standing := index.standings().get(name)):
            # The cluster no longer has it, whatever the history says.
            row = rows.of_history(Standing(name, standing.uid, standing.package, removed=True), None, None)
        if row is None and (problem := (cluster and cluster.problem) or (not cluster and self.reader.problem)):
            raise UnreachableError(f"The history has no extension {name}, and the cluster cannot be asked. {problem}")
        if row is None:
            raise InputError(f"There is no extension {name}.{did_you_mean(name, index.standings().keys())}")
        pivots = index.select(Selection(name, topics=_PIVOTS), _GRAPHED_EVENTS)
        ran, failed = _outcomes([found for found in reversed(pivots) if found.event.text("uid") == row.uid])
        decision = self._decision_of(row)
        graph = await self._graph(decision, ran, failed, row.marks) if decision else await self._offered(row, cluster)
        page = pages.row_page(
            row,
            index.select(Selection(name), _LATEST_EVENTS),
            decision,
            graph,
            trust=cluster.trust if cluster else (),
            approval=self._approval(row),
            shell=self.shell,
        )
        return [_unreadable(cluster), page]

    async def decision(self, wanted: str) -> Child:
        await self.reader.refresh()
        index = self.reader.index
        if self.reader.problem and not index.count:
            raise UnreachableError("Decisions are in the history, which cannot be read just now.")
        entry = await index.decision(wanted)
        event, story = index.found(entry).event, await index.story(entry)
        async with self._replaying:
            verdict = await self._replayer.replay(event)
        try:
            inputs = describe_inputs(await self._replayer.inputs.request(event))
        except MissingInputError as error:
            inputs = [("unknown", str(error))]
        effects = [index.found(effect) for effect in story.effects]
        ran, failed = _outcomes([found for found in effects if found.event.subject == event.subject])
        graph = await self._graph(event, (), failed, completed=bool(ran) and not failed)
        return pages.decision_page(event, verdict, inputs, story, graph, effects, self.shell)

    async def history(self, query: Mapping[str, str]) -> Child:
        await self.reader.refresh()
        index = self.reader.index
        remarks = [banner("plain", remark) for remark in caveats(None, self.reader.first_sequence, None, None)]
        return [remarks, history_pages.history_page(index, query, self.shell)]

    async def verification(self) -> Child:
        await self.reader.refresh()
        return history_pages.verification_page(self.reader, self.shell)

    async def catalog(self, query: Mapping[str, str]) -> Child:
        cluster = await self._read()
        refs = self._catalogs(cluster)
        stock, snapshots = await self.shelf.stock(refs, described=True), {ref.name: ref.snapshot for ref in refs}
        catalogs, found = cluster.catalogs if cluster else (), await self._rows(cluster)
        return [_unreadable(cluster), catalog_pages.catalog_page(stock, snapshots, catalogs, found, query)]

    async def package(self, catalog: str, name: str, query: Mapping[str, str]) -> Child:
        cluster = await self._read()
        refs = self._catalogs(cluster)
        stock, snapshots = await self.shelf.stock(refs, described=True), {ref.name: ref.snapshot for ref in refs}
        if catalog in stock.missing:
            raise UnreachableError(f"The catalog {catalog} cannot be read. {stock.missing[catalog]}")
        offers = {found.catalog: found for found in stock.listed if found.package.name == name}
        if not (listed := offers.pop(catalog, None)):
            close = did_you_mean(name, {found.package.name for found in stock.listed if found.catalog == catalog})
            raise InputError(f"The catalog {catalog} offers no package {name}.{close}")
        shell, found = self.shell if cluster else None, await self._rows(cluster)
        page = catalog_pages.package_page(listed, snapshots[catalog], list(offers), found, query, shell)
        return [_unreadable(cluster), page]

    async def fleet(self) -> Child:
        if not self._live:
            return fleet_page(Answers(()))
        reading = read_contexts(self._contexts or [CONTEXT.get()], lambda: _read_overview(()))
        return fleet_page((await asyncio.gather(reading, self.reader.refresh()))[0])

    async def _read(self, name: str = "", *, now: bool = True) -> Cluster | None:
        """Brings the history up to date too. An export and the past have no cluster."""
        if self._live and now:
            return (await asyncio.gather(self._live.cluster(name), self.reader.refresh()))[0]
        await self.reader.refresh()
        return None

    async def _rows(self, cluster: Cluster | None, at: datetime | None = None, name: str = "") -> list[Row]:
        if cluster and not cluster.problem:
            watched, context = all(finding.check != "applier" for finding in cluster.stopped), self.shell.context
            return [rows.of_cluster(extension, context, watched=watched) for extension in cluster.extensions]
        index, verification, found = self.reader.index, self.reader.verification, []
        doubt = "unknown" if cluster else "unverified" if not verification or verification.faults else ""
        for _, standing in sorted(index.standings(at).items()):
            if name in ("", standing.name) and not standing.removed:
                decision = index.latest(standing.name, DECIDED, at=at)
                proposed = index.latest(standing.name, "pivot.proposed", at=at) if standing.stage else None
                row = rows.of_history(standing, decision, proposed, doubt)
                found.append(replace(row, channels=await self._channels(decision)))
        return found

    async def _channels(self, decision: Envelope | None) -> Sequence[str]:
        with suppress(MissingInputError):
            if decision:
                wants = (await self._replayer.inputs.request(decision)).wants
                return next((want.channels for want in wants if want.key == decision.subject), ())
        return ()

    async def _with_other_channels(
        self, found: list[Row], cluster: Cluster | None, at: datetime | None = None
    ) -> list[Row]:
        used = {row.catalog for row in found if row.channels}
        stock = await self.shelf.stock([ref for ref in self._catalogs(cluster, at) if ref.name in used])
        packages = {(listed.catalog, listed.package.name): listed.package for listed in stock.listed}
        shell = self.shell
        return [rows.with_other_channels(row, packages.get((row.catalog, row.package)), shell) for row in found]

    def _catalogs(self, cluster: Cluster | None, at: datetime | None = None) -> list[CatalogRef]:
        if cluster and not cluster.problem:
            return [CatalogRef(c.name, c.status.snapshot or "", c.spec.priority) for c in cluster.catalogs if c.offered]
        published = (event for event in self._of_catalogs(at, "catalog.published") if event.topic != "catalog.removed")
        return [CatalogRef(event.subject, event.text("snapshot")) for event in published]

    def _failing_catalogs(self, cluster: Cluster | None, at: datetime | None) -> list[Concern]:
        if cluster and not cluster.problem:
            return needs_attention([], cluster.catalogs, self.shell.context)
        # A catalog that loads again, and is unchanged, publishes nothing.
        return [
            rows.concern_of(event.subject, "catalog", f"Its last load on record failed: {event.text('message')}")
            for event in self._of_catalogs(at, "catalog.published", "catalog.failed")
            if event.topic == "catalog.failed"
        ]

    def _of_catalogs(self, at: datetime | None, *topics: str) -> list[Envelope]:
        index = self.reader.index
        return [e for name in sorted(index.catalogs) if (e := index.latest(name, "catalog.removed", *topics, at=at))]

    def _decision_of(self, row: Row) -> Envelope | None:
        """The history may be behind the cluster, and an older decision must not pass for the present one."""
        if row.extension:
            resolution = row.extension.status.resolution
            return self.reader.index.event(resolution.id) if resolution else None
        latest = self.reader.index.latest(row.name, DECIDED)
        return latest if latest and latest.text("uid") == row.uid else None

    def _approval(self, row: Row) -> str:
        if row.extension and (install := row.extension.status.install):
            return rows.approval_of(row.extension.status, install.revision)
        completed = self.reader.index.latest(row.name, "pivot.completed")
        return approval_in(completed) if completed and row.version and completed.text("uid") == row.uid else ""

    async def _offered(self, row: Row, cluster: Cluster | None) -> Markup | None:
        """The graph as the catalog has it, for when the decision has been trimmed or cannot be read."""
        stock = await self.shelf.stock([ref for ref in self._catalogs(cluster) if ref.name == row.catalog])
        for listed in stock.listed:
            if listed.package.name == row.package:
                channels = [name for name in row.channels if name in listed.package.channels]
                return catalog_graph(drawing_of(row.catalog, listed.package, channels, ""), row.marks)
        return None

    async def _graph(
        self,
        decision: Envelope,
        ran: Sequence[str],
        failed: Sequence[str],
        present: Mapping[str, Mark] | None = None,
        *,
        completed: bool = False,
    ) -> Markup | None:
        if (choice := rows.choice_of(decision)) is None:
            return None
        if completed:
            present = {decision.chosen: Mark("installed", "decided on, and its pivot completed")}
            ran = [*filter(None, [choice.previous_version]), decision.chosen]
        try:
            async with self._replaying:
                request = await self._replayer.inputs.request(decision)
                snapshots = await self._replayer.inputs.snapshots(request)
        except MissingInputError as error:
            return tag("p.quiet", f"The graph cannot be drawn. {error}")
        return upgrade_graph(request, snapshots, choice, ran, failed, present)


def _outcomes(events: Sequence[Found]) -> tuple[list[str], list[str]]:
    """From events in their order: the versions whose pivots completed, and those whose last pivot did not."""
    ran, failed = [], dict[str, None]()
    for _, event, remark in events:
        if event.topic == "pivot.completed":
            ran.append(event.text("version"))
            failed.pop(ran[-1], None)
        elif event.topic == "pivot.failed" or remark:
            failed[event.text("version")] = None
    return ran, list(failed)


def _unreadable(cluster: Cluster | None) -> Markup | None:
    if not cluster or not cluster.problem:
        return None
    said = " What follows is from the history, which cannot tell how an operator is now."
    return banner("busy", "The cluster cannot be read.", prose(cluster.problem), said)
