"""A login that is written into an address is in no message, and in no index that decisions are made from."""

import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.api.source import Source
from clubhaul.documents.text import shown
from clubhaul.errors import ClubhaulError
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.settings import SourceSettings
from clubhaul_catalog_watcher.ingest.load import load
from tests.support.curation import chain, package
from tests.support.sources import write

DIGEST = "@sha256:" + "a" * 64
AROUND = st.text("/:@?#%[]\\ \n.1a", max_size=4)


@given(
    st.sampled_from(["https://", "HTTP://", "ssh://", "ftp://", ""]),
    st.sampled_from(["me", "git", "me@corp.example", ""]),
    AROUND,
    AROUND,
    st.sampled_from(["a.example/b", "a.example:8443/b:1", f"a.example/b{DIGEST}", "a.example/b?c=d"]),
)
def test_no_password_is_shown(scheme, user, before, after, rest):
    assert "s3cret" not in shown(f"{scheme}{user}:{before}s3cret{after}@{rest}")


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("git@a.example:team/b.git", None),
        ("ssh://git@a.example:22/b.git", None),
        (f"a.example:5000/b:1{DIGEST}", None),
        ("https://a.example/b?who=me@corp.example&key=1", "https://a.example/b"),
        ("https://a.example:8443/b?who=me@corp.example&key=1", "https://***"),
        ("https://to/ken@a.example/b", "https://***@a.example/b"),
        (f"me:pw@a.example/b{DIGEST}", f"***@a.example/b{DIGEST}"),
    ],
)
def test_the_rest_of_an_address_is_shown(address, expected):
    assert shown(address) == (expected or address)


@pytest.mark.parametrize("kind", ["HTTP", "Git"])
async def test_a_password_that_reads_as_a_port_is_not_named_as_one(kind, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        digits = str(deaf.getsockname()[1])
        url = f"http://127.0.0.1:{digits}/s3cret@a.example/b"
        member = {"http": {"url": url}} if kind == "HTTP" else {"git": {"repository": url, "ref": {"tag": "a"}}}
        with pytest.raises(ClubhaulError, match=r"did not answer.*move that to a Secret") as error:
            await Fetcher(SourceSettings(), None, "").fetch(Source.model_validate({"type": kind} | member), tmp_path)
    assert digits not in str(error.value)
    assert "s3cret" not in str(error.value)


def test_a_login_in_a_catalogs_image_is_in_no_problem_and_no_index(tmp_path):
    blobs = package("lamp", stable=chain("lamp", "1.0.0"))
    bundle = next(blob for blob in blobs if blob["schema"] == "olm.bundle")
    bundle |= {"image": "me:s3cret@a.example/b:1", "relatedImages": [{"image": "me:s3cret@a.example/c:1"}]}
    write(tmp_path, {"source/all.json": "\n".join(map(json.dumps, blobs)), "scratch/.keep": ""})
    loaded = load(tmp_path / "source", tmp_path / "scratch")
    said = str(loaded.problems) + loaded.files[loaded.snapshot.packages["lamp"]].read_text()
    assert "'***@a.example/c:1' is not an image reference" in said
    assert "s3cret" not in said
