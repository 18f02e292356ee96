"""Everything that goes to disk in one transaction."""

import sqlite3
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from gateway.events.columns import cells
from gateway.events.record import ACCEPTED, REJECTED, Note, Records
from gateway.store.blocks import Block, Copy, Packer, Request, Route
from gateway.store.database import transaction
from gateway.store.dedup import Chunk, SeenEvents
from gateway.store.history import Mishap, write_mishap
from gateway.store.ledger import OFFSETS, Counts, add_counts
from gateway.store.marks import LaneId, Mark
from gateway.store.trimming import remove_copies

_BLOCK_BYTES = 64 << 10  # a block that has reached this takes no further request
_ROW_BYTES = 64  # what a row costs beside its record


@dataclass(frozen=True, slots=True)
class DeadLetter:
    destination: str
    source: str
    offset: int
    copy: Copy
    reason: str
    is_resend: bool = False


@dataclass
class Progress:
    """What delivery has to say. Unlike new events, it is kept for another try if a commit fails."""

    marks: dict[LaneId, Mark] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counter)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    mishaps: list[Mishap] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.marks or self.counts)

    def followed_by(self, later: "Progress") -> "Progress":
        return Progress(
            self.marks | later.marks,
            self.counts + later.counts,
            self.dead_letters + later.dead_letters,
            self.mishaps + later.mishaps,
        )


class Arrivals:
    """New events, gathered into blocks that have no offsets yet."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.received: dict[str, int] = {}  # by source, duplicates included
        self.counts: Counts = Counter()
        self.removals: dict[str, list[int]] = {}  # by table, the copies that these events were
        self.unsifted: list[tuple[Route, Request, Records, bytes]] = []  # each with its keys
        self._open: dict[Route, Block] = {}

    def sift(self, seen: SeenEvents) -> None:
        """Adds those that wait, without their duplicates."""
        duplicates, start = seen.sift(b"".join([keys for *_, keys in self.unsifted])), 0
        for route, request, records, _ in self.unsifted:
            own = range(start, start := start + len(records))
            if duplicates and not duplicates.isdisjoint(own):
                kept = [n - own.start for n in own if n not in duplicates]
                records = records.select(kept)
                request.splits = [bisect_left(kept, split) for split in request.splits]
            self.add(route, request, records)

    def add(self, route: Route, request: Request, fresh: Records) -> None:
        if not route.purpose:
            self.received[route.source] = self.received.get(route.source, 0) + request.count
        if fresh.labels:
            block = self._open.get(route)
            if block is None or len(block.records.lines) >= _BLOCK_BYTES:
                block = self._open[route] = Block(0, route, [], fresh)
                self.blocks.append(block)
            else:
                block.records.extend(fresh)
            request.count = len(fresh.labels)
            block.requests.append(request)


class Commit:
    def __init__(
        self, head: int, now: int, arrivals: Arrivals, progress: Progress, seen: Chunk | None
    ) -> None:
        self.blocks, self.counts = arrivals.blocks, arrivals.counts
        self._now, self._progress, self._seen = now, progress, seen
        self._removals = arrivals.removals
        self._set_aside: list[tuple[int, str, Note, Copy]] = []
        self.counts.update(progress.counts)
        for source, received in arrivals.received.items():
            self.counts["source", source, "received"] += received
            self.counts["source", source, "duplicate"] += received  # less the blocks, below
        for block in self.blocks:
            block.first, head = head, head + len(block.records.labels)
            self._tally(block)
        self.head = head

    def _tally(self, block: Block) -> None:
        counts, source, notes = self.counts, block.route.source, block.records.notes
        accepted = block.end - block.first
        counts[OFFSETS] += accepted
        if block.route.is_repeat:
            return
        for destination in [name for note in notes.values() for name in note.withheld]:
            counts["destination", destination, "filtered"] += 1
        if refused := [index for index, note in notes.items() if note.outcome != ACCEPTED]:
            self._quarantine(block, refused)
            accepted -= len(refused)
        if not block.route.purpose:
            counts["source", source, "duplicate"] -= block.end - block.first
            counts["source", source, "accepted"] += accepted
            counts["source", source, "violating"] += sum(bool(n.violations) for n in notes.values())
        for destination in block.route.destinations:
            counts["destination", destination, "routed"] += accepted

    def _quarantine(self, block: Block, indices: list[int]) -> None:
        source, records = block.route.source, block.records
        payloads, users = records.payloads(), cells(records.users)
        for index in indices:
            note, request = records.notes[index], block.request_of(index)
            self.counts["source", source, note.outcome] += 1
            self.counts[note.outcome, source, note.reason] += 1
            copy = Copy(payloads[index].rstrip(), users[index], note, request)
            self._set_aside.append((block.first + index, source, note, copy))
            if note.outcome == REJECTED:  # only quarantine holds it: junk must not evict history
                records.notes[index] = Note(REJECTED, reason=note.reason)

    def write(self, db: sqlite3.Connection, packer: Packer, new_routes: set[Route]) -> int:
        """Returns about how many bytes it added."""
        rows = [
            (b.end - 1, b.first, b.route.id, self._now, *b.records.times, packer.pack(b))
            for b in self.blocks
        ]
        with transaction(db):
            for route in new_routes:
                names = msgspec.json.encode(route.destinations).decode()
                row = (route.id, route.source, names, route.purpose)
                db.execute("INSERT OR IGNORE INTO routes VALUES (?, ?, ?, ?)", row)
            if rows:
                db.executemany("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            if seen := self._seen:
                db.execute("REPLACE INTO seen VALUES (?, ?, ?)", (seen.id, seen.at, seen.keys))
            for table, ids in self._removals.items():
                self.counts.update(remove_copies(db, table, ids))
            self._write_copies(db, packer)
            for mishap in self._progress.mishaps:
                write_mishap(db, mishap)
            self._write_marks(db)
            add_counts(db, self.counts)
        copies = self.counts["quarantine", "", "bytes"] + self.counts["dead_letters", "", "bytes"]
        return copies + sum(len(row[-1]) + _ROW_BYTES for row in rows)

    def _write_copies(self, db: sqlite3.Connection, packer: Packer) -> None:
        for offset, source, note, copy in self._set_aside:
            size = len(body := packer.pack(copy)) + len(note.name) + _ROW_BYTES
            about = (source, note.outcome, note.reason, note.type, note.name)
            row = (offset, self._now, size, *about, body)
            db.execute("INSERT INTO quarantine VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            self._count_copy("quarantine", size)
        for letter in self._progress.dead_letters:
            size = len(body := packer.pack(letter.copy)) + _ROW_BYTES
            origin = (letter.destination, letter.source, letter.offset, letter.reason)
            db.execute(
                "INSERT INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (self._now, size, *origin, letter.is_resend, body),
            )
            self._count_copy("dead_letters", size)

    def _count_copy(self, table: str, size: int) -> None:
        self.counts[table, "", "events"] += 1
        self.counts[table, "", "bytes"] += size

    def _write_marks(self, db: sqlite3.Connection) -> None:
        for lane, mark in self._progress.marks.items():
            key = msgspec.structs.astuple(lane)
            ahead = msgspec.json.encode(sorted(mark.ahead)).decode()
            db.execute(
                "REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)",
                (*key, mark.cursor, mark.claimed, ahead),
            )
            db.execute(
                "REPLACE INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?)",
                (self._now // 1000, *key, mark.cursor, self._now),
            )
