"""Rewording makes no recorded decision differ and no extension decide again. A changed reason does."""

import json

import msgspec
import pytest

from clubhaul.catalog.constraints import Need
from clubhaul.digests import canonical, digest_of
from clubhaul.errors import InputError
from clubhaul.resolve import RULES, Choice, Facts, Request, Want, causes, choices, decide, offline
from clubhaul.resolve.unworded import content_of
from tests.support.blobs import catalog, conflicts, metadata, needs, needs_api, package, prop, provides
from tests.support.histories import EXPORT, Copy
from tests.support.in_process import clubhaul

TEN = [f"1.{minor}.0" for minor in range(10)]
EITHER = {"any": {"constraints": [{"package": {"packageName": name}} for name in ("no", "nor")]}}
MAIN = catalog(
    package("many", {version: [needs("sail", ">=9.0.0")] for version in TEN}),
    package("sail", ["1.0.0", "2.0.0"]),
    package("mast", {"1.0.0": [needs("sail", "1.0.0")], "2.0.0": [needs("sail", "1.0.0"), needs_api("Gone")]}),
    package("picky", {"1.0.0": [prop("olm.constraint", failureMessage="None, at all.", **EITHER)]}),
    package("garbled", {"1.0.0": [prop("olm.gvk.required")]}),
    package("rival", {"1.0.0": [conflicts("sail")]}),
    package("kafka", {"1.0.0": [provides("Kafka"), metadata("AllNamespaces")]}),
    name="main",
)
OTHER = catalog(package("kafka", ["1.0.0"], registry="other.example"), name="other")
CONTROLLERS = [Want("kafka", name=name, components="Controller") for name in "xy"]
CASES = [
    ([MAIN], [Want("many"), Want("picky"), Want("garbled"), Want("mast")]),
    ([MAIN], [Want("sail", ["stable"], "2.x"), Want("mast"), Want("rival"), Want("many", version="7.x")]),
    ([MAIN], [Want("sail", version="what"), Want("kafka", namespace="a", watch=("b",))]),
    ([MAIN], [Want("kafka", components="APIs"), *CONTROLLERS]),
    ([MAIN, OTHER], [Want("kafka")]),
]


def reword(patch):
    patch.setattr(causes, "_PROSE", dict.fromkeys(causes._PROSE, ("alas, {detail} {subject}", "Mend it")))
    patch.setattr(choices, "_headline", lambda *_: "So be it.")
    patch.setattr(Need, "__str__", lambda need: f"something like {tuple(need)}")
    plain = causes.Phrase.__new__
    patch.setattr(causes.Phrase, "__new__", lambda cls, text, terms=(): plain(cls, f"that is, {text}", terms))


def decided():
    return [c for catalogs, wants in CASES for c in decide(*offline(catalogs, wants, {}, Facts())).choices]


def recorded(choice, rules):
    """Rules 1 had no terms."""
    return json.loads(canonical(choice), object_hook=lambda o: {k: o[k] for k in o if rules > 1 or k != "terms"})


def replay(export, **options):
    return json.loads(clubhaul("audit", "replay", "--from", export, "-o", "json", **options).stdout)["decisions"]


def test_the_history_of_0_1_0_replays_in_other_words(monkeypatch):
    reword(monkeypatch)
    assert [verdict["result"] for verdict in replay(EXPORT)] == ["same"] * len(Copy.of().decisions)


@pytest.mark.parametrize("rules", [1, RULES])
def test_no_english_hides_in_a_cause_or_in_the_gist(monkeypatch, rules):
    before = decided()
    reword(monkeypatch)
    for old, new in zip(before, decided(), strict=True):
        assert old.explain() != new.explain()
        assert content_of(recorded(old, rules), rules) == content_of(recorded(new, RULES), rules)
        assert digest_of(old.gist()) == digest_of(new.gist())
    worded = {cause.kind for choice in before for cause in choice.conflict if cause.terms is not None}
    assert worded >= {"needs", "needs-saying", "absent", "wanted", "conflicts", "no-version", "unreadable"}
    assert worded >= {"bad-range", "install-mode", "overlap", "tie"}


@pytest.mark.parametrize("rules", [1, RULES])
@pytest.mark.parametrize(("old", "new"), [(">=9.0.0", ">=8.0.0"), ("1.9.0", "1.8.0"), ('"needs"', '"conflicts"')])
def test_another_reason_is_another_choice(rules, old, new):
    text = json.dumps(recorded(next(choice for choice in decided() if choice.name == "many"), rules))
    assert content_of(json.loads(text), rules) != content_of(json.loads(text.replace(old, new)), rules)


def test_replay_catches_a_changed_reason_in_an_old_history(tmp_path):
    history = Copy.of()
    history.find("resolution.decided", "sextant")[0]["data"]["choice"]["conflict"][0]["kind"] = "no-catalog"
    held = next(
        e["data"]["choice"] for e in history.find("resolution.decided", "lantern") if "lost" in e["data"]["choice"]
    )
    held["lost"][0]["causes"][0]["detail"] = "3.x"
    differing = [v for v in replay(history.save(tmp_path / "export.zip"), expect=1) if v["result"] == "different"]
    assert {(v["extension"], *(d["field"] for d in v["differences"])) for v in differing} == {
        ("sextant", "conflict"),
        ("lantern", "lost"),
    }


def test_the_news_in_a_status_of_0_1_0_is_known_again():
    """0.1.0 took the digest of these parts of a choice, prose included."""
    for choice in decided():
        old = msgspec.convert(recorded(choice, 1), Choice)
        held = old.held, [loss.causes for loss in old.lost if old.held in loss.versions]
        refusal = old.reason if old.action == "refuse" else ""
        stored = old.bundle, old.catalog, old.then, refusal, held, old.providers, old.missing, old.approved
        assert digest_of(choice.gist_under_rules_1()) == digest_of(stored)


def test_unknown_rules_are_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="Upgrade Clubhaul"):
        decide(Request(RULES + 1, ()), {})
    history = Copy.of()
    later = history.decisions[0]["data"]
    later["inputs"]["rules"] = RULES + 1
    later["inputsDigest"] = digest_of(later["inputs"])
    verdict = replay(history.save(tmp_path / "export.zip"), expect=1)[0]
    assert verdict["result"] == "unreplayable"
    assert f"rules {RULES + 1}, which this release does not know. Replay it with a later one." in verdict["detail"]
