"""What all the pages of one source share."""

from typing import Any

from aiohttp import web

from gateway.console.visit import Visit


async def ask(visit: Visit, call: str, /, **options: Any) -> Any:
    """Calls the API about this page's source. `call` is like "GET /metrics", or just "GET"."""
    method, _, path = call.partition(" ")
    return await visit.api(
        f"{method} /v2/sources/{{name}}{path}", name=visit.get("source"), **options
    )


async def show(visit: Visit, template: str, /, **values: Any) -> web.Response:
    return visit.render(f"source/{template}.html", source=await ask(visit, "GET"), **values)


def given(visit: Visit, *keys: str) -> dict[str, str]:
    return {key: visit.get(key) for key in keys}


def expected(visit: Visit) -> int:
    """The revision that the form was made from. One that has none is stale."""
    text = visit.text("expected")
    return int(text) if text.isdecimal() and len(text) < 19 else -1
