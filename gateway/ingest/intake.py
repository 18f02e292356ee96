"""Takes a request's body from bytes to the log, without keeping other requests waiting."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product, repeat
from time import perf_counter
from typing import Any, TypeVar

from gateway.admission import Admission, Call
from gateway.config.model import Config
from gateway.config.routing import Router
from gateway.events.body import (
    BadBody,
    Parcel,
    check_request_size,
    find_write_key,
    parse_carefully,
    parse_quickly,
)
from gateway.events.record import Records, rejected
from gateway.events.repair import Repairs, Steps
from gateway.ingest.pool import Entry, Pool
from gateway.ingest.replies import Refusal, cannot_store, overloaded, rate_limited, shutting_down
from gateway.ingest.storage import Storage
from gateway.sources import Enforcement, Source
from gateway.store.blocks import Request, Route
from gateway.store.dedup import keys_of

T = TypeVar("T")

_TURN_SECONDS = 0.004
_SMALL_BYTES = 32 << 10  # a body up to this size is pooled, and does not queue for its turn
_SLICE_BYTES = 1 << 20  # a long request is stored in slices, since annotations can multiply it
_MAX_HELD_BYTES = 64 << 20  # in bodies that are being worked on or wait for their commit


@dataclass(frozen=True, slots=True)
class Entrance:
    """What a write key opens."""

    source: Source
    route: Route
    enabled: bool
    pools: dict[tuple[bool, bool], Pool]  # by a call's `is_batch` and `device_clock`


class Intake:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._limits = storage, storage.limits
        self._entrances: dict[str, Entrance] = {}
        self._held_bytes = 0
        self._turns = asyncio.Lock()
        self.closing = False

    def configure(self, config: Config, enforcements: Mapping[str, Enforcement]) -> None:
        """Swaps in a whole new snapshot. Requests that are under way finish with the old one."""
        entrances: dict[str, Entrance] = {}
        for name, given in config.sources.items():
            router = Router({d: config.destinations[d] for d in given.destinations})
            source = Source(name, enforcements[name], router)
            route = Route(name, router.names)
            store = partial(self._store_pooled, source, route)
            pools = {
                (is_batch, clock): Pool(is_batch, partial(store, Call(None, clock, is_batch)))
                for is_batch, clock in product((False, True), repeat=2)
            }
            entrance = Entrance(source, route, given.enabled, pools)
            entrances |= dict.fromkeys(given.write_keys, entrance)
        self._entrances = entrances
        self._limits.configure(config)

    def why_not_ready(self) -> str:
        if self.closing:
            return "shutting down"
        if self._storage.failure:
            return f"storage is failing: {self._storage.failure}"
        return "the disk is full" if self._storage.full else ""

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
        if self._storage.holds(entrance.route.source):
            raise Refusal(503, "disk_full", "the disk is full; send these again later")
        if seconds := self._limits.wait(entrance.route.source):
            raise rate_limited(seconds)
        return entrance

    def pool(
        self, body: bytes, key: str | None, call: Call, ip: str, settle: Callable[[bool], object]
    ) -> bool:
        """A quicker way than `take` for a small body. Returns whether `settle` will be called."""
        if len(body) > _SMALL_BYTES or self.closing:
            return False
        body_key = None if key else find_write_key(body)
        try:
            pools = self.enter(key or body_key).pools
        except Refusal:
            return False
        pools[call.is_batch, call.device_clock].add(Entry(body, call.kind, ip, body_key, settle))
        return True

    async def _store_pooled(
        self, source: Source, route: Route, call: Call, parcel: Parcel, ips: list[str]
    ) -> bool:
        now = self._storage.clock()
        return await self.store(
            route, Admission(source, parcel, call, now, iter(ips), defaultdict(int))
        )

    async def take(
        self, body: bytes, entrance: Entrance | None, call: Call, ip: str, repairs: Repairs
    ) -> bool:
        """Whether the events are on disk. Without an `entrance`, the key is in the body."""
        now = self.reserve(size := len(body))
        try:
            if size > _SMALL_BYTES:
                await self._turn()
            try:
                parcel = parse_quickly(body, call.is_batch) or await self.in_turns(
                    parse_carefully(body, call.is_batch, repairs)
                )
                if call.is_batch:
                    check_request_size(parcel, size)
            except BadBody as error:
                if not error.too_large:
                    await self.keep_unusable(body, entrance, error, now)
                raise Refusal(413 if error.too_large else 400, error.code, error.message) from None
            entrance = entrance or self.enter(parcel.write_key)
            admission = Admission(entrance.source, parcel, call, now, repeat(ip), repairs)
            return await self.store(entrance.route, admission)
        finally:
            self.release(size)

    def reserve(self, size: int) -> int:
        """Room for a body until `release`. Returns its time of arrival."""
        if self.closing:
            raise shutting_down()
        if self._held_bytes + size > _MAX_HELD_BYTES * (1 if size > _SLICE_BYTES else 2):
            raise overloaded()
        self._held_bytes += size
        return self._storage.clock()

    def release(self, size: int) -> None:
        self._held_bytes -= size

    async def store(self, route: Route, admission: Admission) -> bool:
        """Whether the events are on disk."""
        source, count = admission.source, len(admission.parcel.events)
        self._limits.charge(route.source, count)
        request_id = 0  # until the first slice is given one
        records, identities = Records(), list[str]()
        for more, their_identities in admission.in_steps():
            if identities:
                records.extend(more)
                identities += their_identities
            else:
                records, identities = more, their_identities
            if admission.done == count or len(records.lines) > _SLICE_BYTES:
                plan = (source.plan_id, source.plan_version)
                first = admission.done - len(identities)
                splits = [n - first for n in admission.parcel.splits if first < n < admission.done]
                request = Request(request_id, admission.now, len(identities), *plan, splits)
                keys, repairs = keys_of(identities), admission.repairs
                if not await self._storage.append(route, request, records, keys, repairs):
                    return False
                repairs.clear()
                request_id = 0 if admission.parcel.splits else request.id
                identities = []
            else:
                await self._turn()
        return True

    async def keep_unusable(
        self, body: bytes, entrance: Entrance | None, error: BadBody, now: int
    ) -> None:
        """Quarantine a body that cannot be parsed, if it came with a good key."""
        if entrance is None and (key := find_write_key(body)) in self._entrances:
            entrance = self.enter(key)
        if entrance is not None:
            self._limits.charge(entrance.route.source, 1)
            notes = {0: rejected(body, error.code, error.message)}
            records = Records(bytearray(b"\n"), [""], "\n", notes, [0], "\n", (now // 1000,) * 2)
            request = Request(0, now, 1)
            if not await self._storage.append(entrance.route, request, records, keys_of([""]), {}):
                raise cannot_store()

    async def _turn(self) -> None:
        """Long work queues here, so that the loop serves everything else between two pieces."""
        has_queued = self._turns.locked()  # the lock passes on once for each round of the loop
        async with self._turns:
            if not has_queued:
                await asyncio.sleep(0)

    async def in_turns(self, steps: Steps[T]) -> T:
        turn_ends = perf_counter() + _TURN_SECONDS
        try:
            while True:
                next(steps)
                if perf_counter() > turn_ends:
                    await self._turn()
                    turn_ends = perf_counter() + _TURN_SECONDS
        except StopIteration as done:
            result: T = done.value
            return result
