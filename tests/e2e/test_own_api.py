"""Under `api: Own`, reached as the manual says, and from the start."""

import json

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.names import OWN
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from tests.support.moving import move
from tests.support.programs import clubhaul, run


def test_the_main_job_goes_on_after_a_move_with_no_pod_restarted(stack, tmp_path):
    def pods():
        return [pod["metadata"]["uid"] for pod in stack.run(stack.kube.items(Ref("v1", "Pod", namespace="lantern")))]

    stack.publish("sample", stack.push_sample("lantern", "1.0.0"))
    stack.extension("lantern")
    stack.wait_ready("lantern", "1.0.0")
    before = pods()
    move(stack, OWN, tmp_path)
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
