"""catalogd's HTTP API, streamed from the cache a small chunk at a time."""

import asyncio
import contextlib
import re
from collections.abc import Iterator

from aiohttp import hdrs, web

from clubhaul.digests import short
from clubhaul.documents import Object
from clubhaul_catalog_watcher.serve.cache import ServedSnapshot, Span
from clubhaul_catalog_watcher.serve.sync import Syncer

FILTERS = ("schema", "package", "name")
_CHUNK = 2**16
_ARRIVAL_SECONDS = 2
# Below this, gzip saves less than a packet.
_WORTH_COMPRESSING = 1400
_RANGE = re.compile(r"bytes=\s*([0-9]{0,20})-([0-9]{0,20})\s*")
_TEXT = {"type": "string"}


def application(syncer: Syncer) -> web.Application:
    cache = syncer.cache

    async def served_for(request: web.Request) -> ServedSnapshot:
        name = request.match_info["catalog"]
        # A client that has just read the status expects that snapshot.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ARRIVAL_SECONDS):
                while syncer.is_expected(name):
                    await asyncio.sleep(0.02)
        if name in cache.served:
            return cache.served[name]
        if syncer.is_behind(name):
            text = "This replica is still fetching the catalog. Try again.\n"
            raise web.HTTPServiceUnavailable(text=text, headers={hdrs.RETRY_AFTER: "1"})
        raise web.HTTPNotFound(text="No catalog of that name is being served. `clubhaul status` lists them.\n")

    async def everything(request: web.Request) -> web.StreamResponse:
        served = await served_for(request)
        # Ranges count the bytes of the catalog itself.
        zipped = _accepts_gzip(request) and hdrs.RANGE not in request.headers
        response = _response(request, served, zipped=zipped)
        response.headers[hdrs.ACCEPT_RANGES] = "bytes"
        with cache.reading(served):
            if zipped:
                response.headers[hdrs.CONTENT_ENCODING] = "gzip"
                return await _send(request, response, await cache.compressed(served))
            return await _send(request, response, _narrow(request, response, cache.everything(served)))

    async def metas(request: web.Request) -> web.StreamResponse:
        if not set(request.query) <= set(FILTERS):
            raise web.HTTPBadRequest(text="Only the parameters schema, package and name are known. Remove the rest.\n")
        if not any(filters := [request.query.get(key, "") for key in FILTERS]):
            return await everything(request)
        served = await served_for(request)
        response = _response(request, served, zipped=_accepts_gzip(request))
        with cache.reading(served):
            spans = await cache.matching(served, *filters)
            if _accepts_gzip(request) and request.method == "GET" and _size(spans) >= _WORTH_COMPRESSING:
                response.enable_compression(web.ContentCoding.gzip)
            return await _send(request, response, spans)

    app = web.Application()
    app.router.add_get("/catalogs/{catalog}/api/v1/all", everything)
    app.router.add_get("/catalogs/{catalog}/api/v1/metas", metas)
    return app


def _accepts_gzip(request: web.Request) -> bool:
    offers = request.headers.get(hdrs.ACCEPT_ENCODING, "").lower().replace(" ", "").split(",")
    return any(re.fullmatch(r"gzip(;q=(1[.0]*|0\.0*[1-9][0-9]*))?", offer) for offer in offers)


