"""The rules of resolution, one at a time."""

import pytest
from msgspec.structs import replace

from clubhaul import ClubhaulError, Want, resolve
from clubhaul.resolve import Facts, decide, dependencies_of, offline, solve
from tests.support.blobs import catalog, conflicts, gvk, metadata, needs, needs_api, package, prop, provides

THREE = ["1.0.0", "2.0.0", "3.0.0"]


def plan(packages, *wants, **options):
    return resolve([catalog(*packages)], [Want(w) if isinstance(w, str) else w for w in wants], **options)


def kinds(causes):
    return [cause.kind for cause in causes]


def test_a_deprecated_bundle_yields_and_the_choice_says_so():
    choice = plan([package("a", THREE, deprecated=["3.0.0"])], "a").choice("a")
    assert choice.bundle.version == "2.0.0"
    assert [(loss.versions, kinds(loss.causes)) for loss in choice.lost] == [(("3.0.0",), ["deprecated"])]
    assert not choice.held


def test_the_path_to_a_pin_may_leave_the_range():
    choice = plan([package("a", THREE)], Want("a", version="3.0.0"), installed={"a": "1.0.0"}).choice("a")
    assert (choice.action, choice.bundle.version, choice.then) == ("upgrade", "2.0.0", ("3.0.0",))


def test_the_highest_successor_is_passed_over_when_it_leads_nowhere():
    edges = {"2.1.0": {"skipRange": "<2.0.0"}, "3.0.0": {"replaces": "a.v2.0.0"}}
    decision = plan([package("a", [*THREE, "2.1.0"], edges=edges)], "a", installed={"a": "1.0.0"})
    assert decision.versions == {"a": "2.0.0"}


def test_an_edge_down_is_not_followed_unless_self_certified():
    packages, installed = [package("a", ["2.0.0", "1.0.0"])], {"a": "2.0.0"}
    refused = plan(packages, Want("a", version="1.x"), installed=installed)
    assert (refused.ok, refused.versions) == (False, installed)
    assert "does not downgrade" in refused.explain()
    assert plan(packages, Want("a", version="1.x", self_certified=True), installed=installed).versions == {"a": "1.0.0"}


@pytest.mark.parametrize("edge", [{"replaces": "old.v1.0.0"}, {"skips": ["x.1.0.0"]}, {"skipRange": "<v2"}])
def test_a_bundle_that_left_the_catalog_has_successors(edge):
    decision = plan([package("a", ["2.0.0"], edges={"2.0.0": edge})], "a", installed={"a": "1.0.0"})
    assert decision.versions == {"a": "2.0.0"}


def test_every_name_that_ends_in_a_missing_version_counts():
    edges = {"2.0.0": {"replaces": "a.v1.0.0"}, "3.0.0": {"skips": ["b.v1.0.0"]}}
    decision = plan([package("a", ["2.0.0", "3.0.0"], edges=edges)], "a", installed={"a": "1.0.0"})
    assert decision.versions == {"a": "3.0.0"}


def test_with_no_catalog_what_is_installed_stays():
    decision = resolve([], [Want("a")], installed={"a": "1.0.0"})
    assert (decision.ok, decision.versions) == (True, {"a": "1.0.0"})


def test_a_pin_holds_back():
    choice = plan([package("a", THREE)], Want("a", version="1.x"), installed={"a": "1.0.0"}).choice("a")
    assert (choice.action, choice.held) == ("keep", "3.0.0")


@pytest.mark.parametrize(
    ("want", "advice"), [(Want("capstain"), "Did you mean capstan?"), (Want("capstan", ["stabel"]), "mean stable?")]
)
def test_a_misspelling_gets_a_suggestion(want, advice):
    assert advice in plan([package("capstan", THREE)], want).explain()


