"""Render and install the chart, and start a control plane that has nothing of Clubhaul's."""

import functools
import json
from contextlib import contextmanager

import yaml

from clubhaul_cli.dev.commands import command_for, environment_for
from clubhaul_cli.dev.layout import SYSTEM_NAMESPACE, Layout
from clubhaul_cli.dev.processes import Process
from clubhaul_cli.dev.programs import find_programs
from tests.support.data import ROOT
from tests.support.programs import clubhaul, run

CHART = ROOT / "deploy/helm"
IMAGE = "registry.example/clubhaul"
programs = functools.cache(find_programs)


def helm(*arguments, values=None, **options):
    """Run helm, with `values` on top of an image repository."""
    if values is not None:
        arguments = (*arguments, "--values", "-")
        options["input"] = json.dumps({"image": {"repository": IMAGE}} | values)
    return run(programs()["helm"], *arguments, **options)


def render(**values):
    """The chart's objects, by kind and name."""
    text = helm("template", "clubhaul", CHART, "--namespace", SYSTEM_NAMESPACE, values=values).stdout
    objects = [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


class BareCluster:
    def __init__(self, folder):
        self.folder, self._started = folder, []
        self.layout = Layout(folder, programs())
        self.layout.write()
        self.env = {"KUBECONFIG": str(folder / "kubeconfig")}

    def start(self, name, *more, command=None, env=None):
        process = Process(self.folder, name)
        self._started.append(process)
        process.start(
            [*(command or command_for(name, self.layout)), *more], environment_for(name, self.layout) | (env or {})
        )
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

    def helm(self, *arguments, **options):
        return helm(*arguments, "--namespace", SYSTEM_NAMESPACE, env=self.env, **options)

    def install(self, values, *flags, **options):
        return self.helm(
            "upgrade", "--install", "clubhaul", CHART, "--create-namespace", *flags, values=values, **options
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
