"""Try a release on a local stack of its own: install the published head, create its examples, and upgrade."""

import asyncio
import signal
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.state import Progress, is_resolved, progress_towards
from clubhaul.catalog import Bundle, Catalog
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.install.pod_needs import Need
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.wait import follow
from clubhaul.local.bundles import pull_bundle
from clubhaul.publish.check import Contents
from clubhaul.release.catalogs import Release
from clubhaul.release.content import NAMESPACE, WATCHED, Content, least_config
from clubhaul.release.findings import Finding, Level
from clubhaul.release.trial import Trial, catalog_of, examples_of, installed_first, passed_through, trials
from clubhaul.render.formats import open_bundle
from clubhaul.render_folder import run_helm
from clubhaul.sources.images import CATALOG_FOLDER, CATALOG_LABEL, Images
from clubhaul.sources.settings import SourceSettings
from clubhaul_cli.output import TERMINAL, note
from clubhaul_dev.layout import MIRRORED_REGISTRY, Layout
from clubhaul_dev.stack import down, up

_SUPPLIED = ("ConfigMap", "PriorityClass", "Secret", "ServiceAccount")
_IMAGES = f"{MIRRORED_REGISTRY}/trial"
# How long nothing may change before the trial gives up, and how long a refusal must last to count.


def try_upgrades(release: Release, others: Sequence[Catalog], contents: Contents) -> Iterator[Finding]:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    if not (planned := list(trials(release))):
        note("No channel has a new head, so there is no upgrade to try.")
    for trial in planned:
        run = _Run(trial, release, others)
        try:
            run.prepare(contents)
        except ClubhaulError as error:
            run.report("error", f"The upgrade from {trial.start.name} cannot be tried. {error}", "Mend that first.")
        else:
            with tempfile.TemporaryDirectory(prefix="clubhaul-trial-") as scratch:
                try:
                    asyncio.run(run.on(up(Path(scratch))))
                finally:
                    down(Path(scratch))
        yield from run.findings