def _response(request: web.Request, served: ServedSnapshot, *, zipped: bool) -> web.StreamResponse:
    """Start a response, unless a precondition settles the request."""
    tag = short(served.snapshot, 64)
    response = web.StreamResponse(headers={hdrs.VARY: hdrs.ACCEPT_ENCODING, hdrs.CACHE_CONTROL: "no-cache"})
    # Compressed bytes may differ between replicas, so their tag is weak.
    response.headers[hdrs.ETAG] = f'W/"{tag}"' if zipped else f'"{tag}"'
    response.last_modified = served.modified
    if request.if_match is not None:
        if not any(seen.value in (tag, "*") and not seen.is_weak for seen in request.if_match):
            raise web.HTTPPreconditionFailed()
    elif request.if_unmodified_since and served.modified > request.if_unmodified_since:
        raise web.HTTPPreconditionFailed()
    if request.if_none_match is not None:
        if any(seen.value in (tag, "*") for seen in request.if_none_match):
            raise web.HTTPNotModified(headers=response.headers)
    elif request.if_modified_since and served.modified <= request.if_modified_since:
        raise web.HTTPNotModified(headers=response.headers)
    response.content_type = "application/jsonl"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def _narrow(request: web.Request, response: web.StreamResponse, spans: list[Span]) -> list[Span]:
    """Apply one byte range. Any other Range header is ignored, as HTTP allows."""
    asked = _RANGE.fullmatch(request.headers.get(hdrs.RANGE, ""))
    validators = (None, response.headers[hdrs.ETAG], response.headers[hdrs.LAST_MODIFIED])
    if not asked or not any(asked.groups()) or request.headers.get(hdrs.IF_RANGE) not in validators:
        return spans
    size, (first, last) = _size(spans), asked.groups()
    start = int(first) if first else max(size - int(last), 0)
    end = min(int(last) + 1, size) if first and last else size
    if start >= end:
        raise web.HTTPRequestRangeNotSatisfiable(headers={hdrs.CONTENT_RANGE: f"bytes */{size}"})
    response.set_status(206)
    response.headers[hdrs.CONTENT_RANGE] = f"bytes {start}-{end - 1}/{size}"
    return list(_between(spans, start, end))


def _between(spans: list[Span], start: int, end: int) -> Iterator[Span]:
    for span in spans:
        low, high = max(start, 0), min(end, span.length)
        if low < high:
            yield Span(span.path, span.start + low, high - low)
        start, end = start - span.length, end - span.length


def _size(spans: list[Span]) -> int:
    return sum(span.length for span in spans)


async def _send(request: web.Request, response: web.StreamResponse, spans: list[Span]) -> web.StreamResponse:
    if not response.compression:
        response.content_length = _size(spans)
    # A client may leave whenever it likes.
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        for span in spans if request.method == "GET" else ():
            with span.path.open("rb", buffering=0) as file:
                file.seek(span.start)
                for offset in range(0, span.length, _CHUNK):
                    await response.write(file.read(min(_CHUNK, span.length - offset)))
                    # A fast client never makes a write wait, and would keep the loop to itself.
                    await asyncio.sleep(0)
        await response.write_eof()
    return response


def openapi() -> Object:
    filters = [_parameter(name, "query", f"Only blobs whose {name} is exactly this.") for name in FILTERS]
    ranges = [
        _parameter("Range", "header", "One range of bytes of the uncompressed catalog."),
        _parameter("If-Range", "header", "Apply the range only if the ETag or Last-Modified is still this."),
    ]
    partial = {"206": _blobs("The range that was asked for."), "416": {"description": "The range is past the end."}}
    unknown = {"400": {"description": "There is another query parameter."}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Clubhaul catalogs", "version": "1", "description": "The HTTP API of OLM v1's catalogd."},
        "paths": {
            "/catalogs/{catalog}/api/v1/all": _path("All", "Every blob of a catalog.", ranges, partial),
            "/catalogs/{catalog}/api/v1/metas": _path("Metas", "The blobs that match, if any.", filters, unknown),
        },
    }


def _path(name: str, summary: str, parameters: list[Object], responses: Object) -> Object:
    responses = responses | {
        "200": _blobs("One blob a line, in gzip if the client accepts it."),
        "304": {"description": "The catalog has not changed."},
        "404": {"description": "No catalog of that name is served."},
        "412": {"description": "If-Match or If-Unmodified-Since does not hold."},
        "503": {"description": "This replica is still fetching the catalog. Retry-After says when to try again."},
    }
    operation = {"summary": summary, "responses": dict(sorted(responses.items()))}
    return {
        "parameters": [
            _parameter("catalog", "path", "The name of the ClusterCatalog.") | {"required": True},
            *parameters,
            _parameter("If-None-Match", "header", "The ETag of an earlier response."),
            _parameter("If-Modified-Since", "header", "The Last-Modified of an earlier response."),
        ],
        **{method: {"operationId": f"{method}{name}", **operation} for method in ("get", "head")},
    }


def _parameter(name: str, place: str, description: str) -> Object:
    return {"name": name, "in": place, "description": description, "schema": _TEXT}


def _blobs(description: str) -> Object:
    headers = {
        "ETag": {"description": "The digest of the snapshot.", "schema": _TEXT},
        "Last-Modified": {"description": "When the snapshot was published.", "schema": _TEXT},
    }
    return {"description": description, "headers": headers, "content": {"application/jsonl": {"schema": _TEXT}}}
