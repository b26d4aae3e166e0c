"""HTTP on loopback.

A token keeps out the machine's other users. Checking the Host header keeps out a web page whose name was made to
resolve here.
"""

import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from clubhaul.documents.times import show_time
from clubhaul.errors import InputError
from clubhaul.runtime import http
from clubhaul_cli.ui.catalogs import SVG
from clubhaul_cli.ui.history_pages import history_warnings, seal
from clubhaul_cli.ui.markup import Child
from clubhaul_cli.ui.pages import frame, trouble_page
from clubhaul_cli.ui.reader import FAILURES, trouble_of
from clubhaul_cli.ui.views import Site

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


@asynccontextmanager
async def serving(views: Site, source: str, port: int, *, live: bool) -> AsyncIterator[str]:
    """Yields the address of the first page."""

    def page(tab: str, view: Callable[[web.Request], Awaitable[Child]], title: str = "") -> Handler:
        async def handle(request: web.Request) -> web.Response:
            read = f"{source}, read at {show_time(datetime.now(UTC))}" if live else source
            try:
                status, body = 200, await view(request)
            except FAILURES as error:
                status, body = 404 if isinstance(error, InputError) else 503, trouble_page(trouble_of(error))
            text = frame(
                request.match_info.get("name", title or tab),
                read,
                [history_warnings(views.reader), body],
                tab=tab,
                seal=seal(views.reader),
                refresh=live * (_FLEET_SECONDS if tab == "Fleet" else _REFRESH_SECONDS),
            )
            return web.Response(text=text, status=status, content_type="text/html")

        return handle

    async def nowhere(request: web.Request) -> Child:
        await views.reader.refresh()
        raise InputError(f"There is no page at {request.path[:200]}. Check the address.")

    async def icon(request: web.Request) -> web.Response:
        found = await views.shelf.icon(request.match_info["snapshot"], request.match_info["name"])
        return web.Response(body=found.data, content_type=found.media_type, headers=_ICON_HEADERS)

    async def file(request: web.Request) -> web.Response:
        name = request.path.removeprefix("/")
        return web.Response(text=(files("clubhaul_cli.ui") / name).read_text("utf-8"), content_type=_FILES[name])

    name = "{name:[^/]{1,253}}"
    routes = {
        "/": page("Today", lambda r: views.overview(r.query.get("at", ""))),
        f"/extensions/{name}": page("Today", lambda r: views.extension(r.match_info["name"])),
        "/decisions/{id}": page("History", lambda r: views.decision(r.match_info["id"]), "Decision"),
        "/history": page("History", lambda r: views.history(r.query)),
        "/verification": page("History", lambda r: views.verification(), "Verification"),
        "/catalog": page("Catalog", lambda r: views.catalog(r.query)),
        f"/catalog/{{catalog}}/{name}": page(
            "Catalog", lambda r: views.package(r.match_info["catalog"], r.match_info["name"], r.query)
        ),
        "/fleet": page("Fleet", lambda r: views.fleet()),
        f"/icons/{{snapshot:sha256:[0-9a-f]{{64}}}}/{name}": icon,
        **{f"/{own}": file for own in _FILES},
        "/{rest:(?s:.*)}": page("", nowhere, "Not found"),
    }
    app, token = web.Application(), secrets.token_urlsafe()
    app.middlewares.extend([_guard, _login(token)])
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    app.on_response_prepare.append(_add_headers)
    async with http.serving(app, http.bind("127.0.0.1", port, setting="--port")) as bound:
        yield f"http://127.0.0.1:{bound}/?token={token}"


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
