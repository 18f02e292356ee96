"""Puts the console on the admin listener: signing in, CSRF, security headers and error pages."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from aiohttp import web
from multidict import MultiMapping

from gateway import errors
from gateway.admin.app import SERVICES, STATUSES, UNGUARDED, holder_of
from gateway.catalog import tokens
from gateway.console import pages
from gateway.console.rendering import environment, url
from gateway.console.sessions import Sessions
from gateway.console.visit import PAGE_PATH, Route, Visit
from gateway.documents.problems import Unusable
from gateway.store.database import StorageError

ROUTES: list[Route] = [
    route
    for module in iter_modules(pages.__path__)
    for route in import_module(f"{pages.__name__}.{module.name}").pages.routes
]

_PAGES = {route.path: route for route in ROUTES if route.method == "GET"}
_SESSIONS = web.AppKey("sessions", Sessions)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_FIRST_TEMPLATES = ("base.html", "ui.html", "charts.html", "overview/overview.html")
_Endpoint = Callable[[web.Request], Awaitable[web.Response]]


def add_console(app: web.Application) -> None:
    app[_SESSIONS], router = Sessions(), app.router
    endpoints: list[tuple[str, str, _Endpoint]] = [
        ("GET", "/sign-in", _sign_in),
        ("POST", "/sign-in", _sign_in),
        *((route.method, route.path, partial(_answer, route)) for route in ROUTES),
    ]
    for method, path, endpoint in endpoints:
        app[UNGUARDED].add(router.add_route(method, path, partial(_secured, endpoint)).resource)
    app[UNGUARDED].add(router.add_static("/static", Path(__file__).with_name("static")))


@cache
def _prepare() -> None:
    """Compiling its templates would be most of the first visit, so it goes on during sign-in."""

    def compile_all() -> None:
        for name in _FIRST_TEMPLATES:
            environment().get_template(name)

    asyncio.get_running_loop().run_in_executor(None, compile_all)


async def _secured(endpoint: _Endpoint, request: web.Request) -> web.Response:
    (response := await endpoint(request)).headers.update(_HEADERS)
    return response


def _cookie(request: web.Request) -> str:
    """Browsers share cookies between ports, and two gateways may be on one host."""
    port = request.host.rpartition(":")[2]
    return f"gateway{port if port.isascii() and port.isdecimal() else ''}"


async def _posted(request: web.Request) -> MultiMapping[Any]:
    try:
        return await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="the form could not be read") from None


async def _sign_in(request: web.Request) -> web.Response:
    is_post = request.method == "POST"
    given = await _posted(request.clone(client_max_size=1 << 16)) if is_post else request.query
    digest, onward = (
        tokens.digest(str(given.get("token", "")).strip()),
        request.query.get("next", ""),
    )
    is_foreign = is_post and request.headers.get("Sec-Fetch-Site", "none") not in (
        "none",
        "same-origin",
    )
    if is_foreign or holder_of(request.app, digest) is None:
        is_wrong = "token" in given
        page = environment().get_template("sign_in.html").render(is_wrong=is_wrong, next=onward)
        _prepare()
        return web.Response(text=page, content_type="text/html", status=401 if is_wrong else 200)
    is_ours = onward.partition("?")[0] in _PAGES and onward.isascii() and onward.isprintable()
    response = web.Response(status=303, headers={"Location": onward if is_ours else "/"})
    is_secure = request.headers.get("X-Forwarded-Proto", request.scheme) == "https"
    id_ = request.app[_SESSIONS].open(digest)
    response.set_cookie(_cookie(request), id_, httponly=True, samesite="Lax", secure=is_secure)
    return response


async def _answer(route: Route, request: web.Request) -> web.Response:
    sessions, id_ = request.app[_SESSIONS], request.cookies.get(_cookie(request), "")
    session = sessions.find(id_)
    if session is None or (holder := holder_of(request.app, session.digest)) is None:
        onward = request.raw_path if route.method == "GET" and route.path != "/" else ""
        return web.Response(status=303, headers={"Location": url("/sign-in", next=onward)})
    visit = Visit(request, request.app[SERVICES], session, *holder)
    try:
        if not visit.can(route.role):
            raise errors.Forbidden(f"this needs the role {route.role}, and yours is {visit.role}")
        if route.method == "POST":
            visit.form = await _posted(request)
            if not hmac.compare_digest(
                visit.text("csrf").encode(errors="replace"), session.csrf.encode()
            ):
                raise errors.Forbidden("this form is from another session; load its page again")
            try:
                return await route.handler(visit)
            except (errors.Refused, Unusable, StorageError) as error:
                visit.error, request[PAGE_PATH], route = str(error), route.page, _PAGES[route.page]
        return await route.handler(visit)
    except errors.Refused as refusal:
        return _error_page(visit, STATUSES[type(refusal)][0], str(refusal))
    except Unusable as unusable:
        return _error_page(visit, 400, str(unusable))
    except web.HTTPClientError as failure:
        return _error_page(visit, failure.status, failure.text or failure.reason)
    except StorageError as failure:
        return _error_page(visit, 503, f"storage is failing: {failure}")


def _error_page(visit: Visit, status: int, message: str) -> web.Response:
    response = visit.render("error.html", status=status, message=message)
    response.set_status(status)
    return response
