"""The page on a real control plane, in a real browser."""

import base64
import shlex
from contextlib import contextmanager
from datetime import timedelta

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import now
from clubhaul.kube import Ref
from clubhaul_dev.processes import Process
from tests.support.browser import assert_legible, chromium, marks, texts
from tests.support.contexts import access, kubeconfig, unanswered
from tests.support.histories import printing
from tests.support.objects import pods, set_status, waiting
from tests.support.programs import CLUBHAUL
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
ICON = b"""<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">
<script>document.title = 1</script><circle cx="3.5" cy="3.5" r="3" fill="orange"/></svg>"""


@pytest.fixture(scope="module")
def browser(stack):
    with chromium() as running:
        yield running


@pytest.fixture
def opened(stack, browser, tmp_path):
    @contextmanager
    def open_page(*options, **env):
        env = stack.env | {"XDG_CACHE_HOME": str(tmp_path)} | env
        with (
            printing(tmp_path, CLUBHAUL, "ui", *options, env=env) as lines,
            browser.new_page(base_url=lines(1)[0]) as page,
        ):
            page.goto(lines(1)[0])
            yield page

    return open_page


def comes(page, selector, words):
    """Without a reload. Returns the text that has the words."""
    return eventually(
        lambda: next((text for text in texts(page, selector) if words in text), None), 90, lambda: texts(page, "body")
    )


def crash(stack, name, version):
    (pod,) = eventually(lambda: pods(stack, name, version))
    set_status(stack, pod, waiting(pod, "CrashLoopBackOff", "back-off 10s restarting failed container"))
    return pod


def read_secrets(strategy):
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}
    strategy["clusterPermissions"] = [{"serviceAccountName": "lamp", "rules": [rule]}]


def test_an_approval_from_its_diff_to_its_record_with_a_crash_between(stack, opened):
    lamp = Releases(stack, "lamp").add("1.0.0").publish()
    lamp.install("1.0.0", approval={"mode": "Manual", "approved": "1.0.0"})
    with opened() as page:
        page.goto("/extensions/lamp")
        assert texts(page, "dd .good") == ["ready"]
        lamp.add("1.1.0", csv=read_secrets).publish()
        comes(page, ".privileges", "ServiceAccount lamp/lamp, in the whole cluster: can read every Secret")
        assert marks(page) == {"1.0.0": "installed", "1.1.0": "waiting"}
        assert_legible(page, "approval")

        page.locator(".card summary").last.press("Enter")
        pod = crash(stack, "lamp", "1.0.0")
        comes(page, "dd .bad", "unhealthy")
        assert page.evaluate("document.activeElement.parentElement.open")
        with unanswered(listening=False) as nowhere:
            blind = kubeconfig(stack.scratch(), {"blind": access(stack, nowhere)})
            with opened(**blind) as other:
                other.goto("/")
                comes(other, ".cards h3", "unhealthy lamp")
                assert other.locator(".good").count() == 0
                assert_legible(other, "no-cluster")
        stack.run(stack.kube.delete(Ref.of(pod)))
        comes(page, "dd .good", "ready")

        digest = stack.read(ClusterExtension, "lamp").status.pending.digest
        stack.clubhaul(*shlex.split(comes(page, ".command code", "clubhaul approve"))[1:])
        stack.wait_ready("lamp", "1.1.0")
        comes(page, "dd", f"approved by admin for the content {digest[7:19]}")
        eventually(lambda: marks(page) == {"1.0.0": "passed", "1.1.0": "installed"})
        comes(page, ".seal", "history: no fault")


def test_a_crash_that_is_mended_before_its_deadline(stack, opened):
    wick = Releases(stack, "wick").add("1.0.0").publish()
    wick.install("1.0.0")
    with opened() as page:
        page.goto("/extensions/wick")
        wick.add("1.1.0", broken=True).publish()
        comes(page, ".cards", "clubhaul rollback wick")
        assert marks(page) == {"1.0.0": "installed", "1.1.0": "failed"}
        assert_legible(page, "failure")
        wick.add("1.1.1").publish()
        stack.wait_ready("wick", "1.1.1")
        assert not wick.pivots("failed")
        eventually(lambda: marks(page) == {"1.0.0": "passed", "1.1.0": "failed", "1.1.1": "installed"})
        page.goto("/")
        assert "wick 1.0.0 → 1.1.0" in comes(page, '[data-key^="Latest trouble"] li', "a pivot to 1.1.1 took its place")


