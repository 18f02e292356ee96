"""A stored event as people are shown it. Every view of a payload is made here, and masked here."""

from typing import Any

import msgspec

from gateway.catalog.model import Shape
from gateway.errors import Missing
from gateway.events.codec import DECODE_ERRORS, decode, encode
from gateway.events.envelope import too_deep
from gateway.events.record import REJECTED, Note, Verdict, verdict_of
from gateway.events.times import format_time
from gateway.plans.personal import MASK, Personal
from gateway.store.blocks import Copy
from gateway.store.log import Log

_NO_NOTE = Note()


class StoredEvent(Shape, frozen=True, kw_only=True):
    offset: int
    source: str
    time: str
    type: str
    event: str  # a track call's event, or a page's or screen's name
    verdict: Verdict
    reason: str
    violations: list[dict[str, Any]]
    payload: Any  # as it was sent, with the gateway's stamps; text if it is not JSON
    forwarded: Any = None  # only if settings omitted something


async def stored_event(store: Log, offset: str, masks: dict[str, Personal]) -> StoredEvent:
    """`masks` are by source, and empty for an admin."""
    is_offset = offset.isascii() and offset.isdecimal() and len(offset) < 19
    if not (found := is_offset and await store.event(int(offset))):
        raise Missing(f'the log does not hold an event at the offset "{offset[:30]}"')
    source, copy = found
    return view(int(offset), source, copy, masks.get(source))


async def samples(store: Log, offsets: list[int], masks: dict[str, Personal]) -> list[StoredEvent]:
    """Those that the log still holds."""
    found = [(offset, await store.event(offset)) for offset in offsets]
    return [view(offset, *held, masks.get(held[0])) for offset, held in found if held]


def view(offset: int, source: str, copy: Copy, mask: Personal | None) -> StoredEvent:
    note, request = copy.note or _NO_NOTE, copy.request
    assert request
    sent = readable(note.original or copy.payload)
    kind, name = heading(sent)
    return StoredEvent(
        offset=offset,
        source=source,
        time=format_time(request.at),
        type=kind,
        event=name,
        verdict=verdict_of(copy.note, kind, bool(request.plan)),
        reason=note.why,
        violations=msgspec.json.decode(note.violations or b"[]"),
        # A malformed event's personal data need not be where the plan has it.
        payload=MASK if mask and note.outcome == REJECTED else masked(sent, mask),
        forwarded=masked(readable(copy.payload), mask) if note.original and copy.payload else None,
    )


def readable(payload: bytes) -> Any:
    try:
        if not too_deep([value := decode(payload)]):
            return value
    except (*DECODE_ERRORS, ValueError):
        pass
    return payload.decode(errors="replace")


def heading(event: Any) -> tuple[str, str]:
    fields = event if type(event) is dict else {}
    kind = fields.get("type")
    name = fields.get("event" if kind == "track" else "name")
    return (kind if type(kind) is str else ""), (name if type(name) is str else "")


def masked(event: Any, mask: Personal | None) -> Any:
    if mask:
        mask.conceal(event, lambda _: MASK)
    return msgspec.Raw(encode(event))  # so that numbers keep all their digits
