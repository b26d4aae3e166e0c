"""SourcePolicies and the hosts of Secrets, with images that the real cosign has signed."""

import json

import pytest
from aiohttp import web

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.documents import dump_yaml
from clubhaul.kube import KubeError, Ref
from clubhaul_dev import sample
from clubhaul_dev.layout import SYSTEM_NAMESPACE
from tests.support.mirrors import plain_registry
from tests.support.programs import run
from tests.support.signing import Key, policy
from tests.support.source_servers import BASIC, PASSWORD, USER, docker_config
from tests.support.sources import config_map, tar_of, write
from tests.support.waiting import eventually

FILES = {"manifests/map.yaml": config_map("map")}


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return Key(tmp_path_factory.mktemp("key"))


@pytest.fixture(autouse=True)
def no_policy_is_left(stack):
    yield
    for left in stack.run(stack.kube.read_all(SourcePolicy)):
        stack.remove(SourcePolicy, left.name)


def actual(stack, ref):
    return ref.replace(*stack.env["CLUBHAUL_REGISTRY_MIRRORS"].split("="))


def crane(stack, *arguments):
    return run(stack.folder / "bin/crane", *arguments).stdout.strip()


def bundle(stack, name, **source):
    kinds = {"image": "Image", "git": "Git", "http": "HTTP", "configMaps": "ConfigMaps"}
    kind = kinds[next(iter(source))] if source else "Upload"
    stack.apply(Ref.to(Bundle, name).stub() | {"spec": {"source": {"type": kind} | source}})


def refused(stack, name, saying):
    found = stack.wait_for(Bundle, name, "Unpacked", status="False", saying=saying)
    assert found.status.digest is None
    return found.status.condition("Unpacked").message


def refresh(stack, name, value):
    changes = {"metadata": {"annotations": {"clubhaul.dev/refresh": value}}}
    stack.run(stack.kube.patch(Ref.to(ClusterCatalog, name), changes))


def publish_signed(stack, key, package, major):
    blobs = stack.push_sample(package, "1.0.0")
    # The operator's own image is not part of this.
    pinned = stack.push_catalog(f"registry.example/signed/{package}:1", [b | {"relatedImages": []} for b in blobs])
    key.sign(major, actual(stack, pinned), actual(stack, sample.bundle_image(package, "1.0.0")))
    return f"registry.example/signed/{package}:1"


@pytest.mark.parametrize("major", [2, 3])
def test_signed_images_install_and_name_their_signer(stack, key, major):
    name = f"signed{major}"
    stack.apply(policy("signed", "Verify", "registry.example", publicKeys=[key.public]))
    stack.apply_catalog(name, publish_signed(stack, key, name, major))
    stack.extension(name)
    installed = stack.wait_ready(name, "1.0.0").status.install.target.bundle
    assert stack.read(ClusterCatalog, name).status.trust.signers == [key.name]
    for subject, topic in ((name, "catalog.published"), (installed, "bundle.unpacked")):
        assert [event.data["signers"] for event in stack.events(subject, topic)] == [[key.name]]
    assert f"is signed by {key.name}, as the SourcePolicy signed requires" in stack.clubhaul("explain", name).stdout


@pytest.mark.slow
def test_signed_images_install_from_their_mirror(stack, key, tmp_path):
    stack.apply(policy("signed", "Verify", "", publicKeys=[key.public]))
    with plain_registry(tmp_path / "far") as far:
        for major in (2, 3):
            # One goes from registry to registry, and the other through a folder.
            source, parcel = publish_signed(stack, key, f"far{major}", major), f"oci:{tmp_path / 'parcel'}"
            for step in [(source, far)] if major == 2 else [(source, parcel), (parcel, far)]:
                result = json.loads(stack.clubhaul("catalog", "mirror", *step, "-o", "json").stdout)
            stack.apply_catalog(f"far{major}", result["catalog"])
        # The unpacker then knows no other registry.
        usual = (variables := stack.folder / "unpacker.env").read_text()
        variables.write_text(f"{usual}\nCLUBHAUL_REGISTRY_MIRRORS=registry.example={far}/registry.example\n")
        with stack.restarted("unpacker"):
            variables.write_text(usual)
            for name in ("far2", "far3"):
                stack.extension(name)
            for name in ("far2", "far3"):
                installed = stack.wait_ready(name, "1.0.0").status.install.target.bundle
                assert stack.read(Bundle, installed).status.trust.signers == [key.name]
                assert f"GET /v2/registry.example/sample/{name}-bundle/blobs/" in (tmp_path / "far/log").read_text()


