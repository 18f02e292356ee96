"""The admin listener's routes. Every one needs the token."""

import hmac

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway.admin.metrics import Metrics
from gateway.admin.status import Reporter
from gateway.documents.problems import choose_from
from gateway.store.database import StorageError

_TOKEN = web.AppKey("token", bytes)
_REPORTER = web.AppKey("reporter", Reporter)
_METRICS = web.AppKey("metrics", Metrics)

routes = web.RouteTableDef()


def make_app(token: str, reporter: Reporter) -> web.Application:
    app = web.Application(middlewares=[_guard])
    app[_TOKEN], app[_REPORTER], app[_METRICS] = token.encode(), reporter, Metrics(reporter.store)
    app.add_routes(routes)
    return app


def _error(status: int, code: str, message: str) -> web.Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return web.json_response({"code": code, "message": message}, status=status, headers=headers)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    offered = token.strip().encode(errors="replace")
    if scheme.lower() != "bearer" or not hmac.compare_digest(offered, request.app[_TOKEN]):
        return _error(401, "unauthorized", 'send the admin token as "Authorization: Bearer TOKEN"')
    try:
        return await handler(request)
    except web.HTTPClientError as error:
        return _error(error.status, error.reason.lower().replace(" ", "_"), error.reason)
    except StorageError as error:
        return _error(503, "storage_failed", f"storage is failing: {error}")


@routes.get("/v2/ledger")
async def _ledger(request: web.Request) -> web.Response:
    return web.json_response(await request.app[_REPORTER].ledger())


@routes.get("/metrics")
async def _metrics(request: web.Request) -> web.Response:
    body = request.app[_METRICS].render(await request.app[_REPORTER].ledger())
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


@routes.post("/v2/destinations/{name}/discard")
async def _discard(request: web.Request) -> web.Response:
    dispatcher, name = request.app[_REPORTER].dispatcher, request.match_info["name"]
    if name not in (names := dispatcher.names()):
        hint = choose_from(name, names) if names else "there are none"
        return _error(404, "not_found", f'unknown destination "{name}"; {hint}')
    return web.json_response({"discarded": await dispatcher.discard(name)})
