"""Find the programs that the local stack runs, and fetch the missing ones into the user's cache."""

import getpass
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from clubhaul.errors import ClubhaulError
from clubhaul_cli.conda import cached_folder, conda_program, conda_programs
from clubhaul_cli.output import note

_CONDA_PACKAGES = ("kubernetes-server=1.34", "kubernetes-client=1.34", "kubernetes-helm", "etcd", "crane")
_CONDA_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm", "crane")
_DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"
_NATS = "usr/sbin/nats-server"


def find_programs() -> dict[str, Path]:
    """Every program by name. docker-registry and cosign are absent where they cannot be had."""
    programs = _control_plane() | {"nats-server": _nats()}
    try:
        programs["docker-registry"] = debian_program("docker-registry", "usr/bin/docker-registry")
    except ClubhaulError:
        note("docker-registry is not available, so crane serves images and forgets them when it stops.")
    try:
        programs["cosign"] = Path(conda_program("cosign", "cosign=3", "cosign-3"))
    except ClubhaulError:
        note("cosign is not available, so no signature can be verified.")
    return programs


def _nats() -> Path:
    """The one on the PATH, else the current one, else that of this system's release."""
    if found := shutil.which("nats-server"):
        return Path(found)
    # A failure is remembered too, so that a stack does not wait for it, or change its server, at each start.
    with cached_folder("nats-server-current") as (folder, complete):
        if not complete:
            try:
                current = nats_of_suite("sid")
                nats_version(current)
                (folder / "nats-server").symlink_to(current)
            except ClubhaulError as error:
                note(f"{error} This system's own NATS is used. To try again, delete {folder}.")
    current = folder / "nats-server"
    return current if current.exists() else debian_program("nats-server", _NATS)


def nats_of_suite(suite: str) -> Path:
    """nats-server from one release of Debian, whichever this system is."""
    with cached_folder(f"nats-server-{suite}") as (folder, complete):
        if not complete:
            note(f"Fetching nats-server from Debian {suite} into {folder} (once)")
            try:
                _unpack_debian("nats-server", folder, suite)
            except (OSError, subprocess.SubprocessError) as error:
                raise ClubhaulError(f"nats-server cannot be fetched from Debian {suite} ({_cause(error)}).") from None
    return folder / _NATS


def nats_version(program: Path) -> tuple[int, ...]:
    try:
        said = subprocess.run([program, "--version"], check=True, capture_output=True, text=True).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise ClubhaulError(f"{program} does not run here ({_cause(error)}).") from None
    return tuple(map(int, re.findall(r"\d+", said)[:3]))


def _cause(error: Exception) -> str:
    said = error.stderr if isinstance(error, subprocess.CalledProcessError) else str(error)
    return str((said.strip().splitlines() or ["it gave no reason"])[-1])


def _control_plane() -> dict[str, Path]:
    found = {name: Path(path) for name in _CONDA_PROGRAMS if (path := shutil.which(name))}
    if len(found) == len(_CONDA_PROGRAMS):
        return found
    try:
        folder = conda_programs("kubernetes-1.34", *_CONDA_PACKAGES)
    except ClubhaulError as error:
        missing = ", ".join(name for name in _CONDA_PROGRAMS if name not in found)
        raise ClubhaulError(f"{error} Or install these and put them on the PATH: {missing}.") from None
    return {name: folder / name for name in _CONDA_PROGRAMS}


def debian_program(package: str, path: str) -> Path:
    """A program from the PATH, or else from its Debian package, unpacked without root. `path` is inside the package."""
    name = Path(path).name
    if found := shutil.which(name) or shutil.which(f"/{path}"):
        return Path(found)
    advice = f"Install {name} and put it on the PATH."
    if not shutil.which("apt-get"):
        raise ClubhaulError(f"{name} is missing, and can only be fetched on Debian or Ubuntu. {advice}")
    with cached_folder(package) as (folder, complete):
        if not complete:
            note(f"Fetching {package} with apt-get into {folder} (once)")
            try:
                _unpack_debian(package, folder)
            except subprocess.SubprocessError as error:
                raise ClubhaulError(f"apt-get could not fetch {package} ({_cause(error)}). {advice}") from None
    return folder / path


def _unpack_debian(package: str, folder: Path, suite: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        apt = ["apt-get", "-o", f"APT::Sandbox::User={getpass.getuser()}", "-o", "Acquire::Languages=none"]

        def run(*command: str | Path) -> str:
            return subprocess.run(command, cwd=scratch, check=True, capture_output=True, text=True, timeout=600).stdout

        def download_with_new_lists(*options: str) -> None:
            # Only root may write the system's lists.
            Path(scratch, "lists/partial").mkdir(parents=True)
            own = [
                f"-o{option}" for option in (f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}", *options)
            ]
            run(*apt, *own, "update")
            run(*apt, *own, "download", package)

        if suite:
            # The system's own mirror, which is known even before its lists have been fetched.
            sources = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
            if not (mirrors := [source for source in sources if source.endswith("/debian/")]):
                raise FileNotFoundError("apt knows no mirror of Debian")
            Path(scratch, "sources.list").write_text(f"deb [signed-by={_DEBIAN_KEYS}] {mirrors[0]} {suite} main\n")
            download_with_new_lists(f"Dir::Etc::SourceList={scratch}/sources.list", "Dir::Etc::SourceParts=-")
        else:
            try:
                run(*apt, "download", package)
            except subprocess.CalledProcessError:
                # A fresh machine has no package lists, or stale ones.
                download_with_new_lists()
        run("dpkg", "-x", next(Path(scratch).glob("*.deb")), folder)
