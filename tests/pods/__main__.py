"""`make test-pods`: build the image, make a node, and run scenario.py in its network. Arguments go to pytest."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.pods import images
from tests.pods.cluster import node_programs
from tests.pods.sandbox import sandbox

_NEEDED = {
    "buildah": "buildah",
    "busybox": "busybox-static",
    "containerd": "containerd",
    "debootstrap": "debootstrap",
    "ip": "iproute2",
    "iptables": "iptables",
    "runc": "runc",
    "/usr/lib/cni/ptp": "containernetworking-plugins",
}


def main():
    if os.geteuid() != 0:
        sys.exit("This test makes namespaces and builds an image, so it needs root. Run it on a disposable machine.")
    if missing := [package for program, package in _NEEDED.items() if not shutil.which(program)]:
        subprocess.run(["apt-get", "update"], check=True)
        subprocess.run(["apt-get", "install", "--yes", "--no-install-recommends", *missing], check=True)
    # Nothing can be fetched from inside.
    node_programs()
    if not os.environ.get("REUSE_IMAGES"):
        print("Building the images", file=sys.stderr)
        images.build_clubhaul()
        images.build_others()
    folder = Path(tempfile.mkdtemp(prefix="clubhaul-pods-"))
    folder.chmod(0o711)
    with sandbox(folder / "node") as inside:
        test = [sys.executable, "-m", "pytest", "-xv", "--timeout=1800", f"--basetemp={folder}/test"]
        scenario = Path(__file__).with_name("scenario.py")
        code = subprocess.call(
            [*inside, *test, scenario, *sys.argv[1:]], env=os.environ | {"NODE_FOLDER": f"{folder}/node"}
        )
    if code:
        sys.exit(f"The logs are in {folder}.")
    shutil.rmtree(folder)


main()
