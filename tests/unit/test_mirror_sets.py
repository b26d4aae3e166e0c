"""Where OpenShift's mirror sets send a pull."""

import pytest

from clubhaul.sources.mirror_sets import MirrorSets
from clubhaul.sources.references import parse_reference

DIGEST = f"@sha256:{'a' * 64}"


def entry(source, *mirrors, never=False):
    return {"source": source, "mirrors": list(mirrors)} | (
        {"mirrorSourcePolicy": "NeverContactSource"} if never else {}
    )


@pytest.mark.parametrize(
    ("by_digest", "by_tag", "version", "places"),
    [
        ([entry("reg.example", "a.example/m")], [], DIGEST, "a.example/m/team/app reg.example/team/app"),
        ([entry("reg.example", "a.example")], [], ":1", "reg.example/team/app"),
        ([], [entry("reg.example/team/app", "a.example/x", never=True)], ":1", "a.example/x"),
        ([entry("reg.example/te", "a.example/x")], [], DIGEST, "reg.example/team/app"),
        ([entry("reg.example", never=True)], [], DIGEST, "reg.example/team/app"),
        ([entry("reg.example", "a.example", never=True)], [], ":1", ""),
        ([entry("*.example", "a.test/w", never=True)], [], DIGEST, "a.test/w/team/app"),
        (
            [entry("*.example", "w.test"), entry("reg.example", "h.test"), entry("reg.example/team", "t.test/t")],
            [entry("reg.example", "tag.test")],
            DIGEST,
            "t.test/t/app tag.test/team/app reg.example/team/app",
        ),
        (
            [
                entry("reg.example/team/app", "c.test/x", "d.test/x"),
                entry("reg.example/team/app", "a.test/x", "c.test/x"),
            ],
            [],
            DIGEST,
            "a.test/x c.test/x d.test/x reg.example/team/app",
        ),
    ],
)
def test_places(by_digest, by_tag, version, places):
    image = parse_reference(f"reg.example/team/app{version}")
    found = MirrorSets(tuple(by_digest), tuple(by_tag)).places(image)
    assert [f"{place.host}/{place.repository}" for place in found] == places.split()
    assert {(place.name, place.version) for place in found} <= {(image.name, image.version)}
