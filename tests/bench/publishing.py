"""The release check in units, and rendering 100 real bundle images against `crane export` of each in turn.

Processor time is the commands' own and leaves out the registry's. It is the steadier figure on a busy machine.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from clubhaul.local.bundles import checked_bundle
from clubhaul.local.registry import push_folder
from clubhaul.render.formats import open_bundle
from clubhaul.versions import parse_version
from clubhaul_dev.programs import find_programs
from tests.support.data import real_data
from tests.support.mirrors import plain_registry
from tests.support.programs import clubhaul, run
from tests.support.units import unit

# A small one, one with dependencies, and two with large CRDs.
PACKAGES = ("kube-green", "kuadrant-operator", "cert-manager", "argocd-operator")


class Cost(NamedTuple):
    processor: float
    wall: float


def cost(work):
    before, start = os.times(), time.perf_counter()
    work()
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(used, time.perf_counter() - start)


def bar(name, value, most):
    print(f"{name}: {value:.2f} (at most {most})")
    return value <= most


def release_check(data, scratch, package):
    """The whole community catalog, before and after the newest bundle of one package."""
    new, old = data / "community/catalog.json", scratch / "old.json"
    name = checked_bundle(max(data.glob(f"bundles/{package}/*"), key=lambda path: parse_version(path.name))).facts.name
    with new.open() as lines, old.open("w") as written:
        for line in lines:
            blob = json.loads(line) if name in line else {}
            if blob.get("schema") == "olm.channel":
                line = json.dumps(blob | {"entries": [e for e in blob["entries"] if e["name"] != name]}) + "\n"
            written.write("" if blob.get("name") == name else line)

    def check():
        options = ("--bundles", data / "bundles" / package, "--no-pull", "-o", "json")
        result = json.loads(clubhaul("catalog", "check", old, new, *options, expect=None).stdout)
        assert result["bundles"] == [name]
        assert not [found for found in result["findings"] if f"content of {name} " in found["message"]]

    return bar(f"Release check of {package}, units", min(cost(check).processor for _ in range(2)) / unit(new), 3)


def rendering(data, scratch):
    folders, crane, met = sorted(data.glob("bundles/*/*"))[::4][:100], find_programs()["crane"], True
    with plain_registry(scratch / "registry") as registry:
        tags = [f"{registry}/bundles:{number}" for number in range(len(folders))]
        digests = [push_folder(f, open_bundle(f), tag, {}) for f, tag in zip(folders, tags, strict=True)]
        for kind, images in (("digest", digests), ("tag", tags)):
            template = {
                "schema": "olm.template.basic",
                "entries": [{"schema": "olm.bundle", "image": i} for i in images],
            }
            (scratch / "template.json").write_text(json.dumps(template))

            def render(kind=kind):
                done = clubhaul(
                    "catalog", "render", scratch / "template.json", env={"XDG_CACHE_HOME": str(scratch / kind)}
                )
                assert done.stdout.count("\n") == len(folders)

            peer = cost(lambda images=images: [run(crane, "export", image, scratch / "out.tar") for image in images])
            first, second = cost(render), min(cost(render) for _ in range(3))
            for clock in Cost._fields:
                theirs = getattr(peer, clock)
                print(f"By {kind}, {clock} time. crane: {theirs:.2f} s")
                met &= bar("  first rendering, as a share of that", getattr(first, clock) / theirs, 1)
                met &= bar("  second rendering", getattr(second, clock) / theirs, 0.1)
    return met


def main():
    with tempfile.TemporaryDirectory() as scratch:
        met = [release_check(real_data(), Path(scratch), package) for package in PACKAGES]
        return not all([*met, rendering(real_data(), Path(scratch))])


if __name__ == "__main__":
    sys.exit(main())
