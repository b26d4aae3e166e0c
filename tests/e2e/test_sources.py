"""Every source through the real unpacker, under limits that are small enough to reach."""

import asyncio
import base64
import hashlib
import io
import json
import random
import re
import urllib.error
import urllib.request
import zipfile
from tarfile import SYMTYPE

import nats
import pytest
import yaml
from aiohttp import web

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.bus.store import MissingContentError, Store
from clubhaul.kube import KubeError, Ref
from clubhaul_dev import sample
from clubhaul_dev.layout import SERVICES
from tests.support.chart_repository import ChartRepository, chart, package, publish
from tests.support.programs import clubhaul, run
from tests.support.source_servers import PASSWORD, USER, docker_config
from tests.support.sources import CHART, config_map, read, tar_of, write
from tests.support.stack import running_stack
from tests.support.waiting import eventually

SYSTEM = "clubhaul-system"
KINDS = ("image", "https", "ssh", "http", "configmaps", "upload")
LOGIN = {"secret": {"name": "login"}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, servers):
    limits = {
        "max_download_bytes": "2MiB",
        "max_unpacked_bytes": "10MiB",
        "max_files": 200,
        "fetch_timeout_seconds": 15,
    }
    settings = {"source_ca_file": servers.ca, "default_pull_secret": "default", "collect_after_seconds": 1}
    with running_stack(tmp_path_factory.mktemp("stack"), resync_seconds=10, **limits, **settings) as running:
        login(running, "login", {"username": USER, "password": PASSWORD})
        secret(running, "ssh", servers.ssh_secret)
        secret(running, "pull", {".dockerconfigjson": docker_config(servers.registry)})
        write(servers.folder, {"config.json": docker_config(servers.registry)})
        yield running


def secret(stack, name, data):
    stack.apply(Ref("v1", "Secret", name, SYSTEM).stub() | {"stringData": data})


def login(stack, name, data):
    secret(stack, name, data)
    stack.kubectl("-n", SYSTEM, "annotate", "secret", name, "clubhaul.dev/hosts=127.0.0.1")


def create(stack, name, kind, labels=None, **member):
    made = Ref.to(Bundle, name).stub() | {"spec": {"source": {"type": kind, **member}}}
    made["metadata"]["labels"] = labels or {}
    stack.apply(made)
    return name


def unpacked(stack, name):
    return stack.wait_for(Bundle, name, "Unpacked", status="True").status


def failing(stack, name, saying, reason="Retrying"):
    stack.wait_for(Bundle, name, "Unpacked", reason=reason, saying=saying)
    stack.remove(Bundle, name)


def send(stack, name, body=None, token=None):
    """The status and the body of a request to a Bundle's content URL. By default the administrator sends it."""
    url = stack.wait_until(Bundle, name, lambda found: found.status.content_url).status.content_url
    headers = stack.run(stack.kube.transport.credentials()) if token is None else {"Authorization": f"Bearer {token}"}
    request = urllib.request.Request(url, body, headers, method="PUT" if body else "GET")
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


def push(servers, folder, ref):
    clubhaul(
        "bundle",
        "push",
        folder,
        ref,
        env={"DOCKER_CONFIG": str(servers.folder), "CLUBHAUL_SOURCE_CA_FILE": str(servers.ca)},
    )


def offer(stack, servers, kind, name, folder):
    """Publish a folder by one kind of source, and return the name of its Bundle."""
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    if kind == "image":
        push(servers, folder, ref := f"{servers.registry}/team/{name}:1")
        return create(stack, name, "Image", image={"ref": ref, "pullSecret": "pull"})
    if kind in ("https", "ssh"):
        servers.commit({f"sub/{path}": data for path, data in files.items()}, "v1", f"{name}.git")
        base, auth = (servers.https, LOGIN) if kind == "https" else (servers.ssh, {"secret": {"name": "ssh"}})
        git = {"repository": f"{base}/{name}.git", "directory": "sub", "ref": {"tag": "v1"}, "auth": auth}
        return create(stack, name, "Git", git=git)
    if kind == "http":
        write(servers.folder, {f"{name}.tgz": (data := tar_of({f"v1/{path}": data for path, data in files.items()}))})
        http = {"url": f"{servers.https}/{name}.tgz", "sha256": hashlib.sha256(data).hexdigest(), "auth": LOGIN}
        return create(stack, name, "HTTP", http=http)
    if kind == "configmaps":
        printed = clubhaul("bundle", "pack", folder, "--name", name).stdout
        # Client-side apply, which has the tighter limit on size.
        return stack.kubectl("apply", "-f", "-", "-o", "name", input=printed).stdout.split("/")[-1].strip()
    assert send(stack, create(stack, name, "Upload"), tar_of(files))[0] == 200
    return name