@pytest.mark.parametrize("major", [2, 3])
def test_no_signature_another_key_and_another_images_signature_are_refused(stack, key, major, tmp_path):
    stack.apply(policy("signed", "Verify", "registry.example/bad/", publicKeys=[key.public]))
    repository = f"registry.example/bad/v{major}"
    pinned = {
        name: stack.push(write(stack.scratch(), {"manifests/map.yaml": config_map(name)}), f"{repository}:{name}")
        for name in ("good", "unsigned", "stranger", "borrowed")
    }
    key.sign(major, actual(stack, pinned["good"]))
    Key(tmp_path).sign(major, actual(stack, pinned["stranger"]))
    tags = [actual(stack, pinned[name]).replace("@sha256:", ":sha256-") for name in ("good", "borrowed")]
    crane(stack, "copy", *(tag + ".sig" * (major == 2) for tag in tags))
    causes = {
        "unsigned": "it has no signature",
        "stranger": "no signature is by a key",
        "borrowed": "the signature that it carries is of another image",
    }
    for name in pinned:
        bundle(stack, f"{name}{major}", image={"ref": f"{repository}:{name}"})
    stack.wait_for(Bundle, f"good{major}", "Trusted", status="True", reason="Verified")
    for name, cause in causes.items():
        refused(stack, f"{name}{major}", f"The SourcePolicy signed refuses {pinned[name]}: {cause}")
    key.sign(major, actual(stack, pinned["unsigned"]))
    stack.wait_for(Bundle, f"unsigned{major}", "Unpacked", status="True")
    for name in pinned:
        stack.remove(Bundle, f"{name}{major}")


def test_a_catalog_keeps_its_last_good_snapshot_and_polls_download_nothing(stack, key):
    def requests_during(action):
        def logged():
            lines = (stack.folder / "registry.log").read_text().splitlines()
            return [line.split('"')[1] for line in lines if line.startswith("127.") and "/v2/signed/polled/" in line]

        before = len(logged())
        action()
        return eventually(lambda: logged()[before:])

    stack.apply(policy("signed", "Verify", "registry.example/signed", publicKeys=[key.public]))
    stack.apply_catalog("polled", ref := publish_signed(stack, key, "polled", 3))
    good = stack.wait_for(ClusterCatalog, "polled", "Trusted", status="True").status.snapshot

    def poll():
        refresh(stack, "polled", "1")
        stack.wait_until(ClusterCatalog, "polled", lambda found: found.status.last_refresh == "1")

    assert requests_during(poll) == ["HEAD /v2/signed/polled/manifests/1 HTTP/1.1"]

    pinned = stack.push_catalog(ref, sample.catalog_blobs("polled", ["1.0.0", "1.1.0"]))
    refresh(stack, "polled", "2")
    status = stack.wait_for(ClusterCatalog, "polled", "Progressing", saying=f"signed refuses {pinned}").status
    assert (status.snapshot, status.is_true("Serving"), status.is_true("Trusted")) == (good, True, True)
    key.sign(2, actual(stack, pinned))
    stack.wait_until(ClusterCatalog, "polled", lambda found: found.status.snapshot != good)


