"""Takes a request's body from bytes to the log, without keeping other requests waiting."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from time import perf_counter, time_ns
from typing import Any, TypeVar

from gateway.admission import Admission, Source, rejected
from gateway.config.load import Setup
from gateway.config.routing import Router
from gateway.events.body import (
    BadBody,
    check_request_size,
    find_write_key,
    parse_carefully,
    parse_quickly,
)
from gateway.events.record import Record
from gateway.events.repair import Steps
from gateway.ingest.bodies import overloaded
from gateway.ingest.replies import Refusal
from gateway.store.blocks import Request, Route
from gateway.store.log import Log
from gateway.store.retention import Retention

T = TypeVar("T")

_TURN_SECONDS = 0.004  # a request that has run for this long lets the others go first
_SLICE_BYTES = 1 << 20  # a long request is stored in parts, since annotations can multiply it
_MAX_HELD_BYTES = 64 << 20  # in bodies that are being worked on or wait for their commit


@dataclass(frozen=True, slots=True)
class Entrance:
    """What a write key opens."""

    source: Source
    route: Route
    enabled: bool


@dataclass(frozen=True, slots=True)
class Call:
    """What a route says about the events that it is sent."""

    kind: str | None = None  # None: a batch, whose events name their own types
    device_clock: bool = False


class Intake:
    def __init__(self, store: Log, retention: Retention) -> None:
        self._log, self._retention = store, retention
        self._entrances: dict[str, Entrance] = {}
        self._held_bytes = self._request_id = 0
        self.closing = False

    def configure(self, setup: Setup) -> None:
        entrances, config = {}, setup.config
        for name, given in config.sources.items():
            router = Router({d: config.destinations[d] for d in given.destinations})
            source = Source(name, setup.validators.get(name), given.settings, router)
            entrances[given.write_key] = Entrance(source, Route(name, router.names), given.enabled)
        self._entrances = entrances

    def why_not_ready(self) -> str:
        if self.closing:
            return "shutting down"
        if self._log.failure:
            return f"storage is failing: {self._log.failure}"
        return "the disk is full" if self._retention.full else ""

    def find(self, write_key: Any) -> Entrance:
        if type(write_key) is str and (entrance := self._entrances.get(write_key)):
            return entrance
        if write_key is None:
            fix = "send it as the Basic user name, as ?writeKey=, or as the body's writeKey"
            raise Refusal(401, "missing_write_key", f"invalid write key: there is none; {fix}")
        raise Refusal(401, "invalid_write_key", "invalid write key")

    def enter(self, write_key: Any) -> Entrance:
        """The entrance for this key, if its events can be taken now."""
        entrance = self.find(write_key)
        if not entrance.enabled:
            raise Refusal(404, "source_disabled", "source is disabled")
        if self._retention.holds(entrance.route.source):
            raise Refusal(503, "disk_full", "the disk is full of events that wait for delivery")
        return entrance

    async def take(
        self, body: bytes, entrance: Entrance | None, call: Call, ip: str, repairs: Counter[str]
    ) -> None:
        """Returns once the events are on disk. Without an `entrance`, the key is in the body."""
        if self.closing:
            raise Refusal(503, "shutting_down", "the gateway is shutting down")
        if self._held_bytes + len(body) > _MAX_HELD_BYTES * (1 if len(body) > _SLICE_BYTES else 2):
            raise overloaded()
        self._held_bytes += len(body)
        now = self._log.clock()
        request_id = self._request_id = max(self._request_id + 1, time_ns() // 1000)
        try:
            try:
                batch = call.kind is None
                parcel = parse_quickly(body, batch) or await _in_turns(
                    parse_carefully(body, batch, repairs)
                )
                if batch:
                    check_request_size(parcel, len(body))
            except BadBody as error:
                if error.too_large:
                    raise Refusal(413, error.code, error.message) from None
                await self._keep_unusable(body, entrance, error, Request(request_id, now, "", 1))
                raise Refusal(400, error.code, error.message) from None
            entrance = entrance or self.enter(parcel.write_key)
            source = entrance.source
            admit = Admission(source, parcel, now, ip, repairs, call.kind, call.device_clock).admit
            records: list[Record] = []
            size, turn_ends, last = 0, perf_counter() + _TURN_SECONDS, len(parcel.events) - 1
            for index in range(last + 1):
                records.append(record := admit(index))
                size += len(record.payload) + len(record.violations) + 100
                if size > _SLICE_BYTES or index == last:
                    request = Request(request_id, now, source.plan_id, len(records))
                    if repairs:
                        self._log.count_with_arrivals("repair", source.name, repairs)
                        repairs.clear()
                    if not await self._log.append(entrance.route, request, records, size):
                        raise _cannot_store()
                    records, size, turn_ends = [], 0, perf_counter() + _TURN_SECONDS
                elif perf_counter() > turn_ends:
                    await asyncio.sleep(0)
                    turn_ends = perf_counter() + _TURN_SECONDS
        finally:
            self._held_bytes -= len(body)

    async def _keep_unusable(
        self, body: bytes, entrance: Entrance | None, error: BadBody, request: Request
    ) -> None:
        """Quarantine a body that cannot be parsed, if it came with a good key."""
        if entrance is None and (key := find_write_key(body)) in self._entrances:
            entrance = self.enter(key)
        if entrance is not None:
            record = rejected(body, error.code, error.message)
            if not await self._log.append(entrance.route, request, [record], len(body)):
                raise _cannot_store()


def _cannot_store() -> Refusal:
    return Refusal(503, "storage_failed", "the events could not be stored; send them again")


async def _in_turns(steps: Steps[T]) -> T:
    turn_ends = perf_counter() + _TURN_SECONDS
    try:
        while True:
            next(steps)
            if perf_counter() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = perf_counter() + _TURN_SECONDS
    except StopIteration as done:
        result: T = done.value
        return result