def install(stack, name, /, **bundle):
    stack.extension(name, source={"sourceType": "Bundle", "bundle": bundle})


def shows(stack, name, value):
    def probe():
        return (stack.get("v1", "ConfigMap", name, name) or {}).get("data") == {"value": value}

    eventually(probe, describe=lambda: stack.read(ClusterExtension, name).status)


def plain(stack, name, value):
    return write(stack.scratch(), {"manifests/a.yaml": config_map(name, value)})


@pytest.mark.parametrize("kind", KINDS)
def test_each_source_installs_and_pivots(stack, servers, kind):
    names = []
    for value in "12":
        names.append(offer(stack, servers, kind, f"{kind}-{value}", plain(stack, kind, value)))
        install(stack, kind, name=names[-1])
        shows(stack, kind, value)
        stack.wait_for(ClusterExtension, kind, "Ready", status="True")
    for name, expected in zip(names, (None, [kind]), strict=True):
        stack.wait_until(Bundle, name, lambda found, expected=expected: found.status.active_in == expected)
    assert len(stack.events(kind, "pivot.completed")) == 2


@pytest.mark.slow
def test_a_real_bundle_has_one_digest_from_every_source(stack, servers, data):
    folder = data / "bundles/sn-operator/0.19.7"
    expected = json.loads(clubhaul("bundle", "validate", folder, "-o", "json").stdout)["digest"]
    names = [offer(stack, servers, kind, f"real-{kind}", folder) for kind in KINDS]
    found = {(s.digest, s.format, s.package, s.version) for s in (unpacked(stack, name) for name in names)}
    assert found == {(expected, "registry+v1", "sn-operator", "0.19.7")}
    stack.clubhaul("bundle", "content", names[-1], "--out", out := stack.scratch())
    assert read(out) == read(folder)


def test_run_uploads_pivots_and_then_does_nothing(stack):
    def run(*more, **options):
        return json.loads(stack.clubhaul("run", "chart", folder, "-o", "json", *more, **options).stdout)

    folder = write(stack.scratch(), CHART)
    first = run()
    shows(stack, "chart", "hello")
    second = (write(folder, {"values.yaml": "greeting: ahoy"}), run())[1]
    assert stack.get("v1", "ConfigMap", "chart", "chart")["data"] == {"value": "ahoy"}
    assert (first["changed"], second["changed"], first["bundle"] == second["bundle"]) == (True, True, False)
    audit = stack.folder / "kube-writes.jsonl"
    before = audit.read_text().count('"username":"admin"')
    assert run() == second | {"changed": False}
    assert audit.read_text().count('"username":"admin"') == before
    values = write(stack.scratch(), {"values.yaml": "greeting: 5"}) / "values.yaml"
    assert "config.inline.greeting" in run("--config", values, expect=1)["problem"]
    stack.remove(ClusterExtension, "chart")


def test_a_selector_takes_the_highest_version_and_dependencies_are_checked(stack):
    def upload(version, **more):
        sample.write_bundle(folder := stack.scratch(), "chosen", version)
        name = create(stack, f"chosen-{version}", "Upload", {"app": "chosen"})
        assert send(stack, name, tar_of(read(folder) | more))[0] == 200
        unpacked(stack, name)

    upload("1.10.0")
    upload("1.9.0")
    install(stack, "chosen", selector={"matchLabels": {"app": "chosen"}})
    stack.wait_ready("chosen", "1.10.0")
    needs = "dependencies: [{type: olm.package, value: {packageName: absent, version: '>=1.0.0'}}]"
    upload("2.0.0", **{"metadata/dependencies.yaml": needs})
    install(stack, "chosen", name="chosen-2.0.0")
    stack.wait_for(ClusterExtension, "chosen", "Resolved", status="False", saying="absent")


