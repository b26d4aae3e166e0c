"""What the pages read: the cluster if it answers, and else the index of the history."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from clubhaul.api.names import CONTEXT
from clubhaul.api.state import Concern, needs_attention
from clubhaul.audit.archive import joined
from clubhaul.audit.describe import approval_in
from clubhaul.audit.history import Entry, Envelope, MissingInputError
from clubhaul.audit.index import Found
from clubhaul.audit.replay import Replayer, Verdict
from clubhaul.audit.verify import Criteria
from clubhaul.cluster.state import State
from clubhaul.documents.times import exact_time, parse_end
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube.kubeconfig import list_contexts
from clubhaul.resolve import CatalogRef
from clubhaul.resolve.drawing import drawing_of
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.connect.contexts import Answers, read_contexts
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.connect.nats_route import is_elsewhere
from clubhaul_cli.output import note
from clubhaul_cli.ui import rows
from clubhaul_cli.ui.catalogs import PackageCache
from clubhaul_cli.ui.graph import Graph, Mark, catalog_graph, last_completed, upgrade_graph
from clubhaul_cli.ui.live import Cluster, Connections, read_context
from clubhaul_cli.ui.reader import Reader
from clubhaul_cli.ui.rendering import PLACE, Place, Shell
from clubhaul_cli.ui.rows import Row


class BadTimeError(InputError):
    """The page offers the form again."""


class Site:
    """Without `live` connections, it shows an export."""

    def __init__(self, reader: Reader, live: Connections | None, shell: Shell, contexts: Sequence[str]) -> None:
        self.reader, self.live, self.packages = reader, live, PackageCache(reader, live)
        self._shell, self._contexts = shell, contexts
        # Its snapshots are kept from one page to the next, and only one page at a time may load them.
        self._replayer, self._replaying = Replayer(reader), asyncio.Lock()
        self.inputs = self._replayer.inputs
        self._others = {CONTEXT.get(): self}

    def visit(self, context: str) -> "Site":
        """Turn to one of the clusters that the page was started with. Keys and archives are the first one's only."""
        first = next(iter(self._others))
        if (context := context or first) not in self._others:
            if context not in self._contexts:
                raise InputError(f"The page was not started with the context {context[:80]!r}. Add --all-contexts.")
            live = Connections()
            self._others[context] = Site(Reader(live.history, live=True), live, Shell(), self._contexts)
        CONTEXT.set(context)
        PLACE.set(Place(context * (context != first)))
        return self._others[context]

    def turn_to(self, at: str) -> datetime | None:
        """The time that a page is about, if that is not now. Its links then keep it."""
        try:
            time = parse_end(at, "The time", self.reader.ended) if at.strip() else None
        except InputError as error:
            raise BadTimeError(str(error)) from None
        PLACE.set(PLACE.get(Place())._replace(at=exact_time(time) if time else ""))
        return time

    async def close(self) -> None:
        for site in self._others.values():
            await site.reader.close()
            if site.live:
                await site.live.close()

    @property
    def shell(self) -> Shell:
        """The user may switch contexts while the page is open, and a pasted command must still reach this one."""
        with suppress(InputError):
            return replace(self._shell, context=CONTEXT.get() if not self.live or is_elsewhere() else "")
        return replace(self._shell, context=CONTEXT.get())

    async def fleet(self) -> Answers[Cluster]:
        return await read_contexts(self._contexts or [CONTEXT.get()], read_context) if self.live else Answers(())

    async def replay(self, decision: Entry) -> Verdict:
        async with self._replaying:
            return await self._replayer.replay(decision)

    async def read(self, name: str = "", *, now: bool = True) -> Cluster | None:
        """Brings the history up to date too. An export and the past have no cluster."""
        if self.live and now:
            return (await asyncio.gather(self.live.cluster(name), self.reader.refresh()))[0]
        await self.reader.refresh()
        return None

    async def rows(self, cluster: Cluster | None, at: datetime | None = None, name: str = "") -> list[Row]:
        if cluster and not cluster.problem:
            context = self.shell.context
            return [rows.of_cluster(extension, context, cluster.services) for extension in cluster.extensions]
        index, verification, found = self.reader.index, self.reader.verification, []
        doubt = "unknown" if cluster else "unverified" if not verification or verification.faults else ""
        for _, record in sorted(index.records(at).items()):
            if name in ("", record.name) and not record.removed:
                decision = decided.event if (decided := index.event(record.decided or "")) else None
                proposed = index.latest(record.name, "pivot.proposed", at=at) if record.stage else None
                row = rows.of_history(record, decision, proposed, doubt)
                found.append(replace(row, channels=await self._channels(decision)))
        return found

    async def _channels(self, decision: Envelope | None) -> Sequence[str]:
        with suppress(MissingInputError):
            if decision:
                wants = (await self.inputs.request(decision)).wants
                return next((want.channels for want in wants if want.key == decision.subject), ())
        return ()

    async def with_other_channels(
        self, found: list[Row], cluster: Cluster | None, at: datetime | None = None
    ) -> list[Row]:
        used = {row.catalog for row in found if row.channels}
        listing = await self.packages.listing([ref for ref in self.catalogs(cluster, at) if ref.name in used])
        packages = {(listed.catalog, listed.package.name): listed.package for listed in listing.packages}
        shell = self.shell
        return [rows.with_other_channels(row, packages.get((row.catalog, row.package)), shell) for row in found]

    def catalogs(self, cluster: Cluster | None, at: datetime | None = None) -> list[CatalogRef]:
        if cluster and not cluster.problem:
            return [
                CatalogRef(c.name, c.status.snapshot or "", c.spec.priority, c.metadata.labels)
                for c in cluster.catalogs
                if c.offered
            ]
        published = (event for event in self._of_catalogs(at, "catalog.published") if event.topic != "catalog.removed")
        return [CatalogRef(event.subject, event.text("snapshot")) for event in published]

    def shared_concerns(self, cluster: Cluster | None, at: datetime | None) -> list[Concern]:
        """Those of catalogs and services, which bear on every extension."""
        if cluster and not cluster.problem:
            return needs_attention([], cluster.catalogs, self.shell.context, cluster.services)
        # Up to 0.2.0, a catalog that loaded again, and was unchanged, published nothing.
        return [
            Concern.of(event.subject, "catalog", f"Its last load on record failed: {event.text('message')}")
            for event in self._of_catalogs(at, "catalog.published", "catalog.failed", "catalog.recovered")
            if event.topic == "catalog.failed"
        ]

    def _of_catalogs(self, at: datetime | None, *topics: str) -> list[Envelope]:
        index = self.reader.index
        return [e for name in sorted(index.catalogs) if (e := index.latest(name, "catalog.removed", *topics, at=at))]

    def decision_of(self, row: Row) -> Found | None:
        """By its id: the history may be behind the cluster, and an older decision must not pass for the present one."""
        return self.reader.index.event(row.decision) if row.decision else None

    def approval_of(self, row: Row, at: datetime | None) -> str:
        if row.extension and (install := row.extension.status.install):
            return rows.approval_of(row.extension.status, install.revision)
        completed = self.reader.index.latest(row.name, "pivot.completed", at=at)
        return approval_in(completed) if completed and row.version and completed.text("uid") == row.uid else ""

    async def offered_graph(self, row: Row, cluster: Cluster | None, at: datetime | None) -> Graph | None:
        """The graph as the catalog has it, for when the decision has been trimmed or cannot be read."""
        listing = await self.packages.listing([ref for ref in self.catalogs(cluster, at) if ref.name == row.catalog])
        for listed in listing.packages:
            if listed.package.name == row.package:
                channels = [name for name in row.channels if name in listed.package.channels]
                return catalog_graph(drawing_of(row.catalog, listed.package, channels, ""), row.marks, row.version)
        return None

    async def state(self, cluster: Cluster) -> State | str:
        """All that the resolver sees, or why that cannot be read."""
        if cluster.problem or not self.live:
            return cluster.problem
        return await self.live.state(await self.packages.loaded(cluster.catalogs, self.catalogs(cluster)))

    async def graph(
        self,
        decision: Envelope,
        ran: Sequence[str],
        failed: Sequence[str],
        present: Mapping[str, Mark] | None = None,
        *,
        completed: bool = False,
    ) -> Graph | None:
        if (choice := rows.choice_of(decision)) is None:
            return None
        try:
            async with self._replaying:
                request = await self.inputs.request(decision)
                snapshots = await self.inputs.snapshots(request)
        except MissingInputError as error:
            return Graph(problem=str(error))
        if completed:
            present = {decision.chosen: Mark("installed", "decided on, and its pivot completed")}
            before = next((last_completed(item) for item in request.installed if item.name == choice.name), None)
            ran = [*([before.version] if before else []), decision.chosen]
        return upgrade_graph(request, snapshots, choice, ran, failed, present)