def test_a_new_policy_reports_what_runs_and_holds_what_waits(stack, key, tmp_path):
    notice = {"reference": {"schema": "olm.package"}, "message": "Old.\nIt is signed by the admin."}
    deprecations = {"schema": "olm.deprecations", "package": "running", "entries": [notice]}
    stack.publish("running", [*stack.push_sample("running", "1.0.0", "1.1.0"), deprecations])
    stack.extension("running", catalog={"version": "1.0.0"})
    installed = stack.wait_ready("running", "1.0.0").status.install.target.bundle
    stack.extension("running", approval={"mode": "Manual"})
    waiting = stack.wait_until(
        ClusterExtension, "running", lambda e: e.status.pending and e.status.pending.waiting_for == "Approval"
    ).status.pending.target.bundle

    strict = policy("strict", "Verify", "registry.example/sample/running-bundle", publicKeys=[key.public])
    (tmp_path / "policy.yaml").write_text(dump_yaml([strict]))
    tried = stack.clubhaul("doctor", "--policy", tmp_path / "policy.yaml", expect=1).stdout
    assert f"Bundle {installed}: The SourcePolicy strict refuses" in tried
    assert stack.read(Bundle, installed).status.trust is None

    stack.apply(strict)
    for name in (installed, waiting):
        stack.wait_for(Bundle, name, "Trusted", status="False", saying="it has no signature")
    stack.extension("running")
    held = stack.wait_for(ClusterExtension, "running", "Progressing", saying="The SourcePolicy strict refuses")
    assert (held.status.install.bundle.version, held.status.pivot) == ("1.0.0", None)
    explained = stack.clubhaul("explain", "running").stdout
    assert "strict refuses" in explained
    assert "deprecated: Old. It is signed by the admin." in explained
    assert "It keeps running in running." in stack.clubhaul("doctor", expect=1).stdout
    assert "strict refuses" in stack.events(installed, "bundle.failed")[-1].data["message"]

    stack.extension("running", catalog={"version": "1.0.0"})
    stack.wait_ready("running", "1.0.0")
    stack.extension("running")
    stack.remove(SourcePolicy, "strict")
    stack.wait_ready("running", "1.1.0")
    stack.wait_until(Bundle, installed, lambda found: found.status.condition("Trusted") is None)


def test_no_kind_of_source_gets_round_a_deny(stack, key, servers, tmp_path):
    asked = []

    async def answer(request):
        asked.append(request.path)
        if request.path.startswith("/allowed/moved"):
            raise web.HTTPFound("/allowed/../denied/b.tgz")
        return web.Response(body=tar_of(FILES))

    host = servers.serve(answer)
    stack.apply(policy("nothing", "Deny", "", f"{host}/denied", "registry.example/denied"))
    stack.apply(policy("some", "Allow", f"{host}/allowed", actual(stack, "registry.example")))
    stack.apply(policy("signed", "Verify", f"{host}/allowed/signed", publicKeys=[key.public]))
    stack.push(write(stack.scratch(), FILES), "registry.example/denied/b:1")
    denied = {
        "image": {"image": {"ref": "registry.example/denied/b:1"}},
        "in-its-mirror": {"image": {"ref": actual(stack, "registry.example/denied/b:1")}},
        "git": {"git": {"repository": f"http://{host}/other.git", "ref": {"branch": "main"}}},
        "http": {"http": {"url": f"http://{host}/allowed/../denied/b.tgz"}},
        "maps": {"configMaps": [{"configMap": {"name": "absent"}}]},
        "upload": {},
    }
    for name, source in denied.items():
        bundle(stack, name, **source)
    for name in denied:
        refused(stack, name, "The SourcePolicy nothing denies")
    bundle(stack, "unsignable", http={"url": f"http://{host}/allowed/signed/b.tgz"})
    refused(stack, "unsignable", "only images can be")
    assert not asked
    bundle(stack, "moved", http={"url": f"http://{host}/allowed/moved"})
    refused(stack, "moved", "which the SourcePolicy nothing does not allow")
    assert set(asked) == {"/allowed/moved"}
    bundle(stack, "allowed", http={"url": f"http://{host}/allowed/b.tgz"})
    stack.wait_for(Bundle, "allowed", "Trusted", status="True", reason="Allowed")
    said = stack.clubhaul("run", "uploaded", write(tmp_path, FILES), "--namespace", "default", expect=None)
    assert "The SourcePolicy nothing denies upload:" in said.stdout + said.stderr
    for name in (*denied, "unsignable", "moved", "allowed"):
        stack.remove(Bundle, name)
    for spec in (policy("bad", "Deny", "registry.example/*"), policy("bad", "Verify", "")):
        with pytest.raises(KubeError, match="is invalid"):
            stack.apply(spec)


