"""Runs the couriers of every destination, and follows changes to the config."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress

from gateway.config.model import (
    AnyDestination,
    HttpConfig,
    RelayConfig,
    WebhookConfig,
)
from gateway.delivery import relay
from gateway.delivery.courier import Courier, Health
from gateway.delivery.kinds import connect
from gateway.delivery.lane import Batching, Lane
from gateway.delivery.rewrite import preparation
from gateway.logs import log
from gateway.plans.personal import Personal
from gateway.store.database import StorageError
from gateway.store.history import Mishap
from gateway.store.ledger import DELIVERY_SCOPES
from gateway.store.log import Log
from gateway.store.marks import LaneId, Mark, set_paused

_GRACE_SECONDS = 2  # for a send that is under way when its destination is stopped


def _batching(config: AnyDestination) -> Batching:
    if isinstance(config, RelayConfig):
        return Batching(*relay.batch_limits(config), config.batch_wait)
    if isinstance(config, WebhookConfig) and not config.batch:
        return Batching(1, int(config.batch_bytes), 0)
    return Batching(config.batch_size, int(config.batch_bytes), config.batch_wait)


def _lane_ids(name: str, config: AnyDestination) -> list[LaneId]:
    # A relay sends each source under its own key, so one bad key must not hold up the others.
    sources = list(config.write_keys) if isinstance(config, RelayConfig) else [""]
    lanes = config.lanes if isinstance(config, HttpConfig) else 1
    return [LaneId(name, source, lanes, lane) for source in sources for lane in range(lanes)]


class _Running:
    def __init__(
        self,
        name: str,
        config: AnyDestination,
        store: Log,
        group: asyncio.TaskGroup,
        personal: Mapping[str, Personal],
    ) -> None:
        lanes = _lane_ids(name, config)
        self.config, self.healths = config, {lane.source: Health() for lane in lanes}
        self._destination = connect(config)
        prepare = preparation(config, personal)
        self.couriers = [
            Courier(
                Lane(store, lane, _batching(config)),
                self._destination,
                self.healths[lane.source],
                prepare,
            )
            for lane in lanes
        ]
        self._tasks = [group.create_task(courier.run()) for courier in self.couriers]

    @property
    def health(self) -> Health:
        """Of all its sources together."""
        error = max(health.error for health in self.healths.values())
        return Health(error, sum(health.failed_attempts for health in self.healths.values()))

    @property
    def is_idle(self) -> bool:
        return all(courier.lane.caught_up for courier in self.couriers)

    @property
    def is_catching_up(self) -> bool:
        lanes = (courier.lane for courier in self.couriers)
        return any(not (lane.caught_up or self.healths[lane.id.source].error) for lane in lanes)

    async def stop(self, grace: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                await asyncio.gather(*(courier.sending.acquire() for courier in self.couriers))
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await self._destination.close()


class Dispatcher:
    def __init__(self, store: Log, group: asyncio.TaskGroup) -> None:
        self._log, self._group = store, group
        self.personal: dict[str, Personal] = {}  # by source; kept up to date in place
        self._wanted: Mapping[str, AnyDestination] = {}
        self._running: dict[str, _Running] = {}
        self._changing = asyncio.Lock()

    def names(self) -> list[str]:
        """The destinations in the config, and any others that events were ever routed to."""
        return sorted({*self._wanted, *self._log.ledger.destinations()})

    def health(self, name: str) -> Health | None:
        """None for a destination that is no longer in the config."""
        if name in self._running:
            return self._running[name].health
        return Health() if name in self._wanted else None

    async def configure(self, wanted: Mapping[str, AnyDestination]) -> None:
        async with self._changing:
            changed = [n for n, running in self._running.items() if wanted.get(n) != running.config]
            await self._stop(changed)
            self._wanted = wanted
            self._start()

    def _start(self) -> None:
        for name, config in self._wanted.items():
            if name not in self._running and name not in self._log.paused:
                self._running[name] = _Running(name, config, self._log, self._group, self.personal)

    async def _stop(self, names: list[str], grace: float = _GRACE_SECONDS) -> None:
        await asyncio.gather(*(self._running[name].stop(grace) for name in names))
        for name in names:
            del self._running[name]
        if names:
            await self._log.save()

    @asynccontextmanager
    async def stopped(self, names: Iterable[str]) -> AsyncIterator[None]:
        """Within it these destinations send nothing, and their marks are all on disk."""
        async with self._changing:
            try:
                await self._stop([name for name in names if name in self._running])
                if not await self._log.save():
                    raise StorageError(self._log.failure)
                yield
            finally:
                self._start()

    async def pause(self, name: str, paused: bool) -> None:
        """A paused destination's events wait for it, across restarts too."""
        async with self.stopped([name] if paused else []):
            await self._log.db.run(set_paused, name, paused)
            (self._log.paused.add if paused else self._log.paused.discard)(name)
        log.info("paused a destination" if paused else "resumed a destination", destination=name)

    async def discard(self, name: str) -> int:
        """Give up on a destination's backlog, and return how many events that was."""
        async with self.stopped([name]):
            pending = self._settle_backlog(name, "discarded")
            self._log.progress.marks[LaneId(name)] = Mark(self._log.head)
            mishap = Mishap(name, 0, self._log.head - 1, self._log.clock(), "discarded", "", ())
            self._log.progress.mishaps.append(mishap)
            await self._log.save()
        log.warning("discarded a backlog", destination=name, events=pending)
        return pending

    def _settle_backlog(self, name: str, fate: str) -> int:
        ledger, counts = self._log.ledger, self._log.progress.counts
        for scope in DELIVERY_SCOPES:
            counts[scope, name, fate] += ledger.destination(name, scope)["pending"]
        return ledger.pending(name)

    async def drain(self, seconds: float) -> None:
        """Give working destinations this long to catch up, and as long again for a last send."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(running.is_catching_up for running in self._running.values()):
                    await asyncio.sleep(0.02)
        async with self._changing:
            self._wanted = {}
            await self._stop(list(self._running), seconds)

    async def write_off_damage_forever(self) -> None:
        """Events in a damaged block are pending, yet no lane will find them: count them dead."""
        while True:
            await asyncio.sleep(1)
            counts = self._log.ledger.counts
            if counts["store", "", "damaged_events"] or counts["store", "", "damaged_files"]:
                async with self._changing:
                    for name, running in self._running.items():
                        await self._write_off(name, running)

    async def _write_off(self, name: str, running: _Running) -> None:
        store, head = self._log, self._log.head
        if not (store.ledger.pending(name) > 0 and running.is_idle):
            return
        if not all(running.healths.keys() & {"", r.source} for r in store.routes_to(name)):
            return  # a source that left the config may have a real backlog
        if await store.save() and store.head == head and store.ledger.pending(name) > 0:
            lost = self._settle_backlog(name, "dead")
            await store.save()
            log.error("events were lost to damage", destination=name, events=lost)
