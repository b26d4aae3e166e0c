"""Small charts that reach the stack as Bundles, and their hooks."""

import base64
import json

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from tests.support.programs import clubhaul
from tests.support.sources import write


class Chart:
    def __init__(self, stack, name):
        self.stack, self.name = stack, name
        stack.apply(Ref("v1", "Namespace", name).stub())

    def folder(self, version, *templates, files=None):
        texts = (text if isinstance(text, str) else dump_yaml([text]) for text in templates)
        content = {f"templates/{number}.yaml": text for number, text in enumerate(texts)} | (files or {})
        return write(
            self.stack.scratch(), content | {"Chart.yaml": f"{{apiVersion: v2, name: {self.name}, version: {version}}}"}
        )

    def pushed(self, version, *templates, files=None):
        """The Bundle for it."""
        self.stack.push(self.folder(version, *templates, files=files), ref := f"registry.example/{self.name}:{version}")
        metadata = {"name": f"{self.name}-{version}", "labels": {"app": self.name}}
        return Ref.to(Bundle).stub() | {
            "metadata": metadata,
            "spec": {"source": {"type": "Image", "image": {"ref": ref}}},
        }

    def offer(self, version, *templates, files=None):
        self.stack.apply(self.pushed(version, *templates, files=files))
        return self

    def jobs_run(self):
        return [line.split()[2] for line in self.writes() if line.startswith("create jobs")]

    def install(self, values=None, **spec):
        source = {"sourceType": "Bundle", "bundle": {"selector": {"matchLabels": {"app": self.name}}}}
        spec |= {"config": {"configType": "Inline", "inline": values}} if values else {}
        spec |= {"namespace": self.name, "source": source}
        self.stack.apply(Ref.to(ClusterExtension, self.name).stub() | {"spec": spec})
        return self

    def ready(self, version):
        return self.stack.wait_ready(self.name, version, 40)

    def says(self, text):
        found = self.stack.wait_for(ClusterExtension, self.name, "Progressing", saying=text, seconds=40)
        return found.status.condition("Progressing").message

    def get(self, kind, name):
        return self.stack.get({"Deployment": "apps/v1", "Job": "batch/v1"}.get(kind, "v1"), kind, name, self.name)

    def values(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.get("Secret", name)["data"].items()}

    def command(self, *arguments, **options):
        return clubhaul(*arguments, env=self.stack.env, **options).stdout

    def writes(self):
        return hook_writes(self.stack.folder, self.name)


def hook_writes(folder, namespace):
    """What the services have made and deleted in a namespace, in order, like `create jobs migrate`."""
    entries = map(json.loads, (folder / "kube-writes.jsonl").read_text().split("\n")[:-1])
    return [
        f"{'delete' if entry['verb'] == 'delete' else 'create'} {ref['resource']} {ref.get('name')}"
        for entry in entries
        if entry["userAgent"] == "clubhaul"
        and entry["user"]["username"] not in ("admin", "kubelet-stand-in")
        and (ref := entry.get("objectRef", {})).get("namespace") == namespace
        and "dryRun" not in entry["requestURI"]
        and entry.get("responseStatus", {}).get("code") == (200 if entry["verb"] == "delete" else 201)
    ]


def hook(obj, events, weight=None, policy=None):
    given = {
        "helm.sh/hook": events,
        "helm.sh/hook-weight": weight and str(weight),
        "helm.sh/hook-delete-policy": policy,
    }
    annotations = (obj["metadata"].get("annotations") or {}) | {key: text for key, text in given.items() if text}
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def job(name, tag="1", spec=None, **pod):
    pod |= {"restartPolicy": "Never", "containers": [{"name": "work", "image": f"registry.example/work:{tag}"}]}
    return Ref("batch/v1", "Job", name).stub() | {"spec": {"backoffLimit": 0, "template": {"spec": pod}} | (spec or {})}
