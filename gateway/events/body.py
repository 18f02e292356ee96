"""A request body as its events: in one pass if it is ordinary, or carefully if it is not."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, takewhile
from typing import Any

import msgspec
from msgspec import Raw

from gateway.events import codec, envelope
from gateway.events.codec import DECODE_ERRORS, Event
from gateway.events.envelope import Envelope
from gateway.events.limits import (
    MAX_EVENT_BYTES,
    MAX_EVENT_DEPTH,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_EVENTS,
)
from gateway.events.record import Note, Rejection, split_lines
from gateway.events.repair import Repairs, Steps, repair

_SHARED = ("context", "integrations")
_WRITE_KEY = re.compile(rb'"writeKey"\s{0,9}:\s{0,9}"([ !#-~]{1,256})"')
_QUICK_BYTES = 512 << 10  # most SDKs close a batch at 500 KB
_PART_BYTES = 128 << 10


class BadBody(Exception):
    """A body that is unusable as a whole."""

    def __init__(self, code: str, message: str, *, too_large: bool = False) -> None:
        super().__init__(message)
        self.code, self.message, self.too_large = code, message, too_large


class Parcel(msgspec.Struct, gc=False):
    """The events of one request, and what its outer object says about all of them."""

    events: list[Envelope] | list[Raw]
    write_key: Any = None
    sent_at: Any = None
    shared: dict[str, Event] | None = None  # its context and integrations
    shared_bytes: int = 0
    # By index, what could not be translated from another format. A null holds its place.
    malformed: dict[int, Note] | None = None
    # Once combined: where each further request starts, and `sent_at` for each event.
    splits: Sequence[int] = ()
    sent_ats: Sequence[Any] = ()

    def position(self, index: int) -> int:
        """Of an event, in its own request."""
        before = bisect_right(self.splits, index)
        return index - self.splits[before - 1] if before else index


class _OrdinaryBatch(msgspec.Struct, gc=False):
    batch: list[Envelope]
    writeKey: str | None = None
    sentAt: str | None = None
    context: Any = None
    integrations: Any = None


class _AnyBatch(msgspec.Struct):
    batch: Raw = Raw(b"null")
    writeKey: Raw = Raw(b"null")
    sentAt: Raw = Raw(b"null")
    context: Raw = Raw(b"null")
    integrations: Raw = Raw(b"null")


_ORDINARY_BATCH = msgspec.json.Decoder(_OrdinaryBatch, float_hook=codec.parse_float)
_ANY_BATCH = msgspec.json.Decoder(_AnyBatch)
_RAW_LIST = msgspec.json.Decoder(list[Raw])


def parse_quickly(body: bytes, batch: bool) -> Parcel | None:
    """The parcel in a small body of ordinary events; None if it takes `parse_carefully`."""
    if len(body) > (_QUICK_BYTES if batch else MAX_EVENT_BYTES):
        return None
    if (parcel := parse_each([body], batch)[0]) is None:
        return None
    if len(body) > MAX_EVENT_BYTES:  # so one of its events may be too large
        longest = max(map(len, split_lines(codec.encode_lines(parcel.events))), default=0)
        return parcel if longest + parcel.shared_bytes < MAX_EVENT_BYTES // 2 else None
    return parcel


def parse_each(bodies: Sequence[bytes], batch: bool) -> list[Parcel | None]:
    """The parcel in each body that is ordinary. Vetting them together costs less."""
    if not batch:
        events = envelope.decode_each(bodies)
        return [Parcel([event], event.writeKey or None) if event else None for event in events]
    parcels = list(map(_ordinary_parcel, bodies))
    if envelope.vet([event for parcel in parcels if parcel for event in parcel.events]):
        return parcels
    return [parse_each([body], batch)[0] for body in bodies] if len(bodies) > 1 else [None]


def _ordinary_parcel(body: bytes) -> Parcel | None:
    try:
        top = _ORDINARY_BATCH.decode(envelope.on_one_line(body))
        return _parcel(top.batch, top)
    except (*DECODE_ERRORS, BadBody):
        return None


def combine(parcels: list[Parcel]) -> Parcel:
    """Several requests' as one. None of them shares a context or integrations."""
    sizes = [len(parcel.events) for parcel in parcels]
    events: list[Any] = [event for parcel in parcels for event in parcel.events]
    sent_ats = [parcel.sent_at for parcel in parcels for _ in parcel.events]
    return Parcel(events, splits=list(accumulate(sizes[:-1])), sent_ats=sent_ats)


