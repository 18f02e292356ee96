"""Long reads of log.db from another connection, in short steps that hold up no checkpoint."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gateway.store import reading
from gateway.store.blocks import UNREADABLE, Block, Packer
from gateway.store.copies import FOREVER, Choice, Held, read_held
from gateway.store.database import open_to_read

_STEP_BLOCKS = 16
_STEP_COPIES = 500
_STEP_INDEX = 5000


class Reach(NamedTuple):
    """Which blocks to read: by offset, and by their events' own time in Unix milliseconds."""

    start: int
    stop: int
    since: int = -FOREVER
    until: int = FOREVER


class LogFile:
    def __init__(self, path: Path) -> None:
        self.db, self.packer = open_to_read(path), Packer()
        self.routes = reading.load_routes(self.db, self.packer)

    def arrivals_of(self, source: str) -> list[int]:
        """The routes of its events as they first came."""
        return [route.id for route in self.routes if route.source == source and not route.purpose]

    def history_since(self, source: str) -> int | None:
        return reading.oldest_time(self.db, {r: 0 for r in self.routes if r.source == source})

    def measure(self, routes: list[int], reach: Reach, most: int | None) -> tuple[Reach, int]:
        """`reach`, narrowed to the blocks of its newest `most` events, and how many those hold."""
        total, stop = 0, reach.stop
        while spans := self._index(routes, reach._replace(stop=stop), "DESC"):
            for first, last in spans:
                if (total := total + last - first + 1) >= (most or FOREVER):
                    return reach._replace(start=first), total
            stop = spans[-1][0]
        return reach, total

    def _index(self, routes: list[int], reach: Reach, order: str) -> list[tuple[int, int]]:
        query = f"""
            SELECT first, last FROM blocks INDEXED BY blocks_by_route
            WHERE route = ? AND last >= ? AND last < ? AND latest >= ? AND earliest <= ?
            ORDER BY last {order} LIMIT {_STEP_INDEX}
        """
        bounds = (reach.start, reach.stop, reach.since // 1000, reach.until // 1000)
        spans = [span for route in routes for span in self.db.execute(query, (route, *bounds))]
        return sorted(spans, reverse=order == "DESC")[:_STEP_INDEX]

    def bodies(self, routes: list[int], reach: Reach) -> Iterator[tuple[int, int, bytes]]:
        """Each block's last offset, its number of events, and its packed body."""
        query = """
            SELECT last, last - first + 1, body FROM blocks
            WHERE last IN (SELECT value FROM json_each(?)) ORDER BY last
        """
        while lasts := [last for _, last in self._index(routes, reach, "ASC")]:
            for start in range(0, len(lasts), _STEP_BLOCKS):
                some = str(lasts[start : start + _STEP_BLOCKS])
                yield from self.db.execute(query, (some,)).fetchall()
            reach = reach._replace(start=lasts[-1] + 1)

    def blocks(self, routes: list[int], reach: Reach) -> Iterator[Block]:
        for *_, body in self.bodies(routes, reach):
            with suppress(*UNREADABLE):
                yield self.packer.unpack(body)

    def held(self, choice: Choice, last: int) -> Iterator[list[Held]]:
        """Oldest first, up to the id `last`."""
        position: int | None = -1
        while position is not None and position < last:
            rows, position = read_held(self.db, self.packer, choice, position, _STEP_COPIES)
            yield [row for row in rows if row.id <= last]
