"""Install operators with an earlier release of Clubhaul, and go on with this one.

No operator may restart, nothing may be decided or applied anew, and the whole history must still replay.
"""

import subprocess
import sys

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.kube import Ref
from clubhaul_dev.layout import SERVICES
from tests.support.earlier import RELEASES, unpack_release
from tests.support.objects import config_map, service
from tests.support.releases import Releases
from tests.support.stack import running_stack
from tests.support.waiting import eventually

EXTRA = [
    config_map("settings", token=""),
    service("hook", {"clubhaul.dev/certificate-secret": "hook-cert"}),
    service("metrics", {"service.beta.openshift.io/serving-cert-secret-name": "metrics-tls"}),
]


@pytest.fixture
def stack(release, tmp_path):
    """Its services are those of the earlier release, for as long as PYTHONPATH is among its settings."""
    tree = unpack_release(tmp_path / "release", RELEASES[release])
    subprocess.run([sys.executable, "-m", "compileall", "-q", tree / "shared", tree / "services"], check=True)
    earlier = {"PYTHONPATH": f"{tree}/shared:{tree}/services"}
    with running_stack(tmp_path / "stack", restricted=False, environment=earlier) as running:
        yield running


@pytest.mark.parametrize("release", [pytest.param("0.1.0", marks=pytest.mark.slow), "0.2.0"])
def test_guarantee_8_upgrading_clubhaul_restarts_no_operator(stack, release):
    steady = Releases(stack, "steady").add("1.0.0", extra=EXTRA).publish()
    stuck, held = (Releases(stack, name).add("1.0.0").publish() for name in ("stuck", "held"))
    steady.install("1.0.0")
    stuck.install("1.0.0")
    held.install("1.0.0", approval={"mode": "Manual", "approved": "1.0.0"})
    stuck.add("1.1.0", broken=True).publish()
    held.add("1.1.0").publish()
    stack.extension("absent")
    stack.wait_until(ClusterExtension, "stuck", lambda found: found.status.stuck_pivots)
    stack.wait_for(ClusterExtension, "held", "Progressing", reason="AwaitingApproval")
    stack.wait_for(ClusterExtension, "absent", "Resolved", status="False")
    content = stack.read(ClusterExtension, "steady").status.install.digest
    assert stack.run(stack.bus.store.has(content)), "the earlier release did not run"

    for name in SERVICES:
        stack.kill(name)
    events, writes = len(stack.events()), len(stack.writes())
    del stack.settings["PYTHONPATH"]
    stack.up()
    stack.wait_until(ClusterExtension, "stuck", lambda found: found.status.pivot.fault)
    stack.run(stack.kube.delete(account := Ref("v1", "ServiceAccount", "steady", "steady")))
    eventually(lambda: stack.events("steady", "drift.corrected"))
    assert [event.type for event in stack.events()[events:]] == ["dev.clubhaul.drift.corrected.v1"]
    own = ("/clusterextensions/", "/events", "/clubhaul-system/")
    installed = [
        line for line in stack.writes()[writes:] if line.startswith("applier") and not any(p in line for p in own)
    ]
    assert [line for line in installed if f"/serviceaccounts/{account.name}" not in line] == []
    stack.wait_until(ClusterExtension, "steady", lambda e: e.status.observed_generation == e.metadata.generation)
    stack.wait_until(ClusterCatalog, "steady", lambda found: found.status.index_version)
    eventually(lambda: stack.run(stack.bus.bundles.has(content)) and not stack.run(stack.bus.store.has(content)))
    # The history of 0.1.0 has no images of its pivots, and the revision that is still installed does.
    images = stack.clubhaul("images", "--at", "now", expect=2 if release == "0.1.0" else 0)
    assert "sample/steady:1.0.0" in images.stdout
    assert "pinnedContent" in stack.clubhaul("export", "--pin", "steady").stdout

    steady.add("1.1.0", extra=EXTRA).publish()
    stuck.add("1.2.0").publish()
    stack.clubhaul("approve", "held")
    for name, version in (("steady", "1.1.0"), ("stuck", "1.2.0"), ("held", "1.1.0")):
        stack.wait_ready(name, version)
    assert stack.get("v1", "Secret", "metrics-tls", "steady")
    stack.clubhaul("rollback", "steady")
    stack.wait_ready("steady", "1.0.0")
    for command in ("verify", "replay"):
        stack.clubhaul("audit", command)
