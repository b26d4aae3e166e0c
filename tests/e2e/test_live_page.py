"""The page on a real control plane, in a real browser."""

import base64
import json
import shlex
from contextlib import contextmanager
from datetime import timedelta

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import now
from clubhaul.kube import Ref
from clubhaul_dev.processes import Process
from clubhaul_dev.sample import catalog_blobs
from tests.support.browser import assert_legible, chromium, marks, texts
from tests.support.contexts import access, kubeconfig, leave_route, unanswered
from tests.support.histories import printing
from tests.support.least_privilege import write_kubeconfig
from tests.support.objects import pods, set_status, waiting
from tests.support.programs import CLUBHAUL, clubhaul
from tests.support.real_packages import publish_real, real_blobs
from tests.support.releases import Releases
from tests.support.stack import running_stack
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
        with unanswered(listening=False) as nowhere:
            contexts = {"down": access(stack, nowhere), "up": access(stack)}
            with opened("--all-contexts", **kubeconfig(stack.scratch(), contexts)) as blind:
                blind.goto("/extensions/wick")
                assert "keeps crashing" in comes(blind, ".card.bad", "failure wick")
                assert texts(blind, "dd .badge.bad") == ["stuck"]
                assert texts(blind, ".banner strong")[0] == "The history could not be verified."
        wick.add("1.1.1").publish()
        stack.wait_ready("wick", "1.1.1")
        assert not wick.pivots("failed")
        eventually(lambda: marks(page) == {"1.0.0": "passed", "1.1.0": "failed", "1.1.1": "installed"})
        page.goto("/")
        told = comes(page, '[data-key^="Latest trouble"] li', "a pivot to 1.1.1 took its place")
        assert ("wick 1.0.0 → 1.1.0" in told, "keeps crashing" in told) == (True, True)
        page.goto("/extensions/wick")
        assert "upgrades 1.0.0 -> 1.1.1, from the catalog wick, in place of 1.1.0" in texts(page, ".reasons")[0]
        assert "keeps crashing" in comes(page, "tr", "wick.v1.1.0 Interrupted")
        page.locator(".reasons + p a").click()
        assert page.locator(".edge.taken title").all_text_contents() == ["1.0.0 to 1.1.1"]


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
            unknown, *cells = texts(page, 'tr[data-key="torch"] td')
            assert (unknown, len(cells)) == ("unknown", 2)
            for cell in cells:
                assert cell.startswith(
                    "1.0.0 → 1.1.0 ready deprecated waiting torch.v1.1.0 waits for the end of a freeze"
                )
            assert texts(page, ".banner strong") == ["edge cannot be read."]
            assert "clubhaul explain torch --context staging" in texts(page, ".command code")
            assert_legible(page, "live-fleet")

            page.goto("/extensions/torch")
            assert "failing catalog absent" in texts(page, ".cards h3")
            assert "waits for the end of a freeze" in comes(page, ".timeline li", "pivot.blocked")
            *urgent, reason = shlex.split(comes(page, ".command code", "--override"))[1:]
            assert stack.read(ClusterExtension, "torch").status.pending.digest in urgent
            for unread in (reason, "REASON"):
                assert "needs a reason" in stack.clubhaul(*urgent, unread, expect=2).stderr
            stack.clubhaul(*urgent, "It leaks.")
            stack.wait_ready("torch", "1.1.0")
    stack.remove(ClusterCatalog, "absent")


def test_a_catalog_that_goes_back_to_its_earlier_image_has_recovered(stack, opened):
    good = stack.publish("reef", stack.push_sample("coral", "1.0.0"), priority=-5).spec.source.image.ref
    with opened() as page:
        for failures in (1, 2):
            stack.apply_catalog("reef", "registry.example/sample/absent:latest", priority=-5)
            eventually(lambda: len(stack.events("reef", "catalog.failed")) == failures)  # noqa: B023
            page.goto("/?at=now")
            assert "failing catalog reef" in texts(page, ".cards h3")
            stack.apply_catalog("reef", good, priority=-5)
            stack.wait_for(ClusterCatalog, "reef", "Progressing", reason="Succeeded")
            page.goto("/?at=now")
            assert "failing catalog reef" not in texts(page, ".cards h3")
    assert len(stack.events("reef", "catalog.recovered")) == 2


def install_commands(page):
    return [shlex.split(line)[1:] for line in texts(page, '[data-key="Install"] .command code')]


