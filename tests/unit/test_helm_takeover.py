"""Which revision of a Helm release runs, and the first revision that changes nothing of it."""

import base64
import gzip
import json

import pytest

from clubhaul.api.extension import ClusterExtension, ExtensionStatus, StatusCopy
from clubhaul.api.resolution import Target
from clubhaul.api.rollout import Install
from clubhaul.catalog.charts import CHART
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.install.manifests import as_extension
from clubhaul.kube import Ref
from clubhaul.render.chart import with_helms_marks
from clubhaul.takeover.helm import Release, flux_release_of, read_revision
from clubhaul.takeover.helm_changes import changes_of
from clubhaul.takeover.live import as_live, differing
from clubhaul.takeover.marks import ADOPTED_FROM, Source, adopting
from clubhaul_applier.pivot.recovery import is_for
from tests.support.rbac import binding, crd, plain


def record(content):
    return plain("v1", "Secret", "record", "home", data={"release": base64.b64encode(base64.b64encode(content))})


def revision(number, status, *objects):
    chart = {"metadata": {"name": "lamp", "version": f"v1.{number}"}}
    stored = {"name": "lamp", "namespace": "home", "version": number, "info": {"status": status}, "chart": chart}
    return read_revision(record(gzip.compress(json.dumps(stored | {"manifest": dump_yaml(objects)}).encode())))


def marked(obj):
    return with_helms_marks(obj, "lamp", "home")


def release(revisions, *live):
    return Release(revisions, {Ref.of(obj).identity: obj for obj in live})


def deployment(tag, name="lamp", **container):
    template = {"spec": {"containers": [{"name": "main", "image": f"lamp:{tag}"} | container]}}
    return plain("apps/v1", "Deployment", name, "home", spec={"template": template})


def running(tag, name="lamp", *, old_pods=0, available=1):
    status = {"replicas": 1 + old_pods, "updatedReplicas": 1, "availableReplicas": available}
    return marked(deployment(tag, name)) | {"status": status}


@pytest.mark.parametrize(
    ("live", "number"),
    [
        ([running(1), running(1, "other")], 1),
        ([running(2), running(2, "other")], 2),
        ([running(2, old_pods=1), running(2, "other", old_pods=1)], 1),
        # Going back would restart the pods of the one that has rolled out, or replace the only ones.
        ([running(2, old_pods=1), running(2, "other")], 2),
        ([running(2, available=0), running(2, "other", available=0)], 2),
    ],
)
def test_the_objects_tell_how_far_an_upgrade_came(live, number):
    revisions = [revision(n, s, deployment(n), deployment(n, "other")) for n, s in ((1, "deployed"), (2, "failed"))]
    assert release(revisions, *live).running.number == number


def test_an_upgrade_that_was_applied_in_part_restarts_no_pod():
    revisions = [revision(n, s, deployment(n), deployment(n, "other")) for n, s in ((1, "deployed"), (2, "failed"))]
    found = release(revisions, running(2), running(1, "other"))
    assert [differing(obj, found.live[Ref.of(obj).identity]) for obj in found.first_objects([])] == [[], []]


def test_an_edit_by_hand_whose_rollout_is_stuck_is_not_an_upgrade():
    found = release([revision(1, "deployed", deployment(1))], running("typo", old_pods=1))
    assert found.first_objects([])[0]["spec"] == deployment("typo")["spec"]


def test_a_record_brings_in_nothing_that_is_neither_the_charts_nor_marked():
    smuggled, others = binding("smuggled", "cluster-admin"), plain("v1", "ConfigMap", "others", "kube-system")
    widened, shipped = binding("own", "cluster-admin"), binding("own", "view")
    found = release([revision(1, "deployed", smuggled, others, widened)], others)
    assert found.first_objects([shipped, crd("Lamp"), deployment(1)]) == [crd("Lamp"), shipped]
    assert not found.leftovers()


