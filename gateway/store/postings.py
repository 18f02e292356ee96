"""The queries that find values in entities.db. None reads more as the index or an entity grows."""

import sqlite3
from collections.abc import Iterable, Iterator

import msgspec

from gateway.store.blocks import Packer
from gateway.store.history import History
from gateway.store.index import COLUMNS, Stored, Track, decode_stored
from gateway.store.sheets import Hit, as_terms, as_value, unbind

_END = 1 << 62


def _phrase(value: str) -> str:
    return '"{}"'.format(as_terms(value).decode().replace('"', '""'))


def _sheets_with(
    db: sqlite3.Connection, track: Track, value: str, page: int
) -> Iterator[tuple[Stored, bytes]]:
    """Newest first."""
    table, below = f"postings_{track.id}", _END
    query = f"""
        SELECT {COLUMNS}, body FROM sheets AS s JOIN bodies USING (id)
        WHERE track = {track.id} AND last IN (
            SELECT rowid FROM {table} WHERE {table} MATCH ? AND rowid < ?
            ORDER BY rowid DESC LIMIT ?)
        ORDER BY last DESC
    """
    while True:
        rows = db.execute(query, (_phrase(value), below, page)).fetchall()
        for text, body in rows:
            below = (sheet := decode_stored(text)).last
            yield sheet, body
        if len(rows) < page:
            return


def hits(
    db: sqlite3.Connection, packer: Packer, track: Track, value: str, most: int
) -> Iterator[tuple[Hit, History]]:
    """A value's entries, newest first. `most` is how many the caller expects to take."""
    for sheet, body in _sheets_with(db, track, value, most):
        for part in reversed(unbind(body, packer)):
            for position in reversed(part.positions(value)):
                if track.shows(part.route.source, part.first + part.index(position)):
                    yield part.hit(position), sheet.history


def next_values(
    db: sqlite3.Connection, track: Track, start: str, most: int
) -> list[tuple[str, int, int]]:
    """Values from `start` on in index order, each with the times that its newest sheet spans."""
    table = f"postings_{track.id}"
    # A seek for each value: walking the terms would walk every posting of a busy one.
    query = f"""
        WITH RECURSIVE found(term) AS (
            SELECT (SELECT term FROM terms_{track.id} WHERE term >= ?1 LIMIT 1)
            UNION ALL
            SELECT (SELECT term FROM terms_{track.id} WHERE term >= found.term || char(1) LIMIT 1)
            FROM found WHERE term IS NOT NULL LIMIT ?2
        )
        SELECT json_group_array(json_array(term, since, at)) FROM found CROSS JOIN sheets
        WHERE term IS NOT NULL AND track = {track.id} AND last = (
            SELECT rowid FROM {table} WHERE {table} MATCH '"' || replace(term, '"', '""') || '"'
            ORDER BY rowid DESC LIMIT 1)
    """
    (text,) = db.execute(query, (as_terms(start).decode(), most)).fetchone()
    return [(as_value(term), since, at) for term, since, at in msgspec.json.decode(text)]


def later(
    db: sqlite3.Connection, track: Track, values: Iterable[str], offset: int, most: int
) -> list[tuple[int, int]]:
    """For each value: how many sheets past `offset` hold it, up to `most`, and their last time."""
    table = f"postings_{track.id}"
    query = f"""
        SELECT json_group_array(json((
            SELECT json_array(count(*), coalesce(max(at), 0)) FROM sheets
            WHERE track = {track.id} AND last IN (
                SELECT rowid FROM {table} WHERE {table} MATCH phrases.value AND rowid > ?2
                ORDER BY rowid DESC LIMIT ?3)
        ))) FROM json_each(?1) AS phrases
    """
    phrases = msgspec.json.encode(list(map(_phrase, values))).decode()
    (text,) = db.execute(query, (phrases, offset, most)).fetchone()
    return msgspec.json.decode(text, type=list[tuple[int, int]])
