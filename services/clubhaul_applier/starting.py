"""Take a decision to the start of its pivot, or say in `status.pending` what it waits for.

Nothing here writes to an installed object, so a pivot that is held leaves the running version whole.
"""

from dataclasses import asdict, dataclass

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.conditions import clip
from clubhaul.api.model import Cause, latest, now
from clubhaul.api.resolution import Resolution, Target
from clubhaul.api.rollout import Changes, Pending, Pivot, Revision, WaitingFor
from clubhaul.crds import compare_crds
from clubhaul.digests import digest_of, short
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, ConfigError, InputError
from clubhaul.events.pivot import PivotProposed, PivotStarted
from clubhaul.kube import Ref
from clubhaul.render.formats import REGISTRY
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.runtime import caused_by
from clubhaul_applier.access import missing_permissions
from clubhaul_applier.adoption_takeover import is_adopting, take_over
from clubhaul_applier.certificates import secret_stubs, with_certificates
from clubhaul_applier.content import goes_back, keeping_crds, render, scope_of
from clubhaul_applier.difference import difference
from clubhaul_applier.placing import place
from clubhaul_applier.preflight import Preflight
from clubhaul_applier.removal import prunable
from clubhaul_applier.revisions import LostRevisionError, Rendering, inputs_of
from clubhaul_applier.run import GRACE_SECONDS, Run

_LISTED = 300
# The extension whose pivot in flight has claimed each object, so that two that start together cannot share one.
Claims = dict[tuple[str, str, str, str], str]


class BlockedError(ClubhaulError):
    """Something in the cluster stands in the way, and someone has to move it."""


class NotAllowedError(BlockedError):
    """The extension's service account lacks permissions."""


