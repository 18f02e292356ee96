"""Remembers which events were seen lately."""

import os
import sqlite3
from collections import deque
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_128_digest

from gateway.store.keys import KEY_BYTES, KeyQueue, as_keys

_CHUNK_BYTES = 2048  # a smaller row is topped up, so that quiet traffic does not make millions


@dataclass(slots=True)
class Chunk:
    """A row of `seen`. It is forgotten whole, once its newest key is out of the window."""

    id: int
    opened: int
    at: int
    count: int
    keys: bytes = b""  # kept only while it is the newest


def keys_of(identities: list[str]) -> bytes:
    """An event that has none is like no other."""
    if not all(identities):
        identities = [identity or os.urandom(KEY_BYTES).hex() for identity in identities]
    return b"".join(map(xxh3_128_digest, map(str.encode, identities)))


class SeenEvents:
    def __init__(self) -> None:
        self.window = 0  # milliseconds
        self.max_events = 0
        self._queue = KeyQueue()
        self._chunks: deque[Chunk] = deque()
        self._count = self._next_id = 0
        self._unsaved = b""

    @property
    def oldest_id(self) -> int:
        return self._chunks[0].id if self._chunks else self._next_id

    def load(self, db: sqlite3.Connection) -> None:
        whole = f"typeof(keys) = 'blob' AND length(keys) % {KEY_BYTES} = 0"  # else it is damaged
        rows = db.execute(f"SELECT * FROM seen WHERE {whole} ORDER BY id").fetchall()
        self._queue.expected = sum(len(keys) for *_, keys in rows) // KEY_BYTES
        self._queue.extend(as_keys(b"".join(keys for *_, keys in rows)))
        for number, at, keys in rows:
            self._keep(Chunk(number, 0, at, len(keys) // KEY_BYTES, keys))

    def sift(self, packed: bytes) -> set[int]:
        """The indices of the duplicates among a commit's keys. The rest count as seen from now."""
        if not (self.max_events and self.window and packed):
            return set()
        keys = as_keys(packed)
        duplicates, ordered = set(self._queue.find(keys)), np.sort(keys[:, 0])
        if (ordered[1:] == ordered[:-1]).any():
            firsts: dict[tuple[int, ...], int] = {}
            rows = enumerate(map(tuple, keys.tolist()))
            duplicates.update(n for n, key in rows if firsts.setdefault(key, n) != n)
        if duplicates:
            keys = np.delete(keys, list(duplicates), 0)
        self._queue.expected = self.max_events
        self._queue.extend(keys)
        self._unsaved += keys.tobytes()
        return duplicates

    def prepare(self, now: int) -> Chunk | None:
        """The row that saves the new keys. Follow with `saved` or `undo`."""
        if not (keys := self._unsaved):
            return None
        last, count = self._chunks[-1] if self._chunks else None, len(keys) // KEY_BYTES
        room = min(_CHUNK_BYTES, self.max_events * KEY_BYTES // 16)
        if last and len(last.keys) < room and now - last.opened < self.window / 1000:
            return Chunk(last.id, last.opened, now, last.count + count, last.keys + keys)
        return Chunk(self._next_id, now, now, count, keys)

    def saved(self, chunk: Chunk) -> None:
        self._unsaved = b""
        if self._chunks and self._chunks[-1].id == chunk.id:
            self._count -= self._chunks.pop().count
        self._keep(chunk)

    def undo(self) -> None:
        """Forget every key that is not on disk, so that a retry is not taken for a duplicate."""
        self._queue.drop_newest(len(self._unsaved) // KEY_BYTES)
        self._unsaved = b""

    def expire(self, now: int) -> None:
        """Not between `prepare` and `saved`."""
        while self._chunks:
            oldest = self._chunks[0]
            if oldest.at > now - self.window and self._count - oldest.count < self.max_events:
                return
            self._chunks.popleft()
            self._count -= oldest.count
            self._queue.start += oldest.count

    def _keep(self, chunk: Chunk) -> None:
        if self._chunks:
            self._chunks[-1].keys = b""
        self._chunks.append(chunk)
        self._count += chunk.count
        self._next_id = chunk.id + 1
