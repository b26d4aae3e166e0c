"""Extensions that install and upgrade in waves, and a witness that notes what the cluster ran."""

import asyncio
import time
from collections import defaultdict

from clubhaul.api import ClusterExtension
from clubhaul.documents import dump_yaml
from clubhaul.kube import Informer, Ref
from clubhaul_dev import sample
from tests.chaos.rig import PATIENCE
from tests.support.charts import Chart, hook, job
from tests.support.waiting import eventually

VERSIONS = ("1.0.0", "1.1.0", "1.2.1")
NAMESPACE = "operators"
CHART = "hooked"
OWNER = "olm.operatorframework.io/owner-name"


def lantern(package):
    return Ref(f"{package}.example.com/v1", "Lantern", "precious", NAMESPACE)


def hooks_of(version):
    for when in ("pre", "post"):
        yield hook(
            job(f"{when}-{version}"), f"{when}-install,{when}-upgrade", policy="before-hook-creation,hook-succeeded"
        )


class Workload:
    def __init__(self, stack, count, waves):
        self.stack = stack
        self.packages = [f"op{number:02}" for number in range(count)]
        # Every fifth package upgrades in two hops, and the one after it depends on it.
        self.versions = {name: VERSIONS[: 2 if place % 5 else 3] for place, name in enumerate(self.packages)}
        self._needs = dict(zip(self.packages[1::5], self.packages[::5], strict=False))
        self._waves = [self.packages[count * n // waves : count * (n + 1) // waves] for n in range(waves)]
        self._released, self._latest = {}, []
        self.custom_resources = {}
        # A chart with hooks, which moves to a new version in every wave.
        self.chart, self.chart_versions = None, []
        # By package: each version that its Deployment had, and when that was seen.
        self.ran = defaultdict(list)
        self._extensions = Informer(
            stack.kube, Ref.to(ClusterExtension), lambda obj: obj.get("status", {}), lambda *_: None
        )
        self._deployments = Informer(stack.kube, Ref("apps/v1", "Deployment"), _running, self._note)

    def prepare(self):
        self.stack.apply(Ref("v1", "Namespace", NAMESPACE).stub())
        self.chart = Chart(self.stack, CHART)
        for package, versions in self.versions.items():
            for version in versions:
                sample.write_bundle(folder := self.stack.scratch(), package, version)
                # An object of this version alone, which the next pivot has to prune.
                extra = Ref("v1", "ConfigMap", f"{package}-{version}").stub()
                (folder / "manifests/extra.yaml").write_text(dump_yaml([extra]))
                self.stack.push(folder, sample.bundle_image(package, version))

        async def watch():
            return [asyncio.create_task(informer.run()) for informer in (self._extensions, self._deployments)]

        self._watches = self.stack.run(watch())

    def close(self):
        async def cancel():
            for watch in self._watches:
                watch.cancel()

        self.stack.run(cancel())

    def _note(self, old, new):
        self.ran[(new or old)[0]].append((new and new[1], time.time()))

    def push_wave(self):
        """Push a catalog that upgrades the last wave's packages and has the next wave's. Returns what starts that."""
        self.wait(dict.fromkeys(self._latest, VERSIONS[0]) | self._chart_wanted())
        self.chart_versions.append(version := f"1.{len(self.chart_versions)}.0")
        release = self.chart.pushed(version, Ref("v1", "ConfigMap", "main").stub(), *hooks_of(version))
        for package in self._latest:
            created = self.stack.apply(lantern(package).stub() | {"spec": {"colour": package}})
            self.custom_resources[package] = created["metadata"]["uid"]
            self._released[package] = self.versions[package]
        self._latest = self._waves.pop(0) if self._waves else []
        self._released |= dict.fromkeys(self._latest, VERSIONS[:1])
        ref = self.stack.push_catalog("registry.example/chaos/catalog:latest", list(self._blobs()))

        def start():
            self.stack.apply_catalog("chaos", ref)
            self.stack.apply(release)
            self.chart.install()
            for package in self._latest:
                self.stack.extension(package, namespace=NAMESPACE)

        return start

    def _chart_wanted(self):
        return {CHART: self.chart_versions[-1]} if self.chart_versions else {}

    def _blobs(self):
        for package, versions in self._released.items():
            for blob in sample.catalog_blobs(package, versions):
                if blob["schema"] == "olm.bundle" and package in self._needs:
                    need = {"packageName": self._needs[package], "versionRange": ">=1.0.0"}
                    blob["properties"].append({"type": "olm.package.required", "value": need})
                yield blob

    def wait_for_wave(self, seconds):
        self.wait(
            {package: versions[-1] for package, versions in self._released.items()} | self._chart_wanted(), seconds
        )

    def settled(self):
        """The packages that no wave will change again."""
        statuses = self._extensions.items
        return [name for name, versions in self.versions.items() if _ready_at(statuses.get(name, {})) == versions[-1]]

    def wait(self, wanted, seconds=PATIENCE):
        def behind():
            statuses = {name: self._extensions.items.get(name, {}) for name in wanted}
            return {
                name: status.get("conditions") for name, status in statuses.items() if _ready_at(status) != wanted[name]
            }

        eventually(lambda: not behind(), seconds, behind)

    def finish(self):
        self.push_wave()()
        self.wait_for_wave(PATIENCE)


def _running(deployment):
    image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
    return deployment["metadata"]["name"], image.rpartition(":")[2], deployment["metadata"]["uid"]


def _ready_at(status):
    ready = any((c["type"], c["status"]) == ("Ready", "True") for c in status.get("conditions", ()))
    return ready and status["install"]["bundle"]["version"]
