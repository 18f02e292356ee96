"""Cumulative counts, kept in step with the events that they count."""

import sqlite3
from collections import Counter

import msgspec

# Keys are (scope, name, what), like ("source", "shop", "accepted").
Counts = Counter[tuple[str, str, str]]

OUTCOMES = ("accepted", "duplicate", "dropped", "rejected")
FATES = ("delivered", "filtered", "dead", "discarded")
OFFSETS = ("store", "", "offsets")  # how many have been given out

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


class Ledger:
    """The committed counts."""

    def __init__(self) -> None:
        self.counts: Counts = Counter()

    def load(self, db: sqlite3.Connection) -> None:
        rows = db.execute("SELECT scope, name, what, value FROM counters")
        self.counts = Counter({(scope, name, what): value for scope, name, what, value in rows})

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
        outcomes = {outcome: self.counts["source", name, outcome] for outcome in OUTCOMES}
        return {"received": self.counts["source", name, "received"], **outcomes}

    def destination(self, name: str) -> dict[str, int]:
        fates = {fate: self.counts["destination", name, fate] for fate in FATES}
        return fates | {"pending": self.counts["destination", name, "routed"] - sum(fates.values())}

    def pending(self, destination: str) -> int:
        return self.destination(destination)["pending"]
