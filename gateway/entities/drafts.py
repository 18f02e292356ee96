"""Turns blocks of the log into one tracker's sheets."""

from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import compress, count
from operator import eq
from typing import Any

import msgspec

from gateway.config.trackers import DEFAULT, Tagged, Tracker
from gateway.entities.readers import About, Reader
from gateway.entities.values import MAX_VALUE
from gateway.events.codec import DECODE_ERRORS
from gateway.events.identity import JUNK_IDS
from gateway.events.limits import MAX_NAME
from gateway.events.record import ACCEPTED, Note, label, split_label, verdict_of
from gateway.events.times import format_time
from gateway.store.blocks import Block, Packer
from gateway.store.sheets import PLAIN, Part, Result, Sheet, bind, by_start
from gateway.validation.violations import clip

OMITTED = "settings omitted properties"

# A lookup unpacks a sheet for each entry, so they are kept small.
_SHEET_ENTRIES = 600
_SHEET_MILLIS = 60_000
_NOBODY = JUNK_IDS | {""}
_PRINTABLE = bytes(range(32, 127)) + bytes(range(128, 256))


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
    return clip(value) if type(value) is str else ""


class Events:
    """A block as trackers see it. What they all need is worked out once."""

    def __init__(self, block: Block, rejected: Mapping[int, Note]) -> None:
        self.block, self._rejected, records = block, rejected, block.records
        self.labels, self.message_ids, self.notes = records.labels, records.message_ids, {}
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
                self.labels[index] = label(
                    _text(heading.type).replace(" ", ""), _text(heading.event)
                )
        if self.message_ids and max(map(len, self.message_ids)) > MAX_NAME:
            self.message_ids = list(map(clip, self.message_ids))

    def payloads(self) -> list[bytes]:
        if not self._payloads:
            self._payloads = self.block.as_sent(self._rejected)
        return self._payloads

    def ids_of(self, indices: list[int]) -> list[str]:
        if self.message_ids and not self.malformed:
            return list(map(self.message_ids.__getitem__, indices))
        return [_text(_heading(self.payloads()[index]).messageId) for index in indices]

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
        part = (self._is_user and _users(events)) or self._read(events)
        if not part.values:
            return
        at = events.block.requests[0].at
        if self._parts and abs(at - self._opened) > _SHEET_MILLIS:
            self._bind()
        if not self._parts:
            self._opened = at
        self._parts.append(part)
        self._entries += len(part.values)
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
            [finding.value for finding in found],
            events.ids_of(indices),
            [labels[index] for index in indices],
            [block.records.users[index] for index in indices],
            results,
        ).pruned()


def _users(events: Events) -> Part | None:
    """The default tracker's entries without a look at the payloads, if the block is ordinary."""
    block, records = events.block, events.block.records
    users = records.users
    if (
        events.malformed
        or not records.user_ids
        or max(map(len, users)) > MAX_VALUE
        or "".join(users).encode().translate(None, _PRINTABLE)
    ):
        return None
    about = (block.first, block.route, by_start(block.requests), events.notes)
    part = Part(*about, None, users, events.message_ids, events.labels, None, {})
    if records.user_ids == users and _NOBODY.isdisjoint(users):
        return part
    # The others are anonymous. A junk userId is its event's user only if the anonymousId is too.
    named = compress(count(), map(eq, records.user_ids, users))
    return part.select([index for index in named if users[index] not in _NOBODY])
