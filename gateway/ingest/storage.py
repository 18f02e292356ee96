"""All that ingest needs of the store, which may be in another process."""

from collections.abc import Awaitable, Mapping
from typing import Protocol

from gateway.config.model import Config
from gateway.events.record import Records
from gateway.ingest.allowance import Allowances
from gateway.store.blocks import Request, Route
from gateway.store.log import Log
from gateway.store.retention import Retention


class Limits(Protocol):
    """The sources' rate limits, which hold for the whole gateway."""

    def configure(self, config: Config) -> None: ...

    def wait(self, source: str) -> float:
        """Seconds until a request is let in; 0 if it is now."""

    def charge(self, source: str, events: int) -> None: ...


class Storage(Protocol):
    @property
    def limits(self) -> Limits: ...

    @property
    def failure(self) -> str:
        """Why the last commit failed, if it did."""

    @property
    def full(self) -> bool: ...

    def holds(self, source: str) -> bool:
        """Whether the source must wait for room on the disk."""

    def clock(self) -> int: ...

    def append(
        self,
        route: Route,
        request: Request,
        records: Records,
        keys: bytes,
        repairs: Mapping[str, int],
    ) -> Awaitable[bool]:
        """Whether the records are on disk, duplicates aside. A request with id 0 is given one."""

    def count_refusal(self, code: str) -> None: ...


class LocalStorage:
    def __init__(self, store: Log, retention: Retention) -> None:
        self._log, self._retention = store, retention
        self.limits = Allowances()
        self.clock = store.clock
        self.holds = retention.holds
        self.append = store.append

    @property
    def failure(self) -> str:
        return self._log.failure

    @property
    def full(self) -> bool:
        return self._retention.full

    @property
    def held_sources(self) -> list[str]:
        return self._retention.held_sources

    def count_refusal(self, code: str) -> None:
        self._log.progress.counts["refused", "", code] += 1
