"""Counts one source's blocks in memory, into the rows that the next save adds to audit.db."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from xxhash import xxh3_64_intdigest

from gateway.events.record import DROPPED, EventKey, event_key
from gateway.fields.paths import FieldPath
from gateway.quality import quota
from gateway.quality.kinds import Kind, bounded_kinds
from gateway.quality.profiler import Expected, Profiler
from gateway.quality.stored import Parts, client_of, parts_of, sections
from gateway.store.audit import DAY, HOUR, SAMPLES, Rows, spelt
from gateway.store.blocks import Block, Request
from gateway.validation.model import Plan

_MAX_LABELS = 5000  # between two folds
_MAX_WAITING = 1000  # events to profile
_LONGEST_MILLIS = 5000  # between two folds; the times that are kept are this exact
_QUIET_MILLIS = 60_000
_REPEATS_PROFILED = 10  # in that time, of events with the same violations

_Slot = tuple[int, str, int]  # an hour, a plan and its version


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


class Tally:
    def __init__(self, source: str, quotas: Quotas) -> None:
        self._source, self.quotas = source, quotas
        self._stretches: dict[_Slot, _Stretch] = {}
        self._events: dict[tuple[EventKey, _Slot], _Count] = {}
        self._kinds: dict[tuple[EventKey, Kind, _Slot], _Count] = {}
        self._clients: Counter[tuple[EventKey, Kind, _Slot, tuple[str, str]]] = Counter()
        self._properties: dict[tuple[EventKey, FieldPath, str], _Count] = {}
        self._waiting: defaultdict[str, list[Parts]] = defaultdict(list)  # to profile, by label
        self._waiting_count = 0
        self._expected = Expected(None)
        self._stamp = ("", 0)
        # A valid event of a closed rule holds only what is planned. Once all of that has been
        # seen, such events can show nothing new, and are not decoded for the rest of the minute.
        self._unseen: dict[EventKey, set[tuple[FieldPath, str]]] = {}
        self._quiet: set[str] = set()
        self._repeats: dict[int, int] = {}
        self._minute = self._began = self._count = 0

    def configure(self, plan: Plan | None) -> None:
        if plan is not self._expected.plan:
            self._fold()
            self._expected, self._minute = Expected(plan), 0
            self._stamp = (plan.id, plan.version) if plan else ("", 0)

    def renew(self, quotas: Quotas) -> None:
        self._fold()
        self.quotas = quotas

    def add(self, block: Block) -> None:
        labels, notes, at = block.records.labels, block.records.notes, block.requests[0].at
        # A fold costs the same for few events as for many, so they are rarer under load.
        if self._stretches and at - self._began >= min(_LONGEST_MILLIS, 100 + self._count):
            self._fold()
        if not self._stretches:
            self._began, self._count = at, 0
        self._count += len(labels)
        if at // _QUIET_MILLIS != self._minute:
            self._minute, self._unseen, self._quiet = at // _QUIET_MILLIS, {}, set()
            self._repeats = {}
        quiet, start = self._quiet, 0
        for request in block.requests:
            stretch = self._stretch(request, request.plan_version)
            stretch.labels.update(labels[start : (start := start + request.count)])
            if (request.plan, request.plan_version) != self._stamp:
                quiet = set()
        chosen: Collection[int] = notes
        if not quiet.issuperset(labels):
            chosen = [i for i, label in enumerate(labels) if label not in quiet or i in notes]
        if chosen:
            self._inspect(block, chosen, quiet)
        if self._waiting_count >= _MAX_WAITING:
            self._profile()
        if len(stretch.labels) + len(stretch.faults) > _MAX_LABELS:
            self._fold()

    def _stretch(self, request: Request, version: int) -> _Stretch:
        key = (request.at // HOUR, request.plan, version)
        if (stretch := self._stretches.get(key)) is None:
            stretch = self._stretches[key] = _Stretch(request.at, request.at)
        stretch.last = max(stretch.last, request.at)
        return stretch

    def _inspect(self, block: Block, indices: Collection[int], quiet: set[str]) -> None:
        records = block.records
        lines = (
            records.at_hand
            if all(map(records.at_hand.__contains__, indices))
            else records.payloads()
        )
        for index in indices:
            if not (label := records.labels[index]):
                continue
            note = records.notes.get(index)
            violations = note.violations if note else b""
            is_quiet = note is not None and note.plan_version is None and label in quiet
            if is_quiet and not violations:
                continue
            line = (note and note.original) or lines[index]
            if not (is_quiet and self._is_old_news(label, violations)):
                self._waiting[label].append(parts_of(line))
                self._waiting_count += 1
            if note:
                request = block.request_of(index)
                stretch = self._stretch(request, request.plan_version)
                if note.plan_version is not None:
                    stretch.labels[label] -= 1
                    (stretch := self._stretch(request, note.plan_version)).labels[label] += 1
                if note.violations:
                    key = (label, note.violations, note.outcome == DROPPED, client_of(line))
                    stretch.faults[key].append(block.first + index)

    def _is_old_news(self, label: str, violations: bytes) -> bool:
        """An event that breaks a closed rule as others did has the keys that they had."""
        if (key := hash((label, violations))) in self._repeats or len(self._repeats) < _MAX_LABELS:
            self._repeats[key] = self._repeats.get(key, 0) + 1
        return self._repeats.get(key, 0) > _REPEATS_PROFILED

    def _event(self, label: str) -> EventKey:
        return self._expected.bounded(event_key(label), self.quotas.names)

    def _profile(self) -> None:
        if not self._waiting:
            return
        profiler, labels = Profiler(self._expected, self.quotas.paths), defaultdict(list)
        for label in self._waiting:
            labels[self._event(label)].append(label)
        labels.pop(quota.OTHERS, None)
        for event, own in labels.items():
            events = [parts for label in own for parts in self._waiting[label]]
            profiler.add(event, sections(events, self._expected.layout(event).section))
        first = min(stretch.first for stretch in self._stretches.values())
        last = max(stretch.last for stretch in self._stretches.values())
        for event, profile in profiler.profiles.items():
            seen = [(path, kind) for path, usage in profile.items() for kind in usage.types if path]
            for path, kind in seen:
                _entry(self._properties, (event, path, kind), first, last)
            if self._has_seen_all(event, seen) and len(self._quiet) < 10 * _MAX_LABELS:
                self._quiet.update(labels[event])
        self._waiting.clear()
        self._waiting_count = 0

    def _has_seen_all(self, event: EventKey, seen: list[tuple[FieldPath, str]]) -> bool:
        if not (layout := self._expected.layout(event)).is_closed:
            return False
        if (unseen := self._unseen.get(event)) is None:
            planned = layout.properties.items()
            unseen = self._unseen[event] = {(path, t) for path, own in planned for t in own.types}
        if unseen:
            unseen.difference_update(seen, [(p, "number") for p, t in seen if t == "integer"])
        return not unseen

    def _fold(self) -> None:
        self._profile()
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
        self._events, self._kinds, self._clients, self._properties = {}, {}, Counter(), {}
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
    properties: dict[tuple[EventKey, FieldPath, str], _Count]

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
        for (event, path, json_type), c in self.properties.items():
            planned = path in self.expected.layout(event).properties
            row = (ids[event], spelt(path), json_type, planned, c.first, c.last)
            rows["properties"].append(row)


def _by_grain(id_: int, slot: _Slot, *values: Any) -> list[tuple[Any, ...]]:
    hour, *version = slot
    return [(grain, id_, hour * HOUR // grain, *version, *values) for grain in (HOUR, DAY)]
