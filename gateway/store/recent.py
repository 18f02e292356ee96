"""The newest events of a source. However long the log is, a call reads only its very end."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from gateway.events.columns import cells
from gateway.events.record import ERASED, Note
from gateway.store.blocks import UNREADABLE, Block, Copy, Packer, Route
from gateway.store.reading import read_copies

_BLOCKS = 300  # under light traffic, each holds one event
_BYTES = 1 << 20  # of payloads
_EVENTS = 2000

Wanted = Callable[[str, str, Note | None], bool]  # given a label, a user and any note


def newest(
    db: sqlite3.Connection, routes: Iterable[Route], wanted: Wanted, most: int
) -> list[tuple[int, Copy]]:
    """Offsets and events, newest first."""
    packer = Packer()
    found = list(islice(_events(_blocks(db, packer, routes), wanted), most))
    # Only quarantine has the text of a rejected event.
    held = read_copies(db, packer, [offset for offset, copy in found if copy.note])
    return [
        (offset, held.get(offset, copy)) for offset, copy in found if copy.payload or offset in held
    ]


def _blocks(db: sqlite3.Connection, packer: Packer, routes: Iterable[Route]) -> Iterator[Block]:
    query = "SELECT last FROM blocks WHERE route = ? ORDER BY last DESC LIMIT ?"
    ends = [last for route in routes for (last,) in db.execute(query, (route.id, _BLOCKS))]
    size = count = 0
    for last in sorted(ends, reverse=True)[:_BLOCKS]:
        for (body,) in db.execute("SELECT body FROM blocks WHERE last = ?", (last,)).fetchall():
            with suppress(*UNREADABLE):
                yield (block := packer.unpack(body))
                size, count = size + block.size, count + len(block.records)
        if size >= _BYTES or count >= _EVENTS:
            return


def _events(blocks: Iterable[Block], wanted: Wanted) -> Iterator[tuple[int, Copy]]:
    for block in blocks:
        records = block.records
        payloads, users = records.payloads(), cells(records.users)
        for index in reversed(range(len(records))):
            note = records.notes.get(index)
            if not (note and note.reason == ERASED) and wanted(
                records.labels[index], users[index], note
            ):
                copy = Copy(payloads[index].rstrip(), users[index], note, block.request_of(index))
                yield block.first + index, copy