class TestCatalogs:
    def two(self, priority=0, registry="other.example", **options):
        first = catalog(package("a", ["1.0.0"], **options), name="one", priority=priority, labels={"tier": "gold"})
        return [first, catalog(package("a", ["1.0.0"], registry=registry), name="two")]

    def test_priority_beats_version(self):
        catalogs = [self.two(1)[0], catalog(package("a", THREE), name="two")]
        choice = resolve(catalogs, [Want("a")]).choice("a")
        assert (choice.catalog, kinds(choice.lost[0].causes)) == ("one", ["outranked"])

    def test_not_deprecated_beats_priority(self):
        assert resolve(self.two(1, deprecated=["1.0.0"]), [Want("a")]).choice("a").catalog == "two"

    def test_a_tie_names_both_unless_the_image_is_the_same(self):
        assert "one and two" in resolve(self.two(), [Want("a")]).explain()
        assert resolve(self.two(registry="registry.example"), [Want("a")]).ok

    @pytest.mark.parametrize(
        ("labels", "chosen"), [({"tier": "gold"}, "one"), ({"olm.operatorframework.io/metadata.name": "two"}, "two")]
    )
    def test_a_selector_settles_it(self, labels, chosen):
        assert resolve(self.two(), [Want("a", selector={"matchLabels": labels})]).choice("a").catalog == chosen

    def test_a_dependency_comes_from_the_catalog_of_its_dependent(self):
        home = catalog(package("a", {"1.0.0": [needs("b")]}), package("b", ["1.0.0"]), name="home")
        decision = resolve([catalog(package("b", THREE), name="away", priority=9), home], [Want("a")])
        assert decision.versions == {"a": "1.0.0", "b": "1.0.0"}


class TestDependencies:
    def test_who_wanted_it_and_why_the_better_one_lost(self):
        b = package("b", {"1.0.0": [], "2.0.0": [needs("phantom")]})
        choice = plan([package("a", {"1.0.0": [needs("b")]}), b], "a").choice("b")
        assert (choice.bundle.version, choice.wanted_by, choice.channel) == ("1.0.0", ("a",), "stable")
        assert [(loss.versions, kinds(loss.causes)) for loss in choice.lost] == [(("2.0.0",), ["needs", "absent"])]

    def test_default_channels_come_before_package_names(self):
        early = package("b", {"1.0.0": [], "2.0.0": [provides("X")]}, channels={"s": ["1.0.0"], "beta": ["2.0.0"]})
        packages = [package("a", {"1.0.0": [needs_api("X")]}), early, package("c", {"1.0.0": [provides("X")]})]
        assert set(plan(packages, "a").versions) == {"a", "c"}

    def test_nothing_unneeded_is_added(self):
        label = prop("olm.label", label="x")
        a = package("a", {"1.0.0": [prop("olm.label.required", label="x"), needs("b")]})
        b, c, d = (
            package("b", {"1.0.0": [needs("d")]}),
            package("c", {"1.0.0": [label]}),
            package("d", {"1.0.0": [label]}),
        )
        assert set(plan([a, b, c, d], "a").versions) == {"a", "b", "d"}

    def test_a_served_api_meets_a_need(self):
        packages = [package("a", {"1.0.0": [needs_api("X")]}), package("b", {"1.0.0": [provides("X")]})]
        assert set(plan(packages, "a", apis=["example.com/v1 X"]).versions) == {"a"}

    def test_a_refusal_gives_the_smallest_conflict(self):
        a = package("a", {"1.0.0": [needs("b"), needs("c"), needs("idle")]})
        b, c = package("b", {"1.0.0": [needs("d", "1.x")]}), package("c", {"1.0.0": [needs("d", "2.x")]})
        decision = plan([a, b, c, package("d", THREE), package("idle", THREE)], "a")
        told = {(cause.subject.split()[0], cause.detail.split()[0]) for cause in decision.choice("a").conflict}
        assert told == {("a", "b"), ("a", "c"), ("b", "d"), ("c", "d"), ("d", "d")}
        assert decision.versions == {}

    def test_an_installed_provider_is_not_downgraded(self):
        packages = [package("a", {"1.0.0": [needs("b", "1.x")]}), package("b", THREE)]
        assert plan(packages, "a", installed={"b": "2.0.0"}).choice("a").reason == (
            "a cannot be installed: a 1.0.0 needs b 1.x; b 2.0.0 is installed and Clubhaul does not downgrade. "
            "Go back with `clubhaul rollback b`, whose --dry-run prints the edit for Git, or choose versions that "
            "allow 2.0.0. Only a release that never ran here needs SelfCertified."
        )

    def test_an_upgrade_that_drops_a_needed_api_is_held_back(self):
        a, b = package("a", {"1.0.0": [needs_api("X")]}), package("b", {"1.0.0": [provides("X")], "2.0.0": []})
        other = package("c", {"1.0.0": [provides("X")]})
        decision = plan([a, b, other], "b", installed={"a": "1.0.0", "b": "1.0.0"})
        assert (decision.versions, decision.choice("b").held) == ({"a": "1.0.0", "b": "1.0.0"}, "2.0.0")
        assert "a 1.0.0 needs the API example.com/v1 X" in decision.choice("b").explain()

    def test_the_path_ends_where_a_dependent_would_break(self):
        packages = [package("a", {"1.0.0": [needs("b", "<3.0.0")]}), package("b", THREE)]
        choice = plan(packages, "a", "b", installed={"a": "1.0.0", "b": "1.0.0"}).choice("b")
        assert (choice.bundle.version, choice.then, choice.held) == ("2.0.0", (), "3.0.0")

    def test_the_path_ends_where_a_moving_dependent_will_need_it(self):
        a = package("a", {"1.0.0": [needs("b", "1.x")], "2.0.0": [needs("b", "2.x")], "3.0.0": [needs("b", "3.x")]})
        decision = plan([a, package("b", [*THREE, "4.0.0"])], "a", "b", installed={"a": "1.0.0", "b": "1.0.0"})
        assert (decision.choice("b").then, decision.choice("b").held) == (("3.0.0",), "4.0.0")

    def test_the_installed_one_wins_a_conflict_and_others_go_on(self):
        packages = [package("a", {"1.0.0": [conflicts("b")]}), package("b", ["1.0.0"]), package("c", ["1.0.0"])]
        decision = plan(packages, "a", "b", "c", installed={"b": "1.0.0"})
        assert [choice.action for choice in decision.choices] == ["refuse", "keep", "install"]

    def test_a_broken_installed_package_hurts_nobody_else(self):
        decision = plan([package("a", {"1.0.0": [needs("gone")]}), package("b", THREE)], "b", installed={"a": "1.0.0"})
        assert decision.ok
        assert kinds(decision.choice("a").warnings) == ["needs", "absent"]

    def test_one_bundle_with_its_dependencies(self):
        loaded = catalog(package("a", {"1.0.0": [needs("b", "<3.0.0")], "2.0.0": []}), package("b", THREE))
        bundle = loaded.packages["a"].bundles["a.v1.0.0"]
        assert dependencies_of([loaded], bundle).versions == {"a": "1.0.0", "b": "2.0.0"}

    def test_a_long_chain_needs_no_recursion(self):
        chain = [package(f"p{n}", {"1.0.0": [needs(f"p{n + 1}")] if n < 1500 else []}) for n in range(1501)]
        assert len(plan(chain, "p0").versions) == 1501

    def test_a_hard_instance_gives_up_alone(self, monkeypatch):
        monkeypatch.setattr(solve, "STEPS", 20_000)
        holes = {f"{hole}.0.0": [provides(f"Hole{hole}")] for hole in range(1, 12)}
        pigeons = [package(f"p{n}", holes) for n in range(12)]
        loft = package("loft", {"1.0.0": [needs(f"p{n}") for n in range(12)]})
        decision = plan([loft, *pigeons, package("b", THREE)], "loft", "b")
        assert "gave up" in decision.choice("loft").reason
        assert decision.versions == {"b": "3.0.0"}


