"""entities.db: its tables, and the SQL that changes it.

Each track has an FTS5 table that maps a value to the sheets that hold it. FTS5 is a merge tree of
posting lists, so an entry costs a tenth of what a row in a B-tree with random keys would.
"""

import sqlite3
from collections.abc import Iterable

import msgspec

from gateway.store.blocks import Packer
from gateway.store.database import insert_many, transaction
from gateway.store.history import History
from gateway.store.sheets import TERM_CHARACTERS, Part, Sheet, as_terms, bind, values_of

# Entry N takes a file from format version N to N + 1. Never edit one that has been released.
MIGRATIONS = (
    """
    CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);

    CREATE TABLE sheets (
        id INTEGER PRIMARY KEY, track INTEGER NOT NULL, last INTEGER NOT NULL,
        first INTEGER NOT NULL, since INTEGER NOT NULL, at INTEGER NOT NULL,
        entries INTEGER NOT NULL, routes TEXT NOT NULL,
        seen INTEGER NOT NULL, -- its entries are looked over one retention after this
        recheck INTEGER, -- when to copy its delivery history again; null once that is final
        history TEXT NOT NULL DEFAULT '[]',
        UNIQUE (track, last)
    );
    CREATE INDEX sheets_by_seen ON sheets (seen);
    CREATE INDEX unsettled_sheets ON sheets (recheck) WHERE recheck IS NOT NULL;

    CREATE TABLE bodies (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
    """,
)

_ROWS_AT_ONCE = 1000
_MERGE_PAGES = 500


class Track(msgspec.Struct, kw_only=True):
    """The entries that one definition of one tracker has made."""

    id: int
    name: str
    entity: str
    digest: str  # of its definition; empty once that is no longer in force
    since: int  # the time from which it has read every event
    fill: tuple[int, int, int] = (0, 0, 0)  # it reads history from the third offset to the first
    until: dict[str, int] = {}  # by source: from this offset on, a newer track has replaced it
    deleted: bool = False
    entries: int = 0
    at: int = 0  # of its newest entry
    removed: int = 0  # entries, since its postings were last merged whole

    @property
    def is_filling(self) -> bool:
        return bool(self.digest) and self.fill[1] > self.fill[0]

    def shows(self, source: str, offset: int) -> bool:
        return offset < self.until.get(source, offset + 1)


class State(msgspec.Struct, kw_only=True):
    """Saved whole in every transaction."""

    cursor: int = 0  # every track that is in force has read the log up to here
    tracks: dict[int, Track] = {}
    next_id: int = 1  # of a track or a sheet
    evicted: int = 0


class Stored(msgspec.Struct, array_like=True):
    """A row of `sheets`."""

    id: int
    track: int
    last: int
    first: int
    since: int
    at: int
    entries: int
    routes: list[int]
    seen: int
    history: History


COLUMNS = (
    "json_array(s.id, track, last, first, since, at, entries, json(routes), seen, json(history))"
)
decode_stored = msgspec.json.Decoder(Stored).decode


def load_state(db: sqlite3.Connection, head: int = 0) -> State:
    """A new index starts at `head`."""
    row = db.execute("SELECT body FROM state").fetchone()
    return msgspec.json.decode(row[0], type=State) if row else State(cursor=head)


def _save(db: sqlite3.Connection, state: State) -> None:
    db.execute("REPLACE INTO state VALUES (1, ?)", (msgspec.json.encode(state).decode(),))


def _create(db: sqlite3.Connection, track: int) -> None:
    tokenizer = "ascii tokenchars '{}'".format(TERM_CHARACTERS.replace("'", "''"))
    table, quoted = f"postings_{track}", tokenizer.replace('"', '""')
    options = f"content='', detail=none, columnsize=0, tokenize=\"{quoted}\""
    db.execute(f"CREATE VIRTUAL TABLE {table} USING fts5(terms, {options})")
    db.execute(f"CREATE VIRTUAL TABLE terms_{track} USING fts5vocab({table}, instance)")
    # Few, large segments that merge sixteen at a time: a third less work than the defaults.
    settings = [("hashsize", 16 << 20), ("automerge", 16), ("crisismerge", 64)]
    insert_many(db, f"{table} ({table}, rank)", settings)


def add(
    db: sqlite3.Connection,
    state: State,
    new_tracks: Iterable[int],
    sheets: dict[int, list[Sheet]],
    now: int,
) -> None:
    """`sheets` are by track, oldest first."""
    with transaction(db):
        for number in new_tracks:
            _create(db, number)
        for number, some in sheets.items():
            track, numbered = state.tracks[number], list(enumerate(some, state.next_id))
            state.next_id += len(some)
            track.entries += sum(sheet.entries for sheet in some)
            track.at = max([track.at, *(sheet.at for sheet in some)])
            rows = [
                (
                    n,
                    number,
                    s.last,
                    s.first,
                    s.since,
                    s.at,
                    s.entries,
                    str(s.routes),
                    s.at,
                    now,
                    "[]",
                )
                for n, s in numbered
            ]
            insert_many(db, "sheets", rows)
            insert_many(db, "bodies", [(n, sheet.body) for n, sheet in numbered])
            insert_many(db, f"postings_{number} (rowid, terms)", [(s.last, s.terms) for s in some])
        _save(db, state)


