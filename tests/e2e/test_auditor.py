"""Reading the history as an auditor does."""

import urllib.request

import pytest

from tests.support.histories import printing
from tests.support.least_privilege import write_kubeconfig
from tests.support.port_forward import nats_behind_a_pod
from tests.support.programs import CLUBHAUL, clubhaul
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def _installed(stack):
    Releases(stack, "keel").add("1.0.0").publish()
    Releases(stack, "lantern").add("1.0.0").publish().install("1.0.0")


def test_the_auditors_role_and_a_port_forward_are_enough_to_read_and_not_to_write(stack, tmp_path):
    namespace = ("-n", "clubhaul-system")
    stack.kubectl("create", "serviceaccount", "guest", *namespace)
    stack.run(write_kubeconfig(stack.kube, stack.folder, "guest", "guest"))
    env = {"KUBECONFIG": str(stack.folder / "guest.kubeconfig"), "CLUBHAUL_NATS_URL": ""}
    env["XDG_CACHE_HOME"] = str(tmp_path)

    def audit(*arguments, expect=0):
        return clubhaul("audit", *arguments, env=env, expect=expect)

    assert "clubhaul-auditor" in audit("log", expect=2).stderr
    role = ("--role=clubhaul-auditor", "--serviceaccount=clubhaul-system:guest")
    stack.kubectl("create", "rolebinding", "guest", *role, *namespace)
    eventually(lambda: "no Secret clubhaul-system/clubhaul-nats-reader" in audit("log", expect=2).stderr)
    with nats_behind_a_pod(stack, "clubhaul-system"):
        for reading in (("log",), ("state",), ("show", "lantern")):
            assert "lantern" in audit(*reading).stdout
        assert "came out the same" in audit("replay").stdout
        (key := tmp_path / "key.pem").write_text(audit("key").stdout)
        audit("export", copy := tmp_path / "history.zip")
        for source in ((), ("--from", copy)):
            assert "No fault" in audit("verify", "--key", key, *source).stdout
        with printing(tmp_path, CLUBHAUL, "ui", env=env) as lines:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(lines(1)[0]) as response:
                assert "lantern" in response.read().decode()

        for writing in (
            ("trim", "--before=now", "--to", tmp_path / "t.zip"),
            ("key", "--rotate"),
            ("import", copy),
        ):
            assert "forbidden" in audit(*writing, expect=2).stderr
        assert "forbidden" in clubhaul("pause", "lantern", env=env, expect=2).stderr
    assert "refused a port-forward" in audit("log", expect=2).stderr


def test_the_live_page_follows_the_cluster(stack, tmp_path):
    with printing(tmp_path, CLUBHAUL, "ui", env=stack.env) as lines:

        def page():
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(lines(1)[0]) as response:
                return response.read().decode()

        assert ">ready<" in page()
        assert "awaiting approval" not in page()
        stack.extension("keel", approval={"mode": "Manual"})
        eventually(lambda: "awaiting approval" in page())
