"""What became of each event at each destination: receipts by range, and sparse exceptions."""

import sqlite3
from collections.abc import Collection, Iterable
from typing import Literal

import msgspec

from gateway.store.marks import LaneId, Mark

Fate = Literal["delivered", "pending", "dead", "discarded"]

_LANE = "(destination, source, lanes, lane) = (m.destination, m.source, m.lanes, m.lane)"
# One statement for any number of ranges, because each one hands the interpreter lock about.
_READ = f"""
    WITH ranges AS (
        SELECT json_extract(value, '$[0]') AS low, json_extract(value, '$[1]') AS high
        FROM json_each(?)
    )
    SELECT json_array(
        (SELECT json_group_array(json_array(
            json_array(m.destination, m.source, m.lanes, m.lane), r.cursor, r.at))
         FROM marks AS m CROSS JOIN receipts AS r INDEXED BY receipts_by_lane
         USING (destination, source, lanes, lane)
         WHERE r.cursor > low AND r.cursor <= coalesce(
            (SELECT min(cursor) FROM receipts WHERE {_LANE} AND cursor > high), m.cursor)),
        (SELECT json_group_array(
            json_array(destination, first, last, at, fate, reason, json(spared)))
         FROM (SELECT * FROM mishaps WHERE spared IS NULL AND last BETWEEN low AND high UNION ALL
               SELECT * FROM mishaps INDEXED BY wide_mishaps
               WHERE spared IS NOT NULL AND last >= low AND first <= high))
    ) FROM ranges
"""
_MARKS = """
    SELECT json_group_array(json_array(
        json_array(destination, source, lanes, lane), json_array(cursor, claimed, json(ahead))))
    FROM marks WHERE destination = ?1
"""


class Receipt(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """By `at`, the lane had settled all of its events below `cursor`."""

    lane: LaneId
    cursor: int
    at: int


class Mishap(msgspec.Struct, frozen=True, array_like=True):
    """Events that a lane passed without delivering them, or a later word on one of those."""

    destination: str
    first: int
    last: int
    at: int
    fate: Fate
    reason: str = ""
    # For a range: the marks of that moment, since what they cover had been settled before.
    spared: tuple[tuple[LaneId, Mark], ...] | None = None

    @property
    def is_revision(self) -> bool:
        """Whether it tells what became of a dead letter."""
        return self.spared is None and self.fate != "dead"


class Outcome(msgspec.Struct, frozen=True):
    fate: Fate
    at: int | None = None
    reason: str = ""


class History(msgspec.Struct, frozen=True, array_like=True):
    receipts: tuple[Receipt, ...] = ()
    mishaps: tuple[Mishap, ...] = ()

    def __or__(self, other: "History") -> "History":
        receipts = dict.fromkeys(self.receipts + other.receipts)
        return History(tuple(receipts), tuple(dict.fromkeys(self.mishaps + other.mishaps)))

    def outcome(
        self,
        destination: str,
        event: tuple[str, str, int],
        marks: Iterable[tuple[LaneId, Mark]] = (),
    ) -> Outcome:
        """`event` is a source, a user and an offset. `marks` speak where no receipt does."""
        source, user, offset = event

        def is_its(lane: LaneId) -> bool:
            return lane.destination == destination and lane.carries(source, user)

        def passed(some: Iterable[tuple[LaneId, Mark]]) -> bool:
            return any(mark.covers(offset) and is_its(lane) for lane, mark in some)

        mishaps = [
            mishap
            for mishap in self.mishaps
            if mishap.destination == destination
            and mishap.first <= offset <= mishap.last
            and not passed(mishap.spared or ())
        ]
        if last := max(mishaps, key=lambda m: (m.at, m.is_revision), default=None):
            return Outcome(last.fate, last.at, last.reason)
        times = [r.at for r in self.receipts if r.cursor > offset and is_its(r.lane)]
        if times or passed(marks):
            return Outcome("delivered", min(times, default=None))
        return Outcome("pending")


decode_history = msgspec.json.Decoder(History).decode


def read_histories(db: sqlite3.Connection, ranges: Collection[tuple[int, int]]) -> list[History]:
    """For each first and last offset."""
    query = f"SELECT group_concat(part, char(10)) FROM (WITH t(part) AS ({_READ}) SELECT * FROM t)"
    (lines,) = db.execute(query, (msgspec.json.encode(ranges).decode(),)).fetchone()
    return list(map(decode_history, lines.split("\n"))) if lines else []


def write_mishap(db: sqlite3.Connection, mishap: Mishap) -> None:
    """Call it before the marks move. Any `spared` is replaced by those that are saved."""
    spared = "NULL" if mishap.spared is None else f"({_MARKS})"
    row = msgspec.structs.astuple(mishap)[:-1]
    db.execute(f"INSERT INTO mishaps VALUES (?1, ?2, ?3, ?4, ?5, ?6, {spared})", row)
