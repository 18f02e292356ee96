"""The admin listener: checks the token and role, decodes, calls the handler, and words errors."""

import hmac
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from gateway import errors
from gateway.admin import (
    audit_routes,
    entity_routes,
    entry_routes,
    job_routes,
    openapi,
    plan_routes,
    recovery_routes,
    server_routes,
    source_routes,
    tracker_routes,
)
from gateway.admin.api import Call, Error, File, Operation, Services
from gateway.catalog import tokens
from gateway.catalog.model import ROLES
from gateway.config.trackers import Tracker
from gateway.documents.document import MAX_BYTES
from gateway.documents.problems import Unusable
from gateway.events.codec import DECODE_ERRORS
from gateway.events.envelope import too_deep
from gateway.store.database import StorageError

OPERATIONS = [
    operation
    for module in (
        entry_routes,
        plan_routes,
        source_routes,
        tracker_routes,
        entity_routes,
        audit_routes,
        job_routes,
        recovery_routes,
        server_routes,
        openapi,
    )
    for operation in module.api.operations
]

_MAX_JSON_BYTES = 10 << 20
_MAX_JSON_DEPTH = 120
_READ_AS_FILES = (Tracker,)  # by their handlers, which list every problem rather than the first
_SERVICES = web.AppKey("services", Services)
_FIRST_TOKEN = web.AppKey("first_token", str)
_HOLDER = web.RequestKey("holder", tuple)
_STATUSES = {
    errors.Invalid: (400, "invalid"),
    errors.Missing: (404, "not_found"),
    errors.Conflict: (409, "conflict"),
    errors.Stale: (412, "stale"),
}


def make_app(first_token: str, services: Services) -> web.Application:
    app = web.Application(middlewares=[_guard], client_max_size=MAX_BYTES)
    app[_FIRST_TOKEN], app[_SERVICES] = tokens.digest(first_token), services
    openapi.describe(OPERATIONS)
    for operation in OPERATIONS:
        path = operation.path.replace("}", ":[^/]+}")  # names may hold braces
        app.router.add_route(operation.method, path, _endpoint(operation))
    return app


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def _holder(request: web.Request) -> tuple[str, str] | None:
    """The name and role of the request's token."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    digest = tokens.digest(secret.strip()) if scheme.lower() == "bearer" else ""
    if hmac.compare_digest(digest, request.app[_FIRST_TOKEN]):
        return tokens.FIRST, "admin"
    token = request.app[_SERVICES].catalog.tokens.by_key.get(digest)
    return (token.id, token.role) if token else None


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if (holder := _holder(request)) is None:
        error = Error("unauthorized", 'send an admin token as "Authorization: Bearer TOKEN"')
        return _json(error, 401, {"WWW-Authenticate": "Bearer"})
    request[_HOLDER] = holder
    try:
        return await handler(request)
    except errors.Refused as refusal:
        status, code = _STATUSES[type(refusal)]
        return _json(Error(code, _sendable(refusal)), status)
    except Unusable as unusable:
        problems = tuple(map(msgspec.structs.asdict, unusable.problems))
        return _json(Error("unusable_file", _sendable(unusable), problems), 400)
    except web.HTTPClientError as failure:
        allowed = {"Allow": failure.headers["Allow"]} if "Allow" in failure.headers else None
        error = Error(failure.reason.lower().replace(" ", "_"), failure.text or failure.reason)
        return _json(error, failure.status, allowed)
    except (web.RequestPayloadError, ConnectionError):
        return _json(Error("invalid", "the body was cut short, or is badly compressed"), 400)
    except StorageError as failure:
        return _json(Error("storage_failed", f"storage is failing: {failure}"), 503)


def _sendable(error: Exception) -> str:
    return str(error).encode(errors="replace").decode()


def _endpoint(operation: Operation) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(request: web.Request) -> web.Response:
        actor, role = request[_HOLDER]
        if ROLES.index(role) < ROLES.index(operation.role):
            message = f'this needs the role {operation.role}, and the token "{actor}" is a {role}'
            return _json(Error("forbidden", message), 403)
        query, body = _query(request, operation.query), await _body(request, operation.body)
        services = request.app[_SERVICES]
        call = Call(services, actor, role, request.match_info, query, body, _expected(request))
        if operation.method == "GET" and operation.locks:
            async with services.catalog.lock:
                result = await operation.handler(call)
        else:
            result = await operation.handler(call)
        headers = {} if call.revision is None else {"ETag": f'"{call.revision}"'}
        if isinstance(result, File):
            headers |= result.headers | {"Content-Type": result.content_type}
            return web.Response(body=result.body, headers=headers)
        return web.Response(status=204) if operation.result is None else _json(result, 200, headers)

    return answer


def _expected(request: web.Request) -> int | None:
    tag = request.headers.get("If-Match", "*").strip().removeprefix("W/").strip('"')
    if tag == "*":
        return None
    if not (tag.isascii() and tag.isdecimal() and len(tag) < 20):
        raise errors.Stale("If-Match does not hold an ETag of this gateway's")
    return int(tag)


def _query(request: web.Request, shape: Any) -> Any:
    try:
        return shape and msgspec.convert(dict(request.query), shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise errors.Invalid(f"the query is wrong: {error}") from None


async def _body(request: web.Request, shape: Any) -> Any:
    if shape is None or shape is bytes:
        return shape and await request.read()
    try:
        value = msgspec.json.decode(await request.clone(client_max_size=_MAX_JSON_BYTES).read())
        if too_deep([value], _MAX_JSON_DEPTH):
            raise RecursionError
        return value if shape in _READ_AS_FILES else msgspec.convert(value, shape)
    except RecursionError:
        raise errors.Invalid(f"the body is nested over {_MAX_JSON_DEPTH} levels deep") from None
    except DECODE_ERRORS as error:
        raise errors.Invalid(f"the body is wrong: {error}") from None
