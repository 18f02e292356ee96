"""How far delivery has got, and so what the log must still hold."""

import sqlite3
from collections.abc import Iterable
from zlib import crc32

import msgspec


class LaneId(msgspec.Struct, frozen=True, array_like=True):
    destination: str
    source: str = ""  # empty: all of its sources
    lanes: int = 1
    lane: int = 0

    def carries(self, source: str, user: str) -> bool:
        return self.source in ("", source) and bool(self.positions_in(f"{user}\n"))

    def positions_in(self, users: str) -> list[int]:
        """Of the users in a column that it carries."""
        lanes, lane, hashes = self.lanes, self.lane, map(crc32, users.encode().split(b"\n")[:-1])
        return [position for position, value in enumerate(hashes) if value % lanes == lane]


class Mark(msgspec.Struct, frozen=True, array_like=True):
    cursor: int = 0  # the lane's events below this offset are settled
    claimed: int = 0  # batches were cut from the events below this one
    ahead: frozenset[int] = frozenset()  # settled out of turn

    def covers(self, offset: int) -> bool:
        return offset < self.cursor or offset in self.ahead


def floor(marks: Iterable[tuple[LaneId, Mark]], destination: str, source: str) -> int:
    """The offset below which `destination` needs nothing more from `source`.

    The marks of an earlier number of lanes stay true after it changes, so the best layout counts.
    """
    layouts: dict[tuple[str, int], list[int]] = {}
    for lane, mark in marks:
        if lane.destination == destination and lane.source in ("", source):
            layouts.setdefault((lane.source, lane.lanes), []).append(mark.cursor)
    whole = (min(cursors) for (_, lanes), cursors in layouts.items() if len(cursors) == lanes)
    return max(whole, default=0)


def set_paused(db: sqlite3.Connection, destination: str, paused: bool) -> None:
    add, remove = "REPLACE INTO paused VALUES (?)", "DELETE FROM paused WHERE destination = ?"
    db.execute(add if paused else remove, (destination,))
