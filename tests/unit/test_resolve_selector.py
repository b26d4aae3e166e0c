"""A namespace selector, from an extension's spec to what its decision says to watch."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from clubhaul.api import ClusterExtension
from clubhaul.cluster.request import request_for
from clubhaul.resolve import CatalogRef, Facts, decide
from tests.support.blobs import catalog, metadata, needs_api, package, provides

MODES = metadata("AllNamespaces", "OwnNamespace", "SingleNamespace", "MultiNamespace")
PACKAGES = catalog(
    package("kafka", {"1.0.0": [provides("Kafka"), MODES]}),
    package("client", {"1.0.0": [needs_api("Kafka"), MODES]}),
    package("single", {"1.0.0": [metadata("OwnNamespace", "SingleNamespace")]}),
    package("global", {"1.0.0": [metadata("AllNamespaces")]}),
).packages
NOT_INSTALLED = object()


def extension(name, package="kafka", *, runs=NOT_INSTALLED, components="Controller", inline=None, **spec):
    """By default it selects the namespaces that have its name as a label."""
    if inline is None:
        inline = {"watchNamespaceSelector": {"matchExpressions": [{"key": name, "operator": "Exists"}]}}
    spec |= {"namespace": name, "install": {"components": components}}
    spec |= {"source": {"sourceType": "Catalog", "catalog": {"packageName": package}}}
    status = {}
    if runs is not NOT_INSTALLED:
        bundle = PACKAGES[package].bundles[f"{package}.v1.0.0"]
        named = {"name": bundle.name, "version": bundle.version}
        target = named | {"package": package, "catalog": "main", "bundle": package, "facts": to_builtins(bundle)}
        target["source"] = {"type": "Image", "image": {"ref": bundle.image}}
        install = {"bundle": named, "target": target, "digest": "", "decision": "", "revision": 1, "event": {"id": ""}}
        status = {"install": install, "scope": {"components": components, "namespaces": runs}}
    spec["config"] = {"configType": "Inline", "inline": inline}
    return ClusterExtension.model_validate({"metadata": {"name": name}, "spec": spec, "status": status})


def decided(*extensions, **labelled):
    """`labelled` has the labels of each namespace, with spaces between."""
    apis = extension("apis", components="APIs", inline={}, runs=None)
    namespaces = {name: dict.fromkeys(labels.split(), "") for name, labels in labelled.items()}
    request = request_for([apis, *extensions], [CatalogRef("main", "digest")], {}, [], Facts(), namespaces)
    return {choice.name: choice for choice in decide(request, {"digest": PACKAGES}).choices}


def outcome(choice):
    return choice.action, choice.watch


def test_each_set_of_namespaces_is_gist():
    choices = [decided(extension("x", runs=["a"]), **labels)["x"] for labels in ({}, {"a": "x"}, {"b": "x", "a": "x"})]
    assert list(map(outcome, choices)) == [("keep", ()), ("keep", ("a",)), ("keep", ("a", "b"))]
    assert len({repr(choice.gist()) for choice in choices}) == 3
    assert decided(extension("x", inline={"watchNamespace": "a"}))["x"].watch is None


@pytest.mark.parametrize("runs", [NOT_INSTALLED, []])
def test_no_match_is_not_all_namespaces(runs):
    choices = decided(extension("x", runs=runs), extension("y", inline={}), a="z")
    assert (choices["x"].watch, choices["y"].action) == ((), "install")
    assert choices["x"].action != "refuse"
    assert "idles" in choices["x"].explain()


def test_an_idle_controller_meets_no_need_and_any_controller_meets_its_own():
    client = extension("client", "client", components="All")
    assert decided(extension("x", runs=[]), client, a="client")["client"].action == "refuse"
    assert decided(extension("x", runs=["a"]), client, a="x")["client"].action == "install"


def test_an_overlap_is_refused_and_a_lost_label_still_counts():
    choices = decided(extension("x", runs=["a", "b"]), extension("y", runs=["c"]), a="x", b="", c="x y", d="x")
    assert (outcome(choices["x"]), outcome(choices["y"])) == (("refuse", ("a",)), ("keep", ("c",)))
    assert "the controllers x and y both watch c" in choices["x"].reason


def test_a_namespace_that_moves_is_given_up_first():
    choices = decided(extension("x", runs=[]), extension("y", runs=["a"]), a="x")
    assert (outcome(choices["x"]), outcome(choices["y"])) == (("keep", ("a",)), ("keep", ()))
    assert "y" in choices["x"].after


def test_neither_a_pause_nor_a_dependent_keeps_a_namespace_that_lost_its_label():
    assert decided(extension("x", runs=["a", "b"], paused=True), a="x", c="x")["x"].watch == ("a",)
    client = extension("client", "client", components="All", runs=["b"])
    assert decided(extension("x", runs=["a", "b"]), client, a="x", b="client")["x"].watch == ("a",)


@pytest.mark.parametrize(
    ("name", "runs", "labels", "mode", "watch"),
    [
        ("single", ["a"], {"a": "x", "b": "x"}, "MultiNamespace", ("a",)),
        ("single", NOT_INSTALLED, {"a": "x", "b": "x"}, "MultiNamespace", ()),
        ("global", NOT_INSTALLED, {}, "SingleNamespace", ()),
    ],
)
def test_an_install_mode_that_the_bundle_lacks(name, runs, labels, mode, watch):
    choice = decided(extension("x", name, runs=runs, components="All"), **labels)["x"]
    assert outcome(choice) == ("refuse", watch)
    assert f"lacks the install mode {mode}" in choice.reason


def test_no_match_does_not_default_to_the_own_namespace():
    assert outcome(decided(extension("x", "single", components="All"))["x"]) == ("install", ())


@pytest.mark.parametrize(
    ("selector", "more", "complaint"),
    [
        ({"kafka": "enabled"}, {}, "unknown field `kafka`"),
        ("kafka=enabled", {}, "Expected `object`"),
        ({"matchLabels": {"kafka": True}}, {}, "got `bool`"),
        ({"matchExpressions": [{"key": "k", "operator": "NotIn"}]}, {}, "NotIn needs values"),
        ({}, {"watchNamespace": "a"}, "cannot go with watchNamespace"),
    ],
)
def test_an_unusable_selector_changes_nothing(selector, more, complaint):
    choice = decided(extension("x", runs=["a"], inline={"watchNamespaceSelector": selector, **more}), b="")["x"]
    assert outcome(choice) == ("refuse", ("a",))
    assert complaint in choice.reason


@settings(max_examples=200)
@given(
    st.dictionaries(st.sampled_from("abcd"), st.sampled_from("xyz")),
    st.dictionaries(st.sampled_from("abcd"), st.sets(st.sampled_from("xyz"))),
)
def test_controllers_watch_only_labelled_namespaces_and_never_the_same(owners, labels):
    running = {name: [namespace for namespace in owners if owners[namespace] == name] for name in "xyz"}
    labelled = {namespace: " ".join(names) for namespace, names in labels.items()}
    choices = decided(*(extension(name, runs=runs) for name, runs in running.items()), **labelled)
    watched = [namespace for name in running for namespace in choices[name].watch]
    assert len(watched) == len(set(watched))
    for name, runs in running.items():
        matched = {namespace for namespace in labels if name in labels[namespace]}
        assert set(choices[name].watch) == (matched & set(runs) if choices[name].action == "refuse" else matched)
