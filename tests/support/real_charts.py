"""Real charts, each in two versions, and what Helm or Clubhaul leaves of them on a local stack."""

import asyncio
import json
import os
import re
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.kube import Informer, KubeError, Ref
from clubhaul.kube.discovery import discover
from tests.support.chart_repository import package
from tests.support.data import ROOT
from tests.support.programs import run
from tests.support.stack import running_stack
from tests.support.waiting import eventually

FOLDER = Path(os.environ.get("CHARTS") or ROOT / ".cache/charts")
ABSENT = f"Skipped: no charts are laid out in {FOLDER}. Run ../shared/acceptance/charts.py, and name them with CHARTS=."
_LACKED = re.compile(r'secret "(.+)" not found|find key (\S+) in Secret \S+/(\S+)')
_BOOKKEEPING = re.compile(r"/namespaces/clubhaul-|^/apis/(clubhaul\.dev|olm\.|authori|authen)|/events\b")


@dataclass
class Chart:
    name: str

    @property
    def _sources(self):
        """With only one version, that is published twice."""
        folder = FOLDER / self.name
        if (folder / "old").exists():
            return {age: (folder / age, {}) for age in ("old", "new")}
        return {"old": (folder / "new", {"version": "1.0.0"}), "new": (folder / "new", {"version": "1.0.1"})}

    @cached_property
    def releases(self):
        """Chart.yaml and the archive of `old` and `new`."""
        return {age: package(folder, **metadata) for age, (folder, metadata) in self._sources.items()}

    @property
    def values(self):
        return FOLDER / self.name / "values.json"

    @property
    def package(self):
        return self.releases["new"][0]["name"]

    @property
    def has_hooks(self):
        files = (FOLDER / self.name / "new").rglob("*.yaml")
        return any(re.search(rb"helm.sh/hook\"?: *\"?p", file.read_bytes()) for file in files)

    def version(self, age):
        return self.releases[age][0]["version"].removeprefix("v")

    def archive(self, age, stack):
        (file := stack.folder / f"{self.name}-{age}.tgz").write_bytes(self.releases[age][1])
        return file

    def offer(self, repository):
        for folder, metadata in self._sources.values():
            repository.add(folder, **metadata)


@contextmanager
def chart_stack():
    """A stack on which a pod gets each Secret that it lacks, which a hook's or an operator's container would make."""

    async def supply(kube):
        def lacked(pod):
            found = _LACKED.search(pod.get("status", {}).get("message", ""))
            return found and (Ref("v1", "Secret", found[1] or found[3], pod["metadata"]["namespace"]), found[2])

        wanted = asyncio.Queue()
        pods = Informer(kube, Ref("v1", "Pod"), lacked, lambda old, new: new and wanted.put_nowait(new))
        async with asyncio.TaskGroup() as group:
            group.create_task(pods.run())
            while True:
                ref, key = await wanted.get()
                with suppress(KubeError):
                    await (kube.patch(ref, {"stringData": {key: "made"}}) if key else kube.create(ref.stub()))

    async def start():
        return asyncio.create_task(supply(stack.kube))

    async def stop():
        task.cancel()
        await asyncio.wait([task])

    with tempfile.TemporaryDirectory(prefix="clubhaul-charts-") as folder, running_stack(Path(folder)) as stack:
        task = stack.run(start())
        try:
            yield stack
        finally:
            stack.run(stop())


def helm(stack, *arguments, program=None, **options):
    home = {f"HELM_{part}_HOME": str(stack.folder / "helm") for part in ("CACHE", "CONFIG", "DATA")}
    return run(program or stack.folder / "bin/helm", *arguments, env=stack.env | home, **options)


def documents(text):
    return [found for found in yaml.load_all(text, yaml.CBaseLoader) if isinstance(found, dict) and "kind" in found]


class Trail:
    """What Helm and the applier have written, by the API server's audit log."""

    def __init__(self, stack):
        self.stack, self.touched, self._file = stack, {}, stack.folder / "kube-writes.jsonl"
        self._read = self._file.stat().st_size

    def writes(self):
        """Since the last call: each object's title, and whether it was made or applied."""
        with self._file.open("rb") as log:
            # The log is rotated when it is full.
            log.seek(self._read if self._read <= self._file.stat().st_size else 0)
            text = log.read().rpartition(b"\n")[0]
            self._read += len(text) + bool(text)
        kinds = {(k.api_version, k.plural): k.kind for k in self.stack.run(discover(self.stack.kube)).kinds}
        found = []
        for entry in map(json.loads, filter(None, text.split(b"\n"))):
            about, uri, code = entry.get("objectRef", {}), entry["requestURI"], entry["responseStatus"]["code"]
            ours = entry["userAgent"].lower().startswith("helm") or entry["user"]["username"].endswith("applier")
            if not ours or code >= 300 or "dryRun" in uri or _BOOKKEEPING.search(uri) or "subresource" in about:
                continue
            version = "/".join(filter(None, (about.get("apiGroup"), about["apiVersion"])))
            kind, name = kinds.get((version, about["resource"])), about.get("name", "")
            if kind and not name.startswith(("sh.helm.release.", "clubhaul-helm-")):
                ref = Ref(version, kind, name, "" if kind == "Namespace" else about.get("namespace", ""))
                self.touched[str(ref)] = ref
                found.append((ref, code == 201 or "force=true" in uri))
        return found

    def objects(self):
        live = {title: self.stack.get(*ref) for title, ref in self.touched.items()}
        return {title: obj for title, obj in live.items() if obj and "deletionTimestamp" not in obj["metadata"]}

    def wipe(self, name):
        """Leave the cluster as it was before the chart came."""
        stack = self.stack
        if stack.read(ClusterExtension, name):
            stack.run(stack.kube.patch(Ref.to(ClusterExtension, name), {"spec": {"uninstall": {"hooks": "Skip"}}}))
            stack.remove(ClusterExtension, name)
        stack.kubectl("delete", "secret", "-n", "clubhaul-system", f"clubhaul-inventory-{name}", "--ignore-not-found")
        for bundle in stack.run(stack.kube.read_all(Bundle)):
            stack.remove(Bundle, bundle.name)
        self.writes()
        refs = {ref for ref in self.touched.values() if ref.namespace != name} | {Ref("v1", "Namespace", name)}
        refs -= {Ref("v1", "Namespace", "kube-system")}
        for ref in sorted(refs, key=lambda ref: "Webhook" not in ref.kind):
            stack.run(stack.kube.delete(ref))
        eventually(lambda: not any(stack.get(*ref) for ref in refs), 180, lambda: [r for r in refs if stack.get(*r)])
        self.touched = {}
