"""Remembers which events were seen lately, in about 40 bytes each.

A set of two million keys would take 200 MB and stall while it rehashes. Here the 128-bit keys lie
in 65,536 short byte strings, oldest first, so looking is one `find` and forgetting is one `del`.
"""

import re
import sqlite3
from collections import deque
from dataclasses import dataclass
from itertools import repeat
from operator import delitem, iadd

from xxhash import xxh3_128_digest

from gateway.events.record import Records

KEY_BYTES = 16
_CHUNK_BYTES = 2048  # a smaller row is topped up, so that quiet traffic does not make millions
_split = re.compile(rb"(?s).{%d}" % KEY_BYTES).findall


@dataclass(slots=True)
class Chunk:
    """A row of `seen`. It is forgotten whole, once its newest key is out of the window."""

    id: int
    opened: int
    at: int
    keys: bytes


class SeenEvents:
    def __init__(self) -> None:
        self.window = 0  # milliseconds
        self.max_events = 0
        self._buckets = [bytearray() for _ in range(1 << 16)]
        self._chunks: deque[Chunk] = deque()
        self._count = self._next_id = 0
        self._unsaved: list[bytes] = []

    @property
    def oldest_id(self) -> int:
        return self._chunks[0].id if self._chunks else self._next_id

    def load(self, db: sqlite3.Connection) -> None:
        whole = f"typeof(keys) = 'blob' AND length(keys) % {KEY_BYTES} = 0"  # else it is damaged
        for number, at, keys in db.execute(f"SELECT * FROM seen WHERE {whole} ORDER BY id"):
            deque(map(iadd, self._buckets_of(keys), _split(keys)), maxlen=0)
            self._keep(Chunk(number, 0, at, keys))

    def sift(self, records: Records, identities: list[str]) -> Records:
        """The records that are not duplicates. They count as seen from now on."""
        if not (self.max_events and self.window):
            return records
        keys = list(map(xxh3_128_digest, map(str.encode, identities)))
        buckets = self._buckets_of(b"".join(keys))
        if (
            all(identities)
            and max(map(bytearray.find, buckets, keys)) < 0
            and len(set(keys)) == len(keys)
        ):
            self._remember(buckets, keys)
            return records
        fresh = []
        for index, (identity, bucket, key) in enumerate(
            zip(identities, buckets, keys, strict=True)
        ):
            if not identity or bucket.find(key) < 0:
                fresh.append(index)
                if identity:
                    self._remember([bucket], [key])
        return records if len(fresh) == len(keys) else records.select(fresh)

    def _buckets_of(self, keys: bytes) -> list[bytearray]:
        numbers = memoryview(keys).cast("H")[:: KEY_BYTES // 2]
        return list(map(self._buckets.__getitem__, numbers.tolist()))

    def _remember(self, buckets: list[bytearray], keys: list[bytes]) -> None:
        deque(map(iadd, buckets, keys), maxlen=0)
        self._unsaved += keys

    def prepare(self, now: int) -> tuple[Chunk | None, int]:
        """The row that saves the new keys, and how many they are. Follow with `saved` or `undo`."""
        if not self._unsaved:
            return None, 0
        keys, last = b"".join(self._unsaved), self._chunks[-1] if self._chunks else None
        room = min(_CHUNK_BYTES, self.max_events * KEY_BYTES // 16)
        if last and len(last.keys) < room and now - last.opened < self.window / 1000:
            return Chunk(last.id, last.opened, now, last.keys + keys), len(self._unsaved)
        return Chunk(self._next_id, now, now, keys), len(self._unsaved)

    def saved(self, chunk: Chunk, count: int) -> None:
        del self._unsaved[:count]
        if self._chunks and self._chunks[-1].id == chunk.id:
            self._count -= len(self._chunks.pop().keys) // KEY_BYTES
        self._keep(chunk)

    def undo(self) -> None:
        """Forget every key that is not on disk, so that a retry is not taken for a duplicate."""
        for bucket in self._buckets_of(b"".join(self._unsaved)):
            del bucket[-KEY_BYTES:]
        self._unsaved.clear()

    def expire(self, now: int, most: int = 100_000) -> None:
        """Forget about `most` keys at most. Not between `prepare` and `saved`."""
        chunks = self._chunks
        while chunks and most > 0:
            keys = chunks[0].keys
            size = len(keys) // KEY_BYTES
            if chunks[0].at > now - self.window and self._count - size < self.max_events:
                return
            deque(map(delitem, self._buckets_of(keys), repeat(slice(KEY_BYTES))), maxlen=0)
            chunks.popleft()
            self._count -= size
            most -= size

    def _keep(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self._count += len(chunk.keys) // KEY_BYTES
        self._next_id = chunk.id + 1
