"""Neighbouring events that delivery moves as one piece, until it has reason to part them."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import msgspec

from gateway.events.columns import cells, join
from gateway.events.record import split_lines


class Span(msgspec.Struct, gc=False):
    first: int  # the offset of its first event; the others follow without a gap
    count: int
    lines: bytes | bytearray
    source: str
    users: str  # a column

    @property
    def offsets(self) -> range:
        return range(self.first, self.first + self.count)

    def only(self, positions: Sequence[int]) -> list["Span"]:
        """The events at these ascending positions, in as few pieces as can be."""
        if len(positions) == self.count:
            return [self]
        lines, users, chosen = split_lines(self.lines), cells(self.users), set(positions)
        starts = [position for position in positions if position - 1 not in chosen]
        stops = [position + 1 for position in positions if position + 1 not in chosen]
        return list(map(partial(self._piece, lines, users), starts, stops))

    def cut(self, events: int, size: int) -> list["Span"]:
        """In pieces that fit both limits, or that are one event."""
        if self.count == 1:
            return [self]
        lines, users, pieces, start = split_lines(self.lines), cells(self.users), [], 0
        ends = list(accumulate(map(len, lines), initial=0))
        while start < len(lines):
            stop = max(start + 1, min(start + events, bisect_right(ends, ends[start] + size) - 1))
            pieces.append(self._piece(lines, users, start, stop))
            start = stop
        return pieces

    def _piece(self, lines: list[bytes], users: list[str], start: int, stop: int) -> "Span":
        text = b"".join(lines[start:stop])
        return Span(self.first + start, stop - start, text, self.source, join(users[start:stop]))


def events_in(spans: list[Span]) -> int:
    return sum(span.count for span in spans)


def bytes_in(spans: list[Span]) -> int:
    return sum(len(span.lines) for span in spans)
