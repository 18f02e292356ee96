"""Copies what is still readable out of a damaged database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from gateway.store.schema import COPY_TABLES

_PAGE = 64
_COUNT_SALVAGE = """
    INSERT INTO counters VALUES ('store', '', 'damaged_files', 1)
    ON CONFLICT DO UPDATE SET value = value + 1
"""
# Copies that were lost must not go on taking up their table's share.
_RECOUNT = """
    REPLACE INTO counters SELECT '{0}', '', 'events', count(*) FROM {0}
    UNION ALL SELECT '{0}', '', 'bytes', coalesce(sum(size), 0) FROM {0}
"""


def salvage(damaged: Path, fresh: sqlite3.Connection) -> int:
    """Fill `fresh` and return the number of rows saved. Raises if `fresh` cannot be written."""
    saved = 0
    ours = "type = 'table' AND name != 'sqlite_sequence'"
    tables = fresh.execute(f"SELECT name, sql FROM sqlite_schema WHERE {ours}").fetchall()
    with closing(sqlite3.connect(damaged)) as old:
        with suppress(sqlite3.DatabaseError):
            old.execute("PRAGMA writable_schema = ON")  # lets a file that was cut short open
        for table, definition in tables:
            rows = _scan(old, table) if "WITHOUT ROWID" in definition else _seek(old, table)
            fresh.execute("BEGIN")
            for row in rows:
                insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})"
                saved += fresh.execute(insert, row).rowcount
            fresh.execute("COMMIT")
    for table in COPY_TABLES:
        fresh.execute(_RECOUNT.format(table))
    fresh.execute(_COUNT_SALVAGE)
    return saved


def _scan(old: sqlite3.Connection, table: str) -> Iterator[Any]:
    with suppress(sqlite3.DatabaseError):
        yield from old.execute(f"SELECT * FROM {table}")


def _seek(old: sqlite3.Connection, table: str) -> Iterator[Any]:
    """Rows in key order, stepping over broken pages in ever longer strides."""
    position, stride, limit = 0, 1, _PAGE
    while position < 1 << 62:
        try:
            query = f"SELECT * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
            rows = old.execute(query, (position, limit)).fetchall()
        except sqlite3.DatabaseError:
            if limit == 1:
                position, stride = position + stride, stride + stride // 8 + 1
            limit = 1
            continue
        if not rows:
            return
        yield from rows
        position, stride, limit = max(position, rows[-1][0]) + 1, 1, min(2 * limit, _PAGE)
