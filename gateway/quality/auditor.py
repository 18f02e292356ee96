"""Follows the log into audit.db. The cursor is saved with the counts, so each event counts once."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from gateway.events.record import Note
from gateway.quality.profiler import Expected
from gateway.quality.tally import Counted, Quotas, Tally
from gateway.store import audit, trimming
from gateway.store.audit import HOUR
from gateway.store.blocks import Block
from gateway.store.following import Follower
from gateway.store.log import Log
from gateway.store.retention import Retention
from gateway.validation.model import Plan

_SHARE = 0.05  # of the store's limit; past it, no new unplanned name, key or kind is listed
_SAVE_SECONDS = 10.0  # a query does not wait for this: it has the audit save first
_LEAST_ROOM = 256 << 10
_NO_PLAN = Expected(None)


class Auditor(Follower):
    what, waits = "event audit", (_SAVE_SECONDS, _SAVE_SECONDS)

    def __init__(self, path: Path, store: Log, retention: Retention) -> None:
        super().__init__(path, audit.MIGRATIONS, store, retention)
        self.pause = HOUR  # an event that pauses for longer starts a new steady run
        self._expected: Mapping[str, Expected] = {}
        self._tallies: dict[str, Tally] = {}
        self._quotas: defaultdict[str, Quotas] = defaultdict(Quotas)
        self._size = self._hour = 0

    @property
    def size(self) -> int:
        return self._size

    def configure(self, plans: Mapping[str, Plan]) -> None:
        """By source."""
        known = {id(expected.plan): expected for expected in self._expected.values()}
        known |= {id(plan): Expected(plan) for plan in plans.values() if id(plan) not in known}
        self._expected = {source: known[id(plan)] for source, plan in plans.items()}

    def save_within(self, seconds: float) -> None:
        self.waits = (min(seconds, _SAVE_SECONDS),) * 2

    async def _load(self) -> None:
        self._tallies = {}
        await self._expire()
        cursor = await self.db.run(audit.load_cursor)
        self._position = self._saved = min(cursor, self._log.head)

    def _take(self, block: Block, rejected: dict[int, Note]) -> None:
        if block.route.purpose:
            return
        expected = self._expected.get(source := block.route.source, _NO_PLAN)
        if (tally := self._tallies.get(source)) is None:
            tally = self._tallies[source] = Tally(source, self._quotas[source], expected)
        tally.configure(expected)
        tally.add(block)

    async def _save(self) -> None:
        cursor, counted = self._position, [tally.take() for tally in self._tallies.values()]
        if cursor > self._saved:
            self._size = await self.db.run(_write, counted, cursor, self.pause)
            self._saved = cursor
            self._mind_size()

    async def _tidy(self) -> bool:
        if self._log.clock() // HOUR != self._hour:
            await self._save()
            await self._expire()
        return False

    async def _expire(self) -> None:
        now = self._log.clock()
        self._hour = now // HOUR
        self._quotas, self._size = await self.db.run(_expire, now, self._retention.wal_limit // 4)
        for source, tally in self._tallies.items():
            tally.renew(self._quotas[source])
        self._mind_size()

    def _mind_size(self) -> None:
        if self._size > max(self._retention.limit * _SHARE, _LEAST_ROOM):
            for quotas in self._quotas.values():
                quotas.close()


def _write(db: sqlite3.Connection, counted: list[Counted], cursor: int, pause: int) -> int:
    rows: audit.Rows = defaultdict(list)
    for some in counted:
        some.add_to(rows)
    audit.add(db, rows, cursor, pause)
    return trimming.measure(db)[0]


def _expire(
    db: sqlite3.Connection, now: int, wal_limit: int
) -> tuple[defaultdict[str, Quotas], int]:
    """Returns each source's quotas, less what the file still lists, and its size."""
    audit.expire(db, now)
    trimming.limit_wal(db, wal_limit)
    size, spare = trimming.measure(db)
    trimming.shrink(db, spare)
    quotas: defaultdict[str, Quotas] = defaultdict(Quotas)
    events = {seen.id: seen for seen in audit.events(db)}
    for seen in events.values():
        if not seen.planned and seen.name:
            quotas[seen.source].names.admits((seen.type, seen.name))
    for sighting in audit.properties(db, list(events), unplanned=True):
        seen = events[sighting.event]
        quotas[seen.source].paths.admits(sighting.path, (seen.type, seen.name))
    for kind in audit.kinds_seen_since(db, 0):
        key = (kind.type, kind.path, kind.message)
        quotas[kind.source].kinds.admits(key, (kind.event_type, kind.event))
    return quotas, size
