"""Runs the couriers of every destination, and follows changes to the config."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from gateway.config.model import (
    AnyDestination,
    FileConfig,
    HttpConfig,
    RelayConfig,
    StdoutConfig,
    WebhookConfig,
)
from gateway.delivery import files, relay
from gateway.delivery.courier import Courier, Health
from gateway.delivery.destination import Destination
from gateway.delivery.lane import Batching, Lane
from gateway.delivery.rewrite import without_annotation
from gateway.delivery.webhook import Webhook
from gateway.logs import log
from gateway.store.database import StorageError
from gateway.store.history import Mishap
from gateway.store.log import Log
from gateway.store.marks import LaneId, Mark

_GRACE_SECONDS = 2  # for a send that is under way when its destination is stopped


def _connect(config: AnyDestination) -> Destination:
    match config:
        case WebhookConfig():
            return Webhook(config)
        case RelayConfig():
            return relay.Relay(config)
        case FileConfig():
            return files.Lines(partial(files.append_rotating, config))
        case StdoutConfig():
            return files.Lines(files.write_stdout)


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
        self, name: str, config: AnyDestination, store: Log, group: asyncio.TaskGroup
    ) -> None:
        lanes = _lane_ids(name, config)
        self.config, self.healths = config, {lane.source: Health() for lane in lanes}
        self._destination = _connect(config)
        prepare = None if config.annotations else without_annotation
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
        self._running: dict[str, _Running] = {}
        self._changing = asyncio.Lock()

    def names(self) -> list[str]:
        """The destinations in the config, and any others that events were ever routed to."""
        return sorted({*self._running, *self._log.ledger.names("destination")})

    def health(self, name: str) -> Health | None:
        """None for a destination that is no longer in the config."""
        return self._running[name].health if name in self._running else None

    async def configure(self, wanted: Mapping[str, AnyDestination]) -> None:
        async with self._changing:
            changed = [n for n, running in self._running.items() if wanted.get(n) != running.config]
            await self._stop(changed)
            for name, config in wanted.items():
                if name not in self._running:
                    self._running[name] = _Running(name, config, self._log, self._group)

    async def _stop(self, names: list[str], grace: float = _GRACE_SECONDS) -> None:
        await asyncio.gather(*(self._running[name].stop(grace) for name in names))
        for name in names:
            del self._running[name]
        if names:
            await self._log.save()

    async def discard(self, name: str) -> int:
        """Give up on a destination's backlog, and return how many events that was."""
        async with self._changing:
            running = self._running.get(name)
            try:
                await self._stop([name] if running else [])
                if not await self._log.save():
                    raise StorageError(self._log.failure)
                pending = self._log.ledger.pending(name)
                self._log.progress.counts["destination", name, "discarded"] += pending
                self._log.progress.marks[LaneId(name)] = Mark(self._log.head)
                mishap = Mishap(name, 0, self._log.head - 1, self._log.clock(), "discarded", "", ())
                self._log.progress.mishaps.append(mishap)
                await self._log.save()
            finally:
                if running:
                    self._running[name] = _Running(name, running.config, self._log, self._group)
        log.warning("discarded a backlog", destination=name, events=pending)
        return pending

    async def drain(self, seconds: float) -> None:
        """Give working destinations this long to catch up, and as long again for a last send."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(running.is_catching_up for running in self._running.values()):
                    await asyncio.sleep(0.02)
        async with self._changing:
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
        if await store.save() and store.head == head and (lost := store.ledger.pending(name)) > 0:
            store.progress.counts["destination", name, "dead"] += lost
            await store.save()
            log.error("events were lost to damage", destination=name, events=lost)
