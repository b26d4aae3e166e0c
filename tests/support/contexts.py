"""One kubeconfig for several stacks, and for servers that do not answer."""

import socket
from contextlib import contextmanager
from pathlib import Path

import yaml
from yarl import URL

from clubhaul.kube.passwords import password_ref
from tests.support.programs import clubhaul


def access(stack, server=None):
    own = yaml.safe_load(Path(stack.env["KUBECONFIG"]).read_text())
    return own["clusters"][0]["cluster"] | ({"server": server} if server else {}), own["users"][0]["user"]


def kubeconfig(folder, contexts):
    """`contexts` has the `access` of each, by name. The first is current. Returns the variable that names the file."""
    config = {
        "current-context": next(iter(contexts)),
        "clusters": [{"name": name, "cluster": dict(cluster)} for name, (cluster, _) in contexts.items()],
        "users": [{"name": name, "user": dict(user)} for name, (_, user) in contexts.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
    }
    (path := folder / "contexts.yaml").write_text(yaml.safe_dump(config))
    return {"KUBECONFIG": str(path)}


def as_user(stack, user, folder):
    """Runs commands with a kubeconfig of that user's, and with no address of NATS."""
    cluster, login = access(stack)
    (folder := folder / user).mkdir()
    file = kubeconfig(folder, {user: (cluster, login | {"as": user})})["KUBECONFIG"]
    env = {"CLUBHAUL_REGISTRY_MIRRORS": stack.env["CLUBHAUL_REGISTRY_MIRRORS"], "XDG_CACHE_HOME": str(folder)}
    return lambda *arguments, **options: clubhaul(*arguments, "--kubeconfig", file, env=env, **options)


def leave_route(stack):
    """What the chart does for a NATS that is not its own, so that a kubeconfig alone finds it."""
    url = URL(stack.env["CLUBHAUL_NATS_URL"])
    route = {"url": str(url.with_user(None)), "user": url.user or "", "password": url.password or ""}
    stack.apply(password_ref("reader", "clubhaul-system").stub() | {"stringData": route})


@contextmanager
def unanswered(*, listening):
    """The address of a port that refuses connections, or takes them and says nothing."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        yield f"https://127.0.0.1:{held.getsockname()[1]}"