def parse_carefully(body: bytes, batch: bool, repairs: Repairs) -> Steps[Parcel]:
    """The parcel in any request, repaired if need be, with its events still undecoded."""
    body, top = yield from _open(body, repairs)
    if not batch:
        return Parcel([Raw(body)], _field(top, "writeKey", repairs))
    return _parcel(split_list(top.batch), _fields(top, repairs))


def parse_stored(text: bytes, repairs: Repairs) -> Steps[Parcel]:
    """The same for an event or a batch from a file, which may hold any number of events."""
    text, top = yield from _open(text, repairs)
    try:
        events = _RAW_LIST.decode(top.batch)
    except msgspec.ValidationError:
        return Parcel([Raw(text)])
    return _parcel(events, _fields(top, repairs))


def parts(parcel: Parcel) -> Iterator[list[Envelope | Raw]]:
    """The events, a millisecond's work at a time. Those that stay `Raw` wait for `unpack`.

    A part may be the parcel's own list.
    """
    events: list[Any] = parcel.events
    if events and not parcel.shared and type(events[0]) is not Raw:
        yield events
        return
    sizes = [parcel.shared_bytes + (len(e) if type(e) is Raw else 0) + 50 for e in events]
    ends, start = list(accumulate(sizes, initial=0)), 0
    while start < len(events):
        stop = bisect_right(ends, ends[start] + _PART_BYTES) - 1
        part = events[start : max(stop, start + 1)]
        if stop > start and type(part[0]) is Raw:
            decoded = envelope.decode_each(list(map(bytes, part)))
            part = [event or raw for event, raw in zip(decoded, part, strict=True)]
        start += len(part)
        yield part


def find_write_key(body: bytes) -> str | None:
    """The write key in a body that could not be parsed."""
    match = _WRITE_KEY.search(body)
    return match[1].decode() if match else None


def check_event_count(count: int) -> None:
    if count > MAX_REQUEST_EVENTS:
        message = f"over {MAX_REQUEST_EVENTS:,} events; send smaller batches"
        raise BadBody("too_many_events", message, too_large=True)


def check_request_size(parcel: Parcel, body_bytes: int) -> None:
    check_event_count(len(parcel.events))
    if body_bytes + parcel.shared_bytes * (len(parcel.events) - 1) > MAX_REQUEST_BYTES:
        message = "over 10 MiB with the envelope merged into each event; send smaller batches"
        raise BadBody("too_large", message, too_large=True)


def _open(body: bytes, repairs: Repairs) -> Steps[tuple[bytes, _AnyBatch]]:
    try:
        body.decode()
        top = _ANY_BATCH.decode(body)
    except DECODE_ERRORS:
        body = yield from repair(body, repairs)
        try:
            top = _ANY_BATCH.decode(body)
        except DECODE_ERRORS as error:
            raise BadBody("invalid_json", f"the body is not a JSON object: {error}") from None
    yield
    return body, top


def _field(top: _AnyBatch, name: str, repairs: Repairs) -> Any:
    if len(raw := getattr(top, name)) > MAX_EVENT_BYTES:
        raise BadBody("too_large", f'"{name}" is over {MAX_EVENT_BYTES:,} bytes')
    try:
        return envelope.decode_value(raw, repairs)
    except Rejection as error:
        raise BadBody(error.reason, f'"{name}": {error.detail}') from None


def _fields(top: _AnyBatch, repairs: Repairs) -> _OrdinaryBatch:
    return _OrdinaryBatch([], *(_field(top, name, repairs) for name in top.__struct_fields__[1:]))


@cache
def _bounded_list() -> msgspec.json.Decoder[Any]:
    """Decodes one element past the limit and skips the rest, where a list would build millions."""
    slots = [(f"e{number}", Raw, None) for number in range(MAX_REQUEST_EVENTS + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Bounded", slots, array_like=True, gc=False))


def split_list(batch: Raw) -> list[Raw]:
    try:
        if len(batch) < 1 << 20 or bytes(batch).count(b",") < MAX_REQUEST_EVENTS:
            return _RAW_LIST.decode(batch)
        return list(takewhile(bool, msgspec.structs.astuple(_bounded_list().decode(batch))))
    except msgspec.ValidationError:
        raise BadBody("missing_batch", 'the body needs a "batch" list of events') from None


def _parcel(events: list[Envelope] | list[Raw], top: _OrdinaryBatch) -> Parcel:
    parcel = Parcel(events, top.writeKey, top.sentAt)
    given = ((key, getattr(top, key)) for key in _SHARED)
    if shared := {key: value for key, value in given if value and type(value) is dict}:
        if envelope.too_deep([shared]):
            raise BadBody("too_deep", f"the envelope is over {MAX_EVENT_DEPTH} levels deep")
        parcel.shared, parcel.shared_bytes = shared, len(codec.encode(shared))
    return parcel
