"""A package that changes daily must not take more memory daily, and must still be exactly what was stored."""

import gc
import weakref

from hypothesis import given
from hypothesis import strategies as st

from clubhaul.catalog.snapshot import decode_package
from clubhaul.digests import canonical
from clubhaul.resolve import RULES, CatalogRef, Installed, Request, Want, split
from tests.support.blobs import catalog, package, prop, provides

# Equal in Python, and not in JSON.
VALUES = st.sampled_from([1, True, 1.0, "1", 0, False, None])
RELEASES = st.dictionaries(st.sampled_from(["1.0.0", "1.1.0", "2.0.0"]), st.lists(VALUES, max_size=2), min_size=1)


def stored(releases):
    versions = {version: [prop("mine", it=value) for value in values] for version, values in releases.items()}
    return canonical(catalog(package("a", versions)).packages["a"])


@given(RELEASES, RELEASES)
def test_an_earlier_edition_changes_nothing_that_is_read(before, after):
    assert canonical(decode_package(stored(after), decode_package(stored(before)))) == stored(after)


def test_a_new_release_adds_only_itself():
    def edition(*versions, earlier=None):
        blobs = package("a", {version: [provides("Kafka")] for version in versions})
        return decode_package(canonical(catalog(blobs).packages["a"]), earlier)

    before = edition("1.0.0")
    after = edition("1.0.0", "1.1.0", earlier=before)
    old, new = after.bundles.values()
    assert old is before.bundles["a.v1.0.0"]
    assert new.properties[1] is old.properties[1]
    assert after.channels["stable"][1].replaces is old.name


def test_splitting_leaves_nothing_that_holds_a_snapshot():
    packages = catalog(package("a", ["1.0.0", "1.1.0", "1.2.0"])).packages
    running = Installed("a", packages["a"].bundles["a.v1.0.0"], "main")
    gc.disable()
    try:
        assert split(Request(RULES, (Want("a"),), (CatalogRef("main", "it"),), (running,)), {"it": packages})
        graph = weakref.ref(*packages["a"].__dict__["graphs"].values())
        del packages
        assert graph() is None
    finally:
        gc.enable()