@asynccontextmanager
async def open_site(
    export: Path | None, archives: Archives = None, criteria: Criteria | None = None, shell: Shell | None = None
) -> AsyncIterator[Site]:
    """With a short history read and verified. It is enough that the cluster or its history can be read."""
    async with AsyncExitStack() as exits:
        live, contexts = None, several_contexts().names
        if export and contexts:
            raise InputError("An export is of one cluster. Leave out --from, or the contexts.")
        if export:
            history = await exits.enter_async_context(open_history(export, archives))
            reader = Reader(lambda: asyncio.sleep(0, history), criteria)
        else:
            _pin_context(contexts)
            # A mistyped path is an error now, and not an outage to wait out.
            for path in archives or ():
                with joined([path]):
                    pass
            live = Connections()
            reader = Reader(live.history, criteria, archives, live=True)
        exits.push_async_callback((site := Site(reader, live, shell or Shell(), contexts)).close)
        await reader.start()
        if reader.starting:
            note("The history is long. The page shows it once it is read, and as not verified until it is.")
        elif reader.problem and not contexts and (not live or (await live.cluster()).problem):
            raise ClubhaulError(reader.problem)
        elif reader.problem:
            note(f"warning: The history cannot be read, so the page goes without it for now. {reader.problem}")
        yield site


def _pin_context(several: Sequence[str]) -> None:
    """Connections are made again and again, and must reach one cluster even if the user switches contexts."""
    with suppress(InputError):
        current = list_contexts().current
        CONTEXT.set(CONTEXT.get() or (several[0] if several and current not in several else current))
