"""What OLM v1 has installed, as the resolver, the owner check and a takeover read it."""

from copy import deepcopy

import pytest

from clubhaul.api.names import OLM, OWN, use_api
from clubhaul.catalog import Bundle
from clubhaul.catalog.constraints import traits_of
from clubhaul.errors import InputError, RejectedError
from clubhaul.install.ownership import collision, owner_labels, owner_of
from clubhaul.olm_v0.providers import not_adopted
from clubhaul.render.serving_certificates import CERTIFICATE_ANNOTATION
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING, Adopting
from clubhaul.takeover.olm_v1 import handed_over, provider_of, read_release, require_helm_runtime, with_apis
from tests.support.olm_v1_objects import owned_by, records
from tests.support.rbac import plain

FACTS = Bundle("lantern", "lantern.v1.0.0", "1.0.0")
LABELS = {OLM.owner_kind_label: "ClusterExtension", OLM.owner_name_label: "light"}


@pytest.fixture(autouse=True)
def beside():
    use_api(OWN)
    yield
    use_api(OLM)


def theirs(**metadata):
    spec = {"source": {"catalog": {"packageName": "lantern"}}, "config": {"inline": {"watchNamespace": "porch"}}}
    status = {"install": {"bundle": {"name": FACTS.name, "version": FACTS.version}}}
    obj = plain(*OLM.extension[:2], "light", spec=spec, status=status)
    return obj | {"metadata": obj["metadata"] | {"uid": "1"} | metadata}


def live(**metadata):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "resourceVersion": "7"} | metadata}


def deployment(secret, *variables):
    container = {"name": "main", "env": [{"name": name, "value": "1"} for name in variables]}
    pod = {"containers": [container], "volumes": [{"name": "webhook-cert", "secret": {"secretName": secret}}]}
    return plain("apps/v1", "Deployment", "main", "light", spec={"template": {"spec": pod}})


def test_only_what_is_installed_and_stays_is_a_provider():
    provider = with_apis(provider_of(theirs()), ["lantern.example/v1 Lantern"])
    assert (provider.bundle.version, provider.watch) == ("1.0.0", ("porch",))
    assert traits_of(provider.bundle).apis == {"lantern.example/v1 Lantern"}
    assert provider_of(theirs() | {"status": {}}) is None
    assert provider_of(theirs(deletionTimestamp="2026-01-01T00:00:00Z")) is None


@pytest.mark.parametrize(
    ("marks", "counts"),
    [
        ({ADOPTED_FROM: "olm-v1:light", ADOPTING: Adopting("", "").annotation}, False),
        ({ADOPTED_FROM: "olm-v1:other", ADOPTING: Adopting(FACTS.name, "1.0.0").annotation}, True),
        ({ADOPTED_FROM: "olm-v1:light"}, True),
    ],
)
def test_an_extension_stands_in_only_for_what_it_is_taking_over(marks, counts):
    assert bool(not_adopted([provider_of(theirs())], [("light", marks)])) == counts


def test_an_owner_reference_tells_olms_objects_from_those_that_moved_to_the_other_api():
    assert not collision(live(labels=LABELS), "light", applied=True)
    assert "Hand it over" in collision(live(labels=LABELS), "light", applied=False)
    for labels in (LABELS, LABELS | owner_labels("light")):
        taken = live(labels=labels, **owned_by(theirs()))
        assert "adopt --olm-v1 light" in collision(taken, "light", applied=True)
        assert owner_of(taken) is None


def test_the_bundles_own_marks_and_other_owners_stay():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent"}
    annotations = {"meta.helm.sh/release-name": "light", "cert-manager.io/inject-ca-from": "a/b", "note": "mine"}
    owners = [*owned_by(theirs())["ownerReferences"], other]
    labels = LABELS | {"app.kubernetes.io/managed-by": "Helm"}
    wanted = live(labels={"app.kubernetes.io/managed-by": "kustomize"})
    assert handed_over(live(labels=labels, annotations=annotations, ownerReferences=owners), wanted, "new") == {
        "labels": dict.fromkeys(LABELS) | wanted["metadata"]["labels"] | owner_labels("new"),
        "annotations": {"meta.helm.sh/release-name": None, "cert-manager.io/inject-ca-from": None},
        "ownerReferences": [other],
        "resourceVersion": "7",
    }


def test_the_first_revision_keeps_the_pods_and_the_secret_that_they_mount():
    parts = records("light", FACTS, [running := deployment("shortened-cert", "OWN")])
    service = plain("v1", "Service", "main", "light")
    service["metadata"]["annotations"] = {CERTIFICATE_ANNOTATION: "long-cert"}
    restarted = deepcopy(running)
    restarted["spec"]["template"]["metadata"] = {"annotations": {"kubectl.kubernetes.io/restartedAt": "today"}}
    rendered = [deployment("long-cert", "OWN", "ADDED"), service]
    kept, service = read_release(parts[0], parts).first_objects(rendered, [restarted])
    assert kept == running
    assert service["metadata"]["annotations"] == {CERTIFICATE_ANNOTATION: "shortened-cert"}


@pytest.mark.parametrize("status", ["failed", "pending-upgrade"])
def test_an_upgrade_that_has_not_ended_is_refused(status):
    parts = records("light", FACTS, [deployment("cert")], status)
    with pytest.raises(RejectedError, match=f"lantern.v1.0.0 is {status}"):
        read_release(parts[0], parts)


def test_a_damaged_record_and_the_other_runtime_are_refused():
    index, rest = records("light", FACTS, [deployment("cert")])
    for parts in ([index], [index, rest | {"data": {"chunk": "AAAA"}}]):
        with pytest.raises(InputError, match="is not a whole record"):
            read_release(index, parts)
    with pytest.raises(RejectedError, match="BoxcutterRuntime"):
        require_helm_runtime({"status": {"activeRevisions": [{"name": "light-1"}]}})