def test_a_bundle_inside_a_catalog_goes_as_its_catalog_does(stack, key, tmp_path):
    sample.write_bundle(tmp_path / "1.0.0", "inline", "1.0.0")
    ref = "registry.example/inline/catalog:1"
    stack.clubhaul("catalog", "build", tmp_path / "1.0.0", "--push", ref)
    stack.apply_catalog("inline", ref)
    stack.wait_for(ClusterCatalog, "inline", "Serving", status="True")
    stack.apply(policy("nothing", "Deny", ""))
    stack.apply(policy("signed", "Verify", "registry.example/inline", publicKeys=[key.public]))
    assert stack.wait_for(ClusterCatalog, "inline", "Trusted", saying="no signature").status.is_true("Serving")
    stack.extension("inline")
    held = stack.wait_for(ClusterExtension, "inline", "Progressing", saying="signed refuses registry.example/inline")
    assert held.status.install is None
    key.sign(3, actual(stack, ref))
    installed = stack.wait_ready("inline", "1.0.0").status.install.target.bundle
    assert stack.read(Bundle, installed).status.trust.signers == [key.name]


def test_a_secret_goes_only_to_its_hosts_and_clubhauls_own_go_nowhere(stack, servers):
    received = []

    async def answer(request):
        received.extend(filter(None, [request.headers.get("Authorization")]))
        if request.path.startswith("/v2/token/"):
            return web.Response(status=401, headers={"WWW-Authenticate": f'Bearer realm="http://{other}/"'})
        if request.headers.get("Authorization") != BASIC:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="test"'})
        return web.Response(body=tar_of(FILES))

    def secret(name, **metadata):
        config = json.dumps(
            {"auths": json.loads(docker_config(host))["auths"] | json.loads(docker_config(other))["auths"]}
        )
        made = Ref("v1", "Secret", name, SYSTEM_NAMESPACE).stub()
        made["metadata"] |= metadata
        stack.apply(made | {"stringData": {"username": USER, "password": PASSWORD, ".dockerconfigjson": config}})
        return {"secret": {"name": name}}

    host, other = servers.serve(answer), servers.serve(answer)
    auth = secret("bound", annotations={"clubhaul.dev/hosts": f"git.example, {host}"})
    elsewhere = {
        "to-http": {"http": {"url": f"http://{other}/b.tgz", "auth": auth}},
        "to-git": {"git": {"repository": f"http://{other}/r.git", "ref": {"branch": "main"}, "auth": auth}},
        "to-ssh": {"git": {"repository": f"ssh://{other}/r.git", "ref": {"branch": "main"}, "auth": auth}},
        "to-registry": {"image": {"ref": f"{other}/team/b:1", "pullSecret": "bound"}},
        "to-token-service": {"image": {"ref": f"{host}/token/b:1", "pullSecret": "bound"}},
    }
    for name, source in elsewhere.items():
        bundle(stack, name, **source)
        refused(stack, name, f"The Secret bound is not sent to {other}")
    stack.apply(
        Ref.to(ClusterCatalog, "to-http").stub() | {"spec": {"source": {"type": "HTTP"} | elsewhere["to-http"]}}
    )
    stack.wait_for(ClusterCatalog, "to-http", "Progressing", saying="is not sent to")
    stack.remove(ClusterCatalog, "to-http")
    own = {
        "by-name": secret("clubhaul-nats-extra"),
        "by-label": secret("key", labels={"app.kubernetes.io/part-of": "clubhaul"}),
    }
    for name, named in own.items():
        bundle(stack, name, http={"url": f"http://{host}/b.tgz", "auth": named})
        refused(stack, name, "is never a login")
    unbound = {
        "unbound": {"http": {"url": f"http://{host}/b.tgz", "auth": (named := secret("unbound"))}},
        "unbound-git": {"git": {"repository": f"http://{host}/r.git", "ref": {"branch": "main"}, "auth": named}},
    }
    mend = f"kubectl -n {SYSTEM_NAMESPACE} annotate secret unbound clubhaul.dev/hosts={host}"
    for name, source in unbound.items():
        bundle(stack, name, **source)
        refused(stack, name, mend)
    assert not received
    stack.kubectl(*mend.split()[1:])
    bundle(stack, "bound", http={"url": f"http://{host}/b.tgz", "auth": auth})
    for name in ("bound", "unbound"):
        stack.wait_for(Bundle, name, "Unpacked", status="True")
    for name in (*elsewhere, *own, *unbound, "bound"):
        stack.remove(Bundle, name)
