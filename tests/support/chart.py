"""Render and install the chart, and start a control plane that has nothing of Clubhaul's."""

import base64
import functools
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from clubhaul.kube.passwords import private_namespace
from clubhaul_dev.command_lines import command_for, environment_for
from clubhaul_dev.layout import SYSTEM_NAMESPACE, Layout
from clubhaul_dev.processes import Process
from clubhaul_dev.programs import find_programs
from tests.support.data import ROOT
from tests.support.programs import clubhaul, run

CHART = ROOT / "deploy/helm"
IMAGE = "registry.example/clubhaul"
PRIVATE = private_namespace(SYSTEM_NAMESPACE)
programs = functools.cache(find_programs)


def helm(*arguments, values=None, **options):
    """Run helm, with `values` on top of an image repository."""
    if values is not None:
        arguments = (*arguments, "--values", "-")
        options["input"] = json.dumps({"image": {"repository": IMAGE}} | values)
    return run(programs()["helm"], *arguments, **options)


def rendered(values, *flags, chart=CHART):
    text = helm("template", "clubhaul", chart, "--namespace", SYSTEM_NAMESPACE, *flags, values=values).stdout
    return [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]


def render(**values):
    """The chart's objects outside its private namespace, by kind and name."""
    objects = [obj for obj in rendered(values) if obj["metadata"].get("namespace") != PRIVATE]
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


class BareCluster:
    def __init__(self, folder):
        self.folder, self._started = folder, []
        self.layout = Layout(folder, programs())
        self.layout.write()
        self.env = {"KUBECONFIG": str(folder / "kubeconfig")}

    def start(self, name, *more, command=None, env=None, only_env=None):
        process = Process(self.folder, name)
        self._started.append(process)
        usual = environment_for(name, self.layout) | (env or {})
        process.start([*(command or command_for(name, self.layout)), *more], usual if only_env is None else only_env)
        return process

    def stop(self):
        for process in reversed(self._started):
            process.stop(at_once=True)

    def kubectl(self, *arguments, **options):
        return run(programs()["kubectl"], *arguments, env=self.env, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json").stdout)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def clubhaul(self, *arguments, **options):
        return clubhaul(*arguments, env=self.env, **options)

    def as_pod(self, workload):
        """The arguments and variables that run a workload's container as a process, with its account and volumes."""
        pod, folder = workload["spec"]["template"]["spec"], Path(tempfile.mkdtemp(dir=self.folder))
        (container,), ours = pod["containers"], ("-n", SYSTEM_NAMESPACE)
        config = yaml.safe_load((self.folder / "kubeconfig").read_text())
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", pod["serviceAccountName"], *ours).stdout}
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        for volume in pod["volumes"]:
            files = {}
            if "configMap" in volume:
                files = self.get("configmap", volume["configMap"]["name"], *ours)["data"]
            elif "secret" in volume:
                files = self.secret(volume["secret"]["secretName"])
            (mount,) = (mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == volume["name"])
            (place := folder / mount.lstrip("/")).mkdir(parents=True)
            for name, text in files.items():
                (place / name).write_text(text)

        def mounted(text):
            return text.replace("/etc/clubhaul/", f"{folder}/etc/clubhaul/")

        env = {
            variable["name"]: mounted(variable["value"]) for variable in container.get("env", ()) if "value" in variable
        }
        return list(map(mounted, container["args"])), env | {"KUBECONFIG": str(folder / "kubeconfig")}

    def run_job(self, job, **options):
        arguments, env = self.as_pod(job)
        return clubhaul(*arguments, env=env, **options)

    def make_passwords(self):
        (job,) = self.get("jobs", "-n", SYSTEM_NAMESPACE, "-l", "app.kubernetes.io/component=passwords")["items"]
        return self.run_job(job)

    def secret(self, name, namespace=SYSTEM_NAMESPACE):
        data = self.get("secret", name, "-n", namespace)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def helm(self, *arguments, **options):
        return helm(*arguments, "--namespace", SYSTEM_NAMESPACE, env=self.env, **options)

    def install(self, values, *flags, chart=CHART, **options):
        return self.helm(
            "upgrade", "--install", "clubhaul", chart, "--create-namespace", *flags, values=values, **options
        )


@contextmanager
def bare_cluster(folder, *api_server_flags, host="127.0.0.1"):
    cluster = BareCluster(folder)
    for kubeconfig in folder.glob("*kubeconfig"):
        kubeconfig.write_text(kubeconfig.read_text().replace("127.0.0.1", host))
    try:
        cluster.start("etcd")
        server = cluster.start("kube-apiserver", *api_server_flags)
        server.wait_until(lambda: cluster.kubectl("get", "--raw", "/readyz", expect=None).returncode == 0)
        yield cluster
    finally:
        cluster.stop()