def test_only_those_whom_rbac_allows_reach_content(stack):
    name, body = create(stack, "guarded", "Upload"), tar_of({"manifests/a.yaml": config_map("a")})
    stack.kubectl("create", "serviceaccount", "reader")
    token = stack.kubectl("create", "token", "reader").stdout.strip()
    assert [send(stack, name, data, key)[0] for key in ("", "junk", token) for data in (body, None)] == [401] * 4 + [
        403
    ] * 2
    assert [send(stack, name, data)[0] for data in (body, body, tar_of({"manifests/a.yaml": config_map("b")}))] == [
        200,
        200,
        409,
    ]

    config = yaml.safe_load(stack.kubectl("config", "view", "--raw").stdout)
    config["users"][0]["user"] = {"token": token}
    env = stack.env | {"KUBECONFIG": str(write(stack.scratch(), {"config": json.dumps(config)}) / "config")}
    stack.kubectl("create", "clusterrole", "reader", "--verb=get", "--resource=bundles.clubhaul.dev")
    stack.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader")
    download = "bundle", "content", name, "--out", stack.scratch()
    assert "may not get bundles/content" in clubhaul(*download, env=env, expect=2).stderr
    stack.kubectl(
        "-n", SYSTEM, "create", "rolebinding", "r", "--role=clubhaul-download", "--serviceaccount=default:reader"
    )
    clubhaul(*download, env=env)
    assert send(stack, name, body, token)[0] == 403


def test_config_maps_are_immutable_distinct_and_kept_while_in_use(stack):
    def make(name, **fields):
        stack.apply(Ref("v1", "ConfigMap", name, SYSTEM).stub() | {"data": {"a.yaml": config_map("a")}} | fields)

    def mounts(*names):
        return [{"configMap": {"name": name}, "path": "manifests"} for name in names]

    def delete_refused(name):
        return (
            "uses this ConfigMap"
            in stack.kubectl("-n", SYSTEM, "delete", "cm", name, "--dry-run=server", expect=None).stderr
        )

    create(stack, "late", "ConfigMaps", configMaps=mounts("one"))
    stack.wait_for(Bundle, "late", "Unpacked", saying="ConfigMap one is not in the namespace")
    make("one")
    stack.wait_for(Bundle, "late", "Unpacked", saying="not immutable")
    for name in ("one", "two"):
        make(name, immutable=True)
    unpacked(stack, "late")
    failing(stack, create(stack, "twice", "ConfigMaps", configMaps=mounts("one", "two")), "ConfigMaps one and two")
    eventually(lambda: delete_refused("one") and not delete_refused("two"))
    stack.remove(Bundle, "late")
    eventually(lambda: not delete_refused("one"))


