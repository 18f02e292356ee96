"""Cumulative counts, kept in step with the events that they count."""

import sqlite3
from collections import Counter

import msgspec

from gateway.store.schema import COPY_TABLES

# Keys are (scope, name, what), like ("source", "shop", "accepted").
Counts = Counter[tuple[str, str, str]]

OUTCOMES = ("accepted", "duplicate", "dropped", "rejected")
FATES = ("delivered", "filtered", "dead", "discarded")
# A destination's events are counted under the first scope, and deliberate resends beside them.
DELIVERY_SCOPES = ("destination", "resend")
OFFSETS = ("store", "", "offsets")  # how many have been given out
_SET_BY_SALVAGE = {("store", "", "damaged_files")} | {
    (table, "", what) for table in COPY_TABLES for what in ("events", "bytes")
}

_ADD = """
    INSERT INTO counters
    SELECT json_extract(value, '$[0][0]'), json_extract(value, '$[0][1]'),
           json_extract(value, '$[0][2]'), json_extract(value, '$[1]')
    FROM json_each(?) WHERE true
    ON CONFLICT DO UPDATE SET value = value + excluded.value
"""


def add_counts(db: sqlite3.Connection, changes: Counts) -> None:
    # One statement, because each one hands the interpreter lock back and forth.
    if changes:
        db.execute(_ADD, (msgspec.json.encode(list(changes.items())).decode(),))


def read_counts(db: sqlite3.Connection) -> Counts:
    rows = db.execute("SELECT scope, name, what, value FROM counters")
    return Counter({(scope, name, what): value for scope, name, what, value in rows})


def restore_counts(db: sqlite3.Connection, known: Counts) -> dict[tuple[str, str, str], int]:
    """After a salvage: put back the `known` counts that it lost, and return those that it set."""
    saved = read_counts(db)
    add_counts(db, Counter({k: v for k, v in (known - saved).items() if k not in _SET_BY_SALVAGE}))
    return {key: saved[key] for key in _SET_BY_SALVAGE}


class Ledger:
    """The committed counts. None ever falls: a move, such as a replay, is counted by itself."""

    def __init__(self) -> None:
        self.counts: Counts = Counter()

    def names(self, scope: str) -> list[str]:
        return sorted({name for its_scope, name, _ in self.counts if its_scope == scope})

    def totals(self, scope: str) -> dict[str, int]:
        """Each count of `scope`, summed over its names."""
        totals: Counter[str] = Counter()
        for (its_scope, _, what), value in self.counts.items():
            if its_scope == scope:
                totals[what] += value
        return dict(sorted(totals.items()))

    def source(self, name: str) -> dict[str, int]:
        counts = {what: self.counts["source", name, what] for what in ("received", *OUTCOMES)}
        for outcome in ("dropped", "rejected"):
            counts[outcome] -= (replayed := self.counts["replayed", name, outcome])
            counts["accepted"] += replayed
        return counts

    def destination(self, name: str, scope: str = "destination") -> dict[str, int]:
        fates = {fate: self.counts[scope, name, fate] for fate in FATES}
        retried, dismissed = (self.counts[scope, name, move] for move in ("retried", "dismissed"))
        fates["dead"] -= retried + dismissed
        fates["discarded"] += dismissed
        return fates | {"pending": self.counts[scope, name, "routed"] - sum(fates.values())}

    def pending(self, destination: str) -> int:
        """Its whole backlog, with resends."""
        return sum(self.destination(destination, scope)["pending"] for scope in DELIVERY_SCOPES)

    def destinations(self) -> list[str]:
        return sorted({name for scope, name, _ in self.counts if scope in DELIVERY_SCOPES})
