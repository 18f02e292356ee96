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
from gateway.catalog.model import ROLES, Role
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
SERVICES = web.AppKey("services", Services)
UNGUARDED = web.AppKey("unguarded", set[Any])  # resources that check for themselves
_FIRST_TOKEN = web.AppKey("first_token", str)
_HOLDER = web.RequestKey("holder", tuple)
STATUSES = {
    errors.Invalid: (400, "invalid"),
    errors.Forbidden: (403, "forbidden"),
    errors.Missing: (404, "not_found"),
    errors.Conflict: (409, "conflict"),
    errors.Stale: (412, "stale"),
}


def make_app(first_token: str, services: Services) -> web.Application:
    app = web.Application(middlewares=[_guard], client_max_size=MAX_BYTES)
    app[_FIRST_TOKEN], app[SERVICES] = tokens.digest(first_token), services
    app[UNGUARDED] = set()
    openapi.describe(OPERATIONS)
    for operation in OPERATIONS:
        path = operation.path.replace("}", ":[^/]+}")  # names may hold braces
        app.router.add_route(operation.method, path, _endpoint(operation))
    return app


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def holder_of(app: web.Application, digest: str) -> tuple[str, Role] | None:
    """The name and role of the token with this digest."""
    if hmac.compare_digest(digest, app[_FIRST_TOKEN]):
        return tokens.FIRST, "admin"
    token = app[SERVICES].catalog.tokens.by_key.get(digest)
    return (token.id, token.role) if token else None


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.match_info.route.resource in request.app[UNGUARDED]:
        return await handler(request)
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    digest = tokens.digest(secret.strip()) if scheme.lower() == "bearer" else ""
    if (holder := holder_of(request.app, digest)) is None:
        error = Error("unauthorized", 'send an admin token as "Authorization: Bearer TOKEN"')
        return _json(error, 401, {"WWW-Authenticate": "Bearer"})
    request[_HOLDER] = holder
    try:
        return await handler(request)
    except errors.Refused as refusal:
        status, code = STATUSES[type(refusal)]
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


def _check_role(operation: Operation, actor: str, role: Role) -> None:
    if ROLES.index(role) < ROLES.index(operation.role):
        needs = f"this needs the role {operation.role}"
        raise errors.Forbidden(f'{needs}, and the token "{actor}" is a {role}')


async def perform(operation: Operation, call: Call) -> Any:
    """For the API and the console alike. The call's body is still plain JSON."""
    _check_role(operation, call.actor, call.role)
    if operation.body not in (None, bytes, *_READ_AS_FILES):
        try:
            call.body = msgspec.convert(call.body, operation.body)
        except DECODE_ERRORS as error:
            raise errors.Invalid(f"the body is wrong: {error}") from None
    if operation.method == "GET" and operation.locks:
        async with call.catalog.lock:
            return await operation.handler(call)
    return await operation.handler(call)


def file_response(file: File) -> web.Response:
    return web.Response(body=file.body, headers=file.headers | {"Content-Type": file.content_type})


def _endpoint(operation: Operation) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(request: web.Request) -> web.Response:
        actor, role = request[_HOLDER]
        _check_role(operation, actor, role)  # before a body is read
        query, body = _query(request, operation.query), await _body(request, operation.body)
        services = request.app[SERVICES]
        call = Call(services, actor, role, request.match_info, query, body, _expected(request))
        if isinstance(result := await perform(operation, call), File):
            response = file_response(result)
        else:
            response = web.Response(status=204) if operation.result is None else _json(result)
        if call.revision is not None:
            response.headers["ETag"] = f'"{call.revision}"'
        return response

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
        return value
    except RecursionError:
        raise errors.Invalid(f"the body is nested over {_MAX_JSON_DEPTH} levels deep") from None
    except DECODE_ERRORS as error:
        raise errors.Invalid(f"the body is wrong: {error}") from None
