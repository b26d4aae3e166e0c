"""Under `api: Own`, reached as the manual says, and from the start."""

import json

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.names import OWN, use_api
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul_dev.layout import SERVICES
from tests.support.chart import rendered
from tests.support.data import ROOT
from tests.support.examples import BLOCK, steps_in
from tests.support.programs import clubhaul, run
from tests.support.waiting import eventually


def upgrade_the_chart(stack):
    """What `helm upgrade --set api=Own` does, where the services are processes."""
    for service in SERVICES:
        stack.kill(service)
    for obj in rendered({"api": "Own"}):
        if obj["kind"] == "ClusterRole":
            stack.apply(obj)
    (stack.folder / "api").write_text("Own")
    stack.up()
    use_api(OWN)
    # A command must find out by itself.
    del stack.env["CLUBHAUL_API"]


def test_the_main_job_goes_on_after_a_move_with_no_pod_restarted(stack, tmp_path):
    def pods():
        return [pod["metadata"]["uid"] for pod in stack.run(stack.kube.items(Ref("v1", "Pod", namespace="lantern")))]

    stack.publish("sample", stack.push_sample("lantern", "1.0.0"))
    stack.extension("lantern")
    stack.wait_ready("lantern", "1.0.0")
    before, text = pods(), (ROOT / "docs/guides/olm-v1.md").read_text().partition("## Moving to the other API")[2]
    for command, _ in steps_in(BLOCK.search(text)[3]):
        if command.startswith("helm "):
            upgrade_the_chart(stack)
        else:
            eventually(lambda c=command: run("sh", "-c", c, cwd=tmp_path, env=stack.env, expect=None).returncode == 0)
    assert len(stack.wait_ready("lantern", "1.0.0").status.revisions) == 1
    assert pods() == before
    (deployment,) = stack.run(stack.kube.items(Ref("apps/v1", "Deployment", namespace="lantern")))
    owner = {key: value for key, value in deployment["metadata"]["labels"].items() if "/owner-" in key}
    assert owner == {"clubhaul.dev/owner-kind": "Extension", "clubhaul.dev/owner-name": "lantern"}

    stack.publish("sample", stack.push_sample("lantern", "1.0.0", "1.1.0") + stack.push_sample("beacon", "1.0.0"))
    stack.wait_ready("lantern", "1.1.0")
    assert "beacon 1.0.0 is ready" in stack.clubhaul("install", "beacon").stdout
    assert "PivotCompleted" in stack.kubectl("events", "--for", "extension.clubhaul.dev/beacon").stdout
    assert "fault" not in stack.clubhaul("doctor").stdout
    stack.clubhaul("audit", "replay")
    forged = {"spec": {"approval": {"approved": "2.0.0", "by": "someone-else"}}}
    assert (
        "someone-else"
        in stack.kubectl("patch", "extension", "beacon", "--type=merge", "-p", json.dumps(forged), expect=1).stderr
    )

    exported = json.loads(stack.clubhaul("export", "beacon", "-ojson").stdout)["items"]
    assert [obj["kind"] for obj in exported] == ["Catalog", "Extension"]
    (tmp_path / "beacon.yaml").write_text(dump_yaml(exported))
    assert "beacon" in stack.clubhaul("plan", "-f", tmp_path / "beacon.yaml").stdout
    stack.remove(ClusterExtension, "beacon")
    assert not stack.run(stack.kube.items(Ref("apps/v1", "Deployment", namespace="beacon")))


@pytest.mark.slow
def test_a_local_stack_keeps_the_api_that_it_began_with(tmp_path):
    try:
        env = json.loads(clubhaul("dev", "up", "--api", "own", "--dir", tmp_path / "stack", "-ojson").stdout)
        crds = run(tmp_path / "stack/bin/kubectl", "get", "crds", env=env).stdout
        assert "extensions.clubhaul.dev" in crds
        assert "operatorframework" not in crds
        clubhaul("dev", "sample", tmp_path / "sample", env=env)
        run(tmp_path / "stack/bin/kubectl", "apply", "-f", tmp_path / "sample/install.yaml", env=env)
        assert "has the API Own" in clubhaul("dev", "up", "--api=olm", "--dir", tmp_path / "stack", expect=2).stderr
    finally:
        clubhaul("dev", "down", "--dir", tmp_path / "stack")
