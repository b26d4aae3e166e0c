"""A chart repository on loopback, which packages charts and lists them in an index.yaml."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import yaml

from clubhaul.api import ClusterCatalog
from clubhaul.api.catalog import REFRESH_ANNOTATION
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul.render.formats import open_bundle
from tests.support.sources import CHART, as_bytes, tar_of


def chart(name, version, files=None, **metadata):
    """The files of a chart with one ConfigMap, which is named after the release."""
    described = {"apiVersion": "v2", "name": name, "version": version} | metadata
    return CHART | {"Chart.yaml": dump_yaml([described])} | (files or {})


def package(source, **metadata):
    """Chart.yaml and the archive of a folder, or of files by name. `metadata` replaces fields of Chart.yaml."""
    files = dict(open_bundle(source, authored=True) if isinstance(source, Path) else source)
    described = yaml.safe_load(as_bytes(files["Chart.yaml"])) | metadata
    files |= {"Chart.yaml": dump_yaml([described])} if metadata else {}
    # Helm wants Chart.yaml first.
    names = sorted(files, key=lambda name: name != "Chart.yaml")
    return described, tar_of({f"{described['name']}/{name}": files[name] for name in names})


class ChartRepository:
    def __init__(self):
        self.url, self.entries, self.files = "", {}, {}
        # The Authorization header that it wants, if any.
        self.authorization = None
        # The path with its query, the headers and the status of each request.
        self.requests = []

    def add(self, source, **metadata):
        """Publish a chart, in place of one with that version. Returns its entry, which may be changed."""
        described, archive = package(source, **metadata)
        name, version = described["name"], described["version"]
        self.files[file := f"{name}-{version}.tgz"] = archive
        entry = described | {"urls": [file], "digest": hashlib.sha256(archive).hexdigest()}
        self.entries[name] = [entry, *(other for other in self.entries.get(name, ()) if other["version"] != version)]
        return entry

    def publish(self, stack, name, spec=None, **helm):
        """Create or refresh the ClusterCatalog of this repository, and wait until it has been read."""
        return publish(stack, name, {"url": self.url} | helm, spec)

    def answer(self, path, headers):
        name = unquote(urlsplit(path).path).removeprefix("/charts/")
        if self.authorization and headers.get("Authorization") != self.authorization:
            return 401, b"", {"WWW-Authenticate": 'Basic realm="charts"'}
        index = name == "index.yaml" and dump_yaml([{"apiVersion": "v1", "entries": self.entries}]).encode()
        if not (body := self.files.get(name, index)):
            return 404, b"", {}
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        return (304, b"", {"ETag": tag}) if headers.get("If-None-Match") == tag else (200, body, {"ETag": tag})


def publish(stack, name, helm, spec=None):
    before = stack.read(ClusterCatalog, name)
    turn = str(int(before.metadata.annotations[REFRESH_ANNOTATION]) + 1 if before else 1)
    catalog = Ref.to(ClusterCatalog, name).stub() | {"spec": {"source": {"type": "Helm", "helm": helm}} | (spec or {})}
    catalog["metadata"]["annotations"] = {REFRESH_ANNOTATION: turn}
    stack.apply(catalog)
    return stack.wait_until(ClusterCatalog, name, lambda found: found.status.last_refresh == turn)


@contextmanager
def chart_repository():
    repository = ChartRepository()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = repository.answer(self.path, self.headers)
            repository.requests.append((self.path, self.headers, status))
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        repository.url = f"http://127.0.0.1:{server.server_port}/charts"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield repository
        finally:
            server.shutdown()
