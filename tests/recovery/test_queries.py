"""The quarantine and dead letters are counted without reading their payloads."""

import sqlite3
from contextlib import closing

import pytest

from gateway.recovery.held import AmongDead, InQuarantine
from gateway.store.copies import count_held, tally_held
from gateway.store.schema import MIGRATIONS

DEAD = "destination, source, reason"


@pytest.mark.parametrize(
    ("choice", "columns", "way"),
    [
        (InQuarantine().choice(0), "source, name, reason, type, outcome", "COVERING INDEX"),
        (AmongDead().choice(0), DEAD, "COVERING INDEX"),
        (AmongDead(destination="hook").choice(0), DEAD, "COVERING INDEX"),
        (AmongDead(reason="HTTP 400").choice(0), DEAD, "COVERING INDEX"),
        (AmongDead(destination="hook").choice(0, ids=(7,)), DEAD, "PRIMARY KEY"),
    ],
)
def test_counts_do_not_scan_the_table(choice, columns, way):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("".join(MIGRATIONS))
        db.set_trace_callback((queries := []).append)
        tally_held(db, choice, columns)
        count_held(db, choice)
        db.set_trace_callback(None)

        plans = [str(db.execute(f"EXPLAIN QUERY PLAN {query}").fetchall()) for query in queries]

    assert [way in plan for plan in plans] == [True, True]
