"""audit.db: counts by hour and by day, kinds of violation, and the properties that were seen."""

import sqlite3
from typing import Any, NamedTuple

import msgspec

from gateway.store.database import insert_many, select, transaction

HOUR, DAY = 3_600_000, 86_400_000
KEPT = {HOUR: 25, DAY: 31}  # buckets of each grain
SAMPLES = 5

# Entry N takes a file from format version N to N + 1. Never edit one that has been released.
MIGRATIONS = (
    """
    CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 1), cursor INTEGER NOT NULL);

    -- Ids are hashes. `steady` is when it last came after a long pause.
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL,
        planned INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
        steady INTEGER NOT NULL
    );
    CREATE INDEX events_by_source ON events (source);

    -- A source's totals are under an id of its own. `bucket` is a time over `grain`.
    CREATE TABLE counts (
        grain INTEGER, event INTEGER, bucket INTEGER, plan TEXT, version INTEGER,
        total INTEGER NOT NULL, validated INTEGER NOT NULL, violating INTEGER NOT NULL,
        dropped INTEGER NOT NULL, last INTEGER NOT NULL, last_violation INTEGER NOT NULL,
        PRIMARY KEY (grain, event, bucket, plan, version)
    ) WITHOUT ROWID;

    -- `samples` are offsets in the log, as JSON: no payload is copied here.
    CREATE TABLE kinds (
        id INTEGER PRIMARY KEY, event INTEGER NOT NULL, type TEXT NOT NULL, path TEXT NOT NULL,
        message TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, samples TEXT NOT NULL
    );
    CREATE INDEX kinds_by_event ON kinds (event);

    CREATE TABLE kind_counts (
        grain INTEGER, kind INTEGER, bucket INTEGER, plan TEXT, version INTEGER,
        count INTEGER NOT NULL, last INTEGER NOT NULL,
        PRIMARY KEY (grain, kind, bucket, plan, version)
    ) WITHOUT ROWID;

    CREATE TABLE clients (
        grain INTEGER, kind INTEGER, bucket INTEGER, plan TEXT, version INTEGER,
        app TEXT, sdk TEXT, count INTEGER NOT NULL,
        PRIMARY KEY (grain, kind, bucket, plan, version, app, sdk)
    ) WITHOUT ROWID;

    -- `path` is a JSON array of keys, with null for the items of an array.
    CREATE TABLE properties (
        event INTEGER, path TEXT, type TEXT, planned INTEGER NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL,
        PRIMARY KEY (event, path, type)
    ) WITHOUT ROWID;
    """,
)


def _sums(*columns: str) -> str:
    return ", ".join(f"{name} = {name} + excluded.{name}" for name in columns)


_LAST = "last = max(last, excluded.last)"
_UPSERTS = {
    "events": f"""{_LAST}, planned = excluded.planned,
        steady = iif(excluded.first - last > {{pause}}, excluded.first, steady)""",
    "counts": f"""{_sums("total", "validated", "violating", "dropped")}, {_LAST},
        last_violation = max(last_violation, excluded.last_violation)""",
    "kinds": f"""{_LAST}, samples = (SELECT json_group_array(value) FROM (
        SELECT value FROM json_each(samples) UNION SELECT value FROM json_each(excluded.samples)
        ORDER BY 1 DESC LIMIT {SAMPLES}))""",
    "kind_counts": f"{_sums('count')}, {_LAST}",
    "clients": _sums("count"),
    "properties": f"{_LAST}, planned = excluded.planned",
}
_WITHIN = """
    grain = :grain AND bucket >= :bucket AND (:version IS NULL OR version = :version)
    AND (:plans IS NULL OR plan IN (SELECT value FROM json_each(:plans)))
"""
_TOTALS = "sum(total), sum(validated), sum(violating), sum(dropped)"

Rows = dict[str, list[tuple[Any, ...]]]  # by table
BySource = dict[str, list[int]]  # ids
Steps = tuple[str | None, ...]


class Window(NamedTuple):
    grain: int
    bucket: int  # the first
    plans: str | None = None  # a JSON list
    version: int | None = None


class Seen(NamedTuple):
    id: int
    source: str
    type: str
    name: str
    planned: int
    first: int
    last: int
    steady: int


