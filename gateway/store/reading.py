"""Queries that read the log back. Each is short, and runs on the writer's connection."""

import sqlite3
from bisect import bisect_left
from collections import Counter
from contextlib import suppress

import msgspec

from gateway.events.columns import cells
from gateway.logs import log
from gateway.store.blocks import UNREADABLE, Block, Copy, Packer, Route
from gateway.store.database import transaction
from gateway.store.history import Mishap, write_mishap
from gateway.store.ledger import Counts, add_counts
from gateway.store.marks import LaneId, Mark

PAGE_BYTES = 2 << 20  # of payloads, in one read
_PAGE_BLOCKS = 2000


def load_routes(db: sqlite3.Connection, packer: Packer) -> set[Route]:
    """A route whose row is lost or unreadable is taken from one of its blocks."""
    routes = set()
    for source, names, purpose in db.execute("SELECT source, destinations, purpose FROM routes"):
        with suppress(*UNREADABLE):
            routes.add(Route(source, msgspec.json.decode(names, type=tuple[str, ...]), purpose))
    known, number = {route.id for route in routes}, -1
    following = "SELECT min(route) FROM blocks WHERE route > ?"
    while (number := db.execute(following, (number,)).fetchone()[0]) is not None:
        if number not in known:
            for (body,) in db.execute("SELECT body FROM blocks WHERE route = ?", (number,)):
                with suppress(*UNREADABLE):
                    routes.add(packer.unpack(body).route)
                    break
    return routes


def load_marks(db: sqlite3.Connection) -> dict[LaneId, Mark]:
    marks = {}
    for *lane, cursor, claimed, text in db.execute("SELECT * FROM marks"):
        try:
            ahead = msgspec.json.decode(text, type=frozenset[int])
        except UNREADABLE:
            log.error("a lane's mark is damaged; a few events may be resent", destination=lane[0])
            ahead = frozenset()
        marks[LaneId(*lane)] = Mark(cursor, claimed, ahead)
    return marks


def end_of_blocks(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(last) + 1, 0) FROM blocks").fetchone()[0])


def oldest_time(db: sqlite3.Connection, starts: dict[Route, int]) -> int | None:
    """When the oldest block was stored, among those that reach each route's starting offset."""
    query = "SELECT at FROM blocks WHERE route = ? AND last >= ? ORDER BY last LIMIT 1"
    rows = (db.execute(query, (route.id, start)).fetchone() for route, start in starts.items())
    return min((row[0] for row in rows if row), default=None)


def read_blocks(
    db: sqlite3.Connection, packer: Packer, routes: list[Route], start: int, head: int
) -> tuple[list[Block], int, Counts]:
    """A page of the blocks on `routes` from `start`, the offset to go on from, and any damage."""
    index = db.execute(
        "SELECT last FROM blocks INDEXED BY blocks_by_route"
        " WHERE route IN (SELECT value FROM json_each(?)) AND last >= ? AND last < ?"
        " ORDER BY last LIMIT ?",
        (msgspec.json.encode([route.id for route in routes]).decode(), start, head, _PAGE_BLOCKS),
    ).fetchall()
    blocks: list[Block] = []
    damage: Counts = Counter()
    size = 0
    for number, (last,) in enumerate(index, 1):
        (body,) = db.execute("SELECT body FROM blocks WHERE last = ?", (last,)).fetchone()
        try:
            blocks.append(packer.unpack(body))
            size += blocks[-1].size
        except UNREADABLE:
            damage += _set_aside(db, last, routes)
        if size >= PAGE_BYTES or number == _PAGE_BLOCKS:
            return blocks, last + 1, damage
    return blocks, head, damage


def read_copies(db: sqlite3.Connection, packer: Packer, offsets: list[int]) -> dict[int, Copy]:
    """Those of these events that quarantine still holds."""
    query = "SELECT id, record FROM quarantine WHERE id IN (SELECT value FROM json_each(?))"
    copies = {}
    for offset, record in db.execute(query, (msgspec.json.encode(offsets).decode(),)):
        with suppress(*UNREADABLE):
            copies[offset] = packer.unpack_copy(record)
    return copies


def read_event(db: sqlite3.Connection, packer: Packer, offset: int) -> tuple[str, Copy] | None:
    """An event's source and all that is known of it, from quarantine or the log."""
    if copy := read_copies(db, packer, [offset]).get(offset):
        (source,) = db.execute("SELECT source FROM quarantine WHERE id = ?", (offset,)).fetchone()
        return source, copy
    query = "SELECT first, body FROM blocks WHERE last >= ? ORDER BY last LIMIT 1"
    for first, body in db.execute(query, (offset,)).fetchall():
        with suppress(*UNREADABLE):
            block, index = packer.unpack(body), offset - first
            records = block.records
            if index >= 0 and (payload := records.payloads()[index].rstrip()):
                about = (
                    cells(records.users)[index],
                    records.notes.get(index),
                    block.request_of(index),
                )
                return block.route.source, Copy(payload, *about)
    return None


def held(db: sqlite3.Connection, offsets: list[int]) -> tuple[set[int], set[int]]:
    """Those of these events that the log still holds, and those that quarantine does."""
    query = """
        SELECT json_array(
            json_group_array(value) FILTER (WHERE
                (SELECT first FROM blocks WHERE last >= value ORDER BY last LIMIT 1) <= value),
            json_group_array(value) FILTER (WHERE value IN (SELECT id FROM quarantine))
        ) FROM json_each(?)
    """
    (text,) = db.execute(query, (msgspec.json.encode(offsets).decode(),)).fetchone()
    return msgspec.json.decode(text, type=tuple[set[int], set[int]])


def start_of_blocks(db: sqlite3.Connection, head: int) -> int:
    query = "SELECT coalesce((SELECT first FROM blocks ORDER BY last LIMIT 1), ?)"
    return int(db.execute(query, (head,)).fetchone()[0])


def offset_at(db: sqlite3.Connection, at: int, head: int) -> int:
    """Where the blocks that were stored from the time `at` on begin."""

    def stored_at(offset: int) -> int:
        query = "SELECT at FROM blocks WHERE last >= ? ORDER BY last LIMIT 1"
        return int((db.execute(query, (offset,)).fetchone() or (at,))[0])

    return bisect_left(range(head), at, key=stored_at)


def load_paused(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT destination FROM paused")}


def _set_aside(db: sqlite3.Connection, last: int, routes: list[Route]) -> Counts:
    with transaction(db):
        row = "SELECT last, first, route, at, body FROM blocks WHERE last = ?"
        db.execute(f"REPLACE INTO damaged {row}", (last,))
        query = "SELECT first, route, at FROM blocks WHERE last = ?"
        first, route, at = db.execute(query, (last,)).fetchone()
        for name in next(r.destinations for r in routes if r.id == route):
            write_mishap(db, Mishap(name, first, last, at, "dead", "its block was damaged", ()))
        db.execute("DELETE FROM blocks WHERE last = ?", (last,))
        counts = Counter({("store", "", "damaged_events"): last - first + 1})
        add_counts(db, counts)
    log.error("a block could not be read and was set aside", first=first, last=last)
    return counts