@pytest.mark.slow
def test_each_limit_and_bad_archive_through_the_unpacker(stack, servers):
    async def stall(request):
        await asyncio.Future()

    # More than the unpacker has workers, so the rest of this test shows that they hold nothing up.
    slow = [create(stack, f"slow-{n}", "HTTP", http={"url": f"http://{servers.serve(stall)}/"}) for n in range(5)]
    noise = random.Random(0).randbytes(2**21 + 2**16)
    cases = {
        "CLUBHAUL_MAX_DOWNLOAD_BYTES": tar_of({"manifests/a": noise}),
        "CLUBHAUL_MAX_UNPACKED_BYTES": tar_of({"manifests/a": bytes(11 * 2**20)}),
        "CLUBHAUL_MAX_FILES": tar_of({f"manifests/{n}": "" for n in range(201)}),
        "leads outside": tar_of({"../a": ""}),
        "points outside": tar_of({"manifests/a": (SYMTYPE, str(servers.ca))}),
        "cut short": tar_of({"manifests/a.yaml": config_map("a")})[:-9],
    }
    upload = create(stack, "limited", "Upload")
    for number, (complaint, body) in enumerate(cases.items()):
        write(servers.folder, {f"bad-{number}": body})
        http = {"url": f"{servers.https}/bad-{number}", "auth": LOGIN}
        failing(stack, create(stack, f"bad-{number}", "HTTP", http=http), complaint)
        status, answer = send(stack, upload, body)
        assert (status, complaint in answer.decode()) == (413 if "MAX" in complaint else 400, True)
    assert stack.read(Bundle, upload).status.phase == "Pending"
    failing(stack, create(stack, "checksum", "HTTP", http=http | {"sha256": "0" * 64}), "Its SHA-256 is")
    failing(stack, create(stack, "anonymous", "HTTP", http={"url": http["url"]}), "wants credentials", "Unreachable")
    text = f'{{"noise": "{base64.b64encode(noise).decode()}"}}'
    big = write(stack.scratch(), {"manifests/a.yaml": config_map("a"), "metadata/noise.json": text})
    for kind in ("image", "https"):
        failing(stack, offer(stack, servers, kind, f"big-{kind}", big), "CLUBHAUL_MAX_DOWNLOAD_BYTES")
    for name in slow:
        failing(stack, name, "CLUBHAUL_FETCH_TIMEOUT_SECONDS", "Unreachable")
    assert PASSWORD not in (stack.folder / "unpacker.log").read_text()


def test_an_outage_never_blames_the_bundle(stack, servers):
    async def answer(request):
        if (status := request.path.split("/")[2]).isdigit():
            return web.Response(status=int(status))
        # With no length, the end of the connection is the end of the body.
        request.transport.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + tar_of({"a": "b"})[:20])
        request.transport.close()
        return web.Response()

    host = servers.serve(answer)
    login(stack, "garbled", {"user": "misspelt"})
    sources = [("HTTP", {"url": f"http://{host}/x/{path}"}) for path in ("408", "502", "cut")]
    sources += [("Image", {"ref": f"{host}/{path}:1"}) for path in ("408", "503", "cut")]
    sources += [("Image", {"ref": f"{host}/404:1", "pullSecret": name}) for name in ("garbled", "absent")]
    sources += [("HTTP", {"url": f"http://{host}/x/404", "auth": {"secret": {"name": "garbled"}}})]
    sources += [("Snapshot", {"digest": "sha256:" + "0" * 64, "package": "lost", "bundle": "lost.v1"})]
    names = [create(stack, f"out-{n}", kind, **{kind.lower(): fields}) for n, (kind, fields) in enumerate(sources)]
    failing(stack, create(stack, "absent", "Image", image={"ref": f"{host}/404:1"}), "does not have")
    found = [stack.wait_until(Bundle, name, lambda b: b.status.phase == "Failing").status for name in names]
    for name in names:
        stack.remove(Bundle, name)
    assert [(u.reason, u.message) for s in found if (u := s.condition("Unpacked")).reason != "Unreachable"] == []


def test_a_store_with_no_room_is_an_outage(stack, servers):
    def limit(max_bytes):
        config = stack.run(stack.bus.jetstream.stream_info("OBJ_clubhaul-bundles")).config
        stack.run(stack.bus.jetstream.update_stream(config.evolve(max_msg_size=max_bytes)))

    limit(1)
    try:
        name = offer(stack, servers, "http", "no-room", plain(stack, "no-room", "1"))
        stack.wait_for(Bundle, name, "Unpacked", reason="Unreachable", saying="NATS")
    finally:
        limit(-1)
    unpacked(stack, name)


def test_the_api_server_refuses_a_password_in_a_url_and_two_refs(stack, servers):
    with pytest.raises(KubeError, match="must not hold credentials"):
        create(stack, "refused", "HTTP", http={"url": servers.https.replace("://", "://a:b@")})
    with pytest.raises(KubeError, match="exactly one of"):
        create(stack, "refused", "Git", git={"repository": servers.https, "ref": {"tag": "a", "branch": "b"}})


