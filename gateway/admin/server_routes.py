"""Routes about the server itself: the ledger, metrics, alerts, backups, the config and tokens."""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway import offload
from gateway.admin.api import Api, Call, File, Page, Paging, attachment, page
from gateway.alerts.conditions import Alert
from gateway.catalog import model, tokens
from gateway.store import backup

api = Api()


class NewToken(model.Shape, frozen=True, kw_only=True):
    name: model.Name
    role: model.Role


class TokenView(NewToken, frozen=True, kw_only=True, omit_defaults=True):
    created_by: str
    created_at: str
    token: str = ""  # only in the reply that creates it


@api.route("GET /v2/ledger", "viewer", "What became of every event", model.Json, locks=False)
async def _ledger(call: Call) -> model.Json:
    return await call.services.reporter.ledger()


@api.route("GET /metrics", "viewer", "Prometheus metrics", File, locks=False)
async def _metrics(call: Call) -> File:
    text = call.services.metrics.render(await call.services.reporter.ledger())
    return File(text, CONTENT_TYPE_PLAIN_0_0_4)


@api.route("GET /v2/alerts", "viewer", "The alerts that hold now", list[Alert], locks=False)
async def _alerts(call: Call) -> list[Alert]:
    return call.services.alerter.active


@api.route("POST /v2/alerts/test", "admin", "Send each channel a message", dict[str, str])
async def _test_alerts(call: Call) -> dict[str, str]:
    return await call.services.alerter.test()


@api.route("POST /v2/config/apply", "admin", "Reload the config file, and let it win over edits")
async def _apply(call: Call) -> None:
    await call.services.apply_config()


@api.route("GET /v2/backup", "admin", "All the databases, as a tar file", File, locks=False)
async def _backup(call: Call) -> File:
    pieces = offload.stream(backup.archive, Path(call.config.data_dir))
    first = await anext(pieces)  # a refusal comes now, while it can still be the answer
    # However the request ends, the child must not live on with its copies.
    if request := asyncio.current_task():
        request.add_done_callback(lambda _: asyncio.ensure_future(pieces.aclose()))

    async def body() -> AsyncGenerator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return File(body(), "application/x-tar", attachment("gateway-backup.tar"))


def _token(token: model.Token, secret: str = "") -> TokenView:
    about = {"created_by": token.created_by, "created_at": token.created_at, "token": secret}
    return TokenView(name=token.id, role=token.role, **about)


@api.route("GET /v2/tokens", "admin", "List tokens", Page[TokenView], query=Paging)
async def _tokens(call: Call) -> Page[TokenView]:
    return page(list(call.catalog.tokens), call.query, _token)


@api.route("POST /v2/tokens", "admin", "Create a token", TokenView, body=NewToken)
async def _create_token(call: Call) -> TokenView:
    async with call.catalog.edit(call.actor) as edit:
        return _token(*tokens.create(edit, call.body.name, call.body.role))


@api.route("DELETE /v2/tokens/{name}", "admin", "Revoke a token")
async def _revoke_token(call: Call) -> None:
    async with call.catalog.edit(call.actor) as edit:
        tokens.revoke(edit, call.path["name"])