def test_an_install_command_installs_what_is_shown_or_is_not_offered(stack, opened):
    def with_metadata(blob, **value):
        blob["properties"].append({"type": "olm.csv.metadata", "value": value})

    versions = ["1.0.0", "1.1.0", "1.2.0-nightly.20260301120000.commit.0123abc"]
    stack.publish("upper", stack.push_sample("oil", "1.0.0", "1.1.0", "1.2.1"), priority=5)
    package, stable, *bundles = stack.push_sample("oil", *versions)
    links = [{"name": "Manual", "url": "https://example.com/oil"}, {"name": "Trap", "url": "javascript:alert(1)"}]
    with_metadata(bundles[1], description="## Use\nBurn it **slowly**. <script>document.title=1</script>", links=links)
    with_metadata(bundles[2], minKubeVersion="9.0.0")
    channels = [stable | {"name": name, "entries": stable["entries"][:2]} for name in ("v1.10", "v1.9")]
    entries = [{"reference": {"schema": "olm.bundle", "name": bundles[1]["name"]}, "message": "It smokes."}]
    stack.publish(
        "lower",
        [package, stable, *channels, *bundles, {"schema": "olm.deprecations", "package": "oil", "entries": entries}],
    )
    with opened() as page:
        page.goto("/catalog/lower/oil")
        told = texts(page, '[data-key="Install"]')[0]
        assert ("would not be installed" in told, "Kubernetes 9.0.0" in told, install_commands(page)) == (
            True,
            True,
            [],
        )
        assert_legible(page, "not-installable")
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.locator(".version").first.evaluate("it => it.scrollWidth <= it.closest('li').clientWidth")
        assert texts(page, ".version") == versions[::-1]

        page.goto("/catalog/lower/oil?channel=v1.10&version=1.1.0")
        assert texts(page, 'td[data-label="Channel"]') == ["stable (default)", "v1.9", "v1.10 shown"]
        assert (texts(page, ".description strong"), page.title()) == (["slowly"], "oil · Clubhaul")
        assert [link.get_attribute("href") for link in page.locator("a[rel]").all()] == ["https://example.com/oil"]
        assert "It smokes." in texts(page, '[data-key="Install"]')[0]
        assert_legible(page, "described")
        stack.clubhaul(*install_commands(page)[1])
        installed = stack.read(ClusterExtension, "oil")
        assert (installed.status.install.target.catalog, installed.status.install.bundle.version) == ("lower", "1.1.0")
        assert installed.spec.source.catalog.channels == ["v1.10"]
        comes(page, '[data-key="Install"]', "exists already")


def test_a_long_graph_opens_at_the_installed_version(stack, opened):
    stack.push_sample("taper", "1.3.0")
    stack.publish("taper", catalog_blobs("taper", [f"1.{minor}.0" for minor in range(40)]))
    stack.extension("taper", catalog={"version": "1.3.0"})
    stack.wait_ready("taper", "1.3.0")
    with opened() as page:
        page.goto("/extensions/taper")
        assert (page.locator(".node").count(), texts(page, "p.onward")) == (40, ["1.3.0 can upgrade to 1.4.0."])
        box, row = (page.locator(part).bounding_box() for part in (".graph", ".node.installed"))
        assert box["y"] < row["y"] < box["y"] + box["height"] < 1200
        assert_legible(page, "long-graph")


def test_a_real_graph_is_whole_and_a_real_install_command_does_what_the_page_shows(stack, opened):
    stack.publish("strimzi", "\n".join(map(json.dumps, blobs := real_blobs("strimzi-kafka-operator"))), priority=-3)
    (stable,) = (blob for blob in blobs if blob.get("name") == "stable")
    publish_real(stack, "kube-green", ["0.7.0"])
    with opened() as page:
        page.goto("/catalog/strimzi/strimzi-kafka-operator?channel=stable&version=0.30.0")
        assert page.locator(".node").count() == len(stable["entries"]) > 50
        assert page.locator(".edge").count() >= len(stable["entries"]) - 1
        assert texts(page, "p.onward") == ["0.30.0 can upgrade to 0.31.0."]
        assert_legible(page, "real-graph")

        page.goto("/catalog/kube-green/kube-green?version=0.7.0")
        assert_legible(page, "real-package")
        facts = dict(zip(texts(page, "dt"), texts(page, "dd"), strict=True))
        review, install = install_commands(page)
        assert "packageName: kube-green" in stack.clubhaul(*review).stdout
        stack.clubhaul(*install)
        target = stack.read(ClusterExtension, "kube-green").status.install.target
        assert f"Bundle {target.name}" in texts(page, "h2")
        assert (target.catalog, target.source.image.ref) == (facts["Catalog"], facts["Image"])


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


