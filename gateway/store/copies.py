"""Queries on the quarantine and the dead letters, which hold copies of events."""

import sqlite3
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from gateway.store.blocks import UNREADABLE, Copy, Packer
from gateway.store.database import select
from gateway.store.schema import Table

FOREVER = 1 << 62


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
