"""Each alert's cause is brought about under a real Prometheus. Its runbook's commands name it, and the cure ends it."""

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.bus.streams import EVENTS
from clubhaul.events.catalog import CatalogPublished
from clubhaul.kube import Ref
from clubhaul.runtime.lease import lease_ref
from clubhaul_dev import sample
from clubhaul_dev.layout import SERVICES, SYSTEM_NAMESPACE, Layout
from clubhaul_dev.processes import Process
from tests.support.alerts import RUNBOOKS
from tests.support.chart import PRIVATE
from tests.support.programs import run
from tests.support.prometheus import prometheus
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def query(stack):
    targets = list(map(Layout(stack.folder, {}).address, SERVICES))
    with prometheus(stack.folder / "prometheus", static_configs=[{"targets": targets}]) as query:
        eventually(lambda: len(query("clubhaul_active == 1")) == len(SERVICES))
        yield query


@pytest.fixture
def follow(stack, query, tmp_path):
    def follow(alert):
        """Wait until the alert is pending, and return what the commands of its runbook print."""
        eventually(lambda: query(f'ALERTS{{alertname="{alert}"}}'), 180)
        done = [run("sh", "-c", command, env=stack.env, cwd=tmp_path, expect=None) for command in RUNBOOKS[alert]]
        assert {each.returncode for each in done} <= {0, 1}, done
        return "".join(each.stdout for each in done)

    return follow


def ends(query, alert):
    eventually(lambda: query("up") and not query(f'ALERTS{{alertname="{alert}"}}'), 180)


def test_a_stuck_pivot(stack, query, follow):
    Releases(stack, "lantern").add("1.0.0").publish()
    stack.extension("lantern", namespace="lights")
    assert "lights" in follow("ClubhaulPivotStuck")
    stack.apply(Ref("v1", "Namespace", "lights").stub())
    ends(query, "ClubhaulPivotStuck")
    stack.remove(ClusterExtension, "lantern")


def test_an_operator_that_is_behind_deprecated_unsupported_and_unhealthy(stack, query, follow):
    def outdated(blobs):
        blobs[2]["properties"].append({"type": "olm.maxOpenShiftVersion", "value": "4.12"})
        entries = [{"reference": {"schema": "olm.bundle", "name": "lantern.v1.0.0"}, "message": "It leaks."}]
        blobs.append({"schema": "olm.deprecations", "package": "lantern", "entries": entries})

    stack.apply(Ref("v1", "Namespace", "lamps").stub())
    Releases(stack, "lantern").add("1.0.0").add("1.1.0").publish(outdated)
    stack.extension("lantern", namespace="lamps", catalog={"version": "1.0.0"})
    stack.wait_ready("lantern", "1.0.0")
    assert "1.1.0" in follow("ClubhaulExtensionBehind")
    assert "It leaks." in follow("ClubhaulExtensionDeprecated")
    assert "Upgrade it to 1.1.0" in follow("ClubhaulExtensionUnsupported")
    quota = Ref("v1", "ResourceQuota", "none", "lamps")
    stack.apply(quota.stub() | {"spec": {"hard": {"pods": "0"}}})
    stack.kubectl("delete", "pods", "--all", "--namespace=lamps", "--force")
    assert "Deployment lamps/lantern" in follow("ClubhaulExtensionUnhealthy")
    stack.run(stack.kube.delete(quota))
    stack.extension("lantern", namespace="lamps")
    for kind in ("Behind", "Deprecated", "Unsupported", "Unhealthy"):
        ends(query, f"ClubhaulExtension{kind}")
    stack.remove(ClusterExtension, "lantern")


def test_the_metrics_call_a_patched_crash_stuck_and_nothing_ready_without_an_applier(stack, query, follow):
    candle, ready = Releases(stack, "candle").add("1.0.0").publish(), 'clubhaul_extension_ready{extension="candle"}'
    candle.install("1.0.0", catalog={"version": "1.0.0"})
    eventually(lambda: query(f"{ready} == 1"))
    Process(stack.folder, "applier").stop()
    eventually(lambda: not query(ready))
    stack.up()
    candle.add("1.1.0", broken=True).publish()
    stack.extension(
        "candle", config={"configType": "Inline", "inline": {"deploymentConfig": {"annotations": {"a": "b"}}}}
    )
    assert "candle.v1.1.0 is stuck" in follow("ClubhaulPivotStuck")
    assert "is stuck" in stack.clubhaul("explain", "candle").stdout
    stack.remove(ClusterExtension, "candle")
    ends(query, "ClubhaulPivotStuck")


def test_a_stale_catalog(stack, query, follow):
    stack.apply_catalog("sample", sample.CATALOG_IMAGE, priority=-1)
    assert "sample/catalog" in follow("ClubhaulCatalogStale")
    stack.push_catalog(sample.CATALOG_IMAGE, sample.catalog_blobs("other", ["1.0.0"]))
    ends(query, "ClubhaulCatalogStale")


def test_a_service_without_an_active_replica_and_the_events_that_wait_for_it(stack, query, follow):
    stack.kill("resolver")
    lease = lease_ref("resolver", SYSTEM_NAMESPACE)
    stack.run(stack.kube.patch(lease, {"spec": {"holderIdentity": "wedged-pod_1", "leaseDurationSeconds": 3600}}))
    stack.up()
    Releases(stack, "late").add("1.0.0").publish()
    assert "wedged-pod" in follow("ClubhaulServiceInactive")
    assert "wedged-pod" in follow("ClubhaulConsumerLag")
    # As a pod does when it is deleted.
    stack.run(stack.kube.patch(lease, {"spec": {"holderIdentity": None}}))
    ends(query, "ClubhaulServiceInactive")
    ends(query, "ClubhaulConsumerLag")


def test_services_without_nats(stack, query, follow):
    stack.kill("nats-server")
    assert "cannot be reached" in follow("ClubhaulServiceNotReady")
    stack.up()
    ends(query, "ClubhaulServiceNotReady")


def test_a_history_that_fills_its_room(stack, query, follow):
    Releases(stack, "talker").add("1.0.0").publish().install("1.0.0")
    used = stack.run(stack.bus.jetstream.stream_info(EVENTS)).state.bytes
    with stack.restarted("resolver", history_max_bytes=used * 3):
        assert "archive.zip" in follow("ClubhaulStorageFilling")
        ends(query, "ClubhaulStorageFilling")


def test_a_resolver_that_may_not_read_its_key(stack, query, follow):
    binding = stack.get("rbac.authorization.k8s.io/v1", "RoleBinding", "clubhaul-resolver", PRIVATE)
    stack.run(stack.kube.delete(Ref.of(binding)))
    Releases(stack, "unsigned").add("1.0.0").publish()
    assert follow("ClubhaulHistoryUnsigned").endswith("no\n")
    stack.apply(binding | Ref.of(binding).stub())
    ends(query, "ClubhaulHistoryUnsigned")


def test_a_dead_letter(stack, query, follow):
    eventually(lambda: query("count_over_time(max(clubhaul_dead_letters)[1h:1m])"))
    stack.run(stack.bus.jetstream.publish(CatalogPublished.subject("stranger"), b"no event", stream=EVENTS))
    assert "unreadable events were set aside" in follow("ClubhaulDeadLetters")
