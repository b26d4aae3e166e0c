"""Random catalogs and rules. Reachability and the smallest reconnection are worked out here, independently."""

import random
from itertools import combinations

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from clubhaul import Want, resolve, satisfies
from clubhaul.catalog.validate import validate_blobs
from clubhaul.curate import Keep, Rules, Running
from clubhaul.curate.channels import reconnect
from clubhaul.curate.rules import NoMatchError, entries_of
from tests.support.curation import api, curated, entry, index, needs, package, runs_on

PACKAGES = "abcd"
SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)
chances = st.integers(0, 2**32).map(random.Random)


def version(number):
    return f"{number}.0.0"


def some_channel(chance, name, size=6):
    """A spine of replaces, with bundles beside it that a later one skips."""
    numbers = sorted(chance.sample(range(1, size + 1), chance.randint(1, size)))
    spine = [n for n in numbers[:-1] if chance.random() < 0.7] + numbers[-1:]
    skips = {n: [] for n in numbers}
    for n in numbers:
        if n not in spine or (n == spine[0] != numbers[-1] and chance.random() < 0.3):
            skips[chance.choice([m for m in numbers if m > n])].append(version(n))
    return [
        entry(
            name,
            version(n),
            version(max((m for m in spine if m < n), default=n - 1)),
            skips[n],
            f">={version(chance.randint(0, n - 1))} <{version(n)}" if chance.random() < 0.25 else None,
        )
        for n in numbers
    ]


def some_properties(chance, name):
    other, low = chance.choice([p for p in PACKAGES if p != name]), chance.randint(1, 6)
    options = (
        (0.3, needs(other, f">={version(low)} <={version(low + chance.randint(0, 3))}")),
        (0.15, api("Gear", required=True) if name in "ab" else api("Cog", required=True)),
        (0.4, api("Cog") if name in "ab" else api("Gear")),
        (0.6, runs_on(*chance.sample(["amd64", "arm64"], chance.randint(1, 2)))),
    )
    return [item for odds, item in options if chance.random() < odds]


def some_catalog(chance):
    blobs = []
    for name in PACKAGES:
        channels = {channel: some_channel(chance, name) for channel in ["stable", "fast"][: chance.randint(1, 2)]}
        blobs += package(name, {version(n): some_properties(chance, name) for n in range(1, 7)}, **channels)
    return blobs


def some_rules(chance):
    ranges = ["", "", ">=3", "<5", "1 || 3 || 6", "2 || 5"]
    keep = [Keep(p, chance.choice([(), ("stable",)]), chance.choice(ranges)) for p in chance.sample(PACKAGES, 2)]
    installed = [Running(chance.choice(PACKAGES), version(chance.randint(0, 5))) for _ in range(chance.randint(0, 4))]
    platforms = chance.choice([(), (), ("linux/arm64",)])
    return Rules(tuple(keep[: chance.randint(0, 2)]), chance.random() < 0.5, platforms, tuple(installed))


def reachable(channels, name, start):
    seen = {f"{name}.v{start}"}
    while True:
        fresh = {
            item["name"]
            for channel in channels
            for item in channel["entries"]
            for old in seen
            if old in (item.get("replaces"), *item.get("skips", ()))
            or ("skipRange" in item and satisfies(old.partition(".v")[2], item["skipRange"], "catalog"))
        } - seen
        if not fresh:
            return seen
        seen |= fresh


def of(blobs, schema, name=None):
    return [blob for blob in blobs if blob["schema"] == schema and name in (None, blob.get("package"))]


@SEEDED
@given(chances)
def test_a_curated_catalog_is_valid_installable_and_upgradable(chance):
    source, rules = some_catalog(chance), some_rules(chance)
    assert not validate_blobs(source).errors
    try:
        _, output = curated(source, rules)
    except NoMatchError:
        assume(False)
    assert not validate_blobs(output).errors

    before, after = index(source), index(output)
    for bundle in of(output, "olm.bundle"):
        assert bundle in source
        want = Want(bundle["package"], version=bundle["name"].partition(".v")[2])
        assert resolve([after], [want]).ok == resolve([before], [want]).ok

    for channel in of(output, "olm.channel"):
        name = channel["package"]
        (original,) = [c for c in of(source, "olm.channel", name) if c["name"] == channel["name"]]
        assert all(item in original["entries"] for item in channel["entries"])
        head = channel["entries"][-1]["name"]
        for running in (running for running in rules.installed if running.package == name):
            for old, new in ([original], [channel]), (of(source, "olm.channel", name), of(output, "olm.channel", name)):
                assert (head in reachable(new, name, running.version)) == (
                    head in reachable(old, name, running.version)
                )

    shuffled = Rules(rules.keep[::-1], rules.heads_only, rules.platforms, rules.installed[::-1])
    assert sorted(map(str, curated(chance.sample(source, len(source)), shuffled)[1])) == sorted(map(str, output))


@SEEDED
@given(chances)
def test_no_fewer_bundles_would_reconnect_a_channel(chance):
    entries = some_channel(chance, "a", size=8)
    channel = entries_of(index(package("a", stable=entries)).packages["a"], "stable")
    kept = set(chance.sample(sorted(channel), min(len(channel), chance.randint(2, 3))))

    def valid(extra):
        return not validate_blobs(package("a", stable=[e for e in entries if e["name"] in kept | set(extra)])).errors

    extra = reconnect(channel, kept, len)
    assert valid(extra)
    assert not any(valid(fewer) for size in range(len(extra)) for fewer in combinations(set(channel) - kept, size))


def test_a_long_channel_is_reconnected_by_its_shortcut():
    entries = [entry("a", version(n), version(n - 1), [version(1)] * (n == 380)) for n in range(1, 401)]
    channel = entries_of(index(package("a", stable=entries)).packages["a"], "stable")
    extra = reconnect(channel, {"a.v1.0.0", "a.v400.0.0"}, len)
    assert extra == {f"a.v{version(n)}" for n in range(380, 400)}
