"""`make test-containerd`: a real containerd pulls from a mirror with the hosts.toml that `catalog mirror` wrote.

All of it runs in fresh user, network, mount and PID namespaces, where only loopback exists.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clubhaul_dev.programs import find_programs
from tests.support.curation import chain, package, save
from tests.support.mirrors import plain_registry
from tests.support.programs import clubhaul, run
from tests.support.sources import tar_of, write
from tests.support.waiting import eventually

TAGGED = ("registry.example/late:1.0.0", "docker.io/library/base:1", "ports.example:5000/team/deep/app:v1")


def publish(folder, near, far):
    """Mirror some images, and return each with its digest."""
    crane, digests = find_programs()["crane"], {}
    for number, image in enumerate((*TAGGED, "quay.example/team/pinned:1")):
        layer = write(folder, {"layer.tar": tar_of({"number": str(number)}, "")}) / "layer.tar"
        pushed = run(crane, "append", "--oci-empty-base", "-f", layer, "-t", f"{near}/{image.partition('/')[2]}")
        digest = pushed.stdout.strip().rpartition("@")[2]
        digests[image if image in TAGGED else f"{image.rpartition(':')[0]}@{digest}"] = digest
    blobs = package("late", stable=chain("late", "1.0.0"))
    blobs[-1]["relatedImages"] = [{"image": image} for image in digests]
    env = {
        "CLUBHAUL_REGISTRY_MIRRORS": ",".join(f"{image.partition('/')[0]}={near}" for image in digests),
        "CLUBHAUL_PLAIN_HTTP_REGISTRIES": far,
        "PATH": f"{crane.parent}:{os.environ['PATH']}",
    }
    source = save(folder / "catalog.json", blobs)
    clubhaul("catalog", "mirror", source, f"{far}/operators", "--settings", folder / "settings", env=env)
    return digests


def inside(folder):
    run("ip", "link", "set", "lo", "up")
    for path in ("/run", "/opt"):
        run("mount", "-t", "tmpfs", "tmpfs", path)
    config = f'version = 2\nroot = "{folder}/root"\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n'
    with plain_registry(folder / "far") as far, (folder / "containerd.log").open("w") as log:
        with plain_registry(folder / "near") as near:
            digests = publish(folder, near, far)
        write(folder, {"containerd.toml": config})
        # It ends with this process, which is the first of its namespace.
        subprocess.Popen(["containerd", "--config", folder / "containerd.toml"], stdout=log, stderr=log)
        eventually(lambda: Path("/run/containerd/containerd.sock").exists())
        pull = ("ctr", "images", "pull", "--snapshotter", "native")
        run(*pull, TAGGED[0], expect=1)
        for image, digest in digests.items():
            run(*pull, "--hosts-dir", folder / "settings/containerd", image)
            assert digest in run("ctr", "images", "list", f"name=={image}").stdout, image
            print(f"Pulled {image}")
    print(run("containerd", "--version").stdout.strip())


def main():
    if os.getpid() == 1 and sys.argv[1:]:
        return inside(Path(sys.argv[1]))
    if missing := [name for name in ("containerd", "ctr", "ip", "unshare") if not shutil.which(name)]:
        sys.exit(f"This test needs {', '.join(missing)}. On Debian: apt-get install containerd iproute2")
    # Nothing can be fetched from inside.
    find_programs()
    with tempfile.TemporaryDirectory(prefix="clubhaul-containerd-") as scratch:
        namespaces = ["unshare", "--user", "--map-root-user", "-nmp", "--kill-child", "--mount-proc"]
        sys.exit(subprocess.call([*namespaces, sys.executable, "-m", "tests.long.containerd", scratch]))


main()
