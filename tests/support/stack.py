"""A running local stack, driven from ordinary test functions."""

import asyncio
import json
import os
import threading
import uuid
from contextlib import AsyncExitStack, contextmanager

import yaml

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.names import OLM, api, use_api
from clubhaul.bus import Bus, BusSettings
from clubhaul.content import list_files
from clubhaul.documents import dump_yaml
from clubhaul.kube import Kube, Ref
from clubhaul.sources.images import Images
from clubhaul.sources.settings import SourceSettings
from clubhaul_applier.apply.health import judge
from clubhaul_dev import sample
from clubhaul_dev.layout import SERVICES
from clubhaul_dev.processes import Process
from tests.support.histories import read_history
from tests.support.least_privilege import Privileges, nats_violations
from tests.support.programs import clubhaul, run
from tests.support.waiting import eventually

CONFIGS_LABEL = "operators.operatorframework.io.index.configs.v1"


@contextmanager
def running_stack(folder, *, restricted=True, environment=None, api=OLM, **settings):
    """Start a stack whose services get `settings` as CLUBHAUL_* variables. Restricted, they have the chart's rights."""
    # The long Lease keeps a busy machine from ending a service.
    stack = Stack(folder, {"max_retry_seconds": 2, "lease_seconds": 120} | settings)
    stack.settings |= environment or {}
    # This process then talks to it under its names too.
    use_api(api)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "api").write_text(api.name)
        if restricted:
            stack.restrict()
        stack.up()
        with stack.connected():
            yield stack
        assert not nats_violations(folder / "nats-server.log"), "the chart's NATS users lack these permissions"
    finally:
        use_api(OLM)
        clubhaul("dev", "down", "--dir", folder)


def _variables(settings):
    return {f"CLUBHAUL_{name.upper()}": str(value) for name, value in settings.items()}


