"""The resolver replaces a decision while the applier is starting its pivot."""

import asyncio
from dataclasses import replace

import pytest

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.kube import Ref
from clubhaul.runtime import Context, Settings
from clubhaul_applier.apply.revision import Memory, RunningRevision
from clubhaul_applier.apply.watches import Watches
from clubhaul_applier.observer import Observer
from clubhaul_applier.prepare.preparation import LastCheck
from clubhaul_applier.reconciler import Reconciler
from clubhaul_applier.run import Run
from clubhaul_applier.settings import ApplierSettings
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("outages")


@pytest.fixture
def op(stack, request):
    """Its upgrade to 1.1.0 is decided and unpacked, and no applier runs."""
    op = Releases(stack, request.param).add("1.0.0").publish()
    op.install("1.0.0")
    stack.kill("applier")
    try:
        op.add("1.1.0").publish()
        bundle = decided(op, "1.1.0").decided.target.bundle
        eventually(lambda: (found := stack.read(Bundle, bundle)) and found.status.digest)
        yield op
    finally:
        stack.up()


def decided(op, version):
    return op.stack.wait_until(
        ClusterExtension, op.package, lambda e: e.decided and e.decided.target.version == version
    )


def withdraw(op):
    del op.versions["1.1.0"]
    decided(op.publish(), "1.0.0")


def reconcile(stack, extension, before_recording=lambda: None):
    class Interrupted(Run):
        async def write_start(self, *arguments):
            await asyncio.to_thread(before_recording)
            await super().write_start(*arguments)

    async def once():
        context = Context(Settings(), replace(stack.kube, manager="clubhaul-applier"), stack.bus, lambda key: None)
        run, watches = Interrupted(context, ApplierSettings(), extension), Watches(context.wake)
        bundle = await stack.kube.read(Bundle, extension.decided.target.bundle)
        reconciler = Reconciler(Observer(run, bundle, {}), {}, LastCheck(), RunningRevision(run, watches, Memory()))
        try:
            await reconciler.reconcile()
        finally:
            watches.close()

    stack.run(once())
    return [revision.version for revision in stack.read(ClusterExtension, extension.name).status.revisions]


@pytest.mark.parametrize("op", ["early"], indirect=True)
def test_a_decision_replaced_during_preflight_starts_nothing(stack, op):
    read, before = decided(op, "1.1.0"), op.container()
    withdraw(op)
    assert reconcile(stack, read) == ["1.0.0"]
    assert (op.container(), op.pivots("started")) == (before, ["1.0.0"])


@pytest.mark.slow
@pytest.mark.parametrize("op", ["late"], indirect=True)
def test_a_decision_replaced_at_the_last_moment_applies_and_announces_nothing(stack, op):
    before = op.container()
    assert reconcile(stack, decided(op, "1.1.0"), lambda: withdraw(op)) == ["1.0.0"]
    assert (op.container(), op.pivots("started")) == (before, ["1.0.0"])
    stack.up()
    op.add("1.2.0").publish()
    stack.wait_ready(op.package, "1.2.0")
    assert stack.clubhaul("audit", "verify").returncode == 0


@pytest.mark.parametrize("op", ["labelled"], indirect=True)
def test_another_write_does_not_stop_the_start(stack, op):
    def label():
        stack.run(stack.kube.patch(Ref.to(ClusterExtension, op.package), {"metadata": {"labels": {"team": "a"}}}))

    assert reconcile(stack, decided(op, "1.1.0"), label) == ["1.0.0", "1.1.0"]
