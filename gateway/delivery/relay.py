"""Passes events on to RudderStack, Segment or another gateway, as an SDK would send them."""

import base64
from dataclasses import dataclass

from yarl import URL

from gateway.config.model import RelayConfig
from gateway.delivery.destination import Answer, Batch, Checked, Refused
from gateway.delivery.http import EMPTY_BATCH, Poster, batch_body, judge_empty_batch
from gateway.delivery.rewrite import for_upstream
from gateway.events.limits import MAX_EVENT_BYTES, MAX_REQUEST_BYTES, MAX_REQUEST_EVENTS
from gateway.events.record import split_lines

_ADDED_BYTES = 80  # the most that `for_upstream` and a comma add to an event


@dataclass(frozen=True)
class Limits:
    event_bytes: int
    batch_bytes: int
    batch_events: int


LIMITS = {
    "segment": Limits(32_000, 500_000, 2500),
    "rudderstack": Limits(4_000_000, 4_000_000, MAX_REQUEST_EVENTS),
    "gateway": Limits(MAX_EVENT_BYTES, MAX_REQUEST_BYTES, MAX_REQUEST_EVENTS),
}


def batch_limits(config: RelayConfig) -> tuple[int, int]:
    """The most events, and bytes of stored payload, that a batch for this upstream may hold."""
    limits = LIMITS[config.vendor]
    events = min(config.batch_size, limits.batch_events, limits.batch_bytes // _ADDED_BYTES // 4)
    return events, int(min(config.batch_bytes, limits.batch_bytes - (events + 1) * _ADDED_BYTES))


class Relay:
    def __init__(self, config: RelayConfig) -> None:
        self._config, self._poster = config, Poster(config)
        url = URL(config.url)
        path = url.path.rstrip("/").removesuffix("/batch").removesuffix("/v1") + "/v1/batch"
        self._url = str(url.with_path(path, keep_query=True))

    async def send(self, batch: Batch) -> Answer:
        # Segment corrects every `timestamp` by `sentAt`, and ours is corrected already.
        keep_sent_at = self._config.vendor != "segment"
        payloads = [for_upstream(payload, keep_sent_at) for payload in split_lines(batch.lines())]
        # An upstream may answer 200 and drop an oversized event, so it is never offered one.
        if max(map(len, payloads)) > (limit := LIMITS[self._config.vendor].event_bytes):
            return Refused(f"over {self._config.vendor}'s limit of {limit:,} bytes", certain=True)
        return await self._post(batch.sources[0], batch_body(payloads))

    async def check(self) -> Checked:
        checked = Checked(True, "not tried, since no source sends to it")
        for source in self._config.write_keys:
            checked = judge_empty_batch(await self._post(source, EMPTY_BATCH))
            if not checked.ok:
                return Checked(False, f'{checked.detail}, with the key of "{source}"')
        return checked

    async def _post(self, source: str, body: bytes) -> Answer:
        credentials = base64.b64encode(f"{self._config.write_keys[source]}:".encode()).decode()
        headers = {"Authorization": f"Basic {credentials}"}
        return await self._poster.post(self._url, body, headers)

    async def close(self) -> None:
        await self._poster.close()
