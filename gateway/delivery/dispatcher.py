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
        self.config, self.health = config, Health()
        self._destination = _connect(config)
        prepare = None if config.annotations else without_annotation
        self.couriers = [
            Courier(Lane(store, lane, _batching(config)), self._destination, self.health, prepare)
            for lane in _lane_ids(name, config)
        ]
        self._tasks = [group.create_task(courier.run()) for courier in self.couriers]

    async def stop(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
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

    async def _stop(self, names: list[str]) -> bool:
        """Says whether their progress reached the disk."""
        await asyncio.gather(*(self._running[name].stop() for name in names))
        for name in names:
            del self._running[name]
        return not names or await self._log.save()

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
                await self._log.save()
            finally:
                if running:
                    self._running[name] = _Running(name, running.config, self._log, self._group)
        log.warning("discarded a backlog", destination=name, events=pending)
        return pending

    async def drain(self, seconds: float) -> None:
        """Give destinations that are working a moment to catch up, then stop them all."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(
                    not self._is_idle(r) and not r.health.error for r in self._running.values()
                ):
                    await asyncio.sleep(0.02)
        await self.configure({})

    @staticmethod
    def _is_idle(running: _Running) -> bool:
        return all(courier.lane.caught_up for courier in running.couriers)

    async def write_off_damage_forever(self) -> None:
        """Events in a damaged block are pending, yet no lane will find them: count them dead."""
        store = self._log
        while True:
            await asyncio.sleep(1)
            if not any(
                store.ledger.counts["store", "", k] for k in ("damaged_events", "damaged_files")
            ):
                continue
            for name, running in list(self._running.items()):
                head, covered = (
                    store.head,
                    {lane.source for lane in _lane_ids(name, running.config)},
                )
                if not (store.ledger.pending(name) > 0 and self._is_idle(running)):
                    continue
                if not all(covered & {"", route.source} for route in store.routes_to(name)):
                    continue  # a source that left the config may have a real backlog
                if (
                    await store.save()
                    and store.head == head
                    and (lost := store.ledger.pending(name))
                ):
                    store.progress.counts["destination", name, "dead"] += lost
                    await store.save()
                    log.error("events were lost to damage", destination=name, events=lost)
