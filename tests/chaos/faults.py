"""Faults of processes. Each is given the function that starts a wave of work, so that it strikes during pivots."""

import base64
import json
import shutil
import signal
import time
from datetime import datetime
from functools import partial

from clubhaul.bus.streams import EVENTS
from clubhaul.runtime.lease import lease_ref
from clubhaul_dev.layout import SERVICES, SYSTEM_NAMESPACE
from tests.chaos.rig import NODES, PATIENCE, crashing
from tests.support.least_privilege import write_kubeconfig
from tests.support.waiting import eventually


class Faults:
    def __init__(self, rig, chance, outage_seconds, before_wipe):
        self._rig, self._chance, self._outage, self._before_wipe = rig, chance, outage_seconds, before_wipe
        self._replica = {service: service for service in SERVICES}

    def by_name(self):
        faults = {f"kill-{service}": partial(self.kill_service, service) for service in SERVICES}
        others = (
            self.freeze_leader,
            self.kill_nats_node,
            self.stop_nats,
            self.wipe_nats,
            self.restart_api_server,
            self.stop_registry,
        )
        return faults | {fault.__name__.replace("_", "-"): fault for fault in others}

    def _into(self, start):
        start()
        time.sleep(self._chance.uniform(0.1, 3))

    def _holder(self, service):
        lease = self._rig.stack.get(*lease_ref(service, SYSTEM_NAMESPACE)) or {"spec": {}}
        return lease["spec"].get("holderIdentity", "").rpartition("_")[0]

    def kill_service(self, service, start):
        """Once between an effect and its acknowledgement, and once more at a random moment of its recovery."""
        rig, name = self._rig, self._replica[service]
        # The catalog-watcher consumes no events.
        point = self._chance.choice(["publish", "write", *["ack"] * (service != "catalog-watcher")])
        with rig.lock:
            rig.supervised.remove(name)
            rig.kill(name)
        doomed = rig.start(name, crashing(service, point))
        start()
        # On a busy machine it may lose its Lease first.
        while doomed.wait(PATIENCE) == 1:
            doomed = rig.start(name, crashing(service, point))
        assert doomed.returncode == -signal.SIGKILL
        seen = rig.log(name).read_text().count('"event": "active"')
        again = rig.start(name)
        eventually(lambda: again.poll() or rig.log(name).read_text().count('"event": "active"') > seen, PATIENCE)
        time.sleep(self._chance.uniform(0, 1))
        with rig.lock:
            rig.kill(name)
            rig.start(name)
            rig.supervised.add(name)
        return f"at {point}"

    def freeze_leader(self, start):
        rig, service = self._rig, self._chance.choice(SERVICES)
        standby = f"{service}.standby"
        eventually(lambda: self._holder(service) == service, PATIENCE)
        rig.stack.run(write_kubeconfig(rig.stack.kube, rig.folder, f"clubhaul-{service}", standby))
        rig.reroute(standby)
        rig.start(standby)
        self._into(start)
        with rig.lock:
            rig.supervised ^= {service, standby}
        leader = rig.processes[service]
        leader.send_signal(signal.SIGSTOP)
        eventually(lambda: self._holder(service) == standby, PATIENCE)
        time.sleep(self._chance.uniform(0, 3))
        thawed = time.time()
        leader.send_signal(signal.SIGCONT)
        # A leader that was itself just restarted holds no Lease yet, and becomes a standby.
        eventually(lambda: leader.poll() is not None or not self._led(service), PATIENCE)
        assert leader.poll() in (1, None)
        rig.kill(service)
        assert not self._writes_since(service, thawed), "the thawed leader wrote"
        self._replica[service] = standby
        return service + ("" if leader.returncode == 1 else ", which was not active")

    def _led(self, name):
        marks = [
            line for line in self._rig.log(name).read_text().splitlines() if '"active"' in line or "exiting" in line
        ]
        return bool(marks) and '"active": false' not in marks[-1]

    def _writes_since(self, name, moment):
        """Each token has an id, which the API server's audit log records."""
        token = (self._rig.folder / f"{name}.kubeconfig").read_text().split("token: ")[1].split()[0]
        mark = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["jti"]
        lines = [line for line in (self._rig.folder / "kube-writes.jsonl").read_text().split("\n")[:-1] if mark in line]
        assert lines
        return [
            line
            for line in lines
            if datetime.fromisoformat(json.loads(line)["requestReceivedTimestamp"]).timestamp() > moment
        ]

    def kill_nats_node(self, start):
        """The one that leads the event stream."""
        node = self._rig.retry(lambda: self._rig.stack.bus.jetstream.stream_info(EVENTS)).cluster.leader or NODES[0]
        self._into(start)
        self._rig.kill(node)
        time.sleep(self._outage / 9)
        self._rig.start(node)
        return node

    def stop_nats(self, start):
        self._into(start)
        for node in NODES:
            self._rig.processes[node].send_signal(signal.SIGINT)
        for node in NODES:
            self._rig.processes[node].wait(PATIENCE)
        time.sleep(self._outage)
        for node in NODES:
            self._rig.start(node)
        return f"for {self._outage} s"

    def wipe_nats(self, start):
        rig = self._rig
        self._into(start)
        # The services stand still while the history that is about to go is checked and noted.
        with rig.lock:
            running = [rig.processes[name] for name in self._replica.values()]
            for process in running:
                process.send_signal(signal.SIGSTOP)
            self._before_wipe()
            rig.kill(*NODES)
            for process in running:
                process.send_signal(signal.SIGCONT)
        for node in NODES:
            shutil.rmtree(rig.disk("nats") / node)
            rig.start(node)

    def restart_api_server(self, start):
        self._into(start)
        self._rig.kill("kube-apiserver")
        time.sleep(self._chance.uniform(0, self._outage / 18))
        self._rig.start_api_server()

    def stop_registry(self, start):
        early = self._chance.random() < 0.5
        if not early:
            self._into(start)
        self._rig.kill("registry")
        if early:
            start()
        time.sleep(self._outage / 12)
        self._rig.start("registry")
        eventually(lambda: self._rig.listens("registry"), PATIENCE)
        return "before the catalog is pulled" if early else "during the pulls"
