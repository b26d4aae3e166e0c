"""Helm repositories as catalogs."""

import pytest
import yaml

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.kube import KubeError, Ref
from clubhaul_dev import sample
from tests.support.chart_repository import chart, chart_repository, package, publish
from tests.support.programs import run
from tests.support.source_servers import BASIC, PASSWORD, USER
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")


@pytest.fixture
def repository():
    with chart_repository() as served:
        yield served


def greeting(text):
    return {"values.yaml": f"greeting: {text}\n"}


def said(stack, name):
    return stack.get("v1", "ConfigMap", name, name)["data"]["value"]


def test_a_chart_follows_its_repository_and_a_new_major_waits(stack, repository):
    repository.add(chart("ferry", "v1.0.0", description="Crosses rivers."))
    repository.entries["ferry"].append({"version": "nightly", "urls": ["x.tgz"]})
    assert "ferry nightly is left out" in repository.publish(stack, "ferries").status.problems[0]
    assert "Crosses rivers." in stack.clubhaul("search", "rivers").stdout
    assert "ferry 1.0.0 is ready" in stack.clubhaul("install", "ferries/ferry").stdout
    before = repository.publish(stack, "ferries").status.snapshot
    assert repository.requests[-1][::2] == ("/charts/index.yaml", 304)

    repository.add(chart("ferry", "v1.0.0", greeting("changed")))
    assert repository.publish(stack, "ferries").status.snapshot != before
    found = stack.wait_for(ClusterExtension, "ferry", "Resolved", reason="Republished", saying="published again")
    assert (said(stack, "ferry"), len(found.status.revisions)) == ("hello", 1)
    assert "published again" in stack.clubhaul("status", "ferry", expect=None).stdout

    for version in ("1.1.0", "1.2.0-rc.1", "2.0.0"):
        repository.add(chart("ferry", version, greeting(f"at {version}")))
    repository.publish(stack, "ferries")
    waiting = stack.wait_until(
        ClusterExtension, "ferry", lambda e: (p := e.status.pending) and p.changes and p.target.version == "2.0.0"
    )
    assert (said(stack, "ferry"), waiting.status.pending.waiting_for) == ("at 1.1.0", "Approval")
    assert "another major version" in waiting.status.pending.message
    assert "ConfigMap" in stack.clubhaul("diff", "ferry", expect=None).stdout
    stack.clubhaul("approve", "ferry")
    stack.wait_ready("ferry", "2.0.0")

    catalog, extension = yaml.safe_load_all(stack.clubhaul("export", "ferry", "--pin").stdout)
    assert catalog["spec"]["source"] == {"type": "Helm", "helm": {"url": repository.url}}
    assert extension["spec"]["pinnedContent"]["version"] == "2.0.0"
    stack.clubhaul("rollback", "ferry", "--to", "1")
    stack.wait_ready("ferry", "1.0.0")
    assert said(stack, "ferry") == "hello"
    stack.clubhaul("audit", "replay")
    stack.remove(ClusterExtension, "ferry")
    stack.remove(ClusterCatalog, "ferries")


def test_an_index_that_breaks_or_goes_leaves_the_last_snapshot_in_use(stack, repository):
    repository.add(chart("dinghy", "1.0.0"))
    good = repository.publish(stack, "dinghies").status.snapshot
    repository.files["index.yaml"] = b"<html>Back soon</html>"
    stack.kubectl("annotate", "--overwrite", "clustercatalog", "dinghies", "clubhaul.dev/refresh=2")
    failing = stack.wait_for(ClusterCatalog, "dinghies", "Progressing", reason="Retrying", saying="has no entries")
    assert (failing.status.snapshot, failing.status.is_true("Serving")) == (good, True)
    eventually(lambda: repository.requests[2:])
    assert [status for *_, status in repository.requests[:3]] == [200, 200, 304]
    denied = {"match": [repository.url], "action": "Deny"}
    stack.apply(Ref.to(SourcePolicy, "no-dinghies").stub() | {"spec": denied})
    stack.wait_for(ClusterCatalog, "dinghies", "Progressing", saying="no-dinghies denies")
    del repository.files["index.yaml"]
    stack.remove(SourcePolicy, "no-dinghies")
    stack.wait_for(ClusterCatalog, "dinghies", "Progressing", reason="Succeeded")
    stack.remove(ClusterCatalog, "dinghies")


