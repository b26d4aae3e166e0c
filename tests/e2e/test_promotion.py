"""From one cluster to the next, as docs/guides/fleet.md tells it: soak, export, window, approval and restore."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import now
from clubhaul.kube import Ref
from clubhaul_dev.layout import Layout
from tests.support.contexts import access, kubeconfig, leave_route, unanswered
from tests.support.objects import config_map
from tests.support.programs import clubhaul, run
from tests.support.releases import Releases
from tests.support.stack import running_stack

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def mirror(origin, stack):
    """Each local stack has a registry of its own."""
    crane, source, target = (
        origin.folder / "bin/crane",
        *(Layout(s.folder, {}).address("registry") for s in (origin, stack)),
    )
    for repository in run(crane, "catalog", source).stdout.split():
        run(crane, "copy", "--all-tags", f"{source}/{repository}", f"{target}/{repository}")


def sync(stack, manifests):
    stack.kubectl("apply", "--server-side", "--field-manager=git", "-f", "-", input=manifests)


def govern(stack, **spec):
    stack.apply(Ref.to(ExtensionPolicy, "rules").stub() | {"spec": spec})


def contents(stack):
    return {e.name: e.status.install.digest for e in stack.run(stack.kube.read_all(ClusterExtension))}


def needs_a_wick(blobs):
    for blob in blobs[2:]:
        required = {"packageName": "wick", "versionRange": "1.x"}
        blob["properties"].append({"type": "olm.package.required", "value": required})


def test_a_release_goes_from_staging_to_prod_and_a_third_cluster_is_restored(stack, tmp_path):
    staging = stack
    Releases(staging, "wick").add("1.0.0").publish()
    lantern = Releases(staging, "lantern").add("1.0.0").publish(needs_a_wick)
    govern(staging, minimumAge="72h")
    lantern.install("1.0.0", dependencies="Automatic")
    with running_stack(tmp_path / "prod") as prod, unanswered(listening=True) as silent:
        clusters = {"staging": access(staging), "prod": access(prod), "lost": access(prod, silent)}
        env = kubeconfig(tmp_path, clusters) | {"XDG_CACHE_HOME": str(tmp_path / "cache")}

        def cli(line, expect=0):
            return clubhaul(*line.split(), env=env, expect=expect).stdout

        for cluster in (staging, prod):
            leave_route(cluster)
        opens = (now() + timedelta(hours=3)).replace(minute=0, second=0)
        govern(prod, windows=[{"start": f"0 {opens.hour} * * *", "duration": "1h"}], automaticUpTo="Patch")
        mirror(staging, prod)
        sync(prod, cli("export --pin --context staging lantern"))
        prod.wait_ready("lantern", "1.0.0")

        lantern.add("1.1.0").publish(needs_a_wick)
        held = staging.wait_for(ClusterExtension, "lantern", "UpgradeAvailable", saying="minimumAge").status.resolution
        assert "1.1.0" not in cli("export --pin --context staging lantern")
        govern(staging, minimumAge=f"{(now() - held.opens_at + timedelta(hours=72)).seconds + 5}s")
        staging.wait_ready("lantern", "1.1.0")

        mirror(staging, prod)
        sync(prod, cli("export --pin --context staging lantern"))
        prod.wait_for(ClusterExtension, "lantern", "Progressing", reason="AwaitingApproval")
        rows = [" ".join(row.split()) for row in cli("status --all-contexts", expect=1).splitlines()]
        assert rows[:2] == ["EXTENSION lost prod staging", "lantern ? 1.0.0 -> 1.1.0 (approval) 1.1.0"]
        cli("diff lantern --context prod", expect=1)
        cli("approve lantern --context prod")
        waits = prod.wait_for(ClusterExtension, "lantern", "Progressing", reason="AwaitingWindow").status
        assert (waits.pending.opens_at, waits.is_true("Ready")) == (opens, True)
        before = datetime.now(UTC).isoformat()
        govern(prod, windows=[{"start": "* * * * *", "duration": "1h"}], automaticUpTo="Patch")
        prod.wait_ready("lantern", "1.1.0")
        assert contents(prod) == contents(staging)
        assert "approved by admin for the content" in cli("audit show lantern --context prod")
        for name in ("staging", "prod"):
            cli(f"audit replay --context {name}")
            cli(f"audit verify --context {name}")

        both = "--context staging --context prod"
        then = json.loads(cli(f"images sample/lantern:1.0.0 --at {before} {both} -o json"))["contexts"]
        assert [len(then[name]["images"]) for name in ("staging", "prod")] == [0, 1]
        cli(f"images sample/lantern:1.0.0 {both}", expect=1)
        assert "?" in cli("images sample/lantern --all-contexts --context-timeout 10", expect=2)
        assert "lantern 1.1.0 1.1.0" in " ".join(cli(f"plan --kube-version 1.36 {both}").split())
        backup, expected = cli("export --pin --policies --context prod"), contents(prod)

    with running_stack(tmp_path / "third") as third:
        # Neither a later release nor a moved tag changes what it runs.
        reviewed = lantern.versions["1.1.0"]
        lantern.add("1.2.0").publish(needs_a_wick)
        lantern.add("1.1.0", extra=[config_map("surprise")])
        mirror(staging, third)
        mirror_pinned_catalogs(staging, third, backup)
        sync(third, backup)
        blocked = third.wait_for(ClusterExtension, "lantern", "Stalled", status="True", saying="pinnedContent").status
        assert not blocked.revisions
        third.push(reviewed, blocked.pending.target.source.image.ref)
        third.run(third.kube.delete(Ref.to(Bundle, blocked.pending.target.bundle)))
        third.wait_ready("lantern", "1.1.0")
        assert contents(third) == expected
        assert third.clubhaul("export", "--pin", "--policies").stdout == backup


def mirror_pinned_catalogs(origin, stack, manifests):
    """No tag leads to them any more."""
    source, target = (Layout(s.folder, {}).address("registry") for s in (origin, stack))
    for obj in yaml.safe_load_all(manifests):
        if obj["kind"] == "ClusterCatalog":
            path = obj["spec"]["source"]["image"]["ref"].partition("/")[2]
            run(origin.folder / "bin/crane", "copy", f"{source}/{path}", f"{target}/{path}")
