"""A refusal ends with its cause and a next step, and a mistyped name gets the nearest ones."""

import re

import pytest
from msgspec.structs import replace

from clubhaul import Want, resolve
from clubhaul.api.conditions import clip_middle
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import ClubhaulError
from clubhaul.render.registry.config import read_config
from clubhaul.resolve import Facts, decide, offline
from clubhaul.resolve.selectors import selector_problem
from tests.support.blobs import catalog, needs, package


def chain(length):
    """Each link needs the next, and the last needs what no catalog has. The names do not sort in that order."""
    names = [f"link-{number}" for number in range(length, 0, -1)]
    links = [package(name, {"1.0.0": [needs(then)]}) for name, then in zip(names, [*names[1:], "anchor"], strict=True)]
    return names, catalog(*links)


@pytest.mark.parametrize("length", [2, 11, 12, 13, 14, 40])
def test_a_chain_is_told_in_order_and_ends_with_its_cause_and_a_next_step(length):
    names, offered = chain(length)
    reason = resolve([offered], [Want(names[0])]).choice(names[0]).reason
    assert re.search(r"no catalog or extension offers anchor[^;]*\. Add a catalog that has it[^;]*\.$", reason), reason
    told = re.findall(r"(link-\d+) 1\.0\.0 needs", reason)
    assert (told[0], told[-1]) == (names[0], names[-1])
    assert told == [name for name in names if name in told]
    assert len(told) + sum(map(int, re.findall(r"(\d+) more steps", reason))) == length
    assert len(told) < 12


def test_a_kubernetes_event_that_is_too_long_keeps_the_end():
    cut = clip_middle("a cannot be installed: " + "ä needs ö; " * 200 + "Add a catalog.", 1024)
    assert (cut[:21], cut[-14:], len(cut.encode()) <= 1024) == ("a cannot be installed", "Add a catalog.", True)
    assert clip_middle("short", 1024) == "short"


def test_what_earlier_rules_recorded_is_decided_again_as_it_was():
    names, offered = chain(13)
    request, snapshots = offline([offered], [Want(names[0])], {}, Facts())
    conflict = decide(replace(request, rules=2), snapshots).choice(names[0]).conflict
    links = [f"link-{number} 1.0.0" for number in (13, *range(1, 11))]
    assert [cause.subject for cause in conflict] == [*links[:2], "", *links[2:]]


@pytest.mark.parametrize(
    ("inline", "listed", "unlisted"),
    [
        ({"watchNamspace": "a"}, "Did you mean watchNamespace? The keys there are watchNamespace, ", "tolerations"),
        ({"deploymentConfig": {"copies": 2}}, "tolerations", "watchNamespace"),
        ({"watchNamespaceSelector": {"a": "b"}}, "are matchLabels, matchExpressions.", "deploymentConfig"),
        ({"watchNamespaceSelector": {"matchExpressions": [{"op": "In"}]}}, "key, operator, values.", "matchLabels"),
    ],
)
def test_an_unknown_key_lists_the_keys_of_its_own_level(inline, listed, unlisted):
    with pytest.raises(ClubhaulError) as raised:
        read_config(inline)
    assert listed in str(raised.value)
    assert unlisted not in str(raised.value)


def test_so_does_one_in_a_selector():
    assert selector_problem({"matchLabel": {}}).endswith("The keys there are matchLabels, matchExpressions")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("cert-manger", " Did you mean cert-manager?"),
        ("Cert-Manager", " Did you mean cert-manager?"),
        ("postgres", " Did you mean postgresql or postgres-operator?"),
        ("kafka", ""),
        ("", ""),
    ],
)
def test_the_nearest_names(typed, said):
    assert did_you_mean(typed, ["cert-manager", "postgres-operator", "postgresql", "etcd"]) == said