CERTIFIED = {"rule": 'properties.exists(p, p.type == "certified" && p.value.level > 1)'}
NUMBERS = str(list(range(40)))


def constrained(**constraint):
    b = {"1.0.0": [provides("X"), prop("certified", level=2)], "2.0.0": [provides("X"), provides("Y")], "3.0.0": []}
    return plan([package("a", {"1.0.0": [prop("olm.constraint", **constraint)]}), package("b", b)], "a")


@pytest.mark.parametrize(
    ("constraint", "version"),
    [
        ({"gvk": gvk("X")}, "2.0.0"),
        ({"package": {"packageName": "b", "versionRange": "<2.0.0"}}, "1.0.0"),
        ({"package": {"name": "b", "versionRange": "<2.0.0"}}, "1.0.0"),
        ({"any": {"constraints": [{"gvk": gvk("Z")}, {"gvk": gvk("Y")}]}}, "2.0.0"),
        ({"all": {"constraints": [{"gvk": gvk("X")}, {"not": {"constraints": [{"gvk": gvk("Y")}]}}]}}, "1.0.0"),
        ({"cel": CERTIFIED}, "1.0.0"),
        ({"cel": {"rule": 'properties.exists(p, semver_compare(p.value.version, "3.0.0-rc1") > 0)'}}, "3.0.0"),
        ({"cel": {"rule": "properties[2].value.level == 2"}}, "1.0.0"),
    ],
)
def test_constraints(constraint, version):
    assert constrained(**constraint).versions == {"a": "1.0.0", "b": version}


