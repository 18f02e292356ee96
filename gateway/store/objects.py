"""A file of JSON objects by kind and key: catalog.db, and jobs.db."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

import msgspec

from gateway.store.database import Database, transaction

# Entry N takes a file from format version N to N + 1. Never edit one that has been released.
MIGRATIONS = (
    "CREATE TABLE objects (kind TEXT NOT NULL, key TEXT NOT NULL, body TEXT, UNIQUE (kind, key))",
)

# One statement for any number of rows, because each one hands the interpreter lock back and forth.
_PUT = """
    INSERT INTO objects
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
    FROM json_each(?) WHERE true
    ON CONFLICT DO UPDATE SET body = excluded.body
"""


class Objects:
    def __init__(self, path: Path, disposable: bool = False) -> None:
        # Never salvaged: enforcing part of a plan would be worse than refusing to start.
        self.db = Database(path, MIGRATIONS, disposable)

    async def load(self, kind: str = "*") -> list[tuple[str, str]]:
        """Each object's kind and JSON, oldest first."""
        query = "SELECT kind, body FROM objects WHERE kind GLOB ? ORDER BY rowid"
        return await self.db.run(lambda db: db.execute(query, (kind,)).fetchall())

    async def get(self, kind: str, key: str) -> str | None:
        query = "SELECT max(body) FROM objects WHERE kind = ? AND key = ?"
        spelt = msgspec.json.encode(key).decode()
        body: str | None = await self.db.run(
            lambda db: db.execute(query, (kind, spelt)).fetchone()[0]
        )
        return body

    async def save(self, changes: Mapping[tuple[str, str], bytes | None]) -> None:
        """All or nothing. None deletes."""
        await self.db.run(_save, changes)


def _save(db: sqlite3.Connection, changes: Mapping[tuple[str, str], bytes | None]) -> None:
    # Keys are stored in their JSON spelling, since SQLite's JSON functions stop at a NUL.
    rows = [
        (kind, msgspec.json.encode(key).decode(), body and body.decode())
        for (kind, key), body in changes.items()
    ]
    with transaction(db):
        db.execute(_PUT, (msgspec.json.encode(rows).decode(),))
        if None in changes.values():
            db.execute("DELETE FROM objects WHERE body IS NULL")
