"""The demo runs the same commands that a user would type, and shows each."""

import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from clubhaul.errors import ClubhaulError
from clubhaul_cli.output import say
from clubhaul_dev import sample
from clubhaul_dev.stack import down, up

_EXTENSION = f"clusterextension/{sample.PACKAGE}"


@dataclass(frozen=True)
class _Shell:
    folder: Path
    variables: dict[str, str]

    def run(self, line: str) -> None:
        say(f"$ {line}")
        program, *arguments = shlex.split(line)
        start = [sys.executable, "-P", "-m", "clubhaul_cli"] if program == "clubhaul" else [f"bin/{program}"]
        if subprocess.run([*start, *arguments], cwd=self.folder, env=os.environ | self.variables).returncode:
            raise ClubhaulError(f"`{line}` failed. To look into it, run these steps after `clubhaul dev up`.")

    def push(self, version: str) -> None:
        self.run(f"clubhaul bundle push sample/bundles/{version} {sample.bundle_image(sample.PACKAGE, version)}")
        self.run(f"clubhaul catalog push sample/catalogs/{version} {sample.CATALOG_IMAGE}")

    def release(self, version: str) -> None:
        self.push(version)
        self.run(f"kubectl annotate --overwrite clustercatalog/sample clubhaul.dev/refresh={version}")

    def wait(self, path: str, value: str) -> None:
        self.run(f"kubectl wait {_EXTENSION} --timeout=3m --for=jsonpath='{{.status.{path}}}'={value}")


def run_demo() -> None:
    with tempfile.TemporaryDirectory(prefix="clubhaul-demo-") as scratch:
        folder = Path(scratch)
        try:
            _heading("Start a local cluster. Its pods are marked ready by kubelet-stand-in, and do not really run")
            _story(_Shell(folder, up(folder).variables()))
        finally:
            _heading("Clean up")
            say(f"Stopped {down(folder)} processes.")


def _story(shell: _Shell) -> None:
    first, second, broken, fixed = sample.VERSIONS
    _heading(f"Install {sample.PACKAGE} {first}")
    shell.run("clubhaul dev sample sample")
    shell.push(first)
    shell.run("kubectl apply -f sample/install.yaml")
    shell.run(f"kubectl wait {_EXTENSION} --timeout=3m --for=condition=Ready")
    shell.run("clubhaul status")

    _heading(f"Release {second}, and the extension pivots to it")
    shell.release(second)
    shell.wait("install.bundle.version", second)

    _heading(f"Release {broken}, which crashes. The status says why, and {second} keeps running")
    shell.release(broken)
    shell.wait("stuckPivots[0].target.version", broken)
    shell.run("clubhaul status")

    _heading(f"Release the fix. It replaces only {broken}, and displaces it with nobody's help")
    shell.release(fixed)
    shell.wait("install.bundle.version", fixed)
    shell.run("clubhaul status")

    _heading("Read what happened, and make every decision again from the stream alone")
    shell.run("clubhaul audit log")
    shell.run("clubhaul audit replay")


def _heading(text: str) -> None:
    say(f"\n== {text}")
