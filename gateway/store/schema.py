"""The tables of log.db. docs/architecture.md describes the format."""

from typing import Literal, get_args

# The tables that hold their own copies of events.
Table = Literal["quarantine", "dead_letters"]
COPY_TABLES: tuple[Table, ...] = get_args(Table)

# Entry N takes a file from format version N to N + 1. Never edit one that has been released.
MIGRATIONS = (
    """
    -- The ledger, and whatever else is counted in the transaction that it counts.
    CREATE TABLE counters (
        scope TEXT, name TEXT, what TEXT, value INTEGER NOT NULL,
        PRIMARY KEY (scope, name, what)
    ) WITHOUT ROWID;

    -- A source, with the destinations that it had when its events were accepted.
    CREATE TABLE routes (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, destinations TEXT NOT NULL,
        purpose TEXT NOT NULL
    );

    CREATE TABLE paused (destination TEXT PRIMARY KEY) WITHOUT ROWID;

    -- How far each lane of each destination has got.
    CREATE TABLE marks (
        destination TEXT, source TEXT, lanes INTEGER, lane INTEGER,
        cursor INTEGER NOT NULL, claimed INTEGER NOT NULL, ahead TEXT NOT NULL,
        PRIMARY KEY (destination, source, lanes, lane)
    ) WITHOUT ROWID;

    -- The log. A block holds the offsets from `first` to `last`; `at` is Unix milliseconds.
    -- Its events' own times are from the Unix second `earliest` to `latest`.
    CREATE TABLE blocks (
        last INTEGER PRIMARY KEY, first INTEGER NOT NULL, route INTEGER NOT NULL,
        at INTEGER NOT NULL, earliest INTEGER NOT NULL, latest INTEGER NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX blocks_by_route ON blocks (route, last, first, earliest, latest);

    -- The deduplication window: 16-byte keys, oldest first.
    CREATE TABLE seen (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, keys BLOB NOT NULL);

    -- Delivery times, one a second: by `at`, the lane had passed every offset below `cursor`.
    CREATE TABLE receipts (
        second INTEGER, destination TEXT, source TEXT, lanes INTEGER, lane INTEGER,
        cursor INTEGER NOT NULL, at INTEGER NOT NULL,
        PRIMARY KEY (second, destination, source, lanes, lane)
    ) WITHOUT ROWID;
    CREATE INDEX receipts_by_lane ON receipts (destination, source, lanes, lane, cursor);

    -- Offsets that a destination's lanes passed without delivering them.
    CREATE TABLE mishaps (
        destination TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
        at INTEGER NOT NULL, fate TEXT NOT NULL, reason TEXT NOT NULL, spared TEXT
    );
    CREATE INDEX single_mishaps ON mishaps (last) WHERE spared IS NULL;
    CREATE INDEX wide_mishaps ON mishaps (last) WHERE spared IS NOT NULL;

    CREATE TABLE quarantine (
        id INTEGER PRIMARY KEY, -- the event's offset
        at INTEGER NOT NULL, size INTEGER NOT NULL, source TEXT NOT NULL, outcome TEXT NOT NULL,
        reason TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL, record BLOB NOT NULL
    );
    CREATE INDEX quarantine_by_kind ON quarantine (source, name, reason, type, outcome, at);

    CREATE TABLE dead_letters (
        id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, size INTEGER NOT NULL,
        destination TEXT NOT NULL, source TEXT NOT NULL, event_offset INTEGER NOT NULL,
        reason TEXT NOT NULL, is_resend INTEGER NOT NULL, record BLOB NOT NULL
    );
    CREATE INDEX dead_letters_by_kind ON dead_letters (destination, source, reason, at);

    -- Blocks that could not be decoded, kept for whoever wants to try harder.
    CREATE TABLE damaged (
        last INTEGER PRIMARY KEY, first INTEGER NOT NULL, route INTEGER NOT NULL,
        at INTEGER NOT NULL, body BLOB
    );
    """,
)