@dataclass
class Start:
    run: Run
    resolution: Resolution
    target: Target
    bundle: Bundle | None
    claims: Claims

    async def attempt(self) -> None:
        """Start the pivot if it is due. What keeps it from starting is recorded, and raised if it is a fault."""
        run = self.run
        if self.resolution.action == "rollback" and not self._is_installed():
            # The failed pivot recovered while this was being decided, and another decision is on its way.
            return
        restored = self._to_restore()
        digest = restored.digest if restored else self._digest()
        inputs = restored.inputs if restored else self._inputs(digest)
        running = run.revision_of(run.running)
        if running and run.running and running.inputs == inputs:
            run.running.target = self.target
            run.status.pending = None
            return
        if self.resolution.refused and not (restored and self.target.bundle != (running and running.bundle)):
            run.status.pending = None
            return
        gate = await self._gate()
        if not restored and not self._unpacked():
            self._wait_for_content(gate)
            return
        compared = short(digest_of([inputs, running and running.inputs]))
        pending = run.status.pending
        if gate and pending and (pending.waiting_for, pending.compared) == (gate[0], compared):
            self._hold(*gate, pending.changes, compared)
            return
        changes = None
        try:
            present = await self._present()
            rendering = await self._rendering(restored, digest, present)
            if gate:
                changes = await self._changes(present, rendering)
                if gate[0] == "Approval":
                    await self._propose(digest, changes, compared)
                self._hold(*gate, changes, compared)
                return
            try:
                refs = await self._preflight(rendering)
            except BlockedError:
                known = pending.changes if pending and pending.compared == compared else None
                changes = known or await self._changes(present, rendering)
                raise
        except ClubhaulError as error:
            self._hold("Preflight", str(error), changes, compared if changes else None)
            if not gate and self._is_own_fault(error):
                run.mark_stuck(self.target, str(error))
            raise
        await self._begin(rendering, refs, digest, inputs, restored)

    def _is_own_fault(self, error: ClubhaulError) -> bool:
        """A stuck bundle may be skipped. What would stop the next one too must not cost a required hop."""
        run = self.run
        if isinstance(error, ConfigError):
            installed = run.revision_of(run.status.install)
            return bool(
                installed and installed.inputs == inputs_of(installed.bundle, installed.digest, run.extension.spec)
            )
        return isinstance(error, BlockedError | InputError) and not isinstance(error, NotAllowedError)

    def _to_restore(self) -> Revision | None:
        """The completed revision that the decision leads back to, if it does."""
        run, extension = self.run, self.run.extension
        installed = run.revision_of(run.status.install)
        if not installed or not installed.inputs or installed.bundle != self.target.bundle:
            inputs = self._inputs(self._digest())
            earlier = (r for r in reversed(run.status.revisions) if (r.state, r.inputs) == ("Completed", inputs))
            return None if self.resolution.refused else next(earlier, None)
        same = installed.inputs == self._inputs(self._digest() or installed.digest)
        failed = any(pivot.generation == extension.metadata.generation for pivot in run.status.failed_pivots)
        return installed if same or (failed and extension.spec.on_failure == "Rollback") else None

    def _is_installed(self) -> bool:
        install = self.run.status.install
        return install is not None and install.target.bundle == self.target.bundle

    def _unpacked(self) -> str:
        """The digest that the Bundle's status names. Only that content is ever rendered."""
        bundle = self.bundle
        return (bundle.status.digest or "") if bundle and _same_source(bundle, self.target) else ""

    def _digest(self) -> str:
        """A Bundle that is away for a moment changes nothing about what runs."""
        running = self.run.revision_of(self.run.running)
        return self._unpacked() or (running.digest if running and running.bundle == self.target.bundle else "")

    def _inputs(self, digest: str) -> str:
        return inputs_of(self.target.bundle, digest, self.run.extension.spec)

    async def _gate(self) -> tuple[WaitingFor, str] | None:
        name, target = self.run.name, self.target
        if self.run.extension.spec.paused:
            return "Resume", f"{target.name} waits while the extension is paused. Run `clubhaul resume {name}`."
        if not self.resolution.approved:
            return "Approval", (
                f"{target.name} waits for approval. See it with `clubhaul diff {name}`, "
                f"and accept it with `clubhaul approve {name}`."
            )
        # Going back, or changing only the configuration, asks nothing new of a provider.
        after = () if self._is_installed() else self.resolution.after
        late = [other for other in after if not _provides(await self.run.context.kube.read(ClusterExtension, other))]
        if late:
            return "Providers", f"{target.name} waits until {', '.join(late)} {'are' if late[1:] else 'is'} Ready."
        return None

    def _wait_for_content(self, gate: tuple[WaitingFor, str] | None) -> None:
        bundle, fault, own_fault = self.bundle, "", False
        if bundle and not _same_source(bundle, self.target):
            fault = f"The Bundle {bundle.name} has another source than the one decided on. Delete it."
        elif bundle and bundle.status.phase == "Failing" and (unpacked := bundle.status.condition("Unpacked")):
            fault, own_fault = unpacked.message, unpacked.reason != "Unreachable"
        self._hold("Content", fault or f"{self.target.name} waits to be unpacked.", None, None)
        if fault:
            pending = self.run.status.pending
            if pending and own_fault and not gate and (now() - pending.since).total_seconds() >= GRACE_SECONDS:
                self.run.mark_stuck(self.target, fault)
            raise ClubhaulError(fault)

    def _hold(self, waiting_for: WaitingFor, message: str, changes: Changes | None, compared: str | None) -> None:
        before = self.run.status.pending
        same = before and (before.target.bundle, before.waiting_for) == (self.target.bundle, waiting_for)
        self.run.status.pending = Pending(
            target=self.target,
            waiting_for=waiting_for,
            since=before.since if before and same else now(),
            message=clip(message),
            changes=changes,
            compared=compared,
        )

    async def _present(self) -> Rendering | None:
        try:
            return await self.run.revisions.load(self.run.running.revision) if self.run.running else None
        except LostRevisionError:
            return None

    async def _rendering(self, restored: Revision | None, digest: str, present: Rendering | None) -> Rendering:
        run = self.run
        try:
            rendering = await (run.revisions.load(restored.number) if restored else render(run, self.target, digest))
        except LostRevisionError:
            # The next try renders the bundle again.
            assert restored
            restored.inputs = ""
            raise
        if present and ((restored and self._is_installed()) or goes_back(run, self.target, present)):
            return keeping_crds(rendering, present)
        return rendering

    async def _changes(self, present: Rendering | None, rendering: Rendering) -> Changes:
        old = present.objects if present else []
        lists = asdict(difference(old, rendering.objects))
        before = {Ref.of(obj).name: obj for obj in old if kind_of(obj) == CRD}
        pairs = [(before.get(Ref.of(obj).name), obj) for obj in rendering.objects if kind_of(obj) == CRD]
        lists["crd_findings"] = [str(f) for was, obj in pairs if was for f in compare_crds(was, obj).findings]
        return Changes.model_validate({name: _shortened(lines) for name, lines in lists.items()})

    async def _preflight(self, rendering: Rendering) -> list[Ref]:
        run, spec = self.run, self.run.extension.spec
        home = await run.context.kube.get(Ref("v1", "Namespace", spec.namespace), metadata_only=True)
        if not home or home["metadata"].get("deletionTimestamp"):
            raise ClubhaulError(f"The namespace {spec.namespace} does not exist, or is being deleted. Create it.")
        await run.check_account()
        placed = await place(run.kube, rendering.objects, run.name, spec.namespace)
        await self._check_permissions(placed.objects)
        objects = await with_certificates(run.kube, placed.objects, run.name, renew=False)
        enforcement = spec.install.preflight.crd_upgrade_safety.enforcement
        lenient = rendering.bundle_format == REGISTRY
        checks = Preflight(run.kube, await run.inventory(), run.name, enforcement, objects, lenient, is_adopting(run))
        problems = await checks.problems()
        refs = list(map(Ref.of, objects))
        taken = ((ref, self.claims.get(ref.identity, run.name)) for ref in refs)
        problems = problems or [f"{ref} is being installed by {other}." for ref, other in taken if other != run.name]
        if problems:
            raise BlockedError(
                "\n".join([f"{self.target.name} cannot be applied, and nothing was changed.", *problems])
            )
        self.claims.update({ref.identity: run.name for ref in refs})
        await take_over(run, self.resolution, objects)
        return refs

    async def _check_permissions(self, objects: list[Object]) -> None:
        run, spec = self.run, self.run.extension.spec
        if not spec.service_account:
            return
        pruned = prunable(await run.inventory(), map(Ref.of, [*objects, *secret_stubs(objects)]))
        if lacking := await missing_permissions(run.kube, objects, pruned):
            advice = (
                f"The service account {spec.namespace}/{spec.service_account.name} lacks these permissions for "
                f"{self.target.name}. Grant them; `clubhaul bundle rbac` prints the roles."
            )
            raise NotAllowedError("\n".join([advice, *lacking]))

    def _cause(self) -> Cause:
        return latest(self.resolution.event, self.bundle.status.event if self.bundle else None)

    async def _propose(self, digest: str, changes: Changes, compared: str) -> None:
        run = self.run
        fact = PivotProposed.model_validate(run.facts(self.resolution.id, self.target, digest) | {"changes": changes})
        with caused_by(self._cause(), "propose pivot") as cause:
            await run.context.bus.publish(fact, run.name, cause=cause, identity=[self.resolution.id, compared])

    async def _begin(
        self, rendering: Rendering, refs: list[Ref], digest: str, inputs: str, restored: Revision | None
    ) -> None:
        run, status, target, decision = self.run, self.run.status, self.target, self.resolution.id
        number = max((revision.number for revision in status.revisions), default=0) + 1
        await run.revisions.save(number, rendering)
        inventory = await run.inventory()
        inventory.add(refs)
        await inventory.save()
        restores = restored.number if restored else None
        facts = run.facts(decision, target, digest) | {"revision": number, "restores": restores}
        with caused_by(self._cause(), "start pivot") as cause:
            started = PivotStarted.model_validate(facts)
            event = await run.context.bus.publish(started, run.name, cause=cause, identity=[decision, number])
        if (displaced := run.revision_of(status.pivot)) and displaced.state == "RollingOut":
            displaced.state = "Interrupted"
        revision = Revision(
            number=number,
            name=target.name,
            version=target.version,
            bundle=target.bundle,
            digest=digest,
            inputs=inputs,
            state="RollingOut",
            decision=decision,
            started_at=now(),
            restores=restores,
        )
        status.revisions = [*status.revisions, revision]
        status.pivot = Pivot(target=target, decision=decision, revision=number, started_at=now(), event=event)
        status.pending, status.scope = None, scope_of(rendering)
        status.stuck_pivots = [stuck for stuck in status.stuck_pivots if stuck.target.bundle != target.bundle]


def _same_source(bundle: Bundle, target: Target) -> bool:
    held, wanted = bundle.spec.source.snapshot, target.source.snapshot
    if held and wanted:
        # A later snapshot of the catalog holds the same bundle under another digest.
        return (held.package, held.bundle) == (wanted.package, wanted.bundle)
    return bundle.spec.source == target.source


def _provides(provider: ClusterExtension | None) -> bool:
    if provider is None or not (decided := provider.decided) or not decided.target:
        return False
    install = provider.status.install
    return provider.status.is_true("Ready") and install is not None and install.target.bundle == decided.target.bundle


def _shortened(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _LISTED} more"] if lines[_LISTED:] else []
    return [clip(line, 400) for line in lines[:_LISTED]] + more
