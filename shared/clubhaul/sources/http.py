"""A gzipped tar at a URL."""

from functools import partial

from clubhaul.api.source import HttpSource
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.sources.archive import Selection, read_archive
from clubhaul.sources.credentials import Login
from clubhaul.sources.tree import Tree, split_path
from clubhaul.sources.web import Web, is_transient, maybe_cut, parse_url, save

# The archive itself, in the scratch folder of the tree that it fills.
DOWNLOAD = "download"


def refusal(status: int, login: Login | None) -> ClubhaulError:
    if status in (401, 403):
        return UnreachableError(
            "The server refused the credentials. Correct the Secret."
            if login
            else "The server wants credentials. Name a Secret with username and password in auth. A chart repository "
            "lends its own to its own server only. On the command line, use helm repo add."
        )
    kind = UnreachableError if is_transient(status) else ClubhaulError
    return kind(f"The server answered with status {status}. Check the URL.")


def expected_checksum(source: HttpSource) -> str:
    return (source.sha256 or "").lower().removeprefix("sha256:")


async def fetch_http(web: Web, source: HttpSource, login: Login | None, tree: Tree) -> str:
    """Returns the checksum of the download."""
    selection = Selection(split_path(source.directory or ""))
    download = tree.scratch / DOWNLOAD
    async with web.request("GET", parse_url(source.url), {"Authorization": login.basic} if login else {}) as response:
        if response.status != 200:
            raise refusal(response.status, login)
        tree.budget.expect_download(response.content_length or 0)
        found = (await save(response.content, download, tree.budget)).removeprefix("sha256:")
    with maybe_cut(response):
        if source.sha256 and found != expected_checksum(source):
            raise InputError(f"Its SHA-256 is {found}, not {expected_checksum(source)}. Check which of them is right.")
        await tree.budget.in_thread(partial(read_archive, download, tree, selection))
    return found