def test_a_password_in_an_address_reaches_no_status_log_or_event(stack):
    branch = {"branch": "main"}
    sources = [
        {"type": "HTTP", "http": {"url": "https://me:s3/s3cret@files.example/a.tgz"}},
        {"type": "HTTP", "http": {"url": "me:s3cret@files.example/a.tgz"}},
        {"type": "Git", "git": {"repository": "me:s3cret@git.example/a.git", "ref": branch}},
        {"type": "Git", "git": {"repository": "https://me:s3/s3cret@git.example/a.git", "ref": branch}},
        {"type": "Image", "image": {"ref": "me:s3cret@registry.example/a:1"}},
    ]
    made = [(kind, f"leaky-{n}", source) for kind in (Bundle, ClusterCatalog) for n, source in enumerate(sources)]
    for kind, name, source in made:
        stack.apply(Ref.to(kind, name).stub() | {"spec": {"source": source}})
    install(stack, "leaky", name="leaky-0")
    said = [stack.wait_for(ClusterExtension, "leaky", "Resolved", saying="***@").status]
    for kind, name, _ in made:
        said.append(stack.wait_for(kind, name, "Unpacked" if kind is Bundle else "Progressing", saying="***@").status)
    stack.remove(ClusterExtension, "leaky")
    for kind, name, _ in made:
        stack.remove(kind, name)
    logs = [(stack.folder / f"{name}.log").read_text() for name in SERVICES]
    assert "***@files.example" in str(logs)
    assert "s3cret" not in str([said, logs, stack.events()])


@pytest.mark.slow
def test_a_token_in_a_query_stays_in_the_spec_and_still_brings_lost_content_back(stack, servers):
    archives = {
        "/bundle": tar_of({"manifests/a.yaml": config_map("query", "1")}),
        "/catalog": tar_of({"catalog.yaml": yaml.safe_dump_all(sample.catalog_blobs("query", ["1.0.0"]))}),
    }

    async def answer(request):
        known = request.query.get("private_token") == "t0ken" and request.path in archives
        return web.Response(body=archives[request.path]) if known else web.Response(status=404)

    host, query = servers.serve(answer), "?private_token=t0ken"
    servers.commit({"manifests/a.yaml": config_map("query")}, repository="query.git")
    git = {"repository": f"{servers.https}/query.git{query}", "ref": {"branch": "main"}, "auth": LOGIN}
    good = [
        create(stack, "query", "HTTP", http={"url": f"http://{host}/bundle{query}"}),
        create(stack, "query-git", "Git", git=git),
    ]
    bad = [
        create(stack, "query-absent", "HTTP", http={"url": f"http://{host}/absent{query}"}),
        create(stack, "query-image", "Image", image={"ref": f"{host}/a:1{query}"}),
    ]
    source = {"type": "HTTP", "http": {"url": f"http://{host}/catalog{query}"}}
    stack.apply(Ref.to(ClusterCatalog, "query").stub() | {"spec": {"source": source}})
    install(stack, "query", name="query")
    said = [
        stack.wait_for(ClusterCatalog, "query", "Ready", status="True").status,
        *(unpacked(stack, name) for name in good),
        *(stack.wait_until(Bundle, name, lambda found: found.status.phase == "Failing").status for name in bad),
    ]
    stack.wait_for(ClusterExtension, "query", "Ready", status="True")
    said.append(stack.kubectl("get", "clusterextension", "query", "-o", "json").stdout)
    logs = [(stack.folder / f"{name}.log").read_text() for name in SERVICES]
    assert "t0ken" not in str([said, logs, stack.events()])
    stack.clubhaul("doctor", "--archive", support := stack.scratch() / "support.zip", expect=None)
    with zipfile.ZipFile(support) as archive:
        assert [name for name in archive.namelist() if b"t0ken" in archive.read(name)] == []
    assert f"/bundle{query}" in stack.clubhaul("export", "query").stdout

    stack.run(stack.bus.bundles.delete(said[1].digest))
    stack.run(stack.bus.store.delete(said[0].snapshot))
    eventually(lambda: stack.run(stack.bus.bundles.has(said[1].digest)))
    eventually(lambda: stack.run(stack.bus.store.has(said[0].snapshot)))
    stack.remove(ClusterExtension, "query")
    stack.remove(ClusterCatalog, "query")
    for name in bad:
        stack.remove(Bundle, name)


