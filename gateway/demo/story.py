"""A week in the shop's life, played through the gateway's own routes, and then the present."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import aiohttp

from gateway.config.model import Config
from gateway.demo.traffic import DAY, HISTORY, HOUR, MINUTE, Traffic
from gateway.store.log import wall_clock

_NEW_EVENT = {
    "name": "Product Shared",
    "description": "A product's link was copied or sent.",
    "eventType": "track",
    "rules": {
        "type": "object",
        "properties": {
            "properties": {
                "type": "object",
                "properties": {"product_id": {"type": "string"}, "channel": {"type": "string"}},
                "required": ["product_id"],
            }
        },
    },
}


class Stopping(Exception):
    """The gateway is shutting down."""


class Clock:
    """Stands at a moment of the history until `moment` is None, and then tells the real time."""

    def __init__(self) -> None:
        self.present = wall_clock()
        self.moment: int | None = self.present - HISTORY

    def __call__(self) -> int:
        return self.moment or wall_clock()


@dataclass
class Story:
    http: aiohttp.ClientSession
    config: Config
    clock: Clock
    token: str

    def __post_init__(self) -> None:
        self._traffic = Traffic(self.clock.present)

    async def play_history(self) -> str:
        """Returns an admin's token for the visitor, since the first one may be a real secret."""
        analyst = await self._new_token("maya", "editor")
        for age in _ages():
            self.clock.moment = self.clock.present - age
            await self._send()
            if age < 2 * DAY:
                await self._let_deliver()
            if age == 3 * DAY:
                await self._ask("PATCH /v2/catalog/tracking-plans/Shop/events", _NEW_EVENT, analyst)
        self.clock.moment = None
        scope = {"source": "mobile-app", "since": "24h", "until": "now"}
        job = await self._ask("POST /v2/acceptance", scope, analyst)
        while not job["finishedAt"]:
            job = await self._ask(f"GET /v2/jobs/{job['id']}?wait=20")
        return await self._new_token("you", "admin")

    async def go_on_forever(self) -> None:
        while True:
            await self._send()
            await asyncio.sleep(0.5)

    async def _let_deliver(self) -> None:
        """Before the clock leaps on, or timelines would show deliveries that took hours."""
        while True:
            fates = (await self._ask("GET /v2/ledger"))["destinations"]
            if not fates["analytics"]["pending"] + fates["marketing"]["pending"]:
                return
            await asyncio.sleep(0.005)

    async def _new_token(self, name: str, role: str) -> str:
        return str((await self._ask("POST /v2/tokens", {"name": name, "role": role}))["token"])

    async def _send(self) -> None:
        url = f"{self.config.listen.local_url}/v1/batch"
        for source, events in self._traffic.until(self.clock()).items():
            body = {"writeKey": self.config.sources[source].write_key, "batch": events}
            await self._request("POST", url, json=body)

    async def _ask(self, call: str, body: object = None, token: str = "") -> Any:
        method, path = call.split()
        headers = {"Authorization": f"Bearer {token or self.token}"}
        url = self.config.admin_listen.local_url + path
        return await self._request(method, url, json=body, headers=headers)

    async def _request(self, method: str, url: str, **options: Any) -> Any:
        try:
            async with self.http.request(method, url, **options) as reply:
                if reply.status == 503:
                    raise Stopping
                reply.raise_for_status()
                return await reply.json() if reply.content_type == "application/json" else None
        except aiohttp.ClientConnectionError:
            raise Stopping from None


def _ages() -> Iterator[int]:
    """The moments at which the history is sent: closer together where charts are finer."""
    yield from range(HISTORY - HOUR, HOUR, -HOUR)
    yield from range(HOUR, -1, -2 * MINUTE)