class Reported(NamedTuple):
    """One event, over several sources."""

    type: str
    name: str
    ids: list[int]
    last: int


class Point(NamedTuple):
    bucket: int
    total: int
    validated: int
    violating: int
    dropped: int


class EventCounts(NamedTuple):
    type: str
    name: str
    total: int
    validated: int
    violating: int
    dropped: int
    last: int
    last_violation: int


class KindCounts(NamedTuple):
    id: int
    source: str
    event_type: str
    event: str
    type: str
    path: Steps
    message: str
    first: int
    samples: list[int]
    events: int
    last: int


class Rank(NamedTuple):
    """As little of a kind as it takes to sort and filter them all."""

    id: int
    event_type: str
    event: str
    type: str
    events: int


class PathUse(NamedTuple):
    path: Steps
    events: list[int]


class Sighting(NamedTuple):
    event: int
    path: Steps
    type: str
    first: int
    last: int


_KIND = """
    kinds.id, source, events.type, name, kinds.type, json(path), message, kinds.first, json(samples)
"""
_UNCOUNTED_KINDS = f"""
    SELECT json_array({_KIND}, 0, kinds.last) AS row FROM kinds JOIN events ON events.id = event
"""
_EVENT = "json_array(id, source, type, name, planned, first, last, steady)"


def load_cursor(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(cursor), 0) FROM state").fetchone()[0])


def add(db: sqlite3.Connection, rows: Rows, cursor: int, pause: int) -> None:
    with transaction(db):
        for table, some in rows.items():
            insert_many(db, table, some, _UPSERTS[table].format(pause=pause))
        db.execute("REPLACE INTO state VALUES (1, ?)", (cursor,))


