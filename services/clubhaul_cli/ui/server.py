"""HTTP on loopback.

A token keeps out the machine's other users. Checking the Host header keeps out a web page whose name was made to
resolve here.
"""

import asyncio
import re
import secrets
import signal
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from markupsafe import Markup

from clubhaul.api.names import CONTEXT
from clubhaul.audit.verify import Criteria
from clubhaul.documents.times import show_time
from clubhaul.errors import InputError
from clubhaul.runtime import http
from clubhaul_cli.arguments import Archives
from clubhaul_cli.output import note, say
from clubhaul_cli.ui import catalog_views, fleet, views
from clubhaul_cli.ui.catalogs import SVG
from clubhaul_cli.ui.reader import FAILURES, message_of
from clubhaul_cli.ui.rendering import Shell, render
from clubhaul_cli.ui.site import BadTimeError, Site, open_site

# Any port, so that the page also works at the other end of an SSH tunnel.
_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_POLICY = "Content-Security-Policy"
_HEADERS = {
    _POLICY: "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
# An icon is a catalog's content. Opened on its own, an SVG must run nothing and have no origin.
_ICON_HEADERS = {
    _POLICY: "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Content-Disposition": "attachment",
    "Cache-Control": "private, max-age=300",
}
_FILES = {"style.css": "text/css", "page.js": "text/javascript", "favicon.svg": SVG}
_REFRESH_SECONDS = 5
# Each update of it asks every cluster.
_FLEET_SECONDS = 30


async def serve_page(
    port: int, export: Path | None, archives: Archives, keys: Sequence[Path], head: str | None, accept: list[str] | None
) -> None:
    """Until told to stop."""
    sources = [*_options("--from", [export]), *_options("--archive", archives or ())]
    criteria = [*_options("--key", keys), *_options("--head", [head]), *_options("--accept", accept or ())]
    async with open_site(export, archives, Criteria.read(keys, head, accept), Shell("", sources, criteria)) as site:
        if (found := site.reader.verification) and found.faults:
            note(f"warning: {found.summary[0]} The page says more.")
        source = "this cluster"
        if export:
            origin = site.reader.origin
            source = f"{export.name}, {'signed' if origin.checkpoint else 'said to be from'} {show_time(origin.time)}"
        stop, token = asyncio.Event(), secrets.token_urlsafe()
        async with http.serving(
            _application(site, source, token), http.bind("127.0.0.1", port, setting="--port")
        ) as bound:
            say(f"http://127.0.0.1:{bound}/?token={token}")
            note("Press Ctrl-C to stop.")
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            await stop.wait()


def _options(name: str, values: Sequence[object]) -> list[str]:
    return [word for value in values if value for word in (name, str(value))]


def _application(first: Site, source: str, token: str) -> web.Application:
    def page(tab: str, view: Callable[[Site, web.Request], Awaitable[Markup]], title: str = "") -> Handler:
        async def handle(request: web.Request) -> web.Response:
            site, now, starting = first.visit(""), show_time(datetime.now(UTC)), first.reader.starting
            try:
                site = first.visit(request.query.get("context", ""))
                status, content = 200, await view(site, request)
            except FAILURES as error:
                status = 400 if isinstance(error, BadTimeError) else 404 if isinstance(error, InputError) else 503
                content = render(
                    "error.html", message=message_of(error), at=request.query["at"] if status == 400 else ""
                )
            text = views.frame(
                site.reader,
                content,
                title=request.match_info.get("name", title or tab),
                tab=tab,
                source=f"{CONTEXT.get() or source}, read at {now}" if site.live else source,
                refresh=(_FLEET_SECONDS if tab == "Fleet" else _REFRESH_SECONDS) * (bool(site.live) or starting),
            )
            return web.Response(text=text, status=status, content_type="text/html")

        return handle

    async def nowhere(site: Site, request: web.Request) -> Markup:
        await site.reader.refresh()
        raise InputError(f"There is no page at {request.path[:200]}. Check the address.")

    async def without_slash(request: web.Request) -> web.Response:
        # One slash begins it, since two would name another host.
        path = quote(request.path.strip("/"))
        return web.Response(status=308, headers={"Location": f"/{path}?{request.rel_url.raw_query_string}".rstrip("?")})

    async def icon(request: web.Request) -> web.Response:
        try:
            site = first.visit(request.query.get("context", ""))
        except InputError as error:
            return web.Response(status=404, text=str(error))
        found = await site.packages.icon(request.match_info["snapshot"], request.match_info["name"])
        return web.Response(body=found.data, content_type=found.media_type, headers=_ICON_HEADERS)

    async def file(request: web.Request) -> web.Response:
        name = request.path.removeprefix("/")
        return web.Response(text=(files("clubhaul_cli.ui") / name).read_text("utf-8"), content_type=_FILES[name])

    name = "{name:[^/]{1,253}}"
    routes = {
        "/": page("Today", lambda s, r: views.today(s, _at(r))),
        f"/extensions/{name}": page("Today", lambda s, r: views.extension(s, r.match_info["name"], _at(r))),
        "/decisions/{id}": page("History", lambda s, r: views.decision(s, r.match_info["id"], _at(r)), "Decision"),
        "/events/{number}": page("History", lambda s, r: views.event(s, r.match_info["number"], _at(r)), "Event"),
        "/history": page("History", lambda s, r: views.history(s, r.query)),
        "/verification": page("History", lambda s, r: views.verification(s), "Verification"),
        "/catalog": page("Catalog", lambda s, r: catalog_views.catalog(s, r.query)),
        f"/catalog/{{catalog}}/{name}": page(
            "Catalog", lambda s, r: catalog_views.package(s, r.match_info["catalog"], r.match_info["name"], r.query)
        ),
        "/fleet": page("Fleet", lambda s, r: fleet.fleet(s)),
        f"/icons/{{snapshot:sha256:[0-9a-f]{{64}}}}/{name}": icon,
        **{f"/{own}": file for own in _FILES},
        "/{rest:.+}/": without_slash,
        "/{rest:(?s:.*)}": page("", nowhere, "Not found"),
    }
    app = web.Application(middlewares=[_guard, _login(token)])
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    app.on_response_prepare.append(_add_headers)
    return app


def _at(request: web.Request) -> str:
    return request.query.get("at", "")


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if _HOST.fullmatch(request.headers.get("Host", "")):
        return await handler(request)
    return web.Response(status=403, text="Open this page as 127.0.0.1 or localhost.\n")


def _login(token: str) -> Middleware:
    """The printed address has the token, and a cookie carries it from there."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # All ports of a host share their cookies, and several pages may be open.
        cookie = f"clubhaul-{request.url.port}"
        given = (request.query.get("token", ""), request.cookies.get(cookie, ""))
        if not any(each.isascii() and secrets.compare_digest(each, token) for each in given):
            return web.Response(status=403, text="Open the address that clubhaul ui printed, with its token.\n")
        response = await handler(request)
        response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response

    return check


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for header, value in _HEADERS.items():
        response.headers.setdefault(header, value)
