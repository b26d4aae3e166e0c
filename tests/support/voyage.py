"""A history with everything in it, made on a running stack. The stored exports were made this way."""

from contextlib import suppress
from datetime import timedelta

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.model import now
from clubhaul.events import Fact
from clubhaul.kube import KubeError, Ref
from clubhaul_dev.sample import catalog_blobs
from tests.support.objects import pods, set_status, waiting
from tests.support.operands import say_ready, with_conditions
from tests.support.releases import Releases
from tests.support.waiting import eventually

MARKUP = '<img src="/x" onerror="document.title=1"><script>document.title=2</script> \x1b[31mUse <b>compass</b>.'
BROKEN = {"lantern": ["1.2.0"], "buoy": ["1.1.0"]}


def catalog(stack, **releases):
    blobs = [b for name, found in releases.items() for b in catalog_blobs(name, found, broken=BROKEN.get(name, ()))]
    extras = {
        "beacon.v1.0.0": {
            "type": "olm.package.required",
            "value": {"packageName": "compass", "versionRange": "<2.0.0"},
        },
        "compass.v1.1.0": {"type": "olm.csv.metadata", "value": {"minKubeVersion": "1.30.0"}},
    }
    for blob in blobs:
        if blob["name"] in extras:
            blob["properties"].append(extras[blob["name"]])
    entries = [{"reference": {"schema": "olm.package"}, "message": MARKUP}]
    stack.publish("harbour", [*blobs, {"schema": "olm.deprecations", "package": "keel", "entries": entries}])


def miss_deadline(stack, name, version):
    """The deadline is counted from a time in the status, so nobody need wait for it."""

    def failed():
        found = stack.read(ClusterExtension, name)
        if found.status.pivot and found.status.pivot.target.version == version:
            changes = {
                "metadata": {"resourceVersion": found.metadata.resource_version},
                "status": {"pivot": {"startedAt": (now() - timedelta(hours=1)).isoformat()}},
            }
            with suppress(KubeError):
                stack.run(stack.kube.patch(Ref.to(ClusterExtension, name), changes, subresource="status"))
        return stack.events(name, "pivot.failed")

    eventually(failed)


def sail(stack):
    """Installs, a dependency, a refusal, a hold-back, an approval, failed pivots, a fail-forward and a rollback."""
    releases = {
        "lantern": ["1.0.0", "1.1.0", "1.2.0", "1.2.1", "2.0.0"],
        "buoy": ["1.0.0", "1.1.0"],
        "compass": ["1.0.0", "1.1.0", "2.0.0"],
        "beacon": ["1.0.0"],
        "keel": ["1.0.0"],
    }
    for name, versions in releases.items():
        stack.push_sample(name, *versions, broken=BROKEN.get(name, ()))
    catalog(stack, **{name: versions[:1] for name, versions in releases.items()})
    stack.extension("lantern", catalog={"version": "1.x"})
    stack.extension("buoy", onFailure="Rollback")
    stack.extension("beacon", dependencies="Automatic")
    stack.extension("keel", approval={"mode": "Manual"})
    stack.extension("sextant")
    for name in ("lantern", "buoy", "beacon", "compass"):
        stack.wait_ready(name, "1.0.0")

    catalog(stack, **releases | {"lantern": releases["lantern"][:3]})
    miss_deadline(stack, "buoy", "1.1.0")
    miss_deadline(stack, "lantern", "1.2.0")
    eventually(lambda: len(stack.events("buoy", "pivot.completed")) == 2)
    catalog(stack, **releases)
    stack.wait_ready("lantern", "1.2.1")
    stack.wait_ready("compass", "1.1.0")

    eventually(lambda: stack.events("keel", "pivot.proposed"))
    approve = '{"spec": {"approval": {"approved": "1.0.0"}}}'
    stack.kubectl("patch", "clusterextension", "keel", "--type=merge", "-p", approve)
    stack.wait_ready("keel", "1.0.0")
    stack.remove(ClusterExtension, "keel")


def meet_every_event(stack):
    """After `sail`, bring about the kinds of event that it did not, apart from adoption and a restore."""
    stack.run(stack.kube.delete(Ref("apps/v1", "Deployment", "beacon", "beacon")))
    (pod,) = pods(stack, "lantern", "1.2.1")
    with stack.restarted("applier", probation_seconds=0):
        set_status(stack, pod, waiting(pod, "CrashLoopBackOff", "back-off 10s restarting failed container"))
        eventually(lambda: stack.events("lantern", "extension.unhealthy"))
        stack.run(stack.kube.delete(Ref.of(pod)))
    for versions in (["1.0.0"], ["1.0.0", "1.1.0"]):
        stack.publish("flares", stack.push_sample("flare", *versions, broken=["1.0.0"]))
        stack.extension("flare")
        eventually(lambda: stack.events("flare", "pivot.stuck"))
    tended = Releases(stack, "tender").add("1.0.0", crd=with_conditions).publish()
    tended.install("1.0.0")
    say_ready(stack, stack.apply(tended.lantern()), True)
    tended.add("1.1.0", crd=with_conditions).publish()
    stack.wait_ready("tender", "1.1.0")
    say_ready(stack, tended.lantern(), False)
    stack.extension("lantern", catalog={"version": "1.x"}, paused=True, install={"userRoles": False})
    source = {"type": "Image", "image": {"ref": "registry.example/sample/absent:latest"}}
    stack.apply(Ref.to(Bundle, "absent").stub() | {"spec": {"source": source}})
    stack.publish("spare", stack.push_sample("oar", "1.0.0"), priority=-1)
    stack.apply_catalog("spare", source["image"]["ref"], priority=-1)
    eventually(lambda: stack.events("spare", "catalog.failed"))
    stack.apply_catalog("spare", "registry.example/test/spare:latest", priority=-1)
    eventually(lambda: stack.events("spare", "catalog.recovered"))
    stack.remove(ClusterCatalog, "spare")

    def unseen():
        wanted = {name for name in Fact.KINDS if name.split(".")[2] not in ("adoption", "cluster")}
        return wanted - {event.type for event in stack.events()}

    eventually(lambda: not unseen(), describe=unseen)
