"""Turns blocks of the log into one tracker's sheets."""

from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import compress, count, filterfalse
from typing import Any

import msgspec

from gateway.config.trackers import DEFAULT, Tagged, Tracker
from gateway.entities.readers import About, Reader
from gateway.events.codec import DECODE_ERRORS
from gateway.events.columns import column, join, select
from gateway.events.record import (
    ACCEPTED,
    EVENT_TYPES,
    OMITTED,
    Note,
    label,
    split_label,
    verdict_of,
)
from gateway.events.times import format_time
from gateway.store.blocks import Block, Packer
from gateway.store.sheets import PLAIN, Part, Result, Sheet, bind, by_start
from gateway.validation.violations import clip

# A lookup unpacks a sheet for each entry, so they are kept small.
_SHEET_ENTRIES = 600
_SHEET_MILLIS = 60_000


class _Heading(msgspec.Struct, gc=False):
    messageId: Any = ""
    type: Any = ""
    event: Any = ""


_decode_heading = msgspec.json.Decoder(_Heading).decode


def _heading(payload: bytes) -> _Heading:
    try:
        return _decode_heading(payload)
    except DECODE_ERRORS:
        return _Heading()


def _text(value: Any) -> str:
    return value if type(value) is str else ""


class Events:
    """A block as trackers see it. What they all need is worked out once."""

    def __init__(self, block: Block, rejected: Mapping[int, Note]) -> None:
        self.block, self._rejected, records = block, rejected, block.records
        self.labels, self.notes = records.labels, {}
        self._payloads: list[bytes] = []
        self.malformed = (
            [i for i in records.notes if block.first + i in rejected] if rejected else []
        )
        for index, note in records.notes.items():
            note = rejected.get(block.first + index, note)
            if note.original:
                note = msgspec.structs.replace(note, original=b"", detail=note.detail or OMITTED)
            self.notes[index] = note
        if self.malformed:
            self.labels = list(self.labels)
            for index in self.malformed:
                heading = _heading(self.payloads()[index])
                kind = heading.type if heading.type in EVENT_TYPES else ""
                self.labels[index] = label(kind, clip(_text(heading.event)))

    def payloads(self) -> list[bytes]:
        if not self._payloads:
            self._payloads = self.block.as_sent(self._rejected)
        return self._payloads

    def ids_of(self, indices: list[int] | None) -> str:
        """A column of messageIds; of every event if there are no `indices`."""
        if (ids := self.block.records.message_ids) and not self.malformed:
            return ids if indices is None else select(ids, indices)
        payloads = self.payloads()
        chosen = payloads if indices is None else map(payloads.__getitem__, indices)
        return column([_text(_heading(payload).messageId) for payload in chosen])

    def about(self, index: int) -> About:
        request, note = self.block.request_of(index), self.notes.get(index)
        verdict = verdict_of(note, split_label(self.labels[index])[0], bool(request.plan))
        sent_to = self.block.route.destinations
        if note:
            sent_to = tuple(
                d for d in sent_to if note.outcome == ACCEPTED and d not in note.withheld
            )
        return About(format_time(request.at), verdict, sent_to)


class Draft:
    def __init__(self, definition: Tracker | Tagged, packer: Packer) -> None:
        self.definition, self._reader, self._packer = definition, Reader(definition), packer
        self._is_user = definition == DEFAULT
        self._applies = lru_cache(10_000)(self._label_applies)
        self._sheets: list[Sheet] = []
        self._parts: list[Part] = []
        self._entries = self._opened = 0

    def _label_applies(self, source: str, text: str) -> bool:
        return self._reader.applies(source, *split_label(text))

    def add(self, events: Events) -> None:
        if events.block.route.is_repeat:
            return
        part = _users(events) if self._is_user and not events.malformed else self._read(events)
        if not part.values:
            return
        at = events.block.requests[0].at
        if self._parts and abs(at - self._opened) > _SHEET_MILLIS:
            self._bind()
        if not self._parts:
            self._opened = at
        self._parts.append(part)
        self._entries += len(part)
        if self._entries >= _SHEET_ENTRIES:
            self._bind()

    def take(self) -> list[Sheet]:
        if self._parts:
            self._bind()
        sheets, self._sheets = self._sheets, []
        return sheets

    def _bind(self) -> None:
        self._sheets.append(bind(self._parts, self._packer))
        self._parts, self._entries = [], 0

    def _read(self, events: Events) -> Part:
        block, labels = events.block, events.labels
        source = block.route.source
        chosen = [
            (index, *split_label(labels[index]), events.payloads()[index])
            for index in compress(count(), map(partial(self._applies, source), labels))
        ]
        found = self._reader.read(source, chosen, events.about) if chosen else []
        indices = [finding.index for finding in found]
        results: dict[int, Result] = {
            position: result
            for position, f in enumerate(found)
            if (result := (f.destination, f.success, f.message)) != PLAIN
        }
        return Part(
            block.first,
            block.route,
            by_start(block.requests),
            events.notes,
            indices,
            join([finding.value for finding in found]),
            events.ids_of(indices),
            [labels[index] for index in indices],
            select(block.records.users, indices),
            results,
        ).pruned()


def _users(events: Events) -> Part:
    """The default tracker's entries, which need no look at the payloads."""
    block, records = events.block, events.block.records
    about = (block.first, block.route, by_start(block.requests), events.notes)
    part = Part(*about, None, records.users, events.ids_of(None), events.labels, "", {})
    if not records.anonymous:
        return part
    return part.select(list(filterfalse(set(records.anonymous).__contains__, range(len(part)))))
