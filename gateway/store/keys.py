"""A queue of 128-bit keys that can be searched, in about 40 bytes a key.

A set of two million would take 200 MB, and each look into it would wait for memory. This is a
chained hash table in arrays, so a whole commit's keys are looked for at once.
"""

import numpy as np
from numpy.typing import NDArray

KEY_BYTES = 16
_LEAST = 1 << 16
_GROWTH = 8
_STEP = 8192  # keys that are linked at once

Keys = NDArray[np.int64]  # a row of two halves for each


def as_keys(packed: bytes) -> Keys:
    return np.frombuffer(packed, np.int64).reshape(-1, 2)


class KeyQueue:
    """Each key has a position, which counts up. Those below `start` are forgotten."""

    def __init__(self) -> None:
        self.start = self.end = 1
        self.expected = 0  # how many it will come to hold
        self._allocate(_LEAST)

    def _allocate(self, size: int) -> None:
        self._keys = np.zeros((size, 2), np.int64)  # a ring
        self._earlier = np.zeros(size, np.int64)  # the position before it in its bucket
        self._latest = np.zeros(1 << (size - 1).bit_length(), np.int64)  # of each bucket

    def _buckets(self, keys: Keys) -> NDArray[np.int64]:
        return keys[:, 0] & (len(self._latest) - 1)

    def find(self, keys: Keys) -> list[int]:
        """The indices of those that it holds."""
        found: list[int] = []
        indices, positions = np.arange(len(keys)), self._latest[self._buckets(keys)]
        while len(alive := (positions >= self.start).nonzero()[0]):
            indices, slots = indices[alive], positions[alive] % len(self._keys)
            same = self._keys.take(slots, 0) == keys.take(indices, 0)
            found += indices[same[:, 0] & same[:, 1]].tolist()
            positions = self._earlier[slots]
        return found

    def extend(self, keys: Keys) -> None:
        if (needed := self.end - self.start + len(keys)) > (size := len(self._keys)):
            held = self._keys.take(np.arange(self.start, self.end) % size, 0)
            enough = max(self.expected, needed) * 9 // 8
            self._allocate(max(needed, min(size * _GROWTH, enough)))
            self.end, keys = self.start, np.concatenate((held, keys))
        for first in range(0, len(keys), _STEP):
            self._link(keys[first : first + _STEP])

    def _link(self, keys: Keys) -> None:
        positions, buckets = np.arange(self.end, self.end + len(keys)), self._buckets(keys)
        earlier = self._latest[buckets]
        self._latest[buckets] = positions
        if len(shared := buckets[self._latest[buckets] != positions]):
            seen: dict[int, int] = {}
            self._latest[shared] = -1
            for index in (self._latest[buckets] < 0).nonzero()[0].tolist():
                earlier[index] = seen.get(bucket := int(buckets[index]), earlier[index])
                self._latest[bucket] = seen[bucket] = self.end + index
        slots = positions % len(self._keys)
        self._keys[slots], self._earlier[slots] = keys, earlier
        self.end += len(keys)

    def drop_newest(self, count: int) -> None:
        for position in range(self.end - 1, self.end - count - 1, -1):
            slot = position % len(self._keys)
            self._latest[self._keys[slot, 0] & (len(self._latest) - 1)] = self._earlier[slot]
        self.end -= count
