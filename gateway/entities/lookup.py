"""Answers from the entity index: its types, values by prefix, and one entity's timeline."""

import heapq
import sqlite3
from collections.abc import Container, Iterator
from itertools import groupby, islice

import msgspec
from msgspec.structs import replace

from gateway.entities import model
from gateway.entities.indexer import Indexer
from gateway.entities.values import entity_value
from gateway.errors import Missing, missing
from gateway.events.record import ACCEPTED, REJECTED, Note, split_label, verdict_of
from gateway.events.times import format_time
from gateway.plans.personal import MASK
from gateway.store import index, postings, reading
from gateway.store.blocks import Packer
from gateway.store.database import Database, snapshot
from gateway.store.history import History, read_histories
from gateway.store.index import Track
from gateway.store.log import Log
from gateway.store.sheets import Hit, as_terms

_MAX_PASSED = 5000  # values that one search passes over, because they await their expiry
_NO_NOTE = Note()

Found = list[tuple[Hit, History]]


class Lookup:
    def __init__(self, indexer: Indexer, store: Log) -> None:
        self._indexer, self._log = indexer, store
        # Its own connection and thread, so that it never waits for the index to be written.
        self.db = Database(indexer.db.path, read_only=True)
        self._packer = Packer()  # used on that thread only

    def types(self) -> list[model.EntityType]:
        wanted = self._indexer.wanted
        tracks = [t for t in list(self._indexer.state.tracks.values()) if not t.deleted]
        names = {t.entity for t in tracks if t.entries} | {d.entity for d in wanted.values()}
        return [
            model.EntityType(
                name=name,
                trackers=[n for n, definition in wanted.items() if definition.entity == name],
                entries=sum(track.entries for track in own),
                last_seen=format_time(at) if (at := max([0, *(t.at for t in own)])) else None,
            )
            for name in sorted(names)
            for own in [[track for track in tracks if track.entity == name]]
        ]

    def _check_type(self, entity: str) -> None:
        if entity not in (names := [kind.name for kind in self.types()]):
            raise missing("entity type", entity, names)

    @property
    def _retention(self) -> int:
        return int(self._indexer.settings.retention * 1000)

    async def values(self, entity: str, prefix: str, most: int) -> model.Values:
        self._check_type(entity)
        horizon = self._log.clock() - self._retention
        found = await self.db.run(self._search, entity, prefix, most + 1, horizon)
        return model.Values(values=sorted(found[:most]), more=len(found) > most)

    def _search(
        self, db: sqlite3.Connection, entity: str, prefix: str, most: int, horizon: int
    ) -> list[str]:
        with snapshot(db):
            streams = (self._alive(db, t, prefix, most, horizon) for t in _tracks(db, entity))
            merged = heapq.merge(*streams, key=as_terms)
            return [value for value, _ in islice(groupby(merged), most)]

    def _alive(
        self, db: sqlite3.Connection, track: Track, prefix: str, page: int, horizon: int
    ) -> Iterator[str]:
        start, passed = prefix, 0
        while track.at > horizon and passed < _MAX_PASSED:
            found = postings.next_values(db, track, start, page)
            for value, since, at in found:
                if not value.startswith(prefix):
                    return
                is_sure = since > horizon and not track.until
                newest = postings.hits(db, self._packer, track, value, 1)
                if is_sure or (
                    at > horizon and any(hit.request.at > horizon for hit, _ in islice(newest, 1))
                ):
                    yield value
                else:
                    passed += 1
            if len(found) < page:
                return
            start = found[-1][0] + "A"  # as a term, the least of all characters

    async def timeline(
        self, entity: str, typed: str, hidden: Container[str] = ()
    ) -> model.Timeline:
        """The messages of the `hidden` sources' entries are masked."""
        self._check_type(entity)
        value, now = entity_value(typed), self._log.clock()
        found = await self.db.run(self._find, entity, value, now) if value else []
        if not found:
            raise Missing(self._why_not(entity, typed, now))
        offsets = [hit.offset for hit, _ in found]
        histories, in_log, in_quarantine = await self._log.db.run(_from_log, offsets)
        entries = [
            self._entry(hit, history | live, hit.offset in holders)
            for (hit, history), live in zip(found, histories, strict=True)
            for is_rejected in [hit.note and hit.note.outcome == REJECTED]
            for holders in [in_quarantine if is_rejected else in_log | in_quarantine]
        ]
        entries = [
            replace(e, message=MASK) if e.message and e.source in hidden else e for e in entries
        ]
        requests: dict[str, model.Request] = {}
        for position, entry in enumerate(entries):
            new = model.Request(id=entry.request, time=entry.time, source=entry.source, entries=[])
            requests.setdefault(entry.request, new).entries.append(position)
        return model.Timeline(
            entity=entity,
            value=value,
            last_seen=entries[0].time,
            expires=format_time(found[0][0].request.at + self._retention),
            entries=entries,
            requests=list(requests.values()),
        )

    def _find(self, db: sqlite3.Connection, entity: str, value: str, now: int) -> Found:
        most = self._indexer.settings.entries
        with snapshot(db):
            streams = [postings.hits(db, self._packer, t, value, most) for t in _tracks(db, entity)]
            events = groupby(
                heapq.merge(*streams, key=lambda pair: -pair[0].offset), lambda pair: pair[0].offset
            )
            entries = (entry for _, pairs in events for entry in _combined(list(pairs)))
            found = sorted(islice(entries, most), key=lambda pair: -pair[0].request.at)
        # An entity that went unseen for a whole retention was forgotten, swept up or not.
        for position, (hit, _) in enumerate(found):
            if now - hit.request.at >= self._retention:
                return found[:position]
            now = hit.request.at
        return found

    def _why_not(self, entity: str, typed: str, now: int) -> str:
        tracks = [t for t in list(self._indexer.state.tracks.values()) if t.entity == entity]
        since = max(now - self._retention, min((t.since for t in tracks), default=now))
        period = f"from {format_time(since)} to {format_time(now)}"
        text = f'no {entity} "{typed[:200]}" was seen {period}'
        for name, definition in self._indexer.wanted.items():
            fill = self._indexer.progress(name)
            if definition.entity == entity and fill and not fill.finished:
                share = fill.done / max(1, fill.total)
                text += f'; the tracker "{name}" has read {share:.0%} of the older events so far'
        if self._indexer.failure:
            text += (
                f"; the index is {self._indexer.behind:,} events behind: {self._indexer.failure}"
            )
        return text

    def _entry(self, hit: Hit, history: History, is_held: bool) -> model.Entry:
        (kind, name), note = split_label(hit.label), hit.note or _NO_NOTE
        destination, success, message = hit.result
        names = [destination] if destination else hit.route.destinations
        deliveries = [self._delivery(hit, history, n) for n in names if note.outcome == ACCEPTED]
        verdict = verdict_of(hit.note, kind, bool(hit.request.plan))
        is_judged = verdict not in ("unvalidated", "rejected")
        version = hit.request.plan_version if note.plan_version is None else note.plan_version
        return model.Entry(
            direction="send" if destination else "receive",
            destination=destination or None,
            time=format_time(hit.request.at),
            success=success and not (destination and deliveries[0].state in ("dead", "discarded")),
            message=message,
            source=hit.route.source,
            type=kind,
            event=name,
            message_id=hit.message_id,
            request=str(hit.request.id),
            offset=hit.offset,
            verdict=verdict,
            reason=note.why,
            plan=hit.request.plan if is_judged else None,
            plan_version=version if is_judged else None,
            violations=msgspec.json.decode(note.violations or b"[]"),
            deliveries=deliveries,
            payload=f"/v2/events/{hit.offset}" if is_held else None,
        )

    def _delivery(self, hit: Hit, history: History, destination: str) -> model.Delivery:
        if hit.note and destination in hit.note.withheld:
            return model.Delivery(destination=destination, state="filtered")
        event = (hit.route.source, hit.user, hit.offset)
        outcome = history.outcome(destination, event, self._log.marks.items())
        time = None if outcome.at is None else format_time(outcome.at)
        return model.Delivery(
            destination=destination, state=outcome.fate, time=time, reason=outcome.reason
        )


def _tracks(db: sqlite3.Connection, entity: str) -> list[Track]:
    """As they are in the file, which may lag those in memory."""
    tracks = index.load_state(db).tracks.values()
    return [t for t in tracks if t.entity == entity and t.entries and not t.deleted]


def _from_log(
    db: sqlite3.Connection, offsets: list[int]
) -> tuple[list[History], set[int], set[int]]:
    return read_histories(db, [(offset, offset) for offset in offsets]), *reading.held(db, offsets)


def _combined(pairs: Found) -> Found:
    """One event's entries from all trackers: one for each direction and destination."""
    entries: dict[str, tuple[Hit, History]] = {}
    for hit, history in pairs:
        destination, success, message = hit.result
        if destination in entries:
            _, other_success, other = entries[destination][0].result
            messages = dict.fromkeys(filter(None, (other, message)))
            hit.result = (destination, success and other_success, "; ".join(messages))
        entries[destination] = hit, history
    return [entries[name] for name in sorted(entries, key=lambda name: (not name, name))]
