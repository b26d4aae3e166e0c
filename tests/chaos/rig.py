"""A stack with three NATS nodes, the chart's accounts, and a supervisor that restarts services as a kubelet would."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

import nats.errors
import yaml

from clubhaul.errors import ClubhaulError
from clubhaul_dev.command_lines import command_for, environment_for
from clubhaul_dev.layout import SERVICES, STAND_IN, Layout, free_port, nats_sync
from clubhaul_dev.stack import prepare_cluster
from tests.chaos.links import Link
from tests.support.chart import programs, render
from tests.support.data import ROOT
from tests.support.least_privilege import Privileges
from tests.support.stack import Stack
from tests.support.waiting import eventually

NODES = ("nats-0", "nats-1", "nats-2")
PATIENCE = 600


class Rig:
    def __init__(self, folder, lease_seconds):
        folder.mkdir(parents=True)
        self.folder, self.lease_seconds = folder, lease_seconds
        self.layout, self.privileges = Layout(folder, programs()), Privileges()
        self.processes = {}
        # Replicas that are restarted when they end, and the exits that no fault asked for.
        self.supervised, self.exits = set(), []
        self.lock = threading.RLock()
        taken = set(self.layout.ports.values())
        self._ports = {}
        for name in (*NODES, *(f"{node}-{use}" for node in NODES for use in ("routes", "monitor"))):
            self._ports[name] = free_port(taken | set(self._ports.values()))
        self.nats_url = ",".join(f"nats://127.0.0.1:{self._ports[node]}" for node in NODES)
        # By service and server. Where there are none, services connect directly.
        self.links = {}
        self._relays = asyncio.new_event_loop()
        threading.Thread(target=self._relays.run_forever, daemon=True).start()

    def link_to(self, port):
        return asyncio.run_coroutine_threadsafe(Link(port).open(), self._relays).result()

    def lay_links(self):
        for service in SERVICES:
            self.links[service, "nats"] = [self.link_to(self._ports[node]) for node in NODES]
            self.links[service, "api"] = [self.link_to(self.layout.ports["kube-apiserver"])]
            self.reroute(service)

    def reroute(self, name):
        """Lead a replica's kubeconfig over its service's link."""
        for link in self.links.get((name.partition(".")[0], "api"), ()):
            config = yaml.safe_load((path := self.folder / f"{name}.kubeconfig").read_text())
            config["clusters"][0]["cluster"]["server"] = f"https://{link.address}"
            path.write_text(yaml.safe_dump(config))

    def disk(self, name):
        (path := self.folder / f"{name}-disk").mkdir(exist_ok=True)
        return path

    def is_alive(self, node):
        """By the chart's liveness probe."""
        (container,) = render()["StatefulSet", "clubhaul-nats"]["spec"]["template"]["spec"]["containers"]
        path = container["livenessProbe"]["httpGet"]["path"]
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{self._ports[f'{node}-monitor']}{path}", None, 10),
        ):
            return True
        return False

    def hold_ports(self, held):
        """A bound socket that does not listen keeps other seeds off the port of a server that is down."""
        for port in (*self.layout.ports.values(), *self._ports.values()):
            holder = held.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", port))

    def log(self, name):
        return self.folder / f"{name}.log"

    def start(self, name, command=None):
        """`name` is a process of the local stack, a NATS node, or SERVICE.standby."""
        role = name.partition(".")[0]
        environment = environment_for(role, self.layout)
        if role in SERVICES:
            linked = ",".join(f"nats://{link.address}" for link in self.links.get((role, "nats"), ()))
            environment |= {
                "TMPDIR": str(self.disk("services")),
                "CLUBHAUL_CATALOG_CACHE_DIR": str(self.disk("services")),
                "CLUBHAUL_NATS_URL": linked or self.nats_url,
                "CLUBHAUL_NATS_REPLICAS": "3",
                "CLUBHAUL_LEASE_SECONDS": str(self.lease_seconds),
                "CLUBHAUL_REPLICA_NAME": name,
                "KUBECONFIG": str(self.folder / f"{name}.kubeconfig"),
            }
        if role != name:
            environment |= {
                "CLUBHAUL_HEALTH_ADDRESS": "",
                "CLUBHAUL_CATALOG_PORT": "0",
                "CLUBHAUL_CATALOG_CACHE_DIR": "",
            }
            environment |= {"CLUBHAUL_CONTENT_ADDRESS": ""}
        if name in NODES:
            command = [programs()["nats-server"], "--config", self._configure(name)]
        command = command or command_for(role, self.layout)
        with self.lock, self.log(name).open("a") as log:
            self.processes[name] = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, cwd=ROOT, start_new_session=True
            )
            return self.processes[name]

    def kill(self, *names):
        with self.lock:
            for name in names:
                self.processes[name].kill()
            for name in names:
                self.processes[name].wait()

    def start_api_server(self):
        self.start("kube-apiserver")
        certificate = self.folder / "certs/apiserver.key"
        eventually(lambda: certificate.exists() and asyncio.run(prepare_cluster(self.layout)), PATIENCE)

    def listens(self, name):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.layout.ports[name])) == 0

    def retry(self, call):
        """Await a call on NATS, which may be electing a leader."""

        def attempt():
            with suppress(nats.errors.Error, TimeoutError, ClubhaulError):
                return self.stack.run(call())

        return eventually(attempt, PATIENCE)

    def _configure(self, node):
        routes = ", ".join(f'"nats://127.0.0.1:{self._ports[f"{other}-routes"]}"' for other in NODES)
        path = self.folder / f"{node}.conf"
        path.write_text(
            f'server_name: {node}\nlisten: "127.0.0.1:{self._ports[node]}"\n'
            f'http: "127.0.0.1:{self._ports[f"{node}-monitor"]}"\n'
            f'jetstream {{ store_dir: "{self.disk("nats") / node}", max_file_store: 7GB\n'
            f"{nats_sync(programs()['nats-server'])} }}\n"
            f'cluster {{ name: chaos, listen: "127.0.0.1:{self._ports[f"{node}-routes"]}", routes: [{routes}]\n'
            "no_advertise: true }\n" + self.privileges.nats_users()
        )
        return path

    def supervise(self, stop):
        while not stop.wait(1):
            with self.lock:
                for name in self.supervised:
                    if (code := self.processes[name].poll()) is not None:
                        self.exits.append((name, code, self.log(name).read_text().splitlines()[-1]))
                        self.start(name)


