"""`make matrix`: one short course on each Kubernetes minor that the chart admits, and on each line of NATS."""

import os

import pytest

from clubhaul.api import Bundle
from clubhaul.kube import Ref
from clubhaul_cli.conda import conda_programs
from clubhaul_dev.layout import SYSTEM_NAMESPACE
from clubhaul_dev.programs import debian_program, nats_of_suite, nats_version
from tests.support import argo
from tests.support.chart import programs, rendered
from tests.support.releases import Releases
from tests.support.stack import running_stack
from tests.support.waiting import eventually

NATS = {
    "2.9": lambda: debian_program("nats-server", "usr/sbin/nats-server"),
    "2.10": lambda: nats_of_suite("trixie"),
    "newest": lambda: nats_of_suite("sid"),
}
# Kubernetes, the NATS to begin with, and the one that then takes over its storage.
ROWS = [
    ("1.30", "2.9", "2.9"),
    ("1.31", "2.10", "2.10"),
    ("1.32", "2.9", "newest"),
    ("1.33", "2.10", "newest"),
    ("1.34", "newest", "newest"),
]


@pytest.mark.parametrize(("kubernetes", "first", "then"), ROWS)
def test_versions(tmp_path, monkeypatch, kubernetes, first, then):
    def use(nats):
        (path / "nats-server").unlink(missing_ok=True)
        (path / "nats-server").symlink_to(program := NATS[nats]())
        version = ".".join(map(str, nats_version(program)))
        assert nats == "newest" or version.startswith(f"{nats}.")
        return version

    (path := tmp_path / "path").mkdir()
    servers = conda_programs(f"kubernetes-server-{kubernetes}", f"kubernetes-server={kubernetes}")
    for name, program in programs().items():
        (path / name).symlink_to(servers / name if name.startswith("kube-") else program)
    monkeypatch.setenv("PATH", f"{path}{os.pathsep}{os.environ['PATH']}")
    ran = [use(first)]
    with running_stack(tmp_path / "stack") as stack:
        served = stack.run(stack.kube.call("GET", "/version"))["gitVersion"]
        assert served.startswith(f"v{kubernetes}.")
        chart = rendered({"nats": {"replicas": 3}, "replicas": 2}, f"--kube-version={kubernetes}.0")
        stack.kubectl("apply", "--dry-run=server", "-f", "-", input=argo.as_list(chart))

        lantern = Releases(stack, "lantern").add("1.0.0").publish()
        lantern.install("1.0.0")
        kept = stack.apply(lantern.lantern(colour="red"))
        lantern.add("1.1.0").publish()
        stack.wait_ready("lantern", "1.1.0")
        check_admission(stack)

        (key := tmp_path / "key.pem").write_text(stack.clubhaul("audit", "key").stdout)
        stack.clubhaul("audit", "trim", "--before", "now", "--to", archive := tmp_path / "archive.zip")
        stack.kill("nats-server")
        ran.append(use(then))
        stack.up()
        lantern.add("1.2.1").publish()
        stack.wait_ready("lantern", "1.2.1")
        eventually(lambda: "1.2.1" in lantern.pivots("completed"))
        assert stack.get(*Ref.of(kept))["metadata"]["uid"] == kept["metadata"]["uid"]
        stack.clubhaul("audit", "verify", "--key", key, "--archive", archive)
        stack.clubhaul("audit", "replay", "--archive", archive)
        log = (stack.folder / "nats-server.log").read_text().splitlines()
        assert [line.split()[-1] for line in log if "Version:" in line] == ran
    print(f"Kubernetes {served} with NATS {' and then '.join(dict.fromkeys(ran))}")


def check_admission(stack):
    def refusal(*arguments):
        return stack.kubectl(*arguments, "--dry-run=server", expect=None).stderr

    stack.apply(Ref("v1", "ConfigMap", "used", SYSTEM_NAMESPACE).stub() | {"immutable": True})
    source = {"type": "ConfigMaps", "configMaps": [{"configMap": {"name": "used"}}]}
    stack.apply(Ref.to(Bundle, "user").stub() | {"spec": {"source": source}})
    eventually(lambda: "ValidatingAdmissionPolicy" in refusal("delete", "configmap/used", "-n", SYSTEM_NAMESPACE))
    stack.kubectl("create", "clusterrole", "writer", "--verb=get,patch", "--resource=clusterextensions")
    stack.kubectl("create", "clusterrolebinding", "writer", "--clusterrole=writer", "--user=writer")
    change = ("patch", "clusterextension/lantern", "--type=merge", '--patch={"spec":{"serviceAccount":{"name":"a"}}}')
    eventually(lambda: "may not impersonate" in refusal(*change, "--as=writer"), describe=lambda: refusal(*change))
