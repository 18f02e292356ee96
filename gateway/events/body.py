"""A request body as its events: in one pass if it is ordinary, or carefully if it is not."""

import gc
import re
from collections import Counter
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Raw

from gateway.events import codec
from gateway.events.codec import DECODE_ERRORS, Event
from gateway.events.limits import (
    MAX_EVENT_BYTES,
    MAX_EVENT_DEPTH,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_EVENTS,
)
from gateway.events.record import Rejection
from gateway.events.repair import Steps, repair

_SHARED = ("context", "integrations")
_ENVELOPE_FIELDS = ("writeKey", "sentAt", *_SHARED)
_WRITE_KEY = re.compile(rb'"writeKey"\s{0,9}:\s{0,9}"([ !#-~]{1,256})"')


class BadBody(Exception):
    """A body that is unusable as a whole."""

    def __init__(self, code: str, message: str, *, too_large: bool = False) -> None:
        super().__init__(message)
        self.code, self.message, self.too_large = code, message, too_large


class Parcel(msgspec.Struct):
    """The events of one request. Each is decoded, or is `Raw` and waits for `unpack`."""

    events: list[Any]
    write_key: Any = None
    sent_at: Any = None
    shared: dict[str, Event] | None = None  # the envelope's context and integrations
    shared_bytes: int = 0


def parse_quickly(body: bytes, batch: bool) -> Parcel | None:
    """The parcel in a small, clean body; None if it takes `parse_carefully`."""
    if len(body) > MAX_EVENT_BYTES:
        return None
    try:
        top = codec.decode(body)
    except DECODE_ERRORS:
        return None
    if type(top) is not dict:
        return None
    if not batch:
        shallow = body.count(b"{") + body.count(b"[") <= MAX_EVENT_DEPTH
        return Parcel([top], top.get("writeKey")) if shallow else None
    events = top.get("batch")
    if type(events) is not list or _too_deep(events):
        return None
    return _with_envelope(events, top)


def parse_carefully(body: bytes, batch: bool, repairs: Counter[str]) -> Steps[Parcel]:
    """The parcel in any request, repaired if need be, with its events still undecoded."""
    body, top = yield from _open(body, repairs)
    if not batch:
        return Parcel([Raw(body)], _fields(top, ("writeKey",), repairs)["writeKey"])
    return _with_envelope(_split(top.batch), _fields(top, _ENVELOPE_FIELDS, repairs))


def parse_stored(text: bytes, repairs: Counter[str]) -> Steps[Parcel]:
    """The same for an event or a batch from a file, which may hold any number of events."""
    text, top = yield from _open(text, repairs)
    try:
        events = _RAW_LIST.decode(top.batch)
    except msgspec.ValidationError:
        return Parcel([Raw(text)])
    return _with_envelope(events, _fields(top, _ENVELOPE_FIELDS, repairs))


def unpack(raw: Raw, shared_bytes: int, repairs: Counter[str]) -> Any:
    """Decode one event, within the limits of size and depth."""
    if (size := len(raw) + shared_bytes) > MAX_EVENT_BYTES:
        raise Rejection("too_large", f"{size:,} bytes; the limit is {MAX_EVENT_BYTES:,}")
    try:
        event = codec.decode(raw)
    except RecursionError:
        raise _depth_rejection() from None
    except msgspec.DecodeError:
        event = _decode_huge_numbers(raw, repairs)
    if _too_deep([event]):
        raise _depth_rejection()
    return event


def find_write_key(body: bytes) -> str | None:
    """The write key in a body that could not be parsed."""
    match = _WRITE_KEY.search(body)
    return match[1].decode() if match else None


class _Envelope(msgspec.Struct):
    batch: Raw = Raw(b"null")
    writeKey: Raw = Raw(b"null")
    sentAt: Raw = Raw(b"null")
    context: Raw = Raw(b"null")
    integrations: Raw = Raw(b"null")


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_RAW_LIST = msgspec.json.Decoder(list[Raw])


@cache
def _bounded_list() -> msgspec.json.Decoder[Any]:
    """Decodes one element past the limit and skips the rest, where a list would build millions."""
    slots = [(f"e{number}", Raw, None) for number in range(MAX_REQUEST_EVENTS + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Bounded", slots, array_like=True, gc=False))


def _open(body: bytes, repairs: Counter[str]) -> Steps[tuple[bytes, _Envelope]]:
    try:
        body.decode()
        top = _ENVELOPE.decode(body)
    except DECODE_ERRORS:
        body = yield from repair(body, repairs)
        try:
            top = _ENVELOPE.decode(body)
        except DECODE_ERRORS as error:
            raise BadBody("invalid_json", f"the body is not a JSON object: {error}") from None
    yield
    return body, top


def _fields(top: _Envelope, names: tuple[str, ...], repairs: Counter[str]) -> Event:
    fields = {}
    for name in names:
        try:
            fields[name] = unpack(getattr(top, name), 0, repairs)
        except Rejection as error:
            raise BadBody(error.reason, f'"{name}": {error.detail}') from None
    return fields


def _split(batch: Raw) -> list[Raw]:
    try:
        if bytes(batch).count(b",") < MAX_REQUEST_EVENTS:
            return _RAW_LIST.decode(batch)
        return list(takewhile(bool, msgspec.structs.astuple(_bounded_list().decode(batch))))
    except msgspec.ValidationError:
        raise BadBody("missing_batch", 'the body needs a "batch" list of events') from None


def _with_envelope(events: list[Any], top: Event) -> Parcel:
    parcel = Parcel(events, top.get("writeKey"), top.get("sentAt"))
    if shared := {key: top[key] for key in _SHARED if top.get(key) and type(top[key]) is dict}:
        if _too_deep([shared]):
            raise BadBody("too_deep", f"the envelope is over {MAX_EVENT_DEPTH} levels deep")
        parcel.shared, parcel.shared_bytes = shared, len(codec.encode(shared))
    return parcel


def check_request_size(parcel: Parcel, body_bytes: int) -> None:
    if len(parcel.events) > MAX_REQUEST_EVENTS:
        message = f"over {MAX_REQUEST_EVENTS:,} events; send smaller batches"
        raise BadBody("too_many_events", message, too_large=True)
    if body_bytes + parcel.shared_bytes * (len(parcel.events) - 1) > MAX_REQUEST_BYTES:
        message = "over 10 MiB with the envelope merged into each event; send smaller batches"
        raise BadBody("too_large", message, too_large=True)


def _too_deep(level: list[Any]) -> bool:
    # get_referents lists the children of a whole level in C: 0.4 µs an event.
    for _ in range(MAX_EVENT_DEPTH):
        if not (level := gc.get_referents(*level)):
            return False
    return any(type(value) in (dict, list) for value in level)


def _depth_rejection() -> Rejection:
    return Rejection("too_deep", f"nested over {MAX_EVENT_DEPTH} levels deep")


def _decode_huge_numbers(raw: Raw, repairs: Counter[str]) -> Any:
    def or_null(text: str) -> float | None:
        try:
            return codec.parse_float(text)
        except ValueError:
            repairs["non_finite_number"] += 1
            return None

    try:
        return msgspec.json.Decoder(float_hook=or_null).decode(raw)
    except DECODE_ERRORS as error:
        raise Rejection("undecodable", str(error).partition(" - at ")[0]) from None
