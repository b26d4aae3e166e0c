"""Curate, mirror, lose the first registry, then install and upgrade from the mirror."""

import json

import pytest

from clubhaul.api import ClusterCatalog
from clubhaul.documents import read_documents
from clubhaul_dev import sample
from tests.support.curation import save
from tests.support.data import CHECK, real_data
from tests.support.mirrors import plain_registry
from tests.support.stack import running_stack


def upstream(stack):
    """Push the images to the stack's registry. Returns the blobs, and each package's first and last version."""
    blobs = stack.push_sample("lantern", *sample.VERSIONS)
    for version in sample.VERSIONS:
        stack.push_catalog(sample.controller_image("lantern", version), f"A stand-in for the controller {version}.")
    spans = {"lantern": ("1.1.0", "1.2.1")}
    if CHECK.exists():
        for version in ("0.6.0", "0.7.0", "0.7.1"):
            stack.push(real_data() / "bundles/kube-green" / version, f"registry.example/community/kube-green:{version}")
        with (real_data() / "community/catalog.json").open() as lines:
            blobs += [json.loads(line) for line in lines if '"kube-green"' in line[:200]]
        spans["kube-green"] = ("0.6.0", "0.7.1")
    return blobs, spans


@pytest.mark.slow
def test_install_and_upgrade_from_a_mirror(tmp_path):
    with plain_registry(tmp_path / "second") as second:
        # What `catalog mirror` is expected to print. These are longer than the stack's own rule, so they win.
        rules = {f"registry.example/{space}": f"{second}/registry.example/{space}" for space in ("community", "sample")}
        with running_stack(tmp_path / "stack", registry_mirrors=",".join(map("=".join, rules.items()))) as stack:
            # The real operator's own images are asked for in the stack's registry too, which lacks them.
            hosts = ("registry.example", "docker.io", "gcr.io")
            stack.env["CLUBHAUL_REGISTRY_MIRRORS"] = ",".join(f"{h}={stack.env['CLUBHAUL_REGISTRY']}" for h in hosts)
            blobs, spans = upstream(stack)
            source = save(tmp_path / "source.json", blobs)

            before = [f"--keep={name}@{first}" for name, (first, _) in spans.items()]
            after = ["--heads-only", *(f"--installed={name}={first}" for name, (first, _) in spans.items())]
            for edition, options in (("before", before), ("after", after)):
                stack.clubhaul("catalog", "curate", source, *options, "--out", tmp_path / edition)
                settings = ("--settings", tmp_path / f"{edition}-settings", "--name", f"operators:{edition}")
                done = stack.clubhaul("catalog", "mirror", tmp_path / edition, second, *settings, "-o", "json")
                result = json.loads(done.stdout)
                assert result["mirrors"].items() <= rules.items()
                assert ("A bundle names docker.io/kubegreen/kube-green:" in done.stderr) == CHECK.exists()
            assert sample.controller_image("lantern", "1.2.1") in {image["image"] for image in result["images"]}
            stack.kill("registry")

            for place, edition in enumerate(("before", "after")):
                stack.apply(next(read_documents(tmp_path / f"{edition}-settings/clustercatalog.yaml")).value)
                stack.wait_for(ClusterCatalog, "operators", "Progressing", reason="Succeeded")
                for name in spans:
                    stack.extension(name)
                for name, versions in spans.items():
                    stack.wait_ready(name, versions[place])
