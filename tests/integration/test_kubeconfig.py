"""Each kubeconfig is given to kubectl and to Clubhaul, and a real API server says whom it takes each for."""

import asyncio
import base64
import json
import os
import pty
import sys
import time

import pytest
import yaml
from yarl import URL

from clubhaul.addresses import proxy_for
from clubhaul.errors import InputError
from clubhaul.kube import Kube, KubeError
from clubhaul.kube.transport import Transport
from tests.support.authorities import Issued, intermediate
from tests.support.chart import BareCluster, programs
from tests.support.programs import CLUBHAUL, run
from tests.support.sources import write

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC = "client.authentication.k8s.io/v1"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its certificate is from an intermediate authority, which is all that the kubeconfigs trust."""
    cluster = BareCluster(folder := tmp_path_factory.mktemp("cluster"))
    authority, server = intermediate(folder)
    cluster.authority = authority
    cluster.person = Issued(folder, "person", authority)
    cluster.tokens = {line.split(",")[1]: line.split(",")[0] for line in (folder / "tokens.csv").read_text().split()}
    address = cluster.layout.address("kube-apiserver")
    cluster.entry = {"server": f"https://{address}", "certificate-authority": str(authority.crt)}
    (folder / "kubeconfig").write_text(config(cluster.entry, {"token": cluster.tokens["admin"]}))
    flags = f"--tls-cert-file={server.crt}", f"--tls-private-key-file={server.key}", f"--client-ca-file={authority.crt}"
    try:
        cluster.start("etcd")
        process = cluster.start("kube-apiserver", *flags, "--watch-cache=false")
        process.wait_until(lambda: cluster.kubectl("get", "--raw", "/readyz", expect=None).returncode == 0)
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(autouse=True)
def outside_a_pod(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def config(cluster, user, name="it", current=None):
    entries = {"cluster": cluster, "user": user, "context": {"cluster": name, "user": name}}
    listed = {f"{kind}s": [{"name": name, kind: entry}] for kind, entry in entries.items()}
    head = {"apiVersion": "v1", "kind": "Config", "current-context": name if current is None else current}
    return yaml.safe_dump(head | listed)


def saved(folder, cluster, user):
    return str(write(folder, {"config": config(cluster, user)}) / "config")


def plugin(folder, script, **fields):
    (write(folder, {"bin/login": f"#!/bin/sh\n{script}\n"}) / "bin/login").chmod(0o755)
    return {
        "exec": {"apiVersion": EXEC, "command": "bin/login", "interactiveMode": "IfAvailable", "env": None} | fields
    }


def issuing(**status):
    return f"printf %s '{json.dumps({'apiVersion': EXEC, 'kind': 'ExecCredential', 'status': status})}'"


def kubectl(paths, *arguments, env=None, **options):
    return run(programs()["kubectl"], *arguments, env={"KUBECONFIG": paths} | (env or {}), **options)


def kubectl_review(paths, **options):
    return kubectl(paths, "create", "--raw", REVIEWS, "-f", "-", input=json.dumps(REVIEW), **options)


async def review(kube):
    return (await kube.call("POST", REVIEWS, REVIEW))["status"]["userInfo"]


async def whoami(paths):
    async with Kube.connect("test", paths) as kube:
        ours = await review(kube)
    assert ours == json.loads(kubectl_review(paths).stdout)["status"]["userInfo"]
    return ours


async def test_of_several_files_the_first_to_say_something_decides(cluster, tmp_path):
    files = {
        "one/config": "\ufeff" + config(cluster.entry, {"tokenFile": "token"}, "one").replace("\n", "\r\n"),
        "one/token": cluster.tokens["resolver"] + "\n",
        "two": config(cluster.entry, {"token": cluster.tokens["applier"]}, "two"),
        "rival": config(cluster.entry, {"token": cluster.tokens["unpacker"], "as": "other"}, "one", current=""),
        "choice": "current-context: two\nclusters: null\n",
        "empty": "",
    }
    write(tmp_path, files)
    for names, expected in {
        "one/config two": "resolver",
        "absent empty two one/config": "applier",
        "choice one/config two": "applier",
        "one/config rival": "resolver",
        "rival one/config": "other",
    }.items():
        paths = os.pathsep.join(["", *(str(tmp_path / name) for name in names.split())])
        assert (await whoami(paths))["username"] == expected


async def test_as_and_its_relatives_are_sent_but_add_nothing_to_another_identity(cluster, tmp_path):
    extra = {"example.com/team": ["a", "b"]}
    acting = {"as": "guest", "as-uid": "7", "as-groups": ["one", "two"], "as-user-extra": extra}
    path = saved(tmp_path, cluster.entry, {"token": cluster.tokens["admin"]} | acting)
    groups = ["one", "two", "system:authenticated"]
    assert await whoami(path) == {"username": "guest", "uid": "7", "groups": groups, "extra": extra}
    async with Kube.connect("test", path) as kube:
        assert await review(kube.acting_as("other")) == {"username": "other", "groups": ["system:authenticated"]}
        # Port-forwards and uploads use the session itself.
        url, headers = f"{cluster.entry['server']}/api/v1/secrets", await kube.transport.credentials()
        async with kube.transport.session.get(url, headers=headers) as response:
            assert response.status == 403


async def test_each_kind_of_credential(cluster, tmp_path):
    crt, key, token = cluster.person.crt, cluster.person.key, cluster.tokens["resolver"]
    inline = {
        f"client-{n}-data": base64.b64encode(p.read_bytes()).decode() for n, p in (("certificate", crt), ("key", key))
    }
    write(tmp_path, {"token": token})
    for expected, user in (
        ("person", {"client-certificate": str(crt), "client-key": os.path.relpath(key, tmp_path)}),
        ("person", inline),
        ("resolver", {"token": "older", "tokenFile": "token"}),
        ("resolver", {"token": token} | plugin(tmp_path, "exit 1")),
    ):
        assert (await whoami(saved(tmp_path, cluster.entry, user)))["username"] == expected
    user = plugin(tmp_path, issuing(clientCertificateData=crt.read_text(), clientKeyData=key.read_text()))
    assert (await whoami(saved(tmp_path, cluster.entry, user)))["username"] == "person"


async def test_a_plugin_is_told_what_kubectl_tells_it(cluster, tmp_path):
    script = f'echo "$KUBERNETES_EXEC_INFO" >> "$LOG$1"; {issuing(token=cluster.tokens["applier"])}'
    variables = [{"name": "LOG", "value": str(tmp_path / "told")}]
    user = plugin(tmp_path, script, args=[".log"], env=variables, provideClusterInfo=True, interactiveMode="Never")
    entry = cluster.entry | {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"a": 1}}]}
    assert (await whoami(saved(tmp_path, entry, user)))["username"] == "applier"
    ours, theirs = map(json.loads, (tmp_path / "told.log").read_text().split())
    assert ours == theirs


@pytest.mark.parametrize("first", [{"token": "revoked"}, {"expirationTimestamp": "2020-01-01T00:00:00Z"}])
async def test_a_plugin_runs_again_only_when_its_token_is_refused_or_expires(cluster, tmp_path, first):
    old, new = issuing(**{"token": cluster.tokens["resolver"]} | first), issuing(token=cluster.tokens["applier"])
    runs = tmp_path / "runs"
    user = plugin(tmp_path, f"if [ -e {runs} ]; then {new}; else {old}; fi; echo run >> {runs}")
    async with Kube.connect("test", saved(tmp_path, cluster.entry, user)) as kube:
        assert {seen["username"] for seen in await asyncio.gather(*(review(kube) for _ in range(4)))} == {"applier"}
    assert runs.read_text().split() == ["run", "run"]


def test_a_plugin_prompts_on_the_terminal_and_its_failure_ends_the_command(cluster, tmp_path):
    user = plugin(tmp_path, 'echo "Code?" >&2; read code; echo "$code is wrong" >&2; exit 3')
    path = saved(tmp_path, cluster.entry, user)
    for command, code in (([programs()["kubectl"], "get", "--raw", "/api"], 1), ([CLUBHAUL, "status"], 2)):
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
            keys.write(b"1234\n" * 10)
            said = run(*command, env={"KUBECONFIG": path}, stdin=stdin, expect=code).stderr
        assert "Code?\n1234 is wrong" in said
        assert "exit code 3" in said


async def test_what_kubectl_refuses_is_refused_without_quoting_a_secret(cluster, tmp_path):
    token, entry = {"token": "hunter2"}, cluster.entry
    absent = {"exec": plugin(tmp_path, "echo hunter2")["exec"] | {"command": "./none", "installHint": "Ask the desk."}}
    for complaint, text in {
        "printed no ExecCredential": config(entry, plugin(tmp_path, "echo hunter2")),
        "Ask the desk": config(entry, absent),
        "without as": config(entry, token | {"as-groups": ["one"]}),
        "both a token and a username": config(entry, token | {"username": "a"}),
        "insecure-skip-tls-verify": config(entry | {"insecure-skip-tls-verify": True}, token),
        "not a pair": config(entry, {"client-certificate": str(cluster.person.crt)}),
        "no context 'other'": config(entry, token, current="other"),
        "malformed": "users: [{token: hunter2",
    }.items():
        path = str(write(tmp_path, {"config": text}) / "config")
        # With the server named, kubectl cannot fall back on its default address.
        said = kubectl(path, "get", "--raw", "/api", "-s", entry["server"], expect=1).stderr
        assert "logged in" not in said, "it is the file that is refused, and not its token"
        with pytest.raises(InputError, match=complaint) as refusal:
            await Transport.open(path)
        assert "hunter2" not in str(refusal.value)


async def test_the_kubernetes_clients_configuration_and_providers_still_serve(cluster, tmp_path):
    from kubernetes.aio.client import Configuration

    given = Configuration(cluster.entry["server"], ssl_ca_cert=cluster.entry["certificate-authority"])
    given.api_key["BearerToken"] = f"Bearer {cluster.tokens['resolver']}"
    async with (transport := Transport(given)).session:
        assert (await review(Kube(transport, "test")))["username"] == "resolver"
    cluster.kubectl("create", "serviceaccount", "robot", "-n", "kube-system")
    token = cluster.kubectl("create", "token", "robot", "-n", "kube-system").stdout.strip()
    oidc = {"id-token": token, "client-id": "a", "idp-issuer-url": cluster.entry["server"]}
    path = saved(tmp_path, cluster.entry, {"auth-provider": {"name": "oidc", "config": oidc}})
    assert (await whoami(path))["username"].endswith(":robot")


def test_no_typed_api_of_the_kubernetes_client_is_loaded(cluster):
    program = (
        "import asyncio, sys; from clubhaul.kube import Kube; print('kubernetes' in sys.modules)\n"
        "async def main():\n async with Kube.connect() as kube: await kube.call('GET', '/api')\n"
        "asyncio.run(main()); print([name for name in sys.modules if '.client.api.' in name])"
    )
    assert run(sys.executable, "-c", program, env=cluster.env).stdout == "False\n[]\n"


async def test_a_pod_logs_in_as_its_service_account(cluster, tmp_path, monkeypatch):
    server, module = URL(cluster.entry["server"]), "kubernetes.aio.config.incluster_config"
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", server.host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    monkeypatch.setattr(f"{module}.SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(f"{module}.SERVICE_CERT_FILENAME", cluster.entry["certificate-authority"])
    with pytest.raises(InputError, match="service account cannot be used"):
        await Transport.open(str(tmp_path / "absent"))
    write(tmp_path, {"token": cluster.tokens["applier"]})
    async with Kube.connect("test", str(tmp_path / "absent")) as kube:
        assert (await review(kube))["username"] == "applier"


async def test_a_plugins_new_certificate_is_used_at_once(cluster, tmp_path):
    other, marker = Issued(tmp_path, "other", cluster.authority), tmp_path / "rotated"
    old, new = (
        {"clientCertificateData": it.crt.read_text(), "clientKeyData": it.key.read_text()}
        for it in (cluster.person, other)
    )
    expired = issuing(**old, expirationTimestamp="2020-01-01T00:00:00Z")
    user = plugin(tmp_path, f"if [ -e {marker} ]; then {issuing(**new)}; else {expired}; fi")
    async with Kube.connect("test", saved(tmp_path, cluster.entry, user)) as kube:
        assert (await review(kube))["username"] == "person"
        marker.touch()
        assert (await review(kube))["username"] == "other"


async def test_any_text_survives_a_create_and_an_apply(cluster):
    data = {"text": "\U0001f680 \x85 \u2028 é"}
    async with Kube.connect("test", cluster.env["KUBECONFIG"]) as kube:
        for verb in (kube.create, kube.apply):
            meta = {"name": verb.__name__, "namespace": "kube-system"}
            assert (await verb({"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": data}))[
                "data"
            ] == data


async def test_retry_after_is_waited_out_within_the_time_of_the_request(cluster, tmp_path):
    """A disruption budget that no controller has looked at makes the API server answer an eviction with a 429."""
    meta = {"name": "kept", "namespace": "kube-system", "labels": {"kept": "yes"}}
    pods, pod = "/api/v1/namespaces/kube-system/pods", {"containers": [{"name": "a", "image": "registry.example/a"}]}
    budget = {"minAvailable": 1, "selector": {"matchLabels": meta["labels"]}}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": meta}
    async with Kube.connect("test", cluster.env["KUBECONFIG"]) as kube:
        await kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": meta | {"name": "default"}})
        await kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": pod})
        running = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        await kube.call("PATCH", f"{pods}/kept/status", running, {"Content-Type": "application/merge-patch+json"})
        await kube.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": meta, "spec": budget})
        with pytest.raises(KubeError) as refusal:
            async with kube.transport.send("POST", f"{pods}/kept/eviction", body=eviction, seconds=5):
                pass
        assert (refusal.value.reason, refusal.value.details["retryAfterSeconds"]) == ("TooManyRequests", 10)
        start, evicting = time.monotonic(), asyncio.create_task(kube.call("POST", f"{pods}/kept/eviction", eviction))
        assert not (await asyncio.wait([evicting], timeout=2))[0]
        await kube.call("DELETE", "/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets/kept")
        assert (await evicting)["status"] == "Success"
        assert time.monotonic() - start >= 10


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("a.example, 10.96.0.0/12", "https://10.100.0.1", True),
        ("10.96.0.0/12", "https://10.112.0.1", False),
        ("10.96.0.0/12", "https://a.example", False),
        ("fd12::/16", "https://[fd12::1]:6443", True),
        ("fd12::1", "https://[fd12:0::1]", True),
        ("[fd12::1]:6443", "https://[fd12::1]", False),
        ("10.0.0.1:6443", "https://10.0.0.1:6443", True),
        ("*.Example", "https://a.example", True),
        ("a.example", "https://b.a.example", True),
        ("a.example", "https://ba.example", False),
        ("a.example:443", "https://a.example:6443", False),
        ("a.example,*", "https://b.example", True),
        ("", "https://b.example", False),
    ],
)
def test_no_proxy_takes_networks_addresses_and_domains(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(URL(url)) == (None if direct else "http://proxy.example:3128")
