"""The SQL that takes events out of log.db for good."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress

from gateway.events.columns import cells, join
from gateway.events.record import ACCEPTED, ERASED, REJECTED, Note
from gateway.store.blocks import UNREADABLE, Block, Packer
from gateway.store.database import transaction
from gateway.store.history import Mishap, write_mishap
from gateway.store.ledger import Counts, add_counts
from gateway.store.marks import LaneId, Mark
from gateway.store.trimming import remove_copies


def erase_in_blocks(
    db: sqlite3.Connection,
    packer: Packer,
    lasts: Iterable[int],
    users: Set[str],
    marks: Mapping[LaneId, Mark],
) -> Counts:
    """Leave tombstones for these users' events. Those that were pending count as discarded."""
    counts: Counts = Counter()
    with transaction(db):
        for last in lasts:
            for (body,) in db.execute("SELECT body FROM blocks WHERE last = ?", (last,)).fetchall():
                with suppress(*UNREADABLE):
                    _entomb(block := packer.unpack(body), users, marks, counts)
                    query = "UPDATE blocks SET body = ? WHERE last = ?"
                    db.execute(query, (packer.pack(block), last))
        add_counts(db, counts)
    return counts


def _entomb(block: Block, users: Set[str], marks: Mapping[LaneId, Mark], counts: Counts) -> None:
    route, records = block.route, block.records
    lines, owners = records.payloads(), cells(records.users)
    scope = "resend" if route.purpose == "resend" else "destination"
    for index, user in enumerate(owners):
        if user not in users:
            continue
        if (note := records.notes.get(index) or Note()).outcome == ACCEPTED:
            settled = {
                lane.destination
                for lane, mark in marks.items()
                if mark.covers(block.first + index) and lane.carries(route.source, user)
            }
            for destination in set(route.destinations) - settled - set(note.withheld):
                counts[scope, destination, "discarded"] += 1
        counts["log", "", "erased"] += not route.is_repeat
        lines[index], owners[index], records.labels[index] = b"\n", "", ""
        records.notes[index] = Note(REJECTED, reason=ERASED)
        records.anonymous.append(index)
    records.lines, records.users = bytearray().join(lines), join(owners)


def remove(
    db: sqlite3.Connection,
    table: str,
    ids: list[int],
    counts: Counts,
    mishaps: Iterable[Mishap] = (),
) -> Counts:
    """Delete rows of `quarantine` or `dead_letters`. Returns `counts`, with those of the table."""
    with transaction(db):
        (removed := remove_copies(db, table, ids)).update(counts)
        for mishap in mishaps:
            write_mishap(db, mishap)
        add_counts(db, removed)
    return removed


def rewrite(db: sqlite3.Connection) -> None:
    """When SQLite moves a row to another page, it may leave its bytes in the first one's slack.

    Deleting the row does not clear those, even with `secure_delete`.
    """
    try:
        db.executescript("PRAGMA temp_store = MEMORY; VACUUM")
    finally:
        db.executescript("PRAGMA temp_store = DEFAULT")


def count_damaged(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM damaged").fetchone()[0])
