"""Pages of events as they were sent, from the log, the quarantine or a file.

Acceptance, inference, backtest, replay and export all read through this, in a child process.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from gateway.events.columns import cells
from gateway.events.record import EventKey, Note, Records, event_key, label
from gateway.events.times import format_time, millis_of
from gateway.fields.filters import compile_filters, filter_paths
from gateway.fields.paths import projection
from gateway.plans.planned import Whereabouts
from gateway.quality.scope import Scope
from gateway.quality.stored import Parts, decoded_head_of, head_of, parts_of, sections
from gateway.store.blocks import Block, Request, Route
from gateway.store.copies import FOREVER, Choice, Held, count_held
from gateway.store.scanning import LogFile, Reach

_PAGE_BYTES = 1 << 20


class Progress(NamedTuple):
    done: int
    total: int


class Judged(NamedTuple):
    """From the time `since` on, verdicts stored under this stamp are those of the plan at hand."""

    plan: str
    version: int
    since: int

    def covers(self, request: Request) -> bool:
        return (request.plan, request.plan_version) == self[:2] and request.at > self.since


class Place(NamedTuple):
    """Where a scan finds the log, and how far it reached when the scan was asked for."""

    path: Path
    head: int
    judged: Judged | None = None


@dataclass
class Page:
    """Columns. A rejected event is in none."""

    is_judged: bool = False  # see `Judged`
    lines: list[bytes] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    notes: dict[int, Note] = field(default_factory=dict)  # by offset, as stored
    size: int = 0

    def add(self, block: Block) -> None:
        self.lines += block.as_sent({})
        self.labels += block.records.labels
        self.offsets += range(block.first, block.end)
        self.users += cells(block.records.users)
        self.notes.update({block.first + i: note for i, note in block.records.notes.items()})
        self.size += block.size + len(block.records)

    def keep(self, wanted: list[bool]) -> None:
        if not all(wanted):
            for name in ("lines", "labels", "offsets", "users"):
                setattr(self, name, list(compress(getattr(self, name), wanted)))

    @cached_property
    def heads(self) -> list[Parts]:
        return list(map(head_of, self.lines))

    def times(self) -> list[int]:
        return [millis_of(parts_of(line).timestamp) for line in self.lines]

    def sections(self, positions: list[int], where: Whereabouts) -> list[Any]:
        lines = map(self.lines.__getitem__, positions)
        if where not in ("properties", "traits"):
            return sections(list(map(parts_of, lines)), where)
        if "heads" in vars(self):
            return sections(list(map(self.heads.__getitem__, positions)), where)
        return list(map(attrgetter(where), map(decoded_head_of, lines)))

    @cached_property
    def events(self) -> dict[EventKey, list[int]]:
        """Each event's positions."""
        by_label = defaultdict(list)
        by_event: defaultdict[EventKey, list[int]] = defaultdict(list)
        for position, text in enumerate(self.labels):
            by_label[text].append(position)
        for text, positions in by_label.items():
            by_event[event_key(text)] += positions
        return by_event


class Scanner:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.progress = scope, Progress(0, 0)
        self.warnings: list[str] = []
        self._passes = compile_filters(scope.filters) if scope.filters else None
        self._decode = projection(filter_paths(scope.filters))

    def log(self, place: Place) -> Iterator[Page]:
        """Events as they first came: a replay or a resend is not counted again."""
        file, scope = LogFile(place.path), self.scope
        routes, whole = (
            file.arrivals_of(scope.source),
            Reach(0, place.head, scope.since, scope.until),
        )
        reach, total = file.measure(routes, whole, scope.newest)
        self.progress = Progress(0, total)
        oldest = file.history_since(scope.source)
        if reach.start and file.measure(routes, whole._replace(stop=reach.start), 1)[1]:
            self.warnings.append(
                f"only the newest {total:,} events were read; give a range for more"
            )
        elif scope.since > -FOREVER and (oldest is None or oldest > scope.since):
            start = "is empty" if oldest is None else f"starts at {format_time(oldest)}"
            self.warnings.append(f"history does not cover the whole range: it {start}")
        yield from self._pages(file.blocks(routes, reach), place.judged)
        if missed := total - self.progress.done:
            self.warnings.append(f"{missed:,} events expired during the scan, or are damaged")

    def file(self, admitted: Iterable[Records]) -> Iterator[Page]:
        """Of records that the plan at hand has just judged."""

        def blocks() -> Iterator[Block]:
            for records in admitted:
                requests = [Request(0, 1, len(records))]
                yield Block(self.progress.done, Route("", ()), requests, records)

        return self._pages(blocks(), Judged("", 0, 0))

    def held(self, place: Place, choice: Choice) -> Iterator[list[Held]]:
        """Rows of the quarantine, or dead letters. The scope's events and filters apply."""
        file = LogFile(place.path)
        total, last = count_held(file.db, choice)
        self.progress = Progress(0, total)
        for rows in file.held(choice, last):
            self.progress = Progress(self.progress.done + len(rows), total)
            yield [row for row in rows if self._has_row(row)]

    def _has_row(self, row: Held) -> bool:
        note = row.copy.note or Note()
        if not self.scope.has(event_key(label(note.type, note.name))):
            return False
        return not self._passes or bool(
            row.copy.payload and self._passes(self._decode(row.copy.payload))
        )

    def _pages(self, blocks: Iterable[Block], judged: Judged | None) -> Iterator[Page]:
        page, is_inside = Page(), True
        for block in blocks:
            is_judged = judged is not None and all(map(judged.covers, block.requests))
            if page.size >= _PAGE_BYTES or is_judged != page.is_judged:
                if page.size:
                    yield self._narrowed(page, is_inside)
                page, is_inside = Page(is_judged), True
            page.add(block)
            earliest, latest = block.records.times
            is_inside &= (
                self.scope.since <= earliest * 1000 and (latest + 1) * 1000 <= self.scope.until
            )
            self.progress = self.progress._replace(done=self.progress.done + len(block.records))
        yield self._narrowed(page, is_inside)

    def _narrowed(self, page: Page, is_inside: bool) -> Page:
        scope = self.scope
        wanted = {text: bool(text) and scope.has(event_key(text)) for text in set(page.labels)}
        page.keep(list(map(wanted.__getitem__, page.labels)))
        if self._passes:
            page.keep(list(map(self._passes, map(self._decode, page.lines))))
        if not is_inside:
            page.keep([scope.since <= time < scope.until for time in page.times()])
        return page
