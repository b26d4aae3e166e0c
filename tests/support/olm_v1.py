"""The real OLM v1, as two processes on a local stack that has `api=OWN`. CONTRIBUTING.md says how to build them."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import yaml

from clubhaul.api.names import OLM
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.documents import at
from clubhaul.kube import Ref
from clubhaul.kube.certificates import ensure_certificate
from clubhaul_dev.layout import free_port
from clubhaul_dev.processes import Process
from tests.support.rbac import binding, plain
from tests.support.waiting import eventually

NAMESPACE = "olmv1-system"
PROGRAMS = ("catalogd", "operator-controller")


@contextmanager
def running_olm(stack, built):
    """`built` has the sources in src/ and the programs in bin/."""
    olm = Olm(stack, Path(built))
    try:
        olm.start()
        yield olm
    finally:
        olm.stop()


def admin_account(stack, namespace, name):
    stack.apply(Ref("v1", "Namespace", namespace).stub())
    stack.apply(Ref("v1", "ServiceAccount", name, namespace).stub())
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    stack.apply(binding(f"{namespace}-{name}", "cluster-admin", subject))


class Olm:
    def __init__(self, stack, built):
        self.stack, self.built, self.folder = stack, built, stack.folder / "olm"
        self.processes = {name: Process(self.folder, name) for name in PROGRAMS}

    def start(self):
        folder, ports = self.folder, set()
        (folder / "authorities").mkdir(parents=True, exist_ok=True)
        for crd in self.built.glob("src/helm/olmv1/base/*/crd/standard/*.yaml"):
            self.stack.kubectl("apply", "--server-side", "-f", crd)
        self.stack.wait_established(OLM.catalog.crd, OLM.extension.crd)
        issued = ensure_certificate(None, ["127.0.0.1"], datetime.now(UTC))
        for name in ("tls.crt", "tls.key", "authorities/ca.crt"):
            (folder / name).write_bytes(issued[Path(name).name])
        while len(ports) < 3:
            ports.add(free_port(ports))
        metrics, webhook, catalogs = ports
        options = {
            "catalogd": f"""--metrics-bind-address=127.0.0.1:{metrics} --webhook-server-port={webhook}
                --catalogs-server-addr=127.0.0.1:{catalogs} --external-address=127.0.0.1:{catalogs}
                --tls-cert={folder}/tls.crt --tls-key={folder}/tls.key --cache-dir={folder}/catalogs
                --feature-gates=APIV1MetasHandler=false""",
            "operator-controller": f"""--catalogd-cas-dir={folder}/authorities --cache-path={folder}/bundles
                --feature-gates=WebhookProviderOpenshiftServiceCA=false""",
        }
        environment = self._environment()
        for name, process in self.processes.items():
            common = ["--leader-elect=false", "--health-probe-bind-address=0", f"--system-namespace={NAMESPACE}"]
            process.start([self.built / "bin" / name, *common, *options[name].split()], environment)
        for process in self.processes.values():
            process.wait_until(lambda log=process.log: "Starting workers" in log.read_text())

    def _environment(self):
        folder = self.folder
        admin_account(self.stack, NAMESPACE, "olm")
        (folder / "token").write_text(token := self.stack.kubectl("create", "token", "olm", "-n", NAMESPACE).stdout)
        config = yaml.safe_load((self.stack.folder / "kubeconfig").read_text())
        config["users"][0]["user"] = {"token": token.strip()}
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        registry = self.stack.env["CLUBHAUL_REGISTRY_MIRRORS"].rpartition("=")[2].removeprefix("http://")
        mirror = f'[[registry]]\nprefix = "registry.example"\nlocation = "{registry}"\ninsecure = true\n'
        (folder / "registries.conf").write_text(mirror)
        files = {"KUBECONFIG": "kubeconfig", "OLM_TOKEN_FILE": "token", "CONTAINERS_REGISTRIES_CONF": "registries.conf"}
        paths = {name: str(folder / file) for name, file in files.items()}
        return {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)} | paths

    def stop(self):
        for process in self.processes.values():
            process.stop()

    def catalog(self, name, image):
        """No webhook is there to add the label."""
        catalog = plain(*OLM.catalog[:2], name, spec={"source": {"type": "Image", "image": {"ref": image}}})
        catalog["metadata"]["labels"] = {NAME_LABEL: name}
        self.stack.apply(catalog)
        self._wait(Ref.of(catalog), lambda found: at(found, "status", "urls"))

    def extension(self, package, version):
        """In a namespace of the package's name."""
        admin_account(self.stack, package, "installer")
        source = {"sourceType": "Catalog", "catalog": {"packageName": package, "version": version}}
        spec = {"namespace": package, "serviceAccount": {"name": "installer"}, "source": source}
        return self.stack.apply(plain(*OLM.extension[:2], package, spec=spec))

    def wait_installed(self, name, version):
        ref = Ref(*OLM.extension[:2], name)
        return self._wait(ref, lambda found: at(found, "status", "install", "bundle", "version") == version)

    def _wait(self, ref, test):
        def probe():
            return test(found := self.stack.get(*ref)) and found

        return eventually(probe, 240, lambda: self.stack.get(*ref).get("status"))