class Stack:
    def __init__(self, folder, settings):
        self.folder = folder
        self.settings = _variables(settings)
        self.privileges = None

    def restrict(self):
        self.privileges = Privileges(api=api().name)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "nats.conf").write_text(self.privileges.nats_users())
        clubhaul("dev", "up", "--dir", self.folder, *(f"--without={name}" for name in SERVICES), env=self.settings)
        asyncio.run(self.privileges.grant(self.folder))

    def up(self):
        """Also restarts whatever has died."""
        self.env = json.loads(clubhaul("dev", "up", "--dir", self.folder, "-o", "json", env=self.settings).stdout)
        self.env["PATH"] = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        if self.privileges:
            self.env["CLUBHAUL_NATS_URL"] = self.privileges.nats_url(self.env["CLUBHAUL_NATS_URL"])

    @contextmanager
    def connected(self):
        self._loop, exits = asyncio.new_event_loop(), AsyncExitStack()
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        try:
            self.kube = self.run(exits.enter_async_context(Kube.connect("test", self.env["KUBECONFIG"])))
            settings = BusSettings(nats_url=self.env["CLUBHAUL_NATS_URL"])
            self.bus = self.run(exits.enter_async_context(Bus.connect(settings, "test", reconnect=True)))
            yield
        finally:
            self.run(exits.aclose())
            self.run(self._loop.shutdown_asyncgens())
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()

    def run(self, coroutine):
        """Await a call on `self.kube` or `self.bus`."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(300)

    @contextmanager
    def in_background(self, coroutine):
        running = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            yield
        finally:
            running.cancel()

    def clubhaul(self, *arguments, **options):
        return clubhaul(*arguments, env=self.env, **options)

    def kubectl(self, *arguments, **options):
        return run(self.folder / "bin/kubectl", *arguments, env=self.env, **options)

    def pid(self, process):
        return int((self.folder / f"{process}.pid").read_text())

    def kill(self, process):
        """Returns once its ports are free, which is later than it stops looking alive."""
        assert Process(self.folder, process).stop(at_once=True), f"{process} was not running"

    @contextmanager
    def restarted(self, service, **settings):
        """Run one service with other settings for a while."""

        def restart(variables):
            self.settings = variables
            self.kill(service)
            self.up()

        usual = self.settings
        restart(usual | _variables(settings))
        try:
            yield
        finally:
            restart(usual)

    def get(self, api_version, kind, name, namespace=""):
        return self.run(self.kube.get(Ref(api_version, kind, name, namespace)))

    def apply(self, obj):
        return self.run(self.kube.apply(obj))

    def push(self, folder, ref, **options):
        async def push():
            async with Images(SourceSettings(registry_mirrors=self.env["CLUBHAUL_REGISTRY_MIRRORS"])) as images:
                return await images.push(folder, list_files(folder), ref, **options)

        return self.run(push())

    def scratch(self):
        folder = self.folder / "scratch" / uuid.uuid4().hex
        folder.mkdir(parents=True)
        return folder

    def push_sample(self, package, *versions, broken=()):
        """Push sample bundles under another package name, and return their catalog's blobs."""
        for version in versions:
            sample.write_bundle(folder := self.scratch(), package, version, broken=version in broken)
            self.push(folder, sample.bundle_image(package, version))
        return sample.catalog_blobs(package, versions, broken=broken)

    def push_catalog(self, ref, blobs):
        folder = self.scratch()
        (folder / "catalog.yaml").write_text(blobs if isinstance(blobs, str) else dump_yaml(blobs))
        return self.push(folder, ref, prefix="configs/", labels={CONFIGS_LABEL: "/configs"})

    def apply_catalog(self, name, ref, **spec):
        source = {"type": "Image", "image": {"ref": ref}}
        return self.apply(Ref.to(ClusterCatalog, name).stub() | {"spec": {"source": source} | spec})

    def publish(self, name, blobs, **spec):
        """Create or update a ClusterCatalog, and wait until it serves these blobs."""
        self.apply_catalog(name, self.push_catalog(f"registry.example/test/{name}:latest", blobs), **spec)
        return self.wait_for(ClusterCatalog, name, "Progressing", reason="Succeeded")

    def extension(self, name, package=None, *, namespace=None, catalog=None, **spec):
        """Create or update a ClusterExtension. Unless `namespace` is given, it gets one of its own name."""
        if namespace is None:
            self.apply(Ref("v1", "Namespace", name).stub())
        source = {"sourceType": "Catalog", "catalog": {"packageName": package or name} | (catalog or {})}
        spec = {"namespace": namespace or name, "source": source} | spec
        return self.apply(Ref.to(ClusterExtension, name).stub() | {"spec": spec})

    def read(self, resource, name):
        return self.run(self.kube.read(resource, name))

    def wait_until(self, resource, name, test, seconds=90):
        def probe():
            return (found := self.read(resource, name)) and test(found) and found

        def describe():
            return (found := self.read(resource, name)) and yaml.safe_dump(found.status.to_object())

        return eventually(probe, seconds, describe)

    def wait_for(self, resource, name, kind, *, status=None, reason=None, saying="", seconds=90):
        """Wait for a condition that is about the present spec."""

        def test(found):
            condition = found.status.condition(kind)
            return (
                condition
                and condition.observed_generation == found.metadata.generation
                and status in (None, condition.status)
                and reason in (None, condition.reason)
                and saying in condition.message
            )

        return self.wait_until(resource, name, test, seconds)

    def wait_established(self, *crds):
        """`kubectl wait` fails on a CRD that has no condition yet."""
        kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
        eventually(lambda: all(judge(self.get(*kind, name)).ready for name in crds))

    def wait_ready(self, name, version, seconds=90):
        def test(found):
            ready, install = found.status.condition("Ready"), found.status.install
            current = ready and (ready.status, ready.observed_generation) == ("True", found.metadata.generation)
            return current and install and install.bundle.version == version

        return self.wait_until(ClusterExtension, name, test, seconds)

    def remove(self, resource, name):
        self.run(self.kube.delete(Ref.to(resource, name)))
        eventually(lambda: self.read(resource, name) is None, describe=lambda: self.read(resource, name))

    def events(self, subject=None, topic=None):
        async def read():
            return [event async for _, event in read_history(self.bus) if event]

        return [
            event
            for event in self.run(read())
            if subject in (None, event.subject) and (topic is None or event.type == f"dev.clubhaul.{topic}.v1")
        ]

    def writes(self, *, anchor=False):
        """The services' write requests, apart from those to Leases. One to the anchor follows any event."""
        lines = (self.folder / "kube-writes.jsonl").read_text().split("\n")[:-1]
        return [
            f"{entry['user']['username'].rpartition(':clubhaul-')[2]} {entry['verb']} {entry['requestURI']}"
            for entry in map(json.loads, lines)
            if entry["userAgent"] == "clubhaul"
            and entry["user"]["username"] not in ("admin", "kubelet-stand-in")
            and entry.get("objectRef", {}).get("resource") != "leases"
            and (anchor or "clubhaul-audit-anchor" not in entry["requestURI"])
        ]
