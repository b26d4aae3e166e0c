"""The chart's NATS as loopback processes, with the StatefulSet's own configuration, Secrets and startup probe."""

import re
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

from clubhaul_dev.layout import SYSTEM_NAMESPACE, free_port
from clubhaul_dev.processes import Process
from tests.support.chart import programs
from tests.support.sources import write


@contextmanager
def chart_nats(cluster, folder):
    """Yields the client ports. As in a rollout, a node starts only when the one before it has passed its probe."""
    spec = cluster.get("statefulset", "clubhaul-nats", "-n", SYSTEM_NAMESPACE)["spec"]
    pod = spec["template"]["spec"]
    (container,) = pod["containers"]
    (tls,) = (volume["secret"]["secretName"] for volume in pod["volumes"] if volume["name"] == "tls")
    write(folder / "tls", cluster.secret(tls))
    config = cluster.get("configmap", "clubhaul-nats", "-n", SYSTEM_NAMESPACE)["data"]
    nodes = [{port: free_port(set()) for port in ("4222", "6222", "8222")} for _ in range(spec["replicas"])]
    env = {}
    for variable in container["env"]:
        if ref := variable.get("valueFrom", {}).get("secretKeyRef"):
            env[variable["name"]] = cluster.secret(ref["name"])[ref["key"]]
    for number, ports in enumerate(nodes):
        env[f"ROUTE_{number}"] = f'"nats://route:{env.get("PASSWORD_ROUTE")}@127.0.0.1:{ports["6222"]}"'
    with ExitStack() as exits:
        for number, ports in enumerate(nodes):
            home = folder / f"node-{number}"
            text = re.sub(r"0\.0\.0\.0:(\d+)", lambda m, ports=ports: f"127.0.0.1:{ports[m[1]]}", config["nats.conf"])
            text = text.replace("/etc/nats-tls", str(folder / "tls")).replace('"/data"', f'"{home}"')
            write(home, config | {"nats.conf": text})
            server = Process(home, "nats-server")
            server.start([programs()["nats-server"], "--config", home / "nats.conf"], env | {"POD_NAME": home.name})
            exits.callback(server.stop, at_once=True)
            probe = f"http://127.0.0.1:{ports['8222']}{container['startupProbe']['httpGet']['path']}"
            server.wait_until(lambda probe=probe: _answers(probe))
        yield [ports["4222"] for ports in nodes]


def _answers(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
        return True
    return False
