"""A sheet of the entity index: some hundreds of one tracker's entries, as columns.

The order of fields is the stored format: only ever append.
"""

import string
from bisect import bisect_right
from collections.abc import Collection
from itertools import accumulate, compress, count
from typing import TypeVar

import msgspec

from gateway.events.columns import cells, select
from gateway.events.record import Note
from gateway.logs import log
from gateway.store.blocks import UNREADABLE, Packer, Request, Route

T = TypeVar("T")

# FTS5's tokenizer folds ASCII capitals, so they are indexed as control codes, which no value has.
_CODES = bytes(range(1, 27))
_TO_TERM = bytes.maketrans(f"{string.ascii_uppercase}\n".encode(), _CODES + b"\x1f")
_FROM_TERM = bytes.maketrans(_CODES, string.ascii_uppercase.encode())
TERM_CHARACTERS = _CODES.decode() + " " + string.punctuation

_FEW = 20  # ids that it is worth searching bytes for

Result = tuple[str, bool, str]  # the destination of a "send", success, and the message
PLAIN: Result = ("", True, "")


class Hit(msgspec.Struct, gc=False):
    """One entry, whole."""

    offset: int
    route: Route
    request: Request
    message_id: str
    label: str
    user: str
    note: Note | None
    result: Result


class Part(msgspec.Struct, array_like=True, gc=False):
    """The entries that came from one block of the log."""

    first: int  # the block's
    route: Route
    requests: dict[int, Request]  # by the index in the block of their first event
    notes: dict[int, Note]  # by index in the block
    indices: list[int] | None  # of each entry's event; None if they count up from 0
    values: str  # this and the other texts are columns
    message_ids: str
    labels: list[str]
    users: str  # empty if they are the values
    results: dict[int, Result]  # by position, where not `PLAIN`

    def __len__(self) -> int:
        return len(self.labels)

    def index(self, position: int) -> int:
        return position if self.indices is None else self.indices[position]

    def positions(self, value: str) -> list[int]:
        if f"{value}\n" not in self.values:
            return []
        return list(compress(count(), map(value.__eq__, cells(self.values))))

    def hit(self, position: int) -> Hit:
        index = self.index(position)
        start = max(start for start in self.requests if start <= index)
        return Hit(
            self.first + index,
            self.route,
            self.requests[start].at_position(index - start),
            cells(self.message_ids)[position],
            self.labels[position],
            cells(self.users or self.values)[position],
            self.notes.get(index),
            self.results.get(position, PLAIN),
        )

    def select(self, positions: list[int]) -> "Part":
        results = self.results
        return Part(
            self.first,
            self.route,
            self.requests,
            self.notes,
            positions if self.indices is None else _at(self.indices, positions),
            select(self.values, positions),
            select(self.message_ids, positions),
            _at(self.labels, positions),
            select(self.users, positions),
            results and {n: results[p] for n, p in enumerate(positions) if p in results},
        ).pruned()

    def pruned(self) -> "Part":
        """Forgets the requests and notes of the events that have no entry."""
        indices, starts = self.indices or [], list(self.requests)
        if len(starts) > 1:
            used = sorted({starts[bisect_right(starts, index) - 1] for index in indices})
            self.requests = {start: self.requests[start] for start in used}
        self.notes = {index: self.notes[index] for index in self.notes.keys() & indices}
        return self


class Sheet(msgspec.Struct, gc=False):
    """Ready to be written."""

    last: int  # no entry's offset is higher, and no other sheet of its track has this one
    first: int
    since: int  # when its oldest and its newest event were received
    at: int
    entries: int
    routes: list[int]
    body: bytes
    terms: bytes


_decode = msgspec.msgpack.Decoder(list[Part]).decode


def by_start(requests: list[Request]) -> dict[int, Request]:
    starts = accumulate((request.count for request in requests), initial=0)
    return dict(zip(starts, requests, strict=False))


def bind(parts: list[Part], packer: Packer) -> Sheet:
    times = [request.at for part in parts for request in part.requests.values()]
    return Sheet(
        parts[-1].first + parts[-1].index(len(parts[-1]) - 1),
        parts[0].first + parts[0].index(0),
        min(times),
        max(times),
        sum(map(len, parts)),
        list({part.route.id for part in parts}),
        packer.pack(parts),
        as_terms(values_of(parts)),
    )


def unbind(body: bytes, packer: Packer) -> list[Part]:
    try:
        return _decode(packer.inflate(body))
    except UNREADABLE:
        log.error("a sheet of the entity index could not be read, and is passed over")
        return []


def mentions(body: bytes, packer: Packer, ids: Collection[str]) -> bool:
    """Whether a packed sheet or block may have one of these in a column. Quicker than unpacking."""
    try:
        text = packer.inflate(body)
    except UNREADABLE:
        return False
    return len(ids) > _FEW or any(f"{one}\n".encode() in text for one in ids)


def values_of(parts: list[Part]) -> str:
    return "".join([part.values for part in parts])


def as_terms(values: str) -> bytes:
    """Of one value, or of a column of them."""
    return values.encode().translate(_TO_TERM)


def as_value(term: str) -> str:
    return term.encode().translate(_FROM_TERM).decode()


def _at(column: list[T], positions: list[int]) -> list[T]:
    return list(map(column.__getitem__, positions))