def test_the_nats_reader_can_neither_read_nor_overhear_a_bundles_content(stack):
    async def listen():
        async def note(message):
            heard.append(message.data)

        url = stack.privileges.nats_url(f"nats://{stack.bus.settings.address}", "reader")
        client = await nats.connect(url)
        await client.subscribe("_INBOX.>", cb=note)
        await client.flush()
        return client

    heard = []
    reader, name = stack.run(listen()), create(stack, "unread", "Upload")
    try:
        send(stack, name, tar_of({"manifests/a.yaml": config_map("unread", "1")}))
        digest = unpacked(stack, name).digest
        install(stack, name, name=name)
        shows(stack, name, "1")
        assert not stack.run(Store(reader.jetstream()).has(digest))
        stack.run(reader.flush())
        assert heard
        # An answer that holds a chunk names the chunk's subject. The stream's settings name only the pattern `C.>`.
        assert not [data for data in heard if re.search(rb"\$O\.clubhaul-bundles\.C\.\w", data)]
    finally:
        stack.run(reader.close())


def test_content_that_an_earlier_release_stored_is_moved_out_of_the_readers_reach(stack):
    name = create(stack, "moved", "Upload")
    send(stack, name, tar_of({"manifests/a.yaml": config_map("moved")}))
    digest = unpacked(stack, name).digest
    stack.kill("unpacker")
    stack.run(stack.bus.store.put_file(io.BytesIO(stack.run(stack.bus.bundles.get(digest))), "bundle content"))
    stack.run(stack.bus.bundles.delete(digest))
    stack.up()
    eventually(lambda: not stack.run(stack.bus.store.has(digest)))
    assert (send(stack, name)[0], stack.events(name, "bundle.failed")) == (200, [])
    assert len(stack.events(name, "bundle.unpacked")) == 1


def test_lost_content_comes_back_as_it_was(stack, servers):
    def lose(name):
        status = unpacked(stack, name)
        stack.run(stack.bus.bundles.delete(status.digest))
        return status.digest

    servers.commit({"manifests/a.yaml": config_map("first")}, repository="lost.git")
    git = {"repository": f"{servers.https}/lost.git", "ref": {"branch": "main"}, "auth": LOGIN}
    unpacked(stack, create(stack, "lost", "Git", git=git))
    servers.commit({"manifests/a.yaml": config_map("second")}, repository="lost.git")
    body = tar_of({"manifests/a.yaml": config_map("lost-upload")})
    send(stack, create(stack, "lost-upload", "Upload"), body)
    digests = lose("lost"), lose("lost-upload")
    eventually(lambda: stack.run(stack.bus.bundles.has(digests[0])))
    stack.wait_until(Bundle, "lost-upload", lambda found: found.status.phase == "Pending")
    send(stack, "lost-upload", body)
    assert unpacked(stack, "lost-upload").digest == digests[1]


def test_a_damaged_copy_in_the_store_is_found_and_replaced(stack):
    store, data = stack.bus.store, random.Random(1).randbytes(300_000)
    name = stack.run(store.put(data))
    chunks = f"$O.clubhaul.C.{stack.run(store.objects.get_info(name)).nuid}"
    stack.run(stack.bus.jetstream.purge_stream("OBJ_clubhaul", subject=chunks, keep=1))
    with pytest.raises(MissingContentError, match="does not match"):
        stack.run(store.get(name))
    assert not stack.run(store.has(name))
    assert stack.run(store.get(stack.run(store.put(data)))) == data


