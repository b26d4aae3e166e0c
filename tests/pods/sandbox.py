"""Fresh user, network, mount, PID, cgroup, IPC and UTS namespaces for a kubelet. They have no link to the machine."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.waiting import eventually

OWNER = 200000
ADDRESS = "10.200.0.1"


@contextmanager
def sandbox(folder):
    """Yield the command that runs a program in the node's network. Leaving ends everything inside."""
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("node.sh"), folder)
    os.chown(folder, OWNER, OWNER)
    with _user_namespace() as holder, (folder / "node.log").open("w") as log:
        inner = ["nsenter", "--target", str(holder), "--user", "unshare", "-nmpCiu", "--kill-child", "--mount-proc"]
        outer = ["unshare", "--mount", "sh", "-c", 'umount --recursive /sys/fs/cgroup && exec "$@"', "-"]
        script = ["sh", folder / "node.sh", folder, ADDRESS, " ".join(_controllers())]
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder)}
        node = subprocess.Popen(
            [*outer, *inner, *script], stdout=log, stderr=log, cwd="/", env=environment, start_new_session=True
        )
        first = None
        try:
            eventually(lambda: (folder / "network-is-up").exists() or node.poll() is not None)
            assert node.poll() is None, (folder / "node.log").read_text()
            (first,) = psutil.Process(node.pid).children()
            yield ["nsenter", "--target", str(first.pid), "--net"]
        finally:
            (first if first and first.is_running() else node).kill()
            node.wait()


@contextmanager
def _user_namespace():
    holder = subprocess.Popen(["unshare", "--user", "cat"], stdin=subprocess.PIPE)
    try:
        eventually(lambda: Path(f"/proc/{holder.pid}/ns/user").readlink() != Path("/proc/self/ns/user").readlink())
        for ids in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{ids}").write_text(f"0 {OWNER} 65536\n")
        yield holder.pid
    finally:
        holder.communicate()


def _controllers():
    """Those of cgroup v1, which the kubelet reads."""
    groups = [line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    found = [name for name in groups if name and not name.startswith("name=")]
    assert found, "this test needs a machine with cgroup v1"
    return found
