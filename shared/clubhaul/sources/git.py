"""One folder of one commit. Nothing is checked out, so no filter, hook or attribute of the repository has a say."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

from clubhaul.api.source import GitRef
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.sources.archive import Selection
from clubhaul.sources.credentials import AccessError
from clubhaul.sources.git_remote import Remote
from clubhaul.sources.limits import CHUNK, Budget, SlowError, least_speed
from clubhaul.sources.tree import MAX_PATH_BYTES, Tree, split_path

# What `git check-ref-format` refuses, and a leading dash.
_BAD_REF = re.compile(r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock(/|$)")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_HISTORY = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_COMPLAINTS = {
    "Host key verification failed": "Its host key is not the one in ssh-knownhosts. Check it, and update the Secret.",
    "Permission denied (": "The server refused the key. Check ssh-privatekey, which must have no passphrase.",
    "couldn't find remote ref": "It has no such branch or tag. Check git.ref.",
    "Needed a single revision": "It has no such commit. Check git.ref.",
}


def _refname(ref: GitRef) -> str:
    if ref.commit and _COMMIT.fullmatch(ref.commit.lower()):
        return ref.commit.lower()
    name = ref.branch or ref.tag or ""
    if not name or _BAD_REF.search(name):
        raise InputError(f"{name or ref.commit!r} is not the name of a branch, tag or commit. Correct git.ref.")
    return f"refs/heads/{name}" if ref.branch else f"refs/tags/{name}"


def _size(folder: Path) -> int:
    total = 0
    for at, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += Path(at, name).stat().st_size
    return total


class Git:
    def __init__(self, remote: Remote, budget: Budget) -> None:
        self._remote, self._budget = remote, budget
        self._home = Path(remote.environment["HOME"])

    async def resolve(self, ref: GitRef) -> str | None:
        """The commit that a ref names, unless only a download can tell."""
        name = _refname(ref)
        if ref.commit:
            return name if len(name) == 40 else None
        listed = await self._run("ls-remote", "--", self._remote.url, name, f"{name}^{{}}")
        commits = {found: commit for commit, _, found in (line.partition("\t") for line in listed.splitlines())}
        if name not in commits:
            raise ClubhaulError(_COMPLAINTS["couldn't find remote ref"])
        return commits.get(f"{name}^{{}}", commits[name])

    async def fetch(self, ref: GitRef, directory: str, tree: Tree) -> str:
        name, folder = _refname(ref), "/".join(split_path(directory))
        await self._run("init", "--quiet", "--bare", "--template=")
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        try:
            await self._run(*fetch, "--depth=1", "--", self._remote.url, name)
        except ClubhaulError as error:
            # Not every server hands out a commit by its hash, and one of static files cuts no history short.
            if isinstance(error, InputError | SlowError) or not (ref.commit or "shallow" in str(error)):
                raise
            await self._run(*fetch, "--", self._remote.url, *(_HISTORY if ref.commit else [name]))
        commit = await self._run("rev-parse", "--verify", f"{name if ref.commit else 'FETCH_HEAD'}^{{commit}}")
        await self._budget.in_thread(partial(self._read, f"{commit}:{folder}", folder, tree))
        return commit

    async def _run(self, *arguments: str) -> str:
        """All that git writes is under its home, whose size is held to the download limit while it runs."""
        output, errors = self._home / "output", self._home / "errors"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            try:
                process = await asyncio.create_subprocess_exec(
                    *("git", *arguments),
                    env=self._remote.environment,
                    cwd=self._home,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except FileNotFoundError:
                raise AccessError("The program git is not on the PATH. Install Git 2.37 or later.") from None
        try:
            async with least_speed(self._budget.settings, partial(_size, self._home)):
                while process.returncode is None:
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(0.05):
                            await process.wait()
                    self._budget.expect_download(_size(self._home))
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            said = _start(errors).replace(f"{self._home}/", "")
            for sign, complaint in _COMPLAINTS.items():
                if sign in said:
                    raise (ClubhaulError if "git.ref" in complaint else UnreachableError)(complaint)
            raise UnreachableError(
                f"git {arguments[0]} failed: {' '.join(said.split())[:500]!r}. Check the repository."
            )
        return _start(output)

    @contextlib.contextmanager
    def _reading(self, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            ["git", *arguments], env=self._remote.environment, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
            except BaseException:
                process.kill()
                raise
            process.communicate()
        if process.returncode < 0:
            raise UnreachableError("git was killed while reading the commit. Check the memory limit.")
        if process.returncode:
            raise InputError("The commit has no such folder. Check git.directory.")

    def _read(self, top: str, folder: str, tree: Tree) -> None:
        with (
            self._reading("cat-file", "--batch") as (ask, answer),
            self._reading("ls-tree", "-r", "-t", "-l", "-z", top) as (_, listing),
        ):

            def blob(name: bytes, size: int) -> Iterator[bytes]:
                ask.write(name + b"\n")
                ask.flush()
                answer.readline()
                for start in range(0, size, CHUNK):
                    yield answer.read(min(CHUNK, size - start))
                if answer.read(1) != b"\n":
                    raise UnreachableError("git stopped while reading a file. Check the repository.")

            for entry in _entries(listing):
                details, _, path = entry.partition(b"\t")
                mode, kind, name, size = details.split()
                parts = split_path(path.decode(errors="surrogateescape"))
                if kind == b"tree":
                    tree.add_folder(parts)
                elif kind != b"blob":
                    raise InputError(
                        f"{'/'.join(filter(None, (folder, *parts)))!r} is a submodule, and those are not fetched. "
                        "Set git.directory to a folder without any."
                    )
                elif mode == b"120000" and int(size) <= MAX_PATH_BYTES:
                    text = b"".join(blob(name, int(size))).decode(errors="replace")
                    tree.add_link(parts, Selection().link_target(parts, text))
                else:
                    tree.add_file(parts, int(size), blob(name, int(size)))


def _start(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(65536).decode(errors="replace").strip()


def _entries(listing: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := listing.read(65536):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole
        if len(rest) > 65536:
            raise InputError("It has a path that is too long. Shorten it.")