def test_what_waits_or_is_deprecated_and_the_catalog_and_the_fleet(stack, opened):
    def embellish(blobs):
        package, stable, *bundles = blobs
        package["icon"] = {"base64data": base64.b64encode(ICON).decode(), "mediatype": "image/svg+xml"}
        for bundle in bundles:
            about = {"annotations": {"description": "Burns all night."}}
            bundle["properties"].append({"type": "olm.csv.metadata", "value": about})
        entries = [{"reference": {"schema": "olm.package"}, "message": "Use lamp."}]
        blobs += [stable | {"name": "fast"}, {"schema": "olm.deprecations", "package": "torch", "entries": entries}]
        stable["entries"] = stable["entries"][:2]

    torch, until = Releases(stack, "torch").add("1.0.0").publish(), now() + timedelta(hours=5, minutes=30)
    torch.install(
        "1.0.0",
        catalog={
            "channels": ["stable"],
            "selector": {"matchLabels": {"olm.operatorframework.io/metadata.name": "torch"}},
        },
    )
    stack.kubectl("label", "clusterextension", "torch", "app=torch")
    freeze = {"from": "2020-01-01T00:00:00Z", "until": until.isoformat()}
    policy = {"selector": {"matchLabels": {"app": "torch"}}, "freezes": [freeze]}
    stack.apply(Ref.to(ExtensionPolicy, "torch").stub() | {"spec": policy})
    stack.wait_for(ExtensionPolicy, "torch", "Ready", status="True")
    torch.add("1.1.0").add("2.0.0").publish(embellish)
    stack.apply_catalog("absent", "registry.example/sample/absent:latest", priority=-9)
    with unanswered(listening=False) as nowhere:
        contexts = {"prod": access(stack), "staging": access(stack), "edge": access(stack, nowhere)}
        with opened("--all-contexts", **kubeconfig(stack.scratch(), contexts)) as page:
            page.goto("/")
            assert "torch 1.0.0 → 1.1.0" in comes(page, ".card", f"Until {until:%Y-%m-%dT%H:%M:%SZ}, in 5 h")
            assert "Use lamp." in comes(page, ".card", "deprecated torch")
            assert "does not have that image" in comes(page, ".card", "failing catalog absent")
            assert "clubhaul upgrade torch --channel=fast" in comes(page, ".card", "2.0.0 is in the channel fast")
            assert_legible(page, "waiting")

            page.goto("/catalog?q=night")
            assert texts(page, ".tiles li") == ["torch 1.1.0 · torch Burns all night. installed: 1.0.0 deprecated"]
            assert page.locator(".icon").evaluate("icon => icon.decode().then(() => icon.naturalWidth)") == 7
            assert_legible(page, "live-catalog")
            page.get_by_role("link", name="torch").click()
            assert marks(page) == {"1.0.0": "installed", "1.1.0": "waiting"}
            assert_legible(page, "live-package")

            page.goto("/fleet")
            cell = "1.0.0 → 1.1.0 deprecated, waiting"
            assert f"torch unknown {cell} {cell}" in texts(page, "tr")
            assert texts(page, ".banner strong") == ["edge cannot be read."]
            assert "clubhaul explain torch --context staging" in texts(page, ".command code")
            assert_legible(page, "live-fleet")
    stack.remove(ClusterCatalog, "absent")


def test_it_outlasts_an_outage_and_says_what_it_cannot_know(stack, opened):
    Releases(stack, "flare").add("1.0.0").publish().install("1.0.0")
    with opened() as page:
        page.goto("/")
        stack.kill("nats-server")
        comes(page, ".banner", "The history cannot be read.")
        assert "flare flare 1.0.0 ready" in texts(page, "tr")
        stack.up()
        stack.kill("kube-apiserver")
        comes(page, ".banner", "The cluster cannot be read.")
        comes(page, "tr", "flare flare 1.0.0 unknown")
        assert page.locator(".good").count() == 0
        stack.up()
        comes(page, "tr", "flare flare 1.0.0 ready")
        eventually(lambda: not texts(page, ".banner"), describe=lambda: texts(page, ".banner"))

        stack.kill("resolver")
        stack.extension("ember")
        comes(page, ".card", "undecided ember")
        stack.up()

        # A service that is asked to stop gives up its Lease.
        Process(stack.folder, "applier").stop()
        comes(page, ".card", "stopped Clubhaul's applier")
        assert page.locator(".good").count() == 0
        stack.up()


def test_a_trimmed_history_is_whole_again_with_its_archive_and_key(stack, opened, tmp_path):
    Releases(stack, "glim").add("1.0.0").publish().install("1.0.0")
    (key := tmp_path / "key.pem").write_text(stack.clubhaul("audit", "key").stdout)
    eventually(lambda: stack.events("glim", "pivot.completed"))
    stack.clubhaul("audit", "trim", "--before", "now", "--to", archive := tmp_path / "old.zip")
    with opened() as page:
        page.goto("/history?extension=glim&type=pivot")
        assert "Add --archive" in texts(page, ".banner")[0]
        assert texts(page, ".timeline .badge") == []
        page.goto("/extensions/glim")
        assert marks(page) == {"1.0.0": "installed"}
    with opened("--archive", archive, "--key", key) as page:
        page.goto("/history?extension=glim&type=pivot")
        assert texts(page, ".timeline .badge") == ["pivot.completed", "pivot.started"]
        assert (texts(page, ".banner"), texts(page, ".seal")) == ([], ["history: no fault"])
