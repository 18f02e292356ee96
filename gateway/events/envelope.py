"""An event in memory: the fields that SDKs send, with its properties and traits still as bytes."""

import gc
from collections.abc import Sequence
from itertools import filterfalse
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType

from gateway.events import codec, contexts
from gateway.events.codec import DECODE_ERRORS, Event
from gateway.events.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH
from gateway.events.record import Rejection
from gateway.events.repair import Repairs, finish, repair

Text = str | None | UnsetType
# Bounded in depth, and without fractions, which a typed field would round.
Leaf = str | int | bool | None
Fields = dict[str, Leaf | list[Leaf] | dict[str, Leaf | list[Leaf]]] | None | UnsetType


class Envelope(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """An ordinary event. Any other fails to decode as this, and becomes a `Loose`."""

    type: Text = UNSET
    event: Text = UNSET
    name: Text = UNSET
    category: Text = UNSET
    messageId: Text = UNSET
    userId: Text | int = UNSET  # `identify` makes text of a number
    anonymousId: Text = UNSET
    previousId: Text = UNSET
    groupId: Text = UNSET
    # The sections. Decoding only finds where they end: bad UTF-8, numbers out of range and deep
    # nesting stay in them until a rule's own decoder or `decode_sections` has read them.
    properties: Raw = UNSET  # type: ignore[assignment]
    traits: Raw = UNSET  # type: ignore[assignment]
    integrations: Raw = UNSET  # type: ignore[assignment]  # decoded if it may turn something off
    _metadata: Fields = UNSET
    channel: Text = UNSET
    rudderId: Text = UNSET
    writeKey: Text = UNSET
    timestamp: Text = UNSET
    originalTimestamp: Text = UNSET
    sentAt: Text = UNSET
    receivedAt: Text = UNSET
    request_ip: Text = UNSET
    # Stays bytes only if `contexts.are_plain`. It comes last, so that keys can be added to it by
    # overwriting the end of the encoded event.
    context: Raw = UNSET  # type: ignore[assignment]


class Loose(Envelope, dict=True, gc=True):
    """Any JSON object, fully decoded. Its fields may hold values of any type."""


_FIELDS = Envelope.__struct_fields__
_KNOWN = frozenset(_FIELDS)
_context, _integrations = attrgetter("context"), attrgetter("integrations")
_decode_switches = msgspec.json.Decoder(Fields).decode
_DECODER = msgspec.json.Decoder(Envelope)
_decode = _DECODER.decode
_LF, _CR, _BRACE, _BRACKET = b"\n\r{["  # bytes look for a number far quicker than for bytes


def loosen(event: Event) -> Loose:
    known = dict(event)
    others = {key: known.pop(key) for key in filterfalse(_KNOWN.__contains__, event)}
    loose = Loose(**known)
    vars(loose)["others"] = others
    return loose


def as_event(envelope: Envelope) -> Event:
    fields = zip(_FIELDS, msgspec.structs.astuple(envelope), strict=True)
    event = {key: value for key, value in fields if value is not UNSET}
    return event if type(envelope) is Envelope else event | vars(envelope)["others"]


def encodable(event: Any) -> Any:
    return as_event(event) if type(event) is Loose else event


def on_one_line(text: bytes) -> bytes:
    """Sections are forwarded as they came, and JSON Lines cannot hold a line break."""
    if _LF in text or _CR in text:
        text = text.strip(b" \r\n")
        if _LF in text or _CR in text:
            return msgspec.json.format(text, indent=-1)
    return text


def decode_each(texts: Sequence[bytes]) -> list[Envelope | None]:
    """The event in each text, if it is an ordinary one."""
    events: list[Envelope | None] = []
    for text in texts:
        try:
            events.append(_decode(on_one_line(text)))
        except DECODE_ERRORS:
            events.append(None)
    if vet(list(filter(None, events))):
        return events
    return [decode_each([text])[0] for text in texts] if len(texts) > 1 else [None]


def decode_lines(text: bytes) -> list[Envelope] | None:
    """The events in some JSON Lines, if they all are ordinary."""
    try:
        events = _DECODER.decode_lines(text)
    except DECODE_ERRORS:
        return None
    return events if vet(events) else None


def check_size(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise Rejection("too_large", f"{size:,} bytes; the limit is {MAX_EVENT_BYTES:,}")


def unpack(raw: Raw, shared_bytes: int, repairs: Repairs) -> Envelope:
    """Decode any one event, within the limits of size and depth."""
    check_size(len(raw) + shared_bytes)
    if type(event := decode_value(raw, repairs)) is not dict:
        raise Rejection("not_an_object", "an event must be a JSON object")
    return loosen(event)


def decode_sections(event: Any, repairs: Repairs) -> None:
    if type(event.properties) is Raw:
        event.properties = decode_value(event.properties, repairs, MAX_EVENT_DEPTH - 1)
    if type(event.traits) is Raw:
        event.traits = decode_value(event.traits, repairs, MAX_EVENT_DEPTH - 1)


def decode_value(raw: Raw, repairs: Repairs, levels: int = MAX_EVENT_DEPTH) -> Any:
    try:
        value = codec.decode(raw)
    except DECODE_ERRORS:
        value = _decode_mended(raw, repairs)
    if len(raw) > 2 * levels:
        text = bytes(raw)
        if text.count(_BRACE) + text.count(_BRACKET) > levels and too_deep([value], levels):
            raise Rejection("too_deep", f"nested over {MAX_EVENT_DEPTH} levels deep")
    return value


def vet(events: list[Any]) -> bool:
    """Whether these events are sound, their sections aside. Decodes what cannot stay bytes."""
    try:
        # The events of a batch nearly always have the same `integrations`.
        given = list(filter(None, map(_integrations, events)))
        are_alike = not given or given.count(given[0]) == len(given)
        spellings = set(map(bytes, given[:1] if are_alike else given))
        if False in [s for text in spellings for s in (_decode_switches(text) or {}).values()]:
            for event in events:
                decode_part(event, "integrations")
        if contexts.are_plain(list(filter(None, map(_context, events)))):
            return True
        for event in events:
            decode_part(event, "context")
    except DECODE_ERRORS:
        return False
    return not too_deep(list(map(_context, events)), MAX_EVENT_DEPTH - 1)


def decode_part(event: Envelope, name: str) -> None:
    """`name` is "context" or "integrations"."""
    if type(part := getattr(event, name)) is Raw:
        setattr(event, name, codec.decode(part))


def too_deep(level: list[Any], levels: int = MAX_EVENT_DEPTH) -> bool:
    # get_referents lists the children of a whole level in C.
    for _ in range(levels):
        if not (level := gc.get_referents(*level)):
            return False
    return any(type(value) in (dict, list) for value in level)


def _decode_mended(raw: Raw, repairs: Repairs) -> Any:
    def or_null(text: str) -> float | None:
        try:
            return codec.parse_float(text)
        except ValueError:
            repairs["non_finite_number"] += 1
            return None

    try:
        return msgspec.json.Decoder(float_hook=or_null).decode(finish(repair(bytes(raw), repairs)))
    except DECODE_ERRORS as error:
        raise Rejection("undecodable", str(error).partition(" - at ")[0]) from None