class _Run:
    def __init__(self, trial: Trial, release: Release, others: Sequence[Catalog]) -> None:
        self.trial, self.release, self.findings = trial, release, list[Finding]()
        self.before, self.after = [release.old.catalog, *others], [release.new.catalog, *others]

    def report(self, level: Level, message: str, fix: str) -> None:
        goal = self.trial.goal
        self.findings.append(self.release.at(goal.package, "olm.bundle", goal.name, "upgrade", level, message, fix))

    def prepare(self, contents: Contents) -> None:
        """The stack is given every bundle that it will need, so that it pulls nothing and needs no login."""
        self.first = installed_first(self.trial, self.before)
        self.bundles = passed_through(self.trial, self.first, self.after)
        ours = contents.fetch(
            [blob for b in self.bundles if (blob := self.release.new.blob(b) or self.release.old.blob(b))]
        )
        self.folders = []
        for bundle in self.bundles:
            folder = ours.get((bundle.package, bundle.name)) or pull_bundle(bundle.image, TERMINAL)
            if isinstance(folder, ClubhaulError):
                raise folder
            self.folders.append(open_bundle(folder))
        self.needs = [need for files in self.folders[: len(self.first)] for need in Content(files, helm=run_helm).needs]
        start = Content(self.folders[self.bundles.index(self.trial.start)]).registry
        self.examples = examples_of(start.csv) if start else []

    async def on(self, layout: Layout) -> None:
        start, goal = self.trial.start, self.trial.goal
        settings = SourceSettings(registry_mirrors={MIRRORED_REGISTRY: layout.address("registry")})
        async with Images(settings) as images, Kube.connect("clubhaul-trial", layout.variables()["KUBECONFIG"]) as kube:

            async def publish(bundles: Sequence[Bundle], catalogs: Sequence[Catalog]) -> None:
                blobs = catalog_of(bundles, catalogs, f"{_IMAGES}/bundle")
                (layout.folder / "catalog.json").write_bytes(b"\n".join(map(canonical, blobs)))
                where, labels = CATALOG_FOLDER, {CATALOG_LABEL: CATALOG_FOLDER}
                ref = await images.push(
                    layout.folder, ["catalog.json"], f"{_IMAGES}/catalog", prefix=where, labels=labels
                )
                source = {"type": "Image", "image": {"ref": ref}}
                await kube.apply(Ref.to(ClusterCatalog, "trial").stub() | {"spec": {"source": source}})

            for place, files in enumerate(self.folders):
                await images.push(files.root, files, f"{_IMAGES}/bundle:{place}")
            await publish(self.first, self.before)
            for obj in (*(Ref("v1", "Namespace", name).stub() for name in (NAMESPACE, WATCHED)), *self._supplies()):
                await kube.apply(obj)
            note(f"Installing {start.name}")
            await kube.apply(self._extension())
            if problem := await _reach(kube, start):
                fix = "The local stack may lack what it needs. Try the upgrade on a cluster that has it."
                return self.report("error", f"The published {start.name} did not install. {problem}", fix)
            created = sum([await self._create(kube, example) for example in self.examples])
            note(f"Upgrading to {goal.name}, with {created} of {len(self.examples)} examples created")
            await publish(self.bundles, [*self.after, *self.before])
            if problem := await _reach(kube, goal):
                return self.report(
                    "error", f"{start.name} did not upgrade to {goal.name}. {problem}", "Mend that in the new bundle."
                )
            return note(f"{start.name} upgraded to {goal.name}. Its pods were marked ready, and did not really run.")

    def _extension(self) -> Object:
        start = self.trial.start
        source = {"sourceType": "Catalog", "catalog": {"packageName": start.package, "channels": [self.trial.channel]}}
        spec: Object = {"namespace": NAMESPACE, "dependencies": "Automatic", "source": source}
        spec |= (
            {"config": {"configType": "Inline", "inline": config}}
            if (config := least_config(start.install_modes))
            else {}
        )
        return Ref.to(ClusterExtension, start.package).stub() | {"spec": spec}

    def _supplies(self) -> Iterator[Object]:
        """Those who run the published head have given its pods what they need, so the trial does too."""
        for need in (need for need in self.needs if not need.shipped and need.kind in _SUPPLIED):
            yield Ref(need.api_version, need.kind, need.name, need.namespace).stub() | _placeholder(need)

    async def _create(self, kube: Kube, example: Object) -> bool:
        metadata = example.get("metadata") if isinstance(example.get("metadata"), dict) else {}
        namespace = WATCHED if least_config(self.trial.start.install_modes) else NAMESPACE
        try:
            await kube.create(example | {"metadata": (metadata or {"name": "example"}) | {"namespace": namespace}})
        except KubeError as error:
            fix = "Webhooks cannot answer on the local stack." if error.status >= 500 else "Correct it in alm-examples."
            self.report("warning", f"The example {example['kind']} was not created, so it was not tried: {error}", fix)
            return False
        return True


def _placeholder(need: Need) -> Object:
    if need.kind == "PriorityClass":
        return {"value": 0}
    return {"stringData" if need.kind == "Secret" else "data": dict.fromkeys(need.keys, "trial")} if need.keys else {}


async def _reach(kube: Kube, bundle: Bundle) -> str:
    """Wait until the extension is ready at a bundle. Returns why it will not be, if that is so."""

    async def read() -> Progress:
        extension = await kube.read(ClusterExtension, bundle.package)
        assert extension
        progress = progress_towards(extension.name, bundle.version, {extension.name: extension})
        # The catalog may still be loading, or a dependency may be about to be created.
        final = progress.state in ("done", "halted") and is_resolved(extension)
        return progress if final else progress._replace(state="unanswered")

    last = await follow(bundle.package, read, lambda _: None)
    return "" if last.state == "done" else last.message
