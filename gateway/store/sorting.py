"""Sorts more events than memory would hold, in a temporary file that has no name."""

import sqlite3
from collections.abc import Iterable, Iterator


class Sorter:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE events (user TEXT, time INTEGER, offset INTEGER, line BLOB)")

    def add(self, rows: Iterable[tuple[str, int, int, bytes]]) -> None:
        self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)

    def in_order(self) -> Iterator[tuple[str, bytes]]:
        return self._db.execute("SELECT user, line FROM events ORDER BY user, time, offset")

    def close(self) -> None:
        self._db.close()