def test_a_login_and_a_query_go_to_the_repository_alone(stack, repository):
    secret = Ref("v1", "Secret", "barges", "clubhaul-system").stub()
    secret["metadata"]["annotations"] = {"clubhaul.dev/hosts": "127.0.0.1"}
    stack.apply(secret | {"stringData": {"username": USER, "password": PASSWORD}})
    repository.authorization = BASIC
    repository.add(chart("barge", "1.0.0"))
    with chart_repository() as foreign:
        foreign.authorization = BASIC
        listed = foreign.add(chart("punt", "1.0.0"))
        repository.entries["punt"] = [listed | {"urls": [f"{foreign.url}/punt-1.0.0.tgz?raw=true"]}]
        repository.publish(stack, "barges", url=f"{repository.url}?token=t0ken", auth={"secret": {"name": "barges"}})
        stack.extension("barge")
        stack.extension("punt")
        bundle = stack.wait_ready("barge", "1.0.0").status.install.target.bundle
        stack.wait_for(ClusterExtension, "punt", "Ready", saying="wants credentials")
        asked = {(path, headers["Authorization"]) for path, headers, _ in foreign.requests}
    assert asked == {("/charts/punt-1.0.0.tgz?raw=true", None)}
    assert ("/charts/barge-1.0.0.tgz?token=t0ken", 200) in [request[::2] for request in repository.requests]
    shown = [stack.read(Bundle, bundle), stack.read(ClusterCatalog, "barges").status, stack.events("barges")]
    assert "t0ken" not in repr(shown)
    for name in ("barge", "punt"):
        stack.remove(ClusterExtension, name)
    stack.remove(ClusterCatalog, "barges")


@pytest.mark.slow
def test_charts_in_a_registry_are_curated_and_judged_singly(stack, tmp_path):
    registry = stack.env["CLUBHAUL_REGISTRY_MIRRORS"].partition("=")[2]
    for name, version in (("skiff", "1.0.0"), ("skiff", "1.1.0+b.1"), ("raft", "1.0.0")):
        (archive := tmp_path / "chart.tgz").write_bytes(package(chart(name, version))[1])
        run("helm", "push", archive, f"oci://{registry}/boats", "--plain-http", env=stack.env)
    denied = {"match": ["registry.example/boats/raft"], "action": "Deny"}
    stack.apply(Ref.to(SourcePolicy, "no-rafts").stub() | {"spec": denied})
    with pytest.raises(KubeError, match="needs charts"):
        publish(stack, "boats", {"url": "oci://registry.example/boats"})
    helm = {"url": "oci://registry.example/boats", "charts": ["skiff", "raft", "absent"]}
    problems = publish(stack, "boats", helm, {"hidden": True}).status.problems
    assert ["no-rafts denies" in problem for problem in problems] == [True, False]
    source = {"type": "Curated", "curated": {"from": "boats", "headsOnly": True}}
    stack.apply(Ref.to(ClusterCatalog, "few-boats").stub() | {"spec": {"source": source}})
    stack.extension("skiff")
    stack.wait_ready("skiff", "1.1.0+b.1")
    assert "registry.example/boats/skiff@sha256:" in stack.clubhaul("images", "skiff").stdout
    stack.remove(ClusterExtension, "skiff")
    for kind, name in ((ClusterCatalog, "few-boats"), (ClusterCatalog, "boats"), (SourcePolicy, "no-rafts")):
        stack.remove(kind, name)


@pytest.mark.slow
def test_an_operator_moves_between_its_bundle_and_its_chart_with_its_custom_resources(stack, repository, tmp_path):
    stack.publish("buoys", stack.push_sample("buoy", "1.0.0"))
    sample.write_bundle(tmp_path, "buoy", "1.0.0")
    crd = (tmp_path / "manifests/lanterns.crd.yaml").read_text()
    repository.add(chart("buoy-chart", "1.0.0", {"templates/crd.yaml": crd}))
    repository.publish(stack, "buoy-charts")
    stack.extension("buoy")
    stack.wait_ready("buoy", "1.0.0")
    own = Ref("buoy.example.com/v1", "Lantern", "mine", "default")
    uid = stack.apply(own.stub() | {"spec": {}})["metadata"]["uid"]

    for running, wanted in (("buoy", "buoy-chart"), ("buoy-chart", "buoy")):
        stack.extension(wanted)
        way = f"clubhaul uninstall {running} --crds Keep --no-hooks"
        stack.wait_for(ClusterExtension, wanted, "Ready", status="False", saying=way)
        assert stack.get("v1", "ConfigMap", "buoy-chart", "buoy-chart") is None or running == "buoy-chart"
        stack.clubhaul(*way.split()[1:], "--yes")
        stack.wait_ready(wanted, "1.0.0")
        assert stack.get(*own)["metadata"]["uid"] == uid
    stack.run(stack.kube.delete(own))
    stack.remove(ClusterExtension, "buoy")
    for name in ("buoys", "buoy-charts"):
        stack.remove(ClusterCatalog, name)