@pytest.mark.parametrize(
    ("constraint", "saying"),
    [
        ({"gvk": gvk("Z"), "failureMessage": "Install Z first."}, "Install Z first"),
        ({"all": {"constraints": [{"gvk": gvk("Y")}, {"cel": CERTIFIED}]}}, "no catalog or extension offers"),
        ({"cel": {"rule": "properties.exists("}}, "does not compile"),
        ({"cel": {"rule": "1 + 1"}}, "true or false"),
        ({"cel": {"rule": f"{NUMBERS}.all(a, {NUMBERS}.all(b, {NUMBERS}.all(c, true)))"}}, "10,000 iterations"),
        ({"cel": {"rule": '["x"]' + ".map(s, s+s+s+s)" * 8 + ' == [""]'}}, "over the limit"),
        ({"gvk": gvk("X"), "cel": CERTIFIED}, "exactly one"),
    ],
)
def test_constraints_that_nothing_passes(constraint, saying):
    decision = constrained(**constraint)
    assert not decision.ok
    assert saying in decision.explain()


ARM = {"operatorframework.io/arch.arm64": "supported"}


@pytest.mark.parametrize(
    ("demands", "want", "facts", "kind"),
    [
        (metadata(minKubeVersion="1.31.0"), {}, {"kube_version": "1.9.0"}, "kube-version"),
        (metadata(minKubeVersion="v1.31.0"), {}, {"kube_version": "v1.31.0-gke.1"}, None),
        (metadata(minKubeVersion="1.31.0"), {}, {}, None),
        (metadata(nativeAPIs=[gvk("X")]), {}, {"apis": []}, "native-api"),
        (metadata(nativeAPIs=[{"group": "", "version": "v1", "kind": "Pod"}]), {}, {"apis": ["v1 Pod"]}, None),
        (metadata(labels=ARM), {}, {"platforms": ["linux/amd64"]}, "platform"),
        (metadata(labels=ARM), {}, {"platforms": ["linux/amd64", "linux/arm64"]}, None),
        (metadata(), {}, {"platforms": ["linux/arm64"]}, None),
        (metadata("AllNamespaces"), {"namespace": "n", "watch": ("m",)}, {}, "install-mode"),
        (metadata("OwnNamespace"), {"namespace": "n"}, {}, None),
    ],
)
def test_facts_of_the_cluster(demands, want, facts, kind):
    choice = plan([package("a", {"1.0.0": [], "2.0.0": [demands]})], Want("a", **want), **facts).choice("a")
    assert choice.bundle.version == ("1.0.0" if kind else "2.0.0")
    assert [cause.kind for loss in choice.lost for cause in loss.causes] == ([kind] if kind else [])


def test_no_step_is_taken_towards_a_pin_that_cannot_fit():
    a = package("a", {"1.0.0": [], "2.0.0": [], "3.0.0": [metadata(minKubeVersion="1.40.0")]})
    decision = plan([a], Want("a", version="3.0.0"), installed={"a": "1.0.0"}, kube_version="1.31")
    assert (decision.versions, kinds(decision.choice("a").conflict)) == ({"a": "1.0.0"}, ["kube-version"])


@pytest.mark.parametrize("options", [{"kube_version": "new"}, {"installed": {"a": "one"}}])
def test_unusable_arguments_are_errors(options):
    with pytest.raises(ClubhaulError, match="version"):
        plan([package("a", THREE)], "a", **options)


def test_a_release_that_drops_the_install_mode_that_a_dependent_needs_says_so():
    oil = package("oil", {"1.0.0": [metadata("AllNamespaces")], "2.0.0": [metadata("OwnNamespace")]})
    wants = [Want("lamp", namespace="a"), Want("oil", namespace="b")]
    packages = catalog(package("lamp", {"1.0.0": [needs("oil", ">=1.0.0")]}), oil)
    request, snapshots = offline([packages], wants, {"lamp": "1.0.0", "oil": "1.0.0"}, Facts())
    told = decide(request, snapshots).choice("oil").explain()
    assert "oil 2.0.0 lacks the install mode AllNamespaces, so it would not watch wherever lamp does" in told
    (as_recorded,) = decide(replace(request, rules=3), snapshots).choice("oil").lost
    assert kinds(as_recorded.causes) == ["needs", "installed"]