def expire(db: sqlite3.Connection, now: int) -> None:
    with transaction(db):
        for grain, kept in KEPT.items():
            for table in ("counts", "kind_counts", "clients"):
                query = f"DELETE FROM {table} WHERE grain = ? AND bucket <= ?"
                db.execute(query, (grain, now // grain - kept))
        for table in ("events", "kinds", "properties"):
            db.execute(f"DELETE FROM {table} WHERE last < ?", (now - KEPT[DAY] * DAY,))


def events(db: sqlite3.Connection, source: str | None = None) -> list[Seen]:
    query = f"SELECT {_EVENT} AS row FROM events"
    if source is None:
        return select(db, Seen, query)
    return select(db, Seen, f"{query} WHERE source = ?", (source,))


def events_by_id(db: sqlite3.Connection, ids: list[int]) -> list[Seen]:
    query = f"SELECT {_EVENT} AS row FROM events WHERE id IN (SELECT value FROM json_each(?))"
    return select(db, Seen, query, (str(ids),))


def reported(db: sqlite3.Connection, sources: list[str]) -> list[Reported]:
    query = """
        SELECT json_array(type, name, json_group_array(id), max(last)) AS row FROM events
        WHERE source IN (SELECT value FROM json_each(?)) GROUP BY type, name
    """
    return select(db, Reported, query, (spelt(sources),))


def stopped_events(db: sqlite3.Connection, before: int, run: int) -> BySource:
    """Those that last came before a time, after a steady run of at least that length."""
    query = """
        SELECT json_array(source, json_group_array(id)) AS row FROM events
        WHERE last < ? AND last - steady >= ? GROUP BY source
    """
    return dict(select(db, tuple[str, list[int]], query, (before, run)))


def kinds_seen_since(db: sqlite3.Connection, time: int) -> list[KindCounts]:
    return select(db, KindCounts, f"{_UNCOUNTED_KINDS} WHERE kinds.last >= ?", (time,))


def kinds_by_id(db: sqlite3.Connection, ids: list[int]) -> list[KindCounts]:
    query = f"{_UNCOUNTED_KINDS} WHERE kinds.id IN (SELECT value FROM json_each(?))"
    return select(db, KindCounts, query, (str(ids),))


def new_kinds(db: sqlite3.Connection, time: int, known: list[int]) -> BySource:
    """Of those seen since `time`, the ones that were not seen before it, or that are `known`."""
    query = """
        SELECT json_array(source, json_group_array(kinds.id)) AS row
        FROM kinds CROSS JOIN events ON events.id = event
        WHERE kinds.last >= ?1
            AND (kinds.first > ?1 OR kinds.id IN (SELECT value FROM json_each(?2)))
        GROUP BY source
    """
    return dict(select(db, tuple[str, list[int]], query, (time, str(known))))


def properties(db: sqlite3.Connection, ids: list[int], unplanned: bool = False) -> list[Sighting]:
    query = """
        SELECT json_array(event, json(path), type, first, last) AS row FROM properties
        WHERE event IN (SELECT value FROM json_each(?)) AND NOT (planned AND ?)
    """
    return select(db, Sighting, query, (str(ids), unplanned))


def events_by_path(db: sqlite3.Connection, ids: list[int]) -> list[PathUse]:
    query = """
        SELECT json_array(json(path), json_group_array(event)) AS row FROM properties
        WHERE event IN (SELECT value FROM json_each(?)) GROUP BY path
    """
    return select(db, PathUse, query, (str(ids),))


def series(db: sqlite3.Connection, ids: list[int], window: Window) -> list[Point]:
    query = f"""
        SELECT json_array(bucket, {_TOTALS}) AS row FROM counts
        WHERE event IN (SELECT value FROM json_each(:ids)) AND {_WITHIN} GROUP BY bucket
    """
    return select(db, Point, query, window._asdict() | {"ids": str(ids)})


def versions(db: sqlite3.Connection, ids: list[int], window: Window) -> list[tuple[str, int]]:
    query = """
        SELECT DISTINCT json_array(plan, version) AS row FROM counts
        WHERE grain = ? AND event IN (SELECT value FROM json_each(?)) AND bucket >= ? AND plan != ''
    """
    return sorted(select(db, tuple[str, int], query, (window.grain, str(ids), window.bucket)))


def by_event(db: sqlite3.Connection, source: str, window: Window) -> list[EventCounts]:
    query = f"""
        SELECT (
            SELECT json_array(type, name, {_TOTALS}, max(counts.last), max(last_violation))
            FROM counts WHERE event = id AND {_WITHIN} GROUP BY event
        ) AS row FROM events WHERE source = :source
    """
    return select(db, EventCounts, query, window._asdict() | {"source": source})


def ranks(db: sqlite3.Connection, sources: list[str], window: Window, most: int) -> list[Rank]:
    """Commonest first. If `most` is negative, all of them."""
    query = f"""
        SELECT json_array(id, event_type, name, type, total) AS row FROM (
            SELECT kinds.id, events.type AS event_type, name, kinds.type,
                (SELECT sum(count) FROM kind_counts WHERE kind = kinds.id AND {_WITHIN}) AS total
            FROM events JOIN kinds ON events.id = event
            WHERE source IN (SELECT value FROM json_each(:sources))
            ORDER BY total DESC LIMIT :most
        ) WHERE total
    """
    found = select(db, Rank, query, window._asdict() | {"sources": spelt(sources), "most": most})
    return sorted(found, key=lambda rank: -rank.events)  # SQLite promises no order for the rows


def by_kind(db: sqlite3.Connection, ids: list[int], window: Window) -> list[KindCounts]:
    """In the order of `ids`, without those that were not seen in the window."""
    query = f"""
        SELECT (
            SELECT json_array({_KIND}, sum(count), max(kind_counts.last))
            FROM kind_counts WHERE kind = kinds.id AND {_WITHIN} GROUP BY kind
        ) AS row FROM kinds JOIN events ON events.id = event
        WHERE kinds.id IN (SELECT value FROM json_each(:ids))
    """
    found = {k.id: k for k in select(db, KindCounts, query, window._asdict() | {"ids": str(ids)})}
    return [found[id_] for id_ in ids if id_ in found]


def clients(
    db: sqlite3.Connection, kinds: list[int], window: Window
) -> list[tuple[int, str, str, int]]:
    """Each is a kind, an app version, an SDK and a count."""
    query = f"""
        SELECT json_array(kind, app, sdk, sum(count)) AS row FROM clients
        WHERE kind IN (SELECT value FROM json_each(:kinds)) AND {_WITHIN} GROUP BY kind, app, sdk
    """
    return select(db, tuple[int, str, str, int], query, window._asdict() | {"kinds": str(kinds)})


def spelt(value: object) -> str:
    return msgspec.json.encode(value).decode()
