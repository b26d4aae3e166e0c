"""Servers on loopback for sources: docker-registry with TLS and a password, and git over HTTPS and SSH."""

import asyncio
import base64
import json
import os
import socket
import ssl
import subprocess
import threading
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import asyncssh
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from clubhaul_dev.programs import debian_program
from tests.support.sources import write
from tests.support.waiting import eventually

USER, PASSWORD = "author", "hunter2"
BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_BCRYPT = "$2b$04$W2H/y.uCrha5wpKvRSJlZ.AAAHnYCWQ.fW0SZj88yYrySnxGRR6A."
_GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def docker_config(host, password=PASSWORD):
    return json.dumps({"auths": {host: {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}}})


def _certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    hosts = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))])
    start = datetime.now(UTC) - timedelta(hours=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, start, start + timedelta(days=1))
        .add_extension(hosts, False)
        .add_extension(x509.BasicConstraints(True, None), True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write(folder, {"tls.crt": certificate.public_bytes(pem), "tls.key": private})


class Trickle:
    """A server that answers with a byte at a time, and counts the answers that somebody still waits for."""

    def __init__(self, servers):
        self.open, self.host = 0, servers.serve(self._answer)

    async def _answer(self, request):
        if request.method == "HEAD" or request.headers["User-Agent"] == "git/clubhaul":
            return web.Response()
        self.open += 1
        try:
            await (response := web.StreamResponse()).prepare(request)
            while True:
                await response.write(b" ")
                await asyncio.sleep(0.2)
        finally:
            self.open -= 1


class Servers:
    def __init__(self, folder):
        self.folder, self.ca = folder, folder / "tls.crt"
        self._loop, self._exits = asyncio.new_event_loop(), AsyncExitStack()
        _certificate(folder)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(self.ca, folder / "tls.key")

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def serve(self, handler, *, tls=False):
        """Answer every request with `handler`, and return host:port."""

        async def start():
            runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
            await runner.setup()
            self._exits.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=self._tls if tls else None).start()
            return f"127.0.0.1:{runner.addresses[0][1]}"

        return self._run(start())

    def git(self, *arguments, repository="repo.git"):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-C", self.folder / repository, *arguments]
        return subprocess.run(command, env=_GIT, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files, tag=None, repository="repo.git"):
        write(self.folder / repository, files)
        self.git("init", "-b", "main", repository=repository)
        self.git("add", "-A", repository=repository)
        self.git("commit", "--allow-empty", "-m", "change", repository=repository)
        if tag:
            self.git("tag", "-a", "-m", tag, tag, repository=repository)
        return self.git("rev-parse", "HEAD", repository=repository)

    async def _files_and_git(self, request):
        if request.headers.get("Authorization") != BASIC:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="test"'})
        if request.path.startswith("/moved/"):
            return web.Response(status=301, headers={"Location": request.path_qs.removeprefix("/moved")})
        if ".git/" not in request.path:
            return web.FileResponse(self.folder / request.path[1:])
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.content_type,
        }
        body = await request.content.read()
        done = await asyncio.to_thread(
            subprocess.run, ["git", "http-backend"], input=body, env=_GIT | variables, capture_output=True
        )
        head, _, answer = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=answer)

    async def _start_ssh(self):
        async def upload_pack(process):
            path = self.folder / process.command.split("'")[1].lstrip("/")
            pipe = subprocess.PIPE
            git = await asyncio.create_subprocess_exec("git", "upload-pack", path, env=_GIT, stdin=pipe, stdout=pipe)

            async def feed():
                while data := await process.stdin.read(65536):
                    git.stdin.write(data)
                git.stdin.close()

            feeding = asyncio.create_task(feed())
            while data := await git.stdout.read(65536):
                process.stdout.write(data)
            feeding.cancel()
            git.stdin.close()
            process.exit(await git.wait())

        host, client = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=[host],
            authorized_client_keys=asyncssh.import_authorized_keys(client.export_public_key().decode()),
            process_factory=upload_pack,
            encoding=None,
        )
        await self._exits.enter_async_context(server)
        self.ssh = f"ssh://git@127.0.0.1:{server.get_port()}"
        self.ssh_secret = {
            "ssh-privatekey": client.export_private_key().decode(),
            "ssh-knownhosts": f"[127.0.0.1]:{server.get_port()} {host.export_public_key().decode()}",
        }

    def _start_registry(self, exits):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        self.registry = f"127.0.0.1:{address[1]}"
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "registry")}},
            "http": {"addr": self.registry, "tls": {"certificate": str(self.ca), "key": str(self.folder / "tls.key")}},
            "auth": {"htpasswd": {"realm": "test", "path": str(self.folder / "htpasswd")}},
        }
        write(self.folder, {"registry.yaml": json.dumps(config), "htpasswd": f"{USER}:{_BCRYPT}\n"})
        command = [debian_program("docker-registry", "usr/bin/docker-registry"), "serve", self.folder / "registry.yaml"]
        process = exits.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        exits.callback(process.kill)

        def listening():
            with suppress(OSError), socket.create_connection(address):
                return True

        eventually(listening)


@contextmanager
def running_servers(folder):
    servers = Servers(folder)
    thread = threading.Thread(target=servers._loop.run_forever, daemon=True)
    thread.start()
    try:
        with ExitStack() as exits:
            servers._start_registry(exits)
            servers._run(servers._start_ssh())
            servers.https = f"https://{servers.serve(servers._files_and_git, tls=True)}"
            yield servers
    finally:
        servers._run(servers._exits.aclose())
        servers._run(servers._loop.shutdown_default_executor())
        servers._loop.call_soon_threadsafe(servers._loop.stop)
        thread.join()
        servers._loop.close()
