"""Neighbouring events that delivery moves as one piece, until it has reason to part them."""

from bisect import bisect_right
from collections.abc import Collection
from itertools import accumulate, count, repeat

import msgspec

from gateway.events.record import split_lines


class Span(msgspec.Struct, gc=False):
    first: int  # the offset of its first event; the others follow without a gap
    lines: bytes | bytearray
    source: str
    users: list[str]  # one for each event

    @property
    def offsets(self) -> range:
        return range(self.first, self.first + len(self.users))

    def singles(self) -> list["Span"]:
        if len(self.users) == 1:
            return [self]
        users = ([user] for user in self.users)
        return list(
            map(Span, count(self.first), split_lines(self.lines), repeat(self.source), users)
        )

    def without(self, offsets: Collection[int]) -> list["Span"]:
        """What is left, in as few pieces as can be. `offsets` are all within it."""
        if not offsets:
            return [self]
        lines, pieces, start = split_lines(self.lines), [], 0
        for stop in [*sorted(offset - self.first for offset in offsets), len(lines)]:
            if stop > start:
                text = b"".join(lines[start:stop])
                pieces.append(Span(self.first + start, text, self.source, self.users[start:stop]))
            start = stop + 1
        return pieces

    def cut(self, events: int, size: int) -> tuple["Span", "Span"]:
        """As many events as fit both limits, which may be none, and the rest."""
        ends = list(accumulate(map(len, split_lines(self.lines)[:events]), initial=0))
        kept = max(0, bisect_right(ends, size) - 1)
        return (
            Span(self.first, self.lines[: ends[kept]], self.source, self.users[:kept]),
            Span(self.first + kept, self.lines[ends[kept] :], self.source, self.users[kept:]),
        )


def events_in(spans: list[Span]) -> int:
    return sum(len(span.users) for span in spans)


def bytes_in(spans: list[Span]) -> int:
    return sum(len(span.lines) for span in spans)