def test_a_catalog_lends_its_pull_secret_to_its_bundles_on_the_same_registry(stack, servers):
    blobs = sample.catalog_blobs("lent", ["1.0.0"])
    sample.write_bundle(folder := stack.scratch(), "lent", "1.0.0")
    push(servers, folder, ref := f"{servers.registry}/team/lent:1")
    next(blob for blob in blobs if blob["schema"] == "olm.bundle")["image"] = ref
    elsewhere = stack.push_catalog("registry.example/test/lent:1", blobs)
    source = {"type": "Image", "image": {"ref": elsewhere, "pullSecret": "pull"}}
    stack.apply(Ref.to(ClusterCatalog, "lent").stub() | {"spec": {"source": source}})
    stack.extension("lent")
    name = stack.wait_until(ClusterExtension, "lent", lambda e: e.status.resolution and e.status.resolution.target)
    stack.wait_for(Bundle, name.status.resolution.target.bundle, "Unpacked", saying="wants credentials")

    env = {"DOCKER_CONFIG": str(servers.folder), "CLUBHAUL_SOURCE_CA_FILE": str(servers.ca)}
    source["image"]["ref"] = f"{servers.registry}/team/lent-catalog:1"
    folder = write(stack.scratch(), {"catalog.yaml": yaml.safe_dump_all(blobs)})
    clubhaul("catalog", "push", folder, source["image"]["ref"], env=env)
    stack.apply(Ref.to(ClusterCatalog, "lent").stub() | {"spec": {"source": source}})
    stack.wait_ready("lent", "1.0.0", seconds=40)
    assert (
        "sources.pullSecret" in stack.events(name.status.resolution.target.bundle, "bundle.failed")[0].data["message"]
    )


def test_chart_repositories_are_read_with_a_private_authority_and_their_logins(stack, servers):
    served = ChartRepository()
    served.add(chart("indexed", "1.0.0"))
    write(servers.folder / "charts", served.files | {"index.yaml": yaml.safe_dump({"entries": served.entries})})
    publish(stack, "indexed", {"url": f"{servers.https}/charts", "auth": LOGIN, "pollIntervalMinutes": 5})
    (archive := stack.scratch() / "chart.tgz").write_bytes(package(chart("tagged", "1.0.0"))[1])
    options = ("--ca-file", servers.ca, "--registry-config", servers.folder / "config.json")
    run("helm", "push", archive, f"oci://{servers.registry}/charts", *options, env=stack.env)
    publish(stack, "tagged", {"url": f"oci://{servers.registry}/charts", "charts": ["tagged"], "pullSecret": "pull"})
    for name in ("indexed", "tagged"):
        stack.extension(name)
        stack.wait_ready(name, "1.0.0")


def test_a_catalogs_bundles_use_the_default_pull_secret_come_back_and_are_collected(stack, servers):
    secret(stack, "default", {".dockerconfigjson": docker_config(servers.registry)})
    blobs = sample.catalog_blobs("private", ["1.0.0"])
    sample.write_bundle(folder := stack.scratch(), "private", "1.0.0")
    push(servers, folder, ref := f"{servers.registry}/team/private:1")
    next(blob for blob in blobs if blob["schema"] == "olm.bundle")["image"] = ref
    own = offer(stack, servers, "upload", "own", plain(stack, "own", "1"))
    stack.publish("private", blobs)
    stack.extension("private")
    name = stack.wait_ready("private", "1.0.0").status.install.target.bundle
    stack.run(stack.kube.delete(Ref.to(Bundle, name)))
    stack.wait_until(Bundle, name, lambda found: found.status.active_in == ["private"])
    assert "private" in stack.kubectl("get", "bundles", name, "--no-headers").stdout.split()[-2]
    digest = unpacked(stack, name).digest
    stack.remove(ClusterExtension, "private")
    eventually(lambda: not stack.read(Bundle, name) and not stack.run(stack.bus.bundles.has(digest)))
    assert len(stack.events(name, "bundle.collected")) == 1
    assert stack.run(stack.bus.bundles.has(unpacked(stack, own).digest))


def test_a_catalogs_bundle_without_an_image_installs_from_its_objects(stack):
    blobs = sample.catalog_blobs("inline", ["1.0.0"])
    sample.write_bundle(folder := stack.scratch(), "inline", "1.0.0")
    blob = next(blob for blob in blobs if blob["schema"] == "olm.bundle")
    del blob["image"]
    for text in read(folder / "manifests").values():
        blob["properties"].append(
            {"type": "olm.bundle.object", "value": {"data": base64.b64encode(text.encode()).decode()}}
        )
    stack.publish("inline", blobs)
    stack.extension("inline")
    stack.wait_ready("inline", "1.0.0")
