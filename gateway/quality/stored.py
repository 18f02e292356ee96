"""The parts of a stored event that audits and scans read, without decoding the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from gateway.plans.planned import Whereabouts

T = TypeVar("T")

UNKNOWN = "unknown"
_MAX_CLIENT = 64  # characters


class Parts(msgspec.Struct, gc=False):
    """One that is absent is empty."""

    properties: Raw = Raw()
    traits: Raw = Raw()
    context: Raw = Raw()
    timestamp: Any = ""


class _Decoded(msgspec.Struct, gc=False):
    properties: Any = None
    traits: Any = None


class _Software(msgspec.Struct, gc=False):
    name: str | None = None
    version: str | float | int | None = None


class _Clients(msgspec.Struct, gc=False):
    app: _Software | str | None = None
    library: _Software | str | None = None


class _WithClients(msgspec.Struct, gc=False):
    context: _Clients = msgspec.field(default_factory=_Clients)


class _Traits(msgspec.Struct, gc=False):
    traits: Raw = Raw()


parts_of = msgspec.json.Decoder(Parts).decode
_decode_clients = msgspec.json.Decoder(_WithClients).decode
_decode_traits = msgspec.json.Decoder(_Traits).decode
_NULL = Raw(b"null")


def _from_head(decode: Callable[[bytes], T], line: bytes) -> T:
    """Properties and traits are stored before the `timestamp`, and the long context after it."""
    try:
        return decode(line[: line.index(b',"timestamp":')] + b"}")
    except ValueError:  # the cut was inside something
        return decode(line)


head_of = partial(_from_head, parts_of)
decoded_head_of = partial(_from_head, msgspec.json.Decoder(_Decoded).decode)


def sections(events: Sequence[Parts], where: Whereabouts) -> list[Any]:
    """Each event's properties or traits, decoded; None if it has none."""
    if where == "properties":
        raws = [event.properties or _NULL for event in events]
    else:
        raws = [_traits(event, where) or _NULL for event in events]
    found: list[Any] = msgspec.json.decode(b"[%b]" % b",".join(raws))
    return found


def _traits(event: Parts, where: Whereabouts) -> Raw:
    if where == "traits" or (where == "either" and event.traits and event.traits != _NULL):
        return event.traits
    try:
        return _decode_traits(event.context).traits
    except msgspec.DecodeError:
        return _NULL


def client_of(line: bytes) -> tuple[str, str]:
    """The app's version, and the SDK with its version."""
    try:
        context = _decode_clients(line).context
    except msgspec.DecodeError:
        return UNKNOWN, UNKNOWN
    app, sdk = context.app, context.library
    version = app.version if isinstance(app, _Software) else None
    if isinstance(sdk, _Software):
        sdk = sdk.name and (sdk.name if sdk.version is None else f"{sdk.name} {sdk.version}")
    return str(version or UNKNOWN)[:_MAX_CLIENT], (sdk or UNKNOWN)[:_MAX_CLIENT]
