"""The SQL that gives disk space back. Each function is one small step."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

import msgspec

from gateway.store.blocks import Route
from gateway.store.database import PAGE_BYTES, transaction
from gateway.store.ledger import Counts, add_counts

_STEP_ROWS = 1000
_STEP_BYTES = 4 << 20


def measure(db: sqlite3.Connection) -> tuple[int, int]:
    """Bytes of the database that are in use, and that are free to be reused."""
    (pages,) = db.execute("PRAGMA page_count").fetchone()
    (free,) = db.execute("PRAGMA freelist_count").fetchone()
    return (pages - free) * PAGE_BYTES, free * PAGE_BYTES


def wal_bytes(path: Path) -> int:
    try:
        return Path(f"{path}-wal").stat().st_size
    except FileNotFoundError:
        return 0


def limit_wal(db: sqlite3.Connection, size: int) -> None:
    db.execute(f"PRAGMA wal_autocheckpoint = {size // PAGE_BYTES // 2}")
    db.execute(f"PRAGMA journal_size_limit = {size}")


def empty_wal(db: sqlite3.Connection) -> bool:
    """Whether it could."""
    db.executescript("PRAGMA busy_timeout = 0")  # never wait for someone else's reader
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        db.executescript("PRAGMA busy_timeout = 2000")


def shrink(db: sqlite3.Connection, size: int) -> None:
    db.executescript(f"PRAGMA incremental_vacuum({min(size, _STEP_BYTES) // PAGE_BYTES + 1})")


def trim_blocks(
    db: sqlite3.Connection, pins: dict[Route, int], expired: int, excess: int
) -> Counts:
    """Delete the oldest blocks below their route's pin: expired ones, and `excess` bytes."""
    query = (
        "SELECT last, first, at, length(body) FROM blocks"
        " WHERE route = ? AND last < ? ORDER BY last"
    )
    cursors = [db.execute(query, (route.id, pin)) for route, pin in pins.items()]
    counts, doomed = _choose("log", islice(heapq.merge(*cursors), _STEP_ROWS), expired, excess)
    for cursor in cursors:
        cursor.close()
    return _delete(db, "blocks", doomed, counts)


def trim_repeats(db: sqlite3.Connection, pins: dict[Route, int]) -> bool:
    """Delete the copies that were made to be sent again, once they are below their pin."""
    before = db.total_changes
    some = "SELECT last FROM blocks WHERE route = ? AND last < ? LIMIT 200"
    for route, pin in pins.items():
        db.execute(f"DELETE FROM blocks WHERE last IN ({some})", (route.id, pin))
    return db.total_changes > before


def remove_copies(db: sqlite3.Connection, table: str, ids: Collection[int]) -> Counts:
    """From `quarantine` or `dead_letters`, within a transaction that adds the counts."""
    chosen = f"FROM {table} WHERE id IN (SELECT value FROM json_each(?))"
    listed = (msgspec.json.encode(list(ids)).decode(),)
    events, size = db.execute(f"SELECT count(*), total(size) {chosen}", listed).fetchone()
    db.execute(f"DELETE {chosen}", listed)
    return Counter({(table, "", "events"): -events, (table, "", "bytes"): -int(size)})


def trim_copies(db: sqlite3.Connection, table: str, expired: int, excess: int) -> Counts:
    """Delete the oldest of `quarantine` or `dead_letters`: expired ones, and `excess` bytes."""
    cursor = db.execute(f"SELECT id, id, at, size FROM {table} ORDER BY id LIMIT {_STEP_ROWS}")
    counts, doomed = _choose(table, cursor, expired, excess)
    cursor.close()
    if doomed:
        counts[table, "", "events"] -= len(doomed)
        counts[table, "", "bytes"] -= sum(doomed.values())
    return _delete(db, table, doomed, counts)


def trim_bookkeeping(db: sqlite3.Connection, oldest_seen: int, expired: int, needed: int) -> bool:
    """Delete old deduplication keys, damaged blocks and delivery history; say whether any went.

    History from the time `needed` on stays.
    """
    before = db.total_changes
    oldest_block = db.execute("SELECT at FROM blocks ORDER BY last LIMIT 1").fetchone() or (0,)
    horizon = min(needed, max(oldest_block[0], expired))  # a backlog keeps only its blocks
    with transaction(db):
        db.execute(
            "DELETE FROM seen WHERE id IN (SELECT id FROM seen WHERE id < ? LIMIT 100)",
            (oldest_seen,),
        )
        db.execute("DELETE FROM damaged WHERE at < ?", (expired,))
        db.execute(
            "DELETE FROM receipts WHERE second < min(?, (SELECT min(second) + 1000 FROM receipts))",
            (horizon // 1000,),
        )
        db.execute(
            "DELETE FROM mishaps WHERE at < ?"
            " AND rowid IN (SELECT rowid FROM mishaps ORDER BY rowid LIMIT 1000)",
            (horizon,),
        )
    return db.total_changes > before


def _choose(
    scope: str, oldest_first: Iterable[tuple[int, int, int, int]], expired: int, excess: int
) -> tuple[Counts, dict[int, int]]:
    counts: Counts = Counter()
    doomed: dict[int, int] = {}
    freed = 0
    for last, first, at, size in oldest_first:
        if freed >= _STEP_BYTES or (at >= expired and freed >= excess):
            break
        counts[scope, "", "expired" if at < expired else "evicted"] += last - first + 1
        doomed[last] = size
        freed += size
    return counts, doomed


def _delete(db: sqlite3.Connection, table: str, doomed: Iterable[int], counts: Counts) -> Counts:
    if counts:
        with transaction(db):
            db.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(key,) for key in doomed])
            add_counts(db, counts)
    return counts
