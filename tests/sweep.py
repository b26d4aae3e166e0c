"""Install, check and remove the default head of real packages on a local stack, one at a time.

    python -m tests.sweep [--report FILE] [PACKAGE]...

Containers do not run here, so this shows that the API server takes each bundle and that its workloads roll out.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

from clubhaul import Catalog, Want, resolve
from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.documents import read_documents
from clubhaul.kube import Ref
from tests.support.data import CHECK, real_data
from tests.support.stack import CONFIGS_LABEL, running_stack
from tests.support.waiting import eventually

# At most this many of all the packages may fall short of Ready.
ALLOWED_MISSES = 16
PATIENCE_SECONDS = 120
# How long a status must keep naming an obstacle before it is taken as the answer.
SETTLE_SECONDS = 8
OWNED = "olm.operatorframework.io/owner-kind=ClusterExtension"
LEFTOVER_KINDS = [
    Ref("apps/v1", "Deployment"),
    Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    Ref("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    Ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    *(Ref("rbac.authorization.k8s.io/v1", kind) for kind in ("ClusterRole", "ClusterRoleBinding", "Role")),
    *(Ref("v1", kind) for kind in ("ConfigMap", "Secret", "Service", "ServiceAccount")),
]


class Sweep:
    def __init__(self, stack, data):
        self.stack, self.data, self.pushed = stack, data, set()
        self.images = json.loads((data / "images.json").read_text())
        self.catalog = Catalog.load(data / "community")
        self.packages = self.catalog.packages

    def publish(self):
        stack, data = self.stack, self.data
        ref = stack.push(
            data / "community", "registry.example/sweep:1", prefix="configs/", labels={CONFIGS_LABEL: "/configs"}
        )
        stack.apply_catalog("community", ref)
        stack.wait_for(ClusterCatalog, "community", "Progressing", reason="Succeeded", seconds=600)

    def one(self, name):
        package = self.packages[name]
        head = next(b for b in package.bundles.values() if self.images.get(b.image, {}).get("head"))
        self.push(head.image)
        for choice in resolve([self.catalog], [Want(name, [package.default_channel], head.version)]).choices:
            self.push(choice.bundle and choice.bundle.image)
        spec = {"dependencies": "Automatic", "uninstall": {"crds": "Delete"}}
        if head.install_modes and not {"AllNamespaces", "OwnNamespace"} & set(head.install_modes):
            spec["config"] = {"configType": "Inline", "inline": {"watchNamespace": "default"}}
        started = time.monotonic()
        self.stack.extension(name, catalog={"channels": [package.default_channel], "version": head.version}, **spec)
        cause = self.settle(name) or self.check(name, self.data / "bundles" / self.images[head.image]["folder"])
        seconds, others = time.monotonic() - started, [e.name for e in self.extensions() if e.name != name]
        left = self.remove(name, bool(others))
        return {"package": name, "seconds": round(seconds, 1), "with": others, "cause": cause, "left": left}

    def push(self, image):
        if image in self.images and image not in self.pushed:
            self.stack.push(self.data / "bundles" / self.images[image]["folder"], image)
            self.pushed.add(image)
            return True
        return False

    def extensions(self):
        return self.stack.run(self.stack.kube.read_all(ClusterExtension))

    def settle(self, name):
        """Wait for Ready, and otherwise return what the statuses say."""
        deadline, obstacles, since = time.monotonic() + PATIENCE_SECONDS, {}, 0
        while True:
            extensions = self.extensions()
            if all(extension.status.is_true("Ready") for extension in extensions):
                return ""
            said, halted = {}, {}
            for extension in (e for e in extensions if not e.status.is_true("Ready")):
                if (decided := extension.decided) and decided.target and decided.target.source.image:
                    # The cluster's facts can lead to another provider than the offline decision did.
                    since = time.monotonic() if self.push(decided.target.source.image.ref) else since
                if progress := extension.status.condition("Progressing"):
                    said[extension.name] = progress.message
                    if progress.reason not in ("RollingOut", "Succeeded") or extension.status.stuck_pivots:
                        halted[extension.name] = progress.reason
            if halted != obstacles:
                obstacles, since = halted, time.monotonic()
            waiting_on_others = len(extensions) > 1 and set(halted) == {name} and len(said) > 1
            settled = halted and not waiting_on_others and time.monotonic() - since > SETTLE_SECONDS
            if settled or time.monotonic() > deadline:
                return " | ".join(f"{key}: {message}" for key, message in said.items()) or "no status"
            time.sleep(0.25)

    def check(self, name, folder):
        """Compare the cluster with the bundle's own ClusterServiceVersion, not with what Clubhaul rendered."""
        files = (file for file in (folder / "manifests").iterdir() if b"ClusterServiceVersion" in file.read_bytes())
        documents = (document.value for file in files for document in read_documents(file))
        spec = next(value for value in documents if value.get("kind") == "ClusterServiceVersion")["spec"]
        for entry in spec["install"]["spec"].get("deployments") or ():
            live = self.stack.get("apps/v1", "Deployment", entry["name"], name)
            if not live or live["status"].get("availableReplicas", 0) < live["spec"]["replicas"]:
                return f"Ready, but the Deployment {entry['name']} is not available"
        present = {crd["metadata"]["name"] for crd in self.owned(LEFTOVER_KINDS[1])}
        owned = {crd["name"] for crd in (spec.get("customresourcedefinitions") or {}).get("owned") or ()}
        return f"Ready, but it lacks the CRDs {sorted(owned - present)}" if owned - present else ""

    def owned(self, kind):
        return self.stack.run(self.stack.kube.items(kind, labels=OWNED, metadata_only=True))

    def remove(self, name, had_dependencies):
        """Remove the extension and its dependencies, and return what is left behind."""
        stack = self.stack
        stack.remove(ClusterExtension, name)

        def gone():
            extensions = self.extensions()
            for extension in (e for e in extensions if not e.metadata.deletion_timestamp):
                stack.run(stack.kube.delete(Ref.to(ClusterExtension, extension.name)))
            return not extensions

        async def leftovers():
            lists = (stack.kube.items(kind, labels=OWNED, metadata_only=True) for kind in LEFTOVER_KINDS)
            return [obj for found in await asyncio.gather(*lists) for obj in found]

        eventually(gone, describe=self.extensions)
        if had_dependencies:
            eventually(lambda: not any(o["metadata"].get("deletionTimestamp") for o in self.owned(LEFTOVER_KINDS[1])))
        left = [Ref.of(obj) for obj in stack.run(leftovers())]
        for ref in left:
            stack.run(stack.kube.delete(ref))
        return list(map(str, left))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help="without any, all of them")
    parser.add_argument(
        "--report", type=Path, help="one line of JSON for each package; those Ready in it are not run again"
    )
    options = parser.parse_args()
    if not CHECK.exists():
        print(f"Skipped: the real operator data is absent ({CHECK}).")
        return 0
    known = sorted(folder.name for folder in (real_data() / "bundles").iterdir())
    if unknown := set(options.packages) - set(known):
        parser.error(f"no such package: {', '.join(sorted(unknown))}")
    lines = options.report.read_text().splitlines() if options.report and options.report.exists() else []
    results = [result for result in map(json.loads, lines) if not result["cause"] and not result["left"]]
    done = {result["package"] for result in results}
    with tempfile.TemporaryDirectory(prefix="clubhaul-sweep-") as folder, running_stack(Path(folder)) as stack:
        sweep = Sweep(stack, real_data())
        sweep.publish()
        for name in (name for name in options.packages or known if name not in done):
            results.append(result := sweep.one(name))
            notes = [result["cause"] or "Ready", *(f"left {ref}" for ref in result["left"])]
            print(f"{name} ({result['seconds']} s): {'; '.join(notes)}", flush=True)
            if options.report:
                options.report.write_text("".join(json.dumps(line) + "\n" for line in results))
    missed, untidy = (sum(bool(result[key]) for result in results) for key in ("cause", "left"))
    print(f"{len(results) - missed} of {len(results)} reached Ready, and {untidy} left objects behind.")
    return int(untidy > 0 or missed > (0 if options.packages else ALLOWED_MISSES))


if __name__ == "__main__":
    sys.exit(main())
