"""Long reads of log.db from another connection, in short steps that hold up no checkpoint."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from gateway.store import reading
from gateway.store.blocks import UNREADABLE, Block, Copy, Packer
from gateway.store.database import open_to_read, select
from gateway.store.schema import Table

FOREVER = 1 << 62
_STEP_BLOCKS = 16
_STEP_COPIES = 500
_STEP_INDEX = 5000


class Reach(NamedTuple):
    """Which blocks to read: by offset, and by their events' own time in Unix milliseconds."""

    start: int
    stop: int
    since: int = -FOREVER
    until: int = FOREVER


class Held(NamedTuple):
    """A row of `quarantine` or `dead_letters`."""

    id: int
    at: int
    source: str
    reason: str
    offset: int
    destination: str
    is_resend: bool
    copy: Copy


class Choice(msgspec.Struct, frozen=True):
    """Some rows of one of those tables. What is left empty does not narrow it."""

    table: Table
    columns: dict[str, str] = {}
    ids: tuple[int, ...] = ()
    since: int = -FOREVER  # of when they were set aside
    until: int = FOREVER

    @property
    def rows(self) -> str:
        """The table, for a FROM. Given ids, SQLite would rather search an index than take them."""
        return f"{self.table} NOT INDEXED" if self.ids else self.table

    def where(self) -> tuple[str, list[Any]]:
        given = {column: value for column, value in self.columns.items() if value}
        tests = ["at >= ?", "at < ?", *(f"{column} = ?" for column in given)]
        values = [self.since, self.until, *given.values()]
        if self.ids:
            tests.append("id IN (SELECT value FROM json_each(?))")
            values.append(str(list(self.ids)))
        return " AND ".join(tests), values


def count_held(db: sqlite3.Connection, choice: Choice) -> tuple[int, int]:
    """How many there are, and the last id."""
    where, values = choice.where()
    query = f"SELECT count(*), coalesce(max(id), -1) FROM {choice.rows} WHERE {where}"
    count, last = db.execute(query, values).fetchone()
    return count, last


def tally_held(db: sqlite3.Connection, choice: Choice, columns: str) -> tuple[int, list[list[Any]]]:
    """How many there are, and the commonest values of `columns`, with a count and a latest time."""
    where, values = choice.where()
    query = f"""
        SELECT json_array({columns}, count(*), max(at), sum(count(*)) OVER ()) AS row
        FROM {choice.rows} WHERE {where} GROUP BY {columns} ORDER BY count(*) DESC LIMIT 100
    """
    rows = select(db, list[Any], query, values)
    return rows[0][-1] if rows else 0, [row[:-1] for row in rows]


def read_held(
    db: sqlite3.Connection, packer: Packer, choice: Choice, beyond: int, most: int
) -> tuple[list[Held], int | None]:
    """Rows after the id `beyond` or, if `most` is negative, before it; and the id to go on from."""
    where, values = choice.where()
    own = "id, '', 0" if choice.table == "quarantine" else "event_offset, destination, is_resend"
    # In id order it can stop early, which is quicker unless a name narrows the rows.
    hint = "" if choice.columns.get("name") else "NOT INDEXED"
    side, order = (">", "id") if most > 0 else ("<", "id DESC")
    query = f"""
        SELECT id, at, source, reason, {own}, record FROM {choice.table} WHERE id IN (
            SELECT id FROM {choice.table} {hint} WHERE {where} AND id {side} ?
            ORDER BY {order} LIMIT ?
        ) ORDER BY {order}
    """
    rows, held = db.execute(query, (*values, beyond, abs(most))).fetchall(), []
    for *row, record in rows:
        with suppress(*UNREADABLE):
            held.append(Held._make((*row, packer.unpack_copy(record))))
    return held, rows[-1][0] if len(rows) == abs(most) else None


class LogFile:
    def __init__(self, path: Path) -> None:
        self.db, self.packer = open_to_read(path), Packer()
        self.routes = reading.load_routes(self.db, self.packer)

    def arrivals_of(self, source: str) -> list[int]:
        """The routes of its events as they first came."""
        return [route.id for route in self.routes if route.source == source and not route.purpose]

    def history_since(self, source: str) -> int | None:
        return reading.oldest_time(self.db, {r: 0 for r in self.routes if r.source == source})

    def measure(self, routes: list[int], reach: Reach, most: int | None) -> tuple[Reach, int]:
        """`reach`, narrowed to the blocks of its newest `most` events, and how many those hold."""
        total, stop = 0, reach.stop
        while spans := self._index(routes, reach._replace(stop=stop), "DESC"):
            for first, last in spans:
                if (total := total + last - first + 1) >= (most or FOREVER):
                    return reach._replace(start=first), total
            stop = spans[-1][0]
        return reach, total

    def _index(self, routes: list[int], reach: Reach, order: str) -> list[tuple[int, int]]:
        query = f"""
            SELECT first, last FROM blocks INDEXED BY blocks_by_route
            WHERE route = ? AND last >= ? AND last < ? AND latest >= ? AND earliest <= ?
            ORDER BY last {order} LIMIT {_STEP_INDEX}
        """
        bounds = (reach.start, reach.stop, reach.since // 1000, reach.until // 1000)
        spans = [span for route in routes for span in self.db.execute(query, (route, *bounds))]
        return sorted(spans, reverse=order == "DESC")[:_STEP_INDEX]

    def bodies(self, routes: list[int], reach: Reach) -> Iterator[tuple[int, int, bytes]]:
        """Each block's last offset, its number of events, and its packed body."""
        query = """
            SELECT last, last - first + 1, body FROM blocks
            WHERE last IN (SELECT value FROM json_each(?)) ORDER BY last
        """
        while lasts := [last for _, last in self._index(routes, reach, "ASC")]:
            for start in range(0, len(lasts), _STEP_BLOCKS):
                some = str(lasts[start : start + _STEP_BLOCKS])
                yield from self.db.execute(query, (some,)).fetchall()
            reach = reach._replace(start=lasts[-1] + 1)

    def blocks(self, routes: list[int], reach: Reach) -> Iterator[Block]:
        for *_, body in self.bodies(routes, reach):
            with suppress(*UNREADABLE):
                yield self.packer.unpack(body)

    def held(self, choice: Choice, last: int) -> Iterator[list[Held]]:
        """Oldest first, up to the id `last`."""
        position: int | None = -1
        while position is not None and position < last:
            rows, position = read_held(self.db, self.packer, choice, position, _STEP_COPIES)
            yield [row for row in rows if row.id <= last]
