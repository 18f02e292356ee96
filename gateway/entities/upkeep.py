"""Keeps the entity index true and small, a step at a time: delivery history, expiry and space."""

import sqlite3
import sys
from collections import Counter
from collections.abc import Callable

from gateway.config.model import Tracking
from gateway.events.columns import cells
from gateway.store import index, postings, trimming
from gateway.store.blocks import Packer
from gateway.store.database import Database
from gateway.store.history import read_histories
from gateway.store.index import State, Stored, Thinning, Track
from gateway.store.log import Log
from gateway.store.retention import Retention
from gateway.store.sheets import Part, unbind, values_of

_SHARE = 0.25  # of the store's limit
_SOONEST_CHECK, _LATEST_CHECK = 1000, 3_600_000  # of a sheet that has events pending
_MARGIN = 120_000  # for entries that are not written yet
STEP_SHEETS = 100
_EXPIRY_STEP_SHEETS = 4  # each value in them takes a query
_VISITS = 15  # a sheet is looked over this often in one retention, at most
_WASTE = 0.1  # postings are merged whole once this share of them has been deleted


class Upkeep:
    def __init__(self, db: Database, store: Log, retention: Retention) -> None:
        self._db, self._log, self._retention = db, store, retention
        self._packer = Packer()  # used on the database's thread only
        self.size = 0
        self._check_due: int | None = 0
        self._expiry_due = 0  # the `seen` of the oldest sheet, or less
        self._is_measured = False
        self._merging: set[int] = set()
        self._swept: dict[int, dict[str, int]] = {}  # each replaced track's `until`, once applied
        self._sweep_below: dict[int, int] = {}

    @property
    def needs_history_since(self) -> int:
        now = self._log.clock()
        due = now if self._check_due is None else min(now, self._check_due)
        return due - _LATEST_CHECK - _MARGIN

    def grew(self, now: int) -> None:
        due = now + _SOONEST_CHECK
        self._check_due = due if self._check_due is None else min(due, self._check_due)
        self._expiry_due, self._is_measured = 0, False

    async def step(self, state: State, settings: Tracking) -> bool:
        """Whether it found something to do."""
        if revised := self._log.revised:
            self._log.revised, self._check_due = set(), 0
            await self._db.run(index.reopen, revised)
        if self._check_due is not None and self._check_due <= self._log.clock():
            await self.settle()
        if not self._is_measured:
            await self.measure()
        has_worked = await self._remove_some(state, settings)
        self._is_measured &= not has_worked
        return has_worked

    async def measure(self) -> None:
        self.size, spare = await self._db.run(trimming.measure)
        if spare > max(self.size // 10, 32 << 10):
            await self._db.run(trimming.shrink, spare)
        else:
            self._is_measured = True
        await self._db.run(trimming.limit_wal, self._retention.wal_limit // 2)

    async def settle(self) -> None:
        """Copies delivery history into sheets, so that it outlives the log's."""
        now, rows = self._log.clock(), []
        if sheets := await self._db.run(index.unsettled, now):
            pins = {route.id: pin for route, pin in self._log.needed_from().items()}
            ranges = [(sheet.first, sheet.last) for sheet in sheets]
            histories = await self._log.db.run(read_histories, ranges)
            for sheet, history in zip(sheets, histories, strict=True):
                is_final = all(pins.get(route, sys.maxsize) > sheet.last for route in sheet.routes)
                wait = min(max(now - sheet.at, _SOONEST_CHECK), _LATEST_CHECK)
                rows.append((sheet.id, None if is_final else now + wait, sheet.history | history))
        self._check_due = await self._db.run(index.settle, rows)

    async def _remove_some(self, state: State, settings: Tracking) -> bool:
        filling = {track.name for track in state.tracks.values() if track.is_filling}
        for track in state.tracks.values():
            if track.deleted or not (track.digest or track.entries):
                track.deleted = True
                await self._db.run(index.drop, state, track)
                return True
            # Lookups apply `until` by themselves, so this can wait until it has stopped moving.
            if track.name not in filling and self._swept.get(track.id, {}) != track.until:
                await self._db.run(self._sweep_replaced, state, track)
                return True
            if track.id in self._merging or track.removed > track.entries * _WASTE:
                if await self._db.run(index.merge, state, track, track.id not in self._merging):
                    self._merging.add(track.id)
                else:
                    self._merging.discard(track.id)
                return True
        excess = self.size - int(self._retention.limit * _SHARE)
        if excess > 0 and await self._db.run(self._evict, state, excess):
            return True
        retention = int(settings.retention * 1000)
        horizon = self._log.clock() - retention
        if self._expiry_due > horizon:
            return False
        return await self._db.run(self._expire, state, horizon, retention, settings.entries)

    def _sweep_replaced(self, db: sqlite3.Connection, state: State, track: Track) -> None:
        def shown(part: Part) -> list[int]:
            offsets = (part.first + part.index(p) for p in range(len(part)))
            return [p for p, offset in enumerate(offsets) if track.shows(part.route.source, offset)]

        below = self._sweep_below.pop(track.id, sys.maxsize)
        sheets = index.between(db, track.id, min(track.until.values()), below, STEP_SHEETS)
        keep_only(db, state, self._packer, sheets, shown)
        if sheets:
            self._sweep_below[track.id] = sheets[-1][0].last
        else:
            self._swept[track.id] = track.until

    def _evict(self, db: sqlite3.Connection, state: State, excess: int) -> bool:
        """The entries of the entities that were seen longest ago make way."""
        doomed = []
        for sheet, body in index.oldest(db, sys.maxsize, STEP_SHEETS):
            if excess > 0:
                doomed.append((sheet, body))
                state.evicted += sheet.entries
                track = state.tracks[sheet.track]
                track.since = max(track.since, sheet.at)
            excess -= len(body)
        return bool(keep_only(db, state, self._packer, doomed, lambda _: []))

    def _expire(
        self, db: sqlite3.Connection, state: State, horizon: int, retention: int, most: int
    ) -> bool:
        changes = []
        for sheet, body in index.oldest(db, horizon, _EXPIRY_STEP_SHEETS):
            parts = unbind(body, self._packer)
            room, seen = _renewed(db, state, sheet, list({*cells(values_of(parts))}), horizon, most)
            left = []
            for part in reversed(parts):
                kept = []
                for position, value in reversed(list(enumerate(cells(part.values)))):
                    if room[value] > 0:
                        room[value] -= 1
                        kept.append(position)
                if kept:
                    left.append(part.select(kept[::-1]))
            next_visit = max(seen, horizon + retention // _VISITS + 1)
            changes.append(Thinning(sheet, parts, left[::-1], next_visit))
        if changes:
            index.thin(db, state, self._packer, changes)
        else:
            self._expiry_due = index.first_seen(db)
        return bool(changes)


def keep_only(
    db: sqlite3.Connection,
    state: State,
    packer: Packer,
    sheets: list[tuple[Stored, bytes]],
    positions: Callable[[Part], list[int]],
) -> int:
    """Returns how many entries went."""
    changes, removed = [], 0
    for sheet, body in sheets:
        parts = unbind(body, packer)
        left = [part.select(kept) for part in parts if (kept := positions(part))]
        if went := sheet.entries - sum(map(len, left)):
            changes.append(Thinning(sheet, parts, left))
            removed += went
    if changes:
        index.thin(db, state, packer, changes)
    return removed


def _renewed(
    db: sqlite3.Connection, state: State, sheet: Stored, values: list[str], horizon: int, most: int
) -> tuple[Counter[str], int]:
    """How many of a sheet's entries each value may keep, and the earliest of their last sightings.

    It errs towards keeping: a lookup applies the limits exactly.
    """
    own = state.tracks[sheet.track]
    seen, room = dict.fromkeys(values, 0), Counter(dict.fromkeys(values, most))
    for track in state.tracks.values():
        if track.entity == own.entity and track.at > horizon and not track.deleted:
            found = postings.later(db, track, values, sheet.last if track is own else -1, most)
            for value, (sheets, at) in zip(values, found, strict=True):
                seen[value] = max(seen[value], at)
                room[value] -= sheets if track is own and not own.until else 0
    alive = Counter({value: room[value] for value in values if seen[value] > horizon})
    return alive, min((seen[value] for value in +alive), default=0)
