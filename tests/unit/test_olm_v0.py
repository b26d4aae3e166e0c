import json

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.errors import InputError
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.convert import Cluster, convert, convert_catalog
from clubhaul.olm_v0.providers import not_adopted, package_of, provider_of
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING
from tests.support.olm_v0 import installed_csv, subscription, v0

WIDGETS = {"name": "widgets.example.com", "kind": "Widget", "version": "v1"}


def csv(namespace, version="1.0.0", package="w", role="owned"):
    spec = {"version": version, "customresourcedefinitions": {role: [WIDGETS]}}
    return installed_csv({"metadata": {"name": f"{package}.v{version}"}, "spec": spec}, package, namespace, [namespace])


def cluster(group=None, **spec):
    return Cluster(
        subscriptions=[subscription("w", "a", "w.v1.0.0", **spec)],
        csvs=[csv("a")],
        groups=[v0("OperatorGroup", "g", "a", spec={"targetNamespaces": ["a"]} if group is None else group)],
        sources=[v0("CatalogSource", "hub", "olm", spec={"image": "registry.example/hub:v1", "priority": -100})],
    )


def converted(found):
    return convert(found.subscriptions[0], found)


def test_a_subscription_becomes_an_extension_that_behaves_the_same():
    config = {"env": [{"name": "A", "value": "1"}]}
    group = {"targetNamespaces": ["b", "a"], "serviceAccountName": "scoped"}
    result = converted(cluster(group, installPlanApproval="Manual", config=config))
    assert ClusterCatalog.model_validate(result.catalog).spec.priority == -100
    assert ClusterExtension.model_validate(result.extension).metadata.annotations == {ADOPTED_FROM: "a/w"}
    selector = {"matchLabels": {"olm.operatorframework.io/metadata.name": "hub"}}
    assert result.extension["spec"] == {
        "namespace": "a",
        "serviceAccount": {"name": "scoped"},
        "source": {
            "sourceType": "Catalog",
            "catalog": {"packageName": "w", "channels": ["stable"], "selector": selector},
        },
        "config": {"configType": "Inline", "inline": {"watchNamespaces": ["a", "b"], "deploymentConfig": config}},
        "approval": {"mode": "Manual", "approved": "1.0.0"},
        "dependencies": "Automatic",
    }


@pytest.mark.parametrize("group", [{}, {"targetNamespaces": [""]}, {"selector": {}}])
def test_a_group_without_targets_watches_everything(group):
    assert "config" not in converted(cluster(group)).extension["spec"]


def test_a_groups_selector_is_still_followed():
    found = cluster({"selector": (selector := {"matchLabels": {"team": "x"}})})
    assert converted(found).extension["spec"]["config"]["inline"] == {"watchNamespaceSelector": selector}


@pytest.mark.parametrize(
    ("image", "interval", "expected"),
    [
        ("r.example:5000/hub", "1h30m", {"ref": "r.example:5000/hub:latest", "pollIntervalMinutes": 90}),
        ("r.example/hub:v1", "10s", {"ref": "r.example/hub:v1", "pollIntervalMinutes": 1}),
        ("r.example/hub:v1", "soon", {"ref": "r.example/hub:v1", "pollIntervalMinutes": 15}),
        ("r.example/hub@sha256:00", "10m", {"ref": "r.example/hub@sha256:00"}),
    ],
)
def test_polling_carries_over(image, interval, expected):
    spec = {"image": image, "updateStrategy": {"registryPoll": {"interval": interval}}}
    assert convert_catalog(v0("CatalogSource", "hub", "olm", spec=spec), set())["spec"]["source"]["image"] == expected


def test_a_catalog_of_the_same_image_is_reused_and_one_of_the_same_name_is_not():
    found = cluster()
    found.catalogs = [{"metadata": {"name": "hub"}, "spec": {"source": {"image": {"ref": "other:v1"}}}}]
    assert converted(found).catalog["metadata"]["name"].startswith("hub-")
    found.catalogs.append(
        {"metadata": {"name": "x"}, "spec": {"source": {"image": {"ref": "registry.example/hub:v1"}}}}
    )
    assert converted(found).catalog is None


def test_of_two_installs_of_a_package_the_highest_keeps_the_apis():
    found = cluster()
    found.csvs.append(csv("b", "0.9.0"))
    assert "install" not in converted(found).extension["spec"]
    found.csvs.append(csv("c", "1.1.0"))
    extension = converted(found).extension
    assert (extension["metadata"]["name"], extension["spec"]["install"]) == ("w-a", {"components": "Controller"})


def test_a_dependent_that_stays_with_olm_v0_is_pointed_out():
    found = cluster()
    found.csvs.append(csv("a", package="user", role="required"))
    assert "Adopt a/user.v1.0.0 first" in converted(found).notes[0]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda c: c.csvs.clear(), "no installed CSV"),
        (lambda c: c.csvs[0]["status"].update(phase="Failed"), "is Failed"),
        (lambda c: c.csvs[0]["spec"].update(version="x"), "no readable version"),
        (lambda c: c.groups.append(c.groups[0]), "has 2 OperatorGroups"),
        (lambda c: c.sources.clear(), "olm/hub does not exist"),
        (lambda c: c.sources[0]["spec"].clear(), "olm/hub has no image"),
        (lambda c: c.subscriptions[0]["spec"].update(config={"x": 1}), "config cannot be carried over"),
        (lambda c: c.subscriptions[0].pop("spec"), "names no package"),
        (lambda c: c.extensions.append({"metadata": {"name": "w"}}), "The extension w exists"),
    ],
)
def test_what_cannot_be_taken_over_says_why(spoil, said):
    spoil(found := cluster())
    with pytest.raises(InputError, match=said):
        converted(found)


def test_a_csv_is_a_provider_until_an_extension_takes_it():
    provider = provider_of(csv("a"))
    assert (provider.name, provider.bundle.package, provider.watch) == ("a/w.v1.0.0", "w", ("a",))
    mark = {ADOPTING: json.dumps({"csv": "w.v1.0.0", "pin": "1.0.0"})}
    assert not_adopted([provider], [("b", mark), ("a", {ADOPTING: "junk"})]) == [provider]
    assert not_adopted([provider], [("a", mark)]) == []


def test_a_copy_is_no_provider():
    copy = csv("a")
    copy["metadata"]["labels"] = {"olm.copiedFrom": "b"}
    assert provider_of(copy) is None


def test_the_package_comes_from_the_label_or_else_the_name():
    assert package_of({"metadata": {"name": "x.v1.0.0", "labels": {"operators.coreos.com/a.b.ns": ""}}}) == "a.b"
    assert package_of({"metadata": {"name": "k8s-x.v1.0.0"}}) == "k8s-x"


@pytest.mark.parametrize(("said", "alone", "cluster_wide"), [("true", 1, 1), ("false", 0, 0), (None, 0, 1)])
def test_opting_in_and_out(said, alone, cluster_wide):
    marked = {"metadata": {"annotations": {marks.ADOPT: said}}}
    assert (marks.opted_in(marked, by_default=False), marks.opted_in(marked, by_default=True)) == (alone, cluster_wide)
