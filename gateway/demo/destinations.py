"""Stand-ins for the shop's tools: one that works, one that is picky and one that is slow."""

import asyncio
from collections.abc import Callable

from aiohttp import web

from gateway.demo.traffic import MINUTE
from gateway.events.times import format_time

_LAG = 6 * MINUTE


def make_app(clock: Callable[[], int]) -> web.Application:
    async def analytics(request: web.Request) -> web.Response:
        await request.read()
        return web.Response()

    async def marketing(request: web.Request) -> web.Response:
        events = (await request.json())["batch"]
        traits = [event["traits"] for event in events if isinstance(event.get("traits"), dict)]
        is_usable = all("@" in str(some.get("email", "@")) for some in traits)
        return web.Response(status=200 if is_usable else 422)

    async def warehouse(request: web.Request) -> web.Response:
        received = (await request.json())["batch"][0]["receivedAt"]
        while received > format_time(clock() - _LAG):
            await asyncio.sleep(0.05)
        return web.Response()

    app = web.Application(client_max_size=1 << 22)
    app.add_routes(
        web.post(f"/{tool.__name__}", tool) for tool in (analytics, marketing, warehouse)
    )
    return app
