"""Releases of the sample operator with changes of a test's own."""

import yaml

from clubhaul.documents import dump_yaml
from clubhaul_dev import sample


class Releases:
    def __init__(self, stack, package):
        self.stack, self.package, self.versions = stack, package, {}

    def add(self, version, *, broken=False, csv=None, crd=None, extra=()):
        """Push a bundle. `csv` changes the spec of its install strategy, and `crd` the spec of its CRD."""
        folder = self.stack.scratch()
        sample.write_bundle(folder, self.package, version, broken=broken)
        for file in list((folder / "manifests").iterdir()):
            obj = yaml.safe_load(file.read_text())
            if csv and obj["kind"] == "ClusterServiceVersion":
                csv(obj["spec"]["install"]["spec"])
            if crd and obj["kind"] == "CustomResourceDefinition":
                crd(obj["spec"])
            file.write_text(dump_yaml([obj]))
        if extra:
            (folder / "manifests/extra.yaml").write_text(dump_yaml(extra))
        self.stack.push(folder, sample.bundle_image(self.package, version))
        self.versions[version] = folder
        return self

    def push_again(self):
        """A registry that was restarted may have come back empty."""
        for version, folder in self.versions.items():
            self.stack.push(folder, sample.bundle_image(self.package, version))

    def publish(self, edit=None):
        blobs = sample.catalog_blobs(self.package, list(self.versions))
        if edit:
            edit(blobs)
        self.stack.publish(self.package, blobs)
        return self

    def install(self, version, **spec):
        self.stack.extension(self.package, **spec)
        return self.stack.wait_ready(self.package, version)

    def deployment(self):
        return self.stack.get("apps/v1", "Deployment", self.package, self.package)

    def container(self):
        return self.deployment()["spec"]["template"]["spec"]["containers"][0]

    def crd(self):
        return self.stack.get(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"lanterns.{self.package}.example.com"
        )

    def lantern(self, **spec):
        metadata = {"name": "one", "namespace": self.package}
        return {"apiVersion": f"{self.package}.example.com/v1", "kind": "Lantern", "metadata": metadata, "spec": spec}

    def pivots(self, verb):
        return [event.data["version"] for event in self.stack.events(self.package, f"pivot.{verb}")]
