"""Start what is not running, in order, and stop it all again."""

import asyncio
import fcntl
import os
import signal
import socket
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from clubhaul.api.admission import policies
from clubhaul.api.definitions import definitions
from clubhaul.api.names import Api
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.passwords import private_namespace
from clubhaul_cli.output import note
from clubhaul_dev.command_lines import command_for, environment_for
from clubhaul_dev.layout import SERVICES, STAND_IN, SYSTEM_NAMESPACE, Layout
from clubhaul_dev.processes import Process
from clubhaul_dev.programs import find_programs

_STAGES = (("etcd", "nats-server", "registry"), ("kube-apiserver",), ("kube-controller-manager", STAND_IN, *SERVICES))


def up(folder: Path, without: Collection[str] = (), api: Api | None = None) -> Layout:
    """Return when everything is ready. On a failure or Ctrl-C, what this call started is stopped."""
    if unknown := sorted(set(without) - set(SERVICES)):
        raise InputError(f"There is no service {unknown[0]}. Choose from {', '.join(SERVICES)}.")
    folder = folder.resolve()
    programs = find_programs()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    started: list[Process] = []
    with _alone(folder), _private_files():
        layout = Layout(folder, programs, api)
        layout.write()
        try:
            for stage in _STAGES:
                _start(tuple(name for name in stage if name not in without), layout, started)
        except BaseException:
            _stop(started)
            raise
    return layout


def down(folder: Path) -> int:
    """Stop the stack and keep its data. Returns how many processes were running."""
    return _stop([Process(folder.resolve(), name) for stage in _STAGES for name in stage])


def _start(stage: tuple[str, ...], layout: Layout, started: list[Process]) -> None:
    processes = [Process(layout.folder, name) for name in stage]
    missing = [process for process in processes if not process.find()]
    if missing:
        note(f"Starting {', '.join(process.name for process in missing)}")
    checks = [(process, _readiness(process, layout)) for process in missing]
    for process in missing:
        started.append(process)
        process.start(command_for(process.name, layout), environment_for(process.name, layout))
    for process, ready in checks:
        process.wait_until(ready)
    if "kube-apiserver" in stage:
        processes[0].wait_until(lambda: asyncio.run(prepare_cluster(layout)))


def _readiness(process: Process, layout: Layout) -> Callable[[], bool]:
    offset = process.log.stat().st_size if process.log.exists() else 0

    def logged(words: bytes) -> bool:
        with process.log.open("rb") as log:
            log.seek(offset)
            return words in log.read()

    def listening() -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", layout.ports[process.name]), 1):
            return True
        return False

    if process.name in (*SERVICES, STAND_IN):
        return lambda: logged(b'"event": "ready"')
    if process.name == "kube-controller-manager":
        return lambda: logged(b"Caches are synced")
    return listening


def _stop(processes: list[Process]) -> int:
    # A second Ctrl-C must not leave half of them running.
    held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        # The API server would spend a minute draining, and etcd holds all of its state.
        return sum(process.stop(at_once=process.name == "kube-apiserver") for process in reversed(processes))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


@contextmanager
def _private_files() -> Iterator[None]:
    """The servers inherit this, so their data and logs are closed to other users too."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ClubhaulError(f"Another `dev up` is starting {folder}. Wait for it.") from None
        yield


async def prepare_cluster(layout: Layout) -> bool:
    """Returns False while the API server is not ready."""
    async with Kube.connect("clubhaul-dev", layout.variables()["KUBECONFIG"]) as kube:
        try:
            async with kube.transport.send("GET", "/readyz"):
                pass
        except (UnreachableError, KubeError):
            await asyncio.sleep(0.2)
            return False
        crds = definitions(layout.api)
        namespaces = (SYSTEM_NAMESPACE, private_namespace(SYSTEM_NAMESPACE))
        for obj in (*(Ref("v1", "Namespace", name).stub() for name in namespaces), *crds):
            await kube.apply(obj)
        try:
            for spec in (crd["spec"] for crd in crds):
                await kube.items(Ref(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"]))
        except KubeError:
            return False
        # A policy whose parameter CRD is missing denies all that it matches, so these come last.
        for obj in policies(SYSTEM_NAMESPACE, layout.api):
            await kube.apply(obj)
    return True