def status_of(name, env):
    told = json.loads(clubhaul("status", name, "-o", "json", env=env).stdout)
    return told["extensions"][0]["ready"], [(found["kind"], found["name"]) for found in told["attention"]]


def test_someone_who_may_not_read_leases_is_told_that_health_is_unknown(stack, opened):
    Releases(stack, "rush").add("1.0.0").publish().install("1.0.0")
    namespace, account = ("-n", "clubhaul-system"), "--serviceaccount=clubhaul-system:reader"
    stack.kubectl("create", "serviceaccount", "reader", *namespace)
    stack.kubectl("create", "clusterrole", "reader", "--verb=get,list", "--resource=clusterextensions,clustercatalogs")
    stack.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", account)
    stack.run(write_kubeconfig(stack.kube, stack.folder, "reader", "reader"))
    env = {"KUBECONFIG": str(stack.folder / "reader.kubeconfig")}
    with opened(**env) as page:
        assert "clubhaul-auditor" in comes(page, ".card", "health unknown")
        assert page.locator(".good").count() == 0
        assert status_of("rush", stack.env | env) == (None, [("unknown", "services")])
        assert_legible(page, "unknown-health")
        stack.kubectl("create", "rolebinding", "reader", "--role=clubhaul-auditor", account, *namespace)
        comes(page, "tr", "rush rush 1.0.0 ready")
        assert status_of("rush", stack.env | env) == (True, [])

        # The resolver's choice takes more rights to foresee, so the command can install nothing else.
        page.goto("/catalog/rush/rush")
        assert install_commands(page)[1] == ["install", "rush/rush/stable@1.0.0"]


@pytest.mark.timeout(600)
def test_two_clusters_of_which_one_has_stopped_services(stack, opened, tmp_path):
    Releases(stack, "spark").add("1.0.0").add("1.1.0").publish().install("1.1.0")
    with running_stack(tmp_path / "prod", restricted=False) as prod:
        Releases(prod, "spark").add("1.0.0").add("1.1.0").publish().install("1.0.0", catalog={"version": "1.0.0"})
        leave_route(prod)
        env = stack.env | kubeconfig(stack.scratch(), {"staging": access(stack), "prod": access(prod)})
        with opened("--all-contexts", **env) as page:
            page.goto("/fleet")
            ours, theirs = texts(page, 'tr[data-key="spark"] td')[::-1]
            assert (ours, theirs.startswith("1.0.0 ready behind Held back 1.1.0")) == ("1.1.0 ready", True)

            # A service that is asked to stop gives up its Lease.
            for service in ("applier", "resolver"):
                Process(prod.folder, service).stop()
            prod.run(prod.kube.delete(Ref("apps/v1", "Deployment", "spark", "spark")))
            page.reload()
            stopped = ["stopped Clubhaul's applier", "stopped Clubhaul's resolver"]
            assert texts(page, '[data-key="What needs you in prod"] h3') == stopped
            assert texts(page, 'td[data-label="prod"] .badge') == ["unknown", "behind"]
            assert_legible(page, "two-clusters")
            told = clubhaul("status", "--context", "prod", env=env).stdout
            assert ("is healthy" in told, "No applier is watching it" in told) == (False, True)
            assert "1.0.0 (unknown, behind)" in clubhaul("status", "--all-contexts", env=env).stdout
            assert "health is unknown" in prod.clubhaul("doctor", expect=1).stdout

            page.locator('tr[data-key="spark"] td[data-label="prod"] a').click()
            assert (texts(page, ".cards h3")[:2], page.locator(".good").count()) == (stopped, 0)
            assert "clubhaul pause spark --context prod" in texts(page, ".command code")
            page.get_by_role("link", name="History", exact=True).click()
            page.get_by_role("textbox", name="Extension").fill("spark")
            page.get_by_role("button", name="Filter").click()
            assert comes(page, ".timeline li", "pivot.completed").endswith("spark 1.0.0 why")
            page.get_by_role("link", name="Fleet").click()
            page.get_by_role("link", name="staging").click()
            comes(page, "tr", "spark spark 1.1.0 ready")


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
