"""The compose file's own commands, variables, configs and health checks, as processes.

Host names, ports and paths become this machine's. A plain control plane stands in for k3s, and a server that takes
any request for Jaeger.
"""

import json
import re
import sys

import pytest
from aiohttp import web

from clubhaul_cli.conda import conda_programs
from clubhaul_dev import sample
from clubhaul_dev.layout import SERVICES, STAND_IN, free_port
from tests.support.chart import bare_cluster, programs
from tests.support.data import ROOT
from tests.support.programs import CLUBHAUL, clubhaul, run
from tests.support.waiting import eventually


@pytest.mark.slow
def test_the_compose_files_processes_become_healthy_and_install_an_operator(tmp_path, servers):
    traced = set()

    async def collect(request):
        traced.add(request.path)
        return web.Response()

    compose = conda_programs("docker-compose", "docker-compose") / "docker-compose"
    text = run(compose, "--file", ROOT / "docker-compose.yml", "config", "--format=json").stdout
    with bare_cluster(tmp_path) as cluster:
        ports = {str(port): free_port(set()) for port in (8222, *range(8470, 8476))}
        ports |= {"4222": cluster.layout.ports["nats-server"], "5000": cluster.layout.ports["registry"]}
        text = re.sub(rf'(?<=[: "])({"|".join(ports)})\b', lambda found: str(ports[found[1]]), text)
        text = re.sub(
            r"\b(nats|registry):(?=\d{5})|0\.0\.0\.0:?", lambda m: "127.0.0.1" + ":" * m[0].endswith(":"), text
        )
        text = text.replace("traces:4318", servers.serve(collect)).replace(
            "/kubeconfig/config", cluster.env["KUBECONFIG"]
        )
        file = json.loads(re.sub(r'"(/data|/etc/nats)\b', rf'"{tmp_path}\1', text))
        services = file["services"]

        def start(name, command):
            cluster.start(name, command=command, only_env=services[name].get("environment", {}))

        def wait_healthy(name):
            _, program, *arguments = services[name]["healthcheck"]["test"]
            program = {"python3": sys.executable, "kubectl": programs()["kubectl"]}.get(program, program)
            check = ["sh", "-c", '"$@" 2>&1', "-", program, *arguments]
            eventually(lambda: run(*check, env=services[name].get("environment"), expect=None).returncode == 0)

        (config,) = services["nats"]["configs"]
        (tmp_path / "etc/nats").mkdir(parents=True)
        (tmp_path / config["target"]).write_text(file["configs"][config["source"]]["content"])
        local = ["--addr=127.0.0.1", f"--port={ports['4222']}"]
        start("nats", [programs()["nats-server"], *services["nats"]["command"][1:], *local])
        for name in ("registry", "kube-controller-manager", STAND_IN):
            cluster.start(name)
        cluster.kubectl("apply", "-f", "-", input=file["configs"]["namespace"]["content"])
        for volume in services["kubernetes"]["volumes"]:
            if "/server/manifests/" in volume["target"]:
                cluster.kubectl("apply", "-f", volume["source"])
        for name in ("nats", "registry", "kubernetes"):
            wait_healthy(name)
        for name in SERVICES:
            start(name, [CLUBHAUL, *services[name]["command"]])
        for name in SERVICES:
            wait_healthy(name)

        env = cluster.layout.variables() | {"CLUBHAUL_NATS_URL": f"nats://{cluster.layout.address('nats-server')}"}
        sample.write_sample(folder := tmp_path / "sample")
        clubhaul("bundle", "push", folder / "bundles/1.0.0", sample.bundle_image("lantern", "1.0.0"), env=env)
        clubhaul("catalog", "push", folder / "catalogs/1.0.0", sample.CATALOG_IMAGE, env=env)
        cluster.kubectl("apply", "-f", folder / "install.yaml")
        cluster.kubectl("wait", "clusterextension/lantern", "--for=condition=Ready", "--timeout=2m")
        clubhaul("doctor", env=env)
        eventually(lambda: traced == {"/v1/traces"}, describe=lambda: traced)