def test_a_deleted_secret_comes_back_with_its_password_and_a_deleted_job_does_not():
    def secret(password):
        return plain("v1", "Secret", "lamp", "home", stringData={"password": password})

    job = plain("batch/v1", "Job", "once", "home")
    found = release([revision(1, "deployed", secret("first"), job)])
    assert found.first_objects([secret("second"), job])[0]["stringData"] == {"password": "first"}
    assert found.finished_jobs() == [Ref.of(job)]
    assert next(iter(changes_of(found, [secret("second"), job], {}).values())) == ["Secret home/lamp is added"]


def test_a_crd_of_another_release_is_not_taken():
    others = with_helms_marks(crd("Lamp"), "crds", "home")
    (said,) = release([revision(1, "deployed")]).foreign([others, crd("Wick")], "lamp")
    assert "lamps.example.com belongs to the Helm release home/crds" in said


def test_what_the_server_and_controllers_add_is_left_to_them():
    hooks = [{"name": "a", "clientConfig": {"url": "u", "caBundle": ""}}]
    wanted = plain("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "lamp", webhooks=hooks)
    live = wanted | {"webhooks": [{"name": "a", "timeoutSeconds": 10, "clientConfig": {"url": "u", "caBundle": "x"}}]}
    assert differing(wanted, live) == []
    assert as_live(wanted, live)["webhooks"] == [{"name": "a", "clientConfig": {"url": "u"}}]
    placeholder = plain("v1", "Secret", "lamp", "home", data={"tls.crt": "", "key": "b2xk"})
    filled = placeholder | {"data": {"tls.crt": "eA==", "key": "bmV3", "added": "eA=="}}
    assert as_live(placeholder, filled)["data"] == {"tls.crt": "", "key": "bmV3"}


@pytest.mark.parametrize(
    ("given", "stored", "same"), [(0.5, "500m", True), ("1024Mi", "1Gi", True), ("1G", "1Gi", False)]
)
def test_a_quantity_is_compared_by_its_amount(given, stored, same):
    pair = (deployment(1, resources={"limits": {"memory": amount}}) for amount in (given, stored))
    assert (not differing(*pair)) == same


@pytest.mark.parametrize(
    "content", [b"", b"plain", gzip.compress(b"[]"), gzip.compress(b" " * 2**26 + b"{}", 1)], ids=len
)
def test_a_record_that_cannot_be_read_is_named(content):
    with pytest.raises(InputError, match="Secret home/record is not a record"):
        read_revision(record(content))


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({}, "flux/lamp"),
        ({"spec": {"targetNamespace": "home"}}, "home/home-lamp"),
        ({"spec": {"targetNamespace": "home", "releaseName": "own"}}, "home/own"),
        ({"status": {"history": [{"name": "short-0a1b"}]}}, "flux/short-0a1b"),
    ],
)
def test_the_release_of_a_helm_release_is_named_as_flux_does(fields, key):
    assert key in flux_release_of(plain("helm.toolkit.fluxcd.io/v2", "HelmRelease", "lamp", "flux", **fields))


def test_the_marks_of_a_takeover_that_an_earlier_release_began_are_read():
    annotations = {ADOPTED_FROM: "helm/lamp", "clubhaul.dev/adopting": '{"csv": "lamp.v1.0.0", "pin": "1.0.0"}'}
    assert (Source.of(annotations), adopting(annotations).bundle) == (("OLM v0", "helm/lamp"), "lamp.v1.0.0")


@pytest.mark.parametrize(
    ("name", "namespace", "release_name", "same"),
    [
        ("lamp", "home", None, True),
        ("renamed", "home", "lamp", True),
        ("lamp", "away", None, False),
        ("twin", "home", None, False),
    ],
)
def test_only_the_same_release_goes_on_from_an_orphaned_chart(name, namespace, release_name, same):
    source = {"sourceType": "Catalog", "catalog": {"packageName": "lamp"}}
    target = Target.model_construct(package="lamp", facts={"properties": [{"type": CHART}]})
    status = ExtensionStatus(install=Install.model_construct(target=target))
    copy = StatusCopy(name="lamp-home", namespace="home", release_name="lamp", status=status)
    spec = {"namespace": namespace, "source": source, "install": {"releaseName": release_name}}
    assert is_for(copy, as_extension(Ref.to(ClusterExtension, name).stub() | {"spec": spec})) == same
