"""The chart's NATS users on a real server."""

import socket

import nats
import pytest

from clubhaul_dev.command_lines import command_for
from clubhaul_dev.layout import Layout
from clubhaul_dev.processes import Process
from tests.support.chart import programs
from tests.support.least_privilege import Privileges


@pytest.fixture(scope="module")
def url_for(tmp_path_factory):
    folder, privileges = tmp_path_factory.mktemp("nats"), Privileges()
    layout, server = Layout(folder, programs()), Process(folder, "nats-server")
    (folder / "nats.conf").write_text(privileges.nats_users())
    layout.write()
    server.start(command_for("nats-server", layout), {})
    try:
        server.wait_until(lambda: "Server is ready" in server.log.read_text())
        yield lambda user: privileges.nats_url(f"nats://{layout.address('nats-server')}", user)
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("user", "subject", "allowed"),
    [
        ("resolver", "clubhaul.v1.resolution.decided.a", True),
        ("unpacker", "clubhaul.v1.resolution.decided.a", False),
        ("applier", "clubhaul.v1.pivot.started.a", True),
        ("catalog-watcher", "clubhaul.v1.pivot.started.a", False),
        ("applier", "$O.clubhaul.M.a", False),
        ("resolver", "$JS.API.STREAM.DELETE.CLUBHAUL", False),
        ("applier", "$JS.API.CONSUMER.MSG.NEXT.CLUBHAUL.resolver-pivot-completed", False),
        ("reader", "clubhaul.v1.pivot.started.a", False),
        ("reader", "$JS.API.STREAM.MSG.GET.OBJ_clubhaul", True),
        ("reader", "$JS.API.STREAM.MSG.GET.OBJ_clubhaul-bundles", False),
        ("reader", "$JS.API.CONSUMER.CREATE.OBJ_clubhaul-bundles", False),
        ("forwarder", "$JS.API.STREAM.MSG.GET.OBJ_clubhaul-bundles", False),
        ("admin", "clubhaul.v1.pivot.started.a", True),
    ],
)
async def test_a_user_publishes_only_on_its_own_subjects(url_for, user, subject, allowed):
    refusals = []

    async def refused(error):
        refusals.append(error)

    async with await nats.connect(url_for(user), error_cb=refused) as client:
        await client.publish(subject)
        # The first ping may overtake the message.
        await client.flush()
        await client.flush()
    assert bool(refusals) != allowed


async def test_the_local_stacks_nats_wants_the_password_in_its_private_env_file(tmp_path):
    layout, server = Layout(tmp_path, programs()), Process(tmp_path, "nats-server")
    layout.write()
    server.start(command_for("nats-server", layout), {})
    try:
        server.wait_until(lambda: "Server is ready" in server.log.read_text())
        with socket.create_connection(("127.0.0.1", layout.ports["nats-server"])) as guest, guest.makefile() as lines:
            assert '"auth_required":true' in lines.readline()
        await (await nats.connect(layout.variables()["CLUBHAUL_NATS_URL"])).close()
    finally:
        server.stop()
    assert [(tmp_path / name).stat().st_mode & 0o077 for name in ("env", "nats-server.conf")] == [0, 0]
