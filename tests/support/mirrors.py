"""Plain registries for the mirroring tests."""

import socket
import subprocess
from contextlib import contextmanager, suppress

from clubhaul.documents import dump_yaml
from clubhaul_dev.programs import find_programs
from tests.support.waiting import eventually


@contextmanager
def plain_registry(folder):
    """Yield host:port. The registry stops when the block ends."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, programs = f"127.0.0.1:{port}", find_programs()
    folder.mkdir(parents=True, exist_ok=True)
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder)}}, "http": {"addr": address}}
    config["storage"]["delete"] = {"enabled": True}
    (folder / "config.yaml").write_text(dump_yaml([config]))
    command = [programs["crane"], "registry", "serve", "--address", address]
    if "docker-registry" in programs:
        command = [programs["docker-registry"], "serve", folder / "config.yaml"]

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            eventually(listening)
            yield address
        finally:
            process.kill()