@contextmanager
def running_rig(rig, *, links, small_disks):
    """Small disks are mounts, so the caller must be in a mount namespace of its own."""
    folder, stop = rig.folder, threading.Event()
    for name in ("nats", "services") if small_disks else ():
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", rig.disk(name)], check=True)
    supervisor = threading.Thread(target=rig.supervise, args=[stop])
    supervisor.start()
    ports = ExitStack()
    try:
        rig.hold_ports(ports)
        rig.layout.write()
        for name in ("etcd", "registry", *NODES):
            rig.start(name)
        rig.start_api_server()
        asyncio.run(rig.privileges.grant(folder))
        if links:
            rig.lay_links()
        for name in ("kube-controller-manager", STAND_IN, *SERVICES):
            rig.start(name)
        with rig.lock:
            rig.supervised |= set(SERVICES)
        rig.stack = Stack(folder, {})
        rig.stack.env = rig.layout.variables() | {
            "CLUBHAUL_NATS_URL": rig.privileges.nats_url(rig.nats_url),
            "PATH": os.pathsep.join([str(folder / "bin"), os.environ["PATH"]]),
        }
        with rig.stack.connected():
            yield rig
    finally:
        stop.set()
        supervisor.join()
        rig.kill(*rig.processes)
        ports.close()


def crashing(service, point):
    return [sys.executable, "-m", "tests.chaos.crashing", service, point]