def unsettled(db: sqlite3.Connection, now: int) -> list[Stored]:
    query = f"""
        SELECT json_group_array(json(one)) FROM (
            SELECT {COLUMNS} AS one FROM sheets AS s WHERE recheck <= ? ORDER BY recheck LIMIT ?)
    """
    (text,) = db.execute(query, (now, _ROWS_AT_ONCE)).fetchone()
    return msgspec.json.decode(text, type=list[Stored])


def settle(db: sqlite3.Connection, rows: list[tuple[int, int | None, History]]) -> int | None:
    """Give sheets their next check and their history. Returns when the first check is due."""
    if rows:
        db.execute(
            "UPDATE sheets SET recheck = json_extract(value, '$[1]'),"
            " history = json_extract(value, '$[2]')"
            " FROM json_each(?) WHERE sheets.id = json_extract(value, '$[0]')",
            (msgspec.json.encode(rows).decode(),),
        )
    query = "SELECT min(recheck) FROM sheets WHERE recheck IS NOT NULL"
    due: int | None = db.execute(query).fetchone()[0]
    return due


def reopen(db: sqlite3.Connection, offsets: Iterable[int]) -> None:
    """Have the sheets that hold these events copy their delivery history again."""
    db.execute(
        """UPDATE sheets SET recheck = 0 WHERE id IN (
            SELECT (SELECT sheets.id FROM sheets WHERE track = CAST(tracks.key AS INTEGER)
                    AND last >= offsets.value ORDER BY last LIMIT 1)
            FROM state, json_each(body, '$.tracks') AS tracks, json_each(?) AS offsets)""",
        (msgspec.json.encode(list(offsets)).decode(),),
    )


def _choose(db: sqlite3.Connection, where: str, *values: int) -> list[tuple[Stored, bytes]]:
    query = f"SELECT {COLUMNS}, body FROM sheets AS s JOIN bodies USING (id) WHERE {where}"
    return [(decode_stored(text), body) for text, body in db.execute(query, values)]


def oldest(db: sqlite3.Connection, seen_by: int, most: int) -> list[tuple[Stored, bytes]]:
    return _choose(db, "seen <= ? ORDER BY seen LIMIT ?", seen_by, most)


def first_seen(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(min(seen), 1 << 62) FROM sheets").fetchone()[0])


def between(
    db: sqlite3.Connection, track: int, low: int, high: int, most: int
) -> list[tuple[Stored, bytes]]:
    """The newest of a track's sheets whose last offset is in a range."""
    where = "track = ? AND last >= ? AND last < ? ORDER BY last DESC LIMIT ?"
    return _choose(db, where, track, low, high, most)


class Thinning(msgspec.Struct):
    """What is to be left of a sheet."""

    sheet: Stored
    before: list[Part]
    after: list[Part]
    seen: int = 0


def thin(db: sqlite3.Connection, state: State, packer: Packer, changes: list[Thinning]) -> None:
    with transaction(db):
        # In this order FTS5 gathers the changes in memory, rather than a segment for each.
        for change in sorted(changes, key=lambda change: (change.sheet.track, change.sheet.last)):
            sheet, track = change.sheet, state.tracks[change.sheet.track]
            table, left = f"postings_{track.id}", sum(map(len, change.after))
            track.entries -= sheet.entries - left
            track.removed += sheet.entries - left
            if left < sheet.entries:
                row = ("delete", sheet.last, as_terms(values_of(change.before)))
                insert_many(db, f"{table} ({table}, rowid, terms)", [row])
                db.execute("DELETE FROM bodies WHERE id = ?", (sheet.id,))
            if not left:
                db.execute("DELETE FROM sheets WHERE id = ?", (sheet.id,))
                continue
            if left < sheet.entries:
                bound = bind(change.after, packer)
                insert_many(db, f"{table} (rowid, terms)", [(sheet.last, bound.terms)])
                insert_many(db, "bodies", [(sheet.id, bound.body)])
            values = (left, change.seen or sheet.seen, sheet.id)
            db.execute("UPDATE sheets SET entries = ?, seen = ? WHERE id = ?", values)
        _save(db, state)


def merge(db: sqlite3.Connection, state: State, track: Track, begins: bool) -> bool:
    """One step of merging a track's postings whole, which alone frees those that were deleted.

    Returns whether there is more to do.
    """
    table, before = f"postings_{track.id}", db.total_changes
    with transaction(db):
        pages = -_MERGE_PAGES if begins else _MERGE_PAGES
        insert_many(db, f"{table} ({table}, rank)", [("merge", pages)])
        if not (has_worked := db.total_changes - before > 1):
            track.removed = 0
            _save(db, state)
    return has_worked


def drop(db: sqlite3.Connection, state: State, track: Track) -> None:
    """One step of removing a track and all that it holds."""
    some = f"SELECT id FROM sheets WHERE track = {track.id} ORDER BY last LIMIT {_ROWS_AT_ONCE}"
    with transaction(db):
        db.execute(f"DELETE FROM bodies WHERE id IN ({some})")
        if not db.execute(f"DELETE FROM sheets WHERE id IN ({some})").rowcount:
            db.execute(f"DROP TABLE terms_{track.id}")
            db.execute(f"DROP TABLE postings_{track.id}")
            state.tracks = {n: other for n, other in state.tracks.items() if other is not track}
            _save(db, state)
