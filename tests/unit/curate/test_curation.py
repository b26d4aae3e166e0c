import pytest

from clubhaul.catalog.validate import validate_blobs
from clubhaul.curate import Keep, Rules, Running
from clubhaul.curate.rules import NoMatchError
from tests.support.curation import api, chain, curated, entry, names, needs, package, runs_on

LINE = package("a", stable=chain("a", "1.0.0", "2.0.0", "3.0.0", "4.0.0"))


def kept(blobs, *keep, **rules):
    _, output = curated(blobs, Rules(keep, **rules))
    assert not validate_blobs(output).errors
    return [name.replace(".v", " ").removesuffix(".0.0") for name in names(output)]


def test_a_range_keeps_its_versions_and_heads_only_the_best_of_them():
    assert kept(LINE, Keep("a", version=">=2 <4")) == ["a 2", "a 3"]
    assert kept(LINE, Keep("a", version="<4"), heads_only=True) == ["a 3"]


def test_a_gap_is_closed_with_the_fewest_bundles_and_reported():
    entries = [*chain("a", "1.0.0", "2.0.0", "3.0.0"), entry("a", "4.0.0", "3.0.0", ["1.0.0"])]
    blobs = package("a", stable=[*entries, entry("a", "5.0.0", "4.0.0")])
    curation, output = curated(blobs, Rules((Keep("a", version="1.0.0 || 5.0.0"),)))
    assert names(output) == ["a.v1.0.0", "a.v4.0.0", "a.v5.0.0"]
    assert [(added.bundle, added.why) for added in curation.added] == [("a.v4.0.0", "connection")]


def test_two_bundles_that_only_a_later_one_joins_bring_it_along():
    blobs = package("a", stable=[entry("a", "1.0.0"), entry("a", "2.0.0"), entry("a", "3.0.0", "2.0.0", ["1.0.0"])])
    assert kept(blobs, Keep("a", version="<3")) == ["a 1", "a 2", "a 3"]


def test_an_installed_version_gets_the_shortest_path_but_is_not_kept_itself():
    installed = (Running("a", "1.0.0"),)
    assert kept(LINE, Keep("a"), heads_only=True, installed=installed) == ["a 2", "a 3", "a 4"]
    entries = [*chain("a", "1.0.0", "2.0.0"), entry("a", "3.0.0", "2.0.0", skip_range="<3.0.0")]
    blobs = package("a", stable=[*entries, entry("a", "4.0.0", "3.0.0")])
    assert kept(blobs, Keep("a"), heads_only=True, installed=installed) == ["a 3", "a 4"]


def test_a_path_starts_from_a_bundle_that_has_left_the_catalog_under_another_name():
    entries = [{"name": "a.v2.0.0", "replaces": "old-name.1.0.0"}, entry("a", "3.0.0", "2.0.0")]
    rules = {"heads_only": True, "installed": (Running("a", "1.0.0"),)}
    assert kept(package("a", stable=entries), Keep("a"), **rules) == ["a 2", "a 3"]


def test_a_path_may_cross_a_channel_that_was_not_asked_for_unless_the_extension_cannot():
    blobs = package("a", new=[entry("a", "3.0.0", "2.0.0")], old=chain("a", "1.0.0", "2.0.0"))
    assert kept(blobs, Keep("a", ("new",)), installed=(Running("a", "1.0.0"),)) == ["a 2", "a 3"]
    curation, _ = curated(blobs, Rules((Keep("a", ("new",)),), installed=(Running("a", "1.0.0", channels=("new",)),)))
    assert not curation.added
    assert "a 1.0.0 is stranded" in curation.warnings[0]


def test_the_steps_of_a_path_bring_their_dependencies():
    blobs = package("a", {"2.0.0": [needs("b")]}, stable=chain("a", "1.0.0", "2.0.0", "3.0.0"))
    blobs += package("b", stable=chain("b", "1.0.0", "2.0.0"))
    assert kept(blobs, Keep("a"), heads_only=True, installed=(Running("a", "1.0.0"),)) == ["a 2", "a 3", "b 2"]


def test_a_dependency_that_is_already_kept_adds_nothing():
    blobs = package("a", {"1.0.0": [api("Gear", required=True)]}, stable=chain("a", "1.0.0"))
    for name in "bc":
        blobs += package(name, {v: [api("Gear")] for v in ("1.0.0", "2.0.0")}, stable=chain(name, "1.0.0", "2.0.0"))
    assert kept(blobs, Keep("a")) == ["a 1", "b 2"]
    assert kept(blobs, Keep("a"), Keep("c", version="1.0.0")) == ["a 1", "c 1"]


def test_packages_that_share_a_dependency_can_be_installed_together():
    blobs = package("a", {"1.0.0": [needs("c", "1.0.0 || 2.0.0")]}, stable=chain("a", "1.0.0"))
    blobs += package("b", {"1.0.0": [needs("c", "1.0.0 || 3.0.0")]}, stable=chain("b", "1.0.0"))
    blobs += package("c", stable=chain("c", "1.0.0", "2.0.0", "3.0.0"))
    assert "c 1" in kept(blobs, Keep("a"), Keep("b"))


def test_platforms_drop_bundles_and_steer_dependencies():
    both = runs_on("amd64", "arm64")
    blobs = package("a", {"2.0.0": [both, needs("b")]}, stable=chain("a", "1.0.0", "2.0.0", "3.0.0"))
    blobs += package("b", {"1.0.0": [both]}, stable=chain("b", "1.0.0", "2.0.0"))
    assert kept(blobs, Keep("a"), platforms=("linux/arm64",)) == ["a 2", "b 1"]
    assert kept(blobs, platforms=("linux/arm64",), heads_only=True) == ["a 2", "b 1"]


def test_the_kept_channel_with_the_highest_head_becomes_the_default_and_deprecations_follow():
    blobs = package("a", fast=chain("a", "3.0.0"), lts=chain("a", "1.0.0"), steady=chain("a", "2.0.0"))
    notices = [{"reference": {"schema": "olm.channel", "name": name}, "message": "No."} for name in ("fast", "lts")]
    blobs.append({"schema": "olm.deprecations", "package": "a", "entries": notices})
    _, output = curated(blobs, Rules((Keep("a", ("lts", "steady")),)))
    assert (output[0]["defaultChannel"], output[-1]["entries"]) == ("steady", notices[1:])
    _, output = curated(blobs, Rules((Keep("a", ("steady",)),)))
    assert "olm.deprecations" not in {blob["schema"] for blob in output}


def test_what_cannot_be_put_right_is_a_warning():
    blobs = package("a", {"1.0.0": [needs("nowhere")]}, stable=chain("a", "1.0.0"))
    curation, _ = curated(blobs, Rules((Keep("a"),), installed=(Running("other", "1.0.0"),)))
    assert "other 1.0.0 gets no upgrades" in curation.warnings[0]
    assert "nowhere" in curation.warnings[1]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (Rules((Keep("aa"),)), "Did you mean a?"),
        (Rules((Keep("a", ("stabel",)),)), "Choose from stable"),
        (Rules((Keep("a", version=">9"),)), "from 1.0.0 to 4.0.0"),
        (Rules((Keep("a"),), platforms=("linux/s390x",)), "supports linux/s390x"),
        (Rules((Keep("a", default_channel="fast"),)), "which is not kept"),
    ],
)
def test_a_rule_that_keeps_nothing_is_an_error(rules, words):
    with pytest.raises(NoMatchError) as caught:
        curated(LINE, rules)
    assert words in str(caught.value)
