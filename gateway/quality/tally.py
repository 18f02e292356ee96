"""Counts one source's blocks in memory, into the rows that the next save adds to audit.db."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from gateway.events.record import DROPPED, EventKey, Note, Records, event_key
from gateway.fields.paths import FieldPath
from gateway.quality import quota
from gateway.quality.kinds import Kind, bounded_kinds
from gateway.quality.profiler import Expected, has_room
from gateway.quality.sightings import Sightings
from gateway.quality.stored import client_of, parts_of, sections
from gateway.store.audit import DAY, HOUR, SAMPLES, Rows, spelt
from gateway.store.blocks import Block, Request

_MAX_LABELS = 5000  # between two folds
_LONGEST_MILLIS = 5000  # between two folds; the times that are kept are this exact
_SIGHTING_MILLIS = 60_000
_REPEATS_READ = 10  # in that time, of events with the same violations

_Slot = tuple[int, str, int]  # an hour, a plan and its version
_Sighting = tuple[EventKey, int, list[tuple[FieldPath, str]]]  # a time, with paths and their types


def id_of(*parts: object) -> int:
    return xxh3_64_intdigest(spelt(parts).encode()) >> 1


@dataclass
class Quotas:
    names: quota.Quota = field(default_factory=quota.names)
    paths: quota.Quota = field(default_factory=quota.paths)
    kinds: quota.Quota = field(default_factory=quota.kinds)
    clients: quota.Quota = field(default_factory=quota.clients)

    def close(self) -> None:
        for one in (self.names, self.paths, self.kinds):
            one.close()


@dataclass(slots=True)
class _Stretch:
    """What came between two folds in one slot. This is all the work that each event takes."""

    first: int
    last: int
    labels: Counter[str] = field(default_factory=Counter)
    # Offsets by label, violations, whether it was dropped, and client.
    faults: dict[tuple[str, bytes, bool, tuple[str, str]], list[int]] = field(
        default_factory=lambda: defaultdict(list)
    )


@dataclass(slots=True)
class _Count:
    first: int
    last: int = 0
    total: int = 0
    violating: int = 0
    dropped: int = 0
    last_violation: int = 0
    samples: list[int] = field(default_factory=list)


class _Lines(dict[int, bytes]):
    """By index. Most blocks are counted without splitting them."""

    def __init__(self, records: Records) -> None:
        super().__init__(records.at_hand)
        self._records = records

    def __missing__(self, index: int) -> bytes:
        self.update(enumerate(self._records.payloads()))
        return self[index]


class Tally:
    def __init__(self, source: str, quotas: Quotas, expected: Expected) -> None:
        self._source, self.quotas = source, quotas
        self._stretches: dict[_Slot, _Stretch] = {}
        self._events: dict[tuple[EventKey, _Slot], _Count] = {}
        self._kinds: dict[tuple[EventKey, Kind, _Slot], _Count] = {}
        self._clients: Counter[tuple[EventKey, Kind, _Slot, tuple[str, str]]] = Counter()
        self._properties: list[_Sighting] = []
        self._expected = expected
        # These start afresh each minute, which is how a property's last sighting moves on.
        self._by_event: dict[EventKey, Sightings] = {}
        self._by_label: dict[str, Sightings] = {}
        self._quiet: set[str] = set()  # labels whose sightings are complete
        self._repeats: dict[int, int] = {}
        self._minute = self._began = self._count = 0

    def configure(self, expected: Expected) -> None:
        if expected is not self._expected:
            self._fold()
            self._expected, self._minute = expected, 0

    def renew(self, quotas: Quotas) -> None:
        self._fold()
        self.quotas, self._minute = quotas, 0

    def add(self, block: Block) -> None:
        labels, notes, at = block.records.labels, block.records.notes, block.requests[0].at
        # A fold costs the same for few events as for many, so they are rarer under load.
        if self._stretches and at - self._began >= min(_LONGEST_MILLIS, 100 + self._count):
            self._fold()
        if not self._stretches:
            self._began, self._count = at, 0
        self._count += len(labels)
        if at // _SIGHTING_MILLIS != self._minute:
            self._minute = at // _SIGHTING_MILLIS
            self._by_event, self._by_label, self._quiet, self._repeats = {}, {}, set(), {}
        doubtful: set[int] = set()  # the plan in force does not vouch for what these hold
        plan, start = self._expected.plan, 0
        stamp = (plan.id, plan.version) if plan else ("", 0)
        for request in block.requests:
            stretch = self._stretch(request, request.plan_version)
            stretch.labels.update(labels[start : (start := start + request.count)])
            if (request.plan, request.plan_version) != stamp:
                doubtful.update(range(start - request.count, start))
        lines = _Lines(block.records)
        for index, note in notes.items():
            if labels[index] and self._count_note(block, index, note, lines[index]):
                doubtful.add(index)
        if not self._quiet.issuperset(labels):
            doubtful.update(self._sift(labels, lines))
        for index in filter(labels.__getitem__, doubtful):
            original = notes[index].original if index in notes else b""
            self._read(labels[index], original or lines[index], at)
        if len(stretch.labels) + len(stretch.faults) > _MAX_LABELS:
            self._fold()

    def _sift(self, labels: list[str], lines: _Lines) -> Iterator[int]:
        """The events that may show something new."""
        quiet, watched = self._quiet, self._by_label
        for index, label in enumerate(labels):
            if label not in quiet:
                try:
                    watched[label].sieve(lines[index])  # type: ignore[misc]
                except (KeyError, TypeError, msgspec.DecodeError):  # it has no sieve, or fails it
                    yield index

    def _stretch(self, request: Request, version: int) -> _Stretch:
        key = (request.at // HOUR, request.plan, version)
        if (stretch := self._stretches.get(key)) is None:
            stretch = self._stretches[key] = _Stretch(request.at, request.at)
        stretch.last = max(stretch.last, request.at)
        return stretch

    def _count_note(self, block: Block, index: int, note: Note, line: bytes) -> bool:
        """Returns whether the event is worth reading, even if all that is planned has been seen."""
        label, request = block.records.labels[index], block.request_of(index)
        stretch = self._stretch(request, request.plan_version)
        if note.plan_version is not None:
            stretch.labels[label] -= 1
            (stretch := self._stretch(request, note.plan_version)).labels[label] += 1
        if note.violations:
            client = client_of(note.original or line)
            key = (label, note.violations, note.outcome == DROPPED, client)
            stretch.faults[key].append(block.first + index)
        is_news = note.violations and not self._is_old_news(label, note.violations)
        return bool(is_news) or note.plan_version is not None

    def _is_old_news(self, label: str, violations: bytes) -> bool:
        """An event that breaks a rule as others did has the keys that they had."""
        if (key := hash((label, violations))) in self._repeats or len(self._repeats) < _MAX_LABELS:
            self._repeats[key] = self._repeats.get(key, 0) + 1
        return self._repeats.get(key, 0) > _REPEATS_READ

    def _event(self, label: str) -> EventKey:
        return self._expected.bounded(event_key(label), self.quotas.names)

    def _watch(self, label: str) -> Sightings:
        if len(self._by_label) >= _MAX_LABELS:
            self._by_label.clear()
            self._quiet.clear()
        if (sightings := self._by_event.get(event := self._event(label))) is None:
            room = partial(has_room, self.quotas.paths, event)
            sightings = self._by_event[event] = Sightings(self._expected.layout(event), room)
        self._by_label[label] = sightings
        return sightings

    def _read(self, label: str, line: bytes, at: int) -> None:
        sightings = self._by_label.get(label) or self._watch(label)
        [section] = sections([parts_of(line)], sightings.layout.section)
        if new := sightings.add(section, len(line)):
            self._properties.append((self._event(label), at, new))
        if sightings.is_complete:
            self._quiet.add(label)

    def _fold(self) -> None:
        for slot, stretch in self._stretches.items():
            times = (stretch.first, stretch.last)
            for label, count in stretch.labels.items():
                if label and count:
                    _entry(self._events, (self._event(label), slot), *times).total += count
            for (label, violations, dropped, client), offsets in stretch.faults.items():
                counts = self._events[event := self._event(label), slot]
                counts.violating += len(offsets)
                counts.dropped += len(offsets) * dropped
                counts.last_violation = max(counts.last_violation, stretch.last)
                layout = self._expected.layout(event)
                for kind in bounded_kinds(violations, event, layout, self.quotas.kinds):
                    own = _entry(self._kinds, (event, kind, slot), *times)
                    own.total += len(offsets)
                    own.samples = sorted(own.samples + offsets[-SAMPLES:])[-SAMPLES:]
                    has_room = self.quotas.clients.admits(client, (event, kind))
                    named = client if has_room else quota.OTHER_CLIENTS
                    self._clients[event, kind, slot, named] += len(offsets)
        self._stretches.clear()

    def take(self) -> "Counted":
        self._fold()
        counted = Counted(
            self._source, self._expected, self._events, self._kinds, self._clients, self._properties
        )
        self._events, self._kinds, self._clients, self._properties = {}, {}, Counter(), []
        return counted


def _entry(counts: dict[Any, _Count], key: Any, first: int, last: int) -> _Count:
    if (count := counts.get(key)) is None:
        count = counts[key] = _Count(first)
    if last > count.last:
        count.last = last
    return count


@dataclass
class Counted:
    source: str
    expected: Expected
    events: dict[tuple[EventKey, _Slot], _Count]
    kinds: dict[tuple[EventKey, Kind, _Slot], _Count]
    clients: Counter[tuple[EventKey, Kind, _Slot, tuple[str, str]]]
    properties: list[_Sighting]

    def add_to(self, rows: Rows) -> None:
        ids = {event: id_of(self.source, *event) for event, _ in self.events}
        totals: dict[_Slot, list[int]] = {}
        for (event, slot), c in self.events.items():
            about = (self.source, *event, event in self.expected.versions)
            rows["events"].append((ids[event], *about, c.first, c.last, c.first))
            validated = c.total if slot[1] and event[0] != "alias" else 0
            counts = (c.total, validated, c.violating, c.dropped)
            rows["counts"] += _by_grain(ids[event], slot, *counts, c.last, c.last_violation)
            totals[slot] = list(map(sum, zip(totals.get(slot, [0] * 4), counts, strict=True)))
        for slot, sums in totals.items():
            rows["counts"] += _by_grain(id_of(self.source), slot, *sums, 0, 0)
        kinds = {(event, kind): id_of(ids[event], *kind[:3]) for event, kind, _ in self.kinds}
        for (event, kind, slot), c in self.kinds.items():
            words = (kind.type, spelt(kind.path), kind.message)
            times = (c.first, c.last, spelt(c.samples[::-1]))
            rows["kinds"].append((kinds[event, kind], ids[event], *words, *times))
            rows["kind_counts"] += _by_grain(kinds[event, kind], slot, c.total, c.last)
        for (event, kind, slot, client), count in self.clients.items():
            rows["clients"] += _by_grain(kinds[event, kind], slot, *client, count)
        for event, at, seen in self.properties:
            planned = self.expected.layout(event).properties
            rows["properties"] += [
                (ids[event], spelt(path), kind, path in planned, at, at) for path, kind in seen
            ]


def _by_grain(id_: int, slot: _Slot, *values: Any) -> list[tuple[Any, ...]]:
    hour, *version = slot
    return [(grain, id_, hour * HOUR // grain, *version, *values) for grain in (HOUR, DAY)]
