"""`make test-pods`: build the images, and run each scenario in the network of a new node.

    python -m tests.pods [SCENARIO]... [PYTEST OPTION]...

SCENARIOS in the environment also names scenarios. REUSE_IMAGES=1 builds nothing.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from tests.pods import images, operators
from tests.pods.cluster import node_programs
from tests.pods.sandbox import sandbox
from tests.support.prometheus import prometheus_program

SCENARIOS = ("chart", "upgrade", "site", "dask", "webhooks", "hooks", "kubelet")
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
    given = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
    names, options = given or os.environ.get("SCENARIOS", "").split() or SCENARIOS, sys.argv[1 + len(given) :]
    if unknown := set(names) - set(SCENARIOS):
        sys.exit(f"There is no scenario {', '.join(sorted(unknown))}. Choose from {', '.join(SCENARIOS)}.")
    if os.geteuid() != 0:
        sys.exit("This test makes namespaces and builds an image, so it needs root. Run it on a disposable machine.")
    if missing := [package for program, package in _NEEDED.items() if not shutil.which(program)]:
        subprocess.run(["apt-get", "update"], check=True)
        subprocess.run(["apt-get", "install", "--yes", "--no-install-recommends", *missing], check=True)
    # Nothing can be fetched from inside.
    node_programs()
    prometheus_program()
    if not os.environ.get("REUSE_IMAGES"):
        print("Building the images", file=sys.stderr)
        images.build_clubhaul()
        images.build_others()
        if "upgrade" in names:
            images.build_earlier()
        if "hooks" in names:
            operators.build_hook()
        if {"dask", "webhooks"} & set(names):
            operators.build()
    if failed := [f"{name} failed. Its logs are in {logs}." for name in names if (logs := run(name, options))]:
        sys.exit("\n".join(failed))


def run(name, options):
    """Return the folder with the logs if the scenario fails."""
    folder = Path(tempfile.mkdtemp(prefix="clubhaul-pods-"))
    folder.chmod(0o711)
    with sandbox(folder / "node") as inside:
        test = [sys.executable, "-m", "pytest", "-xv", "--timeout=1800", f"--basetemp={folder}/test"]
        scenario = Path(__file__).with_name(f"{name}_scenario.py")
        code = subprocess.call([*inside, *test, scenario, *options], env=os.environ | {"NODE_FOLDER": f"{folder}/node"})
    return folder if code else shutil.rmtree(folder)


main()
