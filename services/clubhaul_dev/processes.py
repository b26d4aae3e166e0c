"""Background processes that outlive the command, each with a pid file and a log."""

import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from clubhaul.errors import ClubhaulError

# Pids are reused, so a process counts as ours only if it carries this mark.
_MARK = "CLUBHAUL_DEV_PROCESS"
_START_SECONDS = 180
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Process:
    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def find(self) -> psutil.Process | None:
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self.pid_file.read_text()))
            if process.environ().get(_MARK) == str(self.pid_file):
                return process
        return None

    def start(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        # In a session of its own, Ctrl-C reaches only the command, which then stops things in order.
        output = (os.POSIX_SPAWN_OPEN, 1, str(self.log), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), output, (os.POSIX_SPAWN_DUP2, 1, 2)]
        marked = {**environment, _MARK: str(self.pid_file)}
        held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            pid = os.posix_spawn(
                command[0], [*map(str, command)], marked, file_actions=files, setsid=True, setsigmask=()
            )
            self.pid_file.write_text(f"{pid}\n")
            # For a moment after exec, the environment reads as empty.
            deadline = time.monotonic() + 1
            while not self.find() and time.monotonic() < deadline:
                time.sleep(0.005)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            alive = self.find()
            if not alive or time.monotonic() > deadline:
                tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
                fate = f"was not ready after {_START_SECONDS} s" if alive else "stopped"
                raise ClubhaulError(f"{self.name} {fate}. Read {self.log}, which ends:\n{tail}")
            time.sleep(0.05)

    def stop(self, *, at_once: bool = False) -> bool:
        """End the process, and say whether it was running."""
        process = self.find()
        if process:
            with suppress(psutil.NoSuchProcess):
                for number in (signal.SIGKILL,) if at_once else (signal.SIGTERM, signal.SIGKILL):
                    process.send_signal(number)
                    deadline = time.monotonic() + _STOP_SECONDS
                    while not _gone(process) and time.monotonic() < deadline:
                        time.sleep(0.02)
            with suppress(ChildProcessError):
                os.waitpid(process.pid, os.WNOHANG)
        self.pid_file.unlink(missing_ok=True)
        return process is not None


def _gone(process: psutil.Process) -> bool:
    # A zombie whose threads have not all ended still holds its ports.
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
