"""Build the real Dockerfile with no Docker engine, on a base made from Debian's packages."""

import os
import shutil
import subprocess
from pathlib import Path

from clubhaul_dev.programs import nats_of_suite
from tests.support.data import ROOT
from tests.support.earlier import unpack_release

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "clubhaul/pods"
BASE = "localhost/clubhaul-base"
# The Dockerfile's first stage.
PYTHON = "localhost/python"
# The tree of release 0.1.0.
EARLIER = CACHE / "earlier"
_OPTIONS = ["--isolation", "chroot", "--layers", "--pull-never", "--build-arg", f"BASE_IMAGE={BASE}"]


def buildah(*arguments):
    store = ["--root", CACHE / "store", "--runroot", CACHE / "run", "--storage-driver", "overlay"]
    # Its mounts stay in a namespace of their own.
    command = ["unshare", "--mount", "buildah", *store, *arguments]
    return subprocess.run([*map(str, command)], check=True, text=True, stdout=subprocess.PIPE).stdout.strip()


def from_folder(name, folder, *config):
    container = buildah("from", "scratch")
    buildah("add", "--quiet", container, folder, "/")
    buildah("config", "--env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", *config, container)
    buildah("commit", "--quiet", "--rm", container, name)


def build_clubhaul():
    CACHE.mkdir(parents=True, exist_ok=True)
    if BASE not in buildah("images", "--format", "{{.Name}}").split():
        shutil.rmtree(root := CACHE / "debian", ignore_errors=True)
        subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", root], check=True)
        # The build downloads packages, so it trusts what this machine trusts.
        extra = "usr/local/share/ca-certificates"
        shutil.copytree(f"/{extra}", root / extra, dirs_exist_ok=True)
        from_folder(BASE, root)
        shutil.rmtree(root)
    buildah("bud", *_OPTIONS, "--tag", "localhost/clubhaul", ROOT)
    buildah("bud", *_OPTIONS, "--target", "system", "--tag", PYTHON, ROOT)


def build_earlier():
    buildah("bud", *_OPTIONS, "--tag", "localhost/earlier", unpack_release(EARLIER))
    _build_nats("earlier-nats", nats_of_suite("trixie"))


def build_others():
    """NATS from Debian's package, and a busybox that sleeps or crashes."""
    shutil.rmtree(root := CACHE / "root", ignore_errors=True)
    (root / "bin").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "bin")
    from_folder("localhost/sleeper", root, "--entrypoint", '["/bin/busybox", "sleep", "100000"]')
    from_folder("localhost/crasher", root, "--entrypoint", '["/bin/busybox", "false"]')
    _build_nats("nats", nats_of_suite("sid"))


def _build_nats(name, program):
    container = buildah("from", "--pull-never", BASE)
    buildah("add", "--quiet", container, program, "/usr/local/bin/nats-server")
    buildah("commit", "--quiet", "--rm", container, f"localhost/{name}")


def push(name, registry, ref):
    buildah(
        "push",
        "--quiet",
        "--compression-level=1",
        "--tls-verify=false",
        f"localhost/{name}",
        ref.replace("registry.example", registry),
    )
