"""Follows the log into a file of its own, whose cursor is saved with what it has made."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gateway.events.record import Note
from gateway.logs import Throttle
from gateway.store.blocks import Block
from gateway.store.database import Database, StorageError
from gateway.store.log import Log
from gateway.store.retention import Retention

# An event costs less in a large transaction, so the wait between two grows with the traffic.
_WAIT_PER_EVENT = 0.001
_IDLE_SECONDS = 0.1
_MAX_UNSAVED = 1_000_000  # events; the log can wait
_UNSAVED_SHARE = 0.1  # of the store's limit, before compression: they cannot be evicted yet
_TURN_SECONDS = 0.004
_GLANCE_SECONDS = 0.025  # under small commits, waking for each would cost more than its events
_RETRY_SECONDS = 2


class Follower(ABC):
    what: str  # in log lines
    waits: tuple[float, float]  # the shortest and the longest between two saves

    def __init__(
        self, path: Path, migrations: Sequence[str], store: Log, retention: Retention
    ) -> None:
        self.db = Database(path, migrations, disposable=True)
        self.failure = ""
        self.writing = asyncio.Lock()
        self._log, self._retention, self._throttle = store, retention, Throttle()
        self._position = self._saved = self._unsaved_bytes = 0
        self._changed = asyncio.Event()
        retention.followers.append(self)

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    async def _load(self) -> None:
        """Sets `_position` and `_saved`, and forgets all that was not saved."""

    @abstractmethod
    def _take(self, block: Block, rejected: dict[int, Note]) -> None: ...

    @abstractmethod
    async def _save(self) -> None:
        """Writes what has been taken, and moves `_saved`."""

    @abstractmethod
    async def _tidy(self) -> bool:
        """One step of other work; whether there was any."""

    async def _rejected_in(self, blocks: list[Block]) -> dict[int, Note]:
        return {}

    @property
    def needs_offset(self) -> int:
        """A file that cannot be written must not keep the log from making room."""
        return self._log.head if self.failure else self._saved

    @property
    def needs_history_since(self) -> int:
        return self._log.clock()

    @property
    def behind(self) -> int:
        """How many events a query cannot see yet."""
        return self._log.head - self._saved

    async def catch_up(self) -> None:
        """Returns once all that is stored now can be queried."""
        head, asked = self._log.head, False
        while self._saved < head:
            if self.failure:
                raise StorageError(self.failure)
            if not asked and self._position >= head:
                asked = True
                self._changed.set()
            await asyncio.sleep(0.003)

    async def open(self) -> None:
        """If it fails, `run_forever` tries again."""
        await self.db
        with suppress(StorageError):
            await self._reload()

    async def _reload(self) -> None:
        self.failure = "it is not open yet"
        async with self.writing:
            await self._load()
        self.failure = ""

    async def run_forever(self) -> None:
        while True:
            try:
                if self.failure:
                    await self._reload()
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._follow())
                    group.create_task(self._keep())
            except* Exception as errors:  # not even a fault of ours here may stop ingest
                error = errors.exceptions[0]
                if isinstance(error, StorageError):
                    self.failure = str(error)
                    self._throttle.warn("write", f"cannot write the {self.what}", cause=str(error))
                else:
                    self.failure = type(error).__name__
                    self._throttle.warn("crash", f"the {self.what} crashed", exc_info=error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self) -> None:
        while True:
            await self._log.wait_past(self._position)
            while self._position - self._saved > _MAX_UNSAVED:
                await asyncio.sleep(_IDLE_SECONDS)
            blocks, end = await self._log.read(None, self._position)
            rejected = await self._rejected_in(blocks)
            turn_ends = time.perf_counter() + _TURN_SECONDS
            for block in blocks:
                self._take(block, rejected)
                self._position = block.end
                self._unsaved_bytes += block.size
                if time.perf_counter() > turn_ends:
                    await asyncio.sleep(0)
                    turn_ends = time.perf_counter() + _TURN_SECONDS
            self._position = end
            if self._unsaved_bytes > self._retention.limit * _UNSAVED_SHARE:
                self._changed.set()
            if self._position >= self._log.head:
                await asyncio.sleep(_GLANCE_SECONDS)

    async def _keep(self) -> None:
        """Saves when that is due, and does one other thing at a time in between."""
        saved_at = time.monotonic()
        while True:
            async with self.writing:
                unsaved = self._position - self._saved
                wait = min(self.waits[1], self.waits[0] + unsaved * _WAIT_PER_EVENT)
                if self._changed.is_set() or (unsaved and time.monotonic() > saved_at + wait):
                    saved_at, self._unsaved_bytes = time.monotonic(), 0
                    self._changed.clear()
                    await self._save()
                is_busy = await self._tidy()
            if not is_busy:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_SECONDS):
                        await self._changed.wait()
