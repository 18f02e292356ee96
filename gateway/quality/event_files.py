"""Events from a file: JSON Lines, a JSON array, a batch body, or any run of those."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, BinaryIO

import msgspec

from gateway.events.body import BadBody, Parcel, parse_stored
from gateway.events.codec import DECODE_ERRORS
from gateway.events.envelope import decode_each, decode_lines
from gateway.events.limits import MAX_EVENT_BYTES
from gateway.events.record import split_lines
from gateway.events.repair import Repairs, finish, repair

FORMS = "give UTF-8 JSON Lines, a JSON array of events, or a batch body"

_VALUES = msgspec.json.Decoder(msgspec.Raw)
_READ_BYTES = 128 << 10
_STRIDE = 4096  # events between reports of progress


@dataclass(slots=True)
class Piece:
    content: Parcel | str  # some events, or why there are none
    lines: Sequence[int] = ()  # that of each event, or of the problem, where it is known


def read_pieces(
    stream: BinaryIO, repairs: Repairs, advance: Callable[[int], None]
) -> Iterator[Piece]:
    """JSON Lines are read as they come, anything else whole. `advance` hears the bytes done."""
    lines = [stream.readline().removeprefix(codecs.BOM_UTF8)]
    while lines[-1].isspace():
        lines.append(stream.readline())
    first = lines[-1].strip()
    if not first or first.startswith(b"[") or first.endswith((b"{", b"[", b",")):
        yield from _read_whole(b"".join([*lines, stream.read()]), repairs, advance)
        return
    number, done, text = 1, 0, b"".join(lines)
    while text:
        count = len(lines := split_lines(text))
        events = decode_lines(text) if len(text) <= MAX_EVENT_BYTES else None
        if events and len(events) == count:
            yield Piece(Parcel(events), range(number, number + count))
        else:
            yield from _read_lines(lines, number, repairs)
        number, done = number + count, done + len(text)
        advance(done)
        text = stream.read(_READ_BYTES) + stream.readline()


def _read_lines(lines: list[bytes], number: int, repairs: Repairs) -> Iterator[Piece]:
    decoded = decode_each([line if len(line) <= MAX_EVENT_BYTES else b"" for line in lines])
    start = 0
    for ordinary, run in groupby(decoded, bool):
        events: list[Any] = list(run)
        indices, start = range(start, start + len(events)), start + len(events)
        if ordinary:
            yield Piece(Parcel(events), range(number + indices.start, number + indices.stop))
            continue
        for index in indices:
            if not lines[index].isspace():
                content = _parcel(lines[index], repairs)
                count = 1 if isinstance(content, str) else len(content.events)
                yield Piece(content, [number + index] * count)


def _read_whole(text: bytes, repairs: Repairs, advance: Callable[[int], None]) -> Iterator[Piece]:
    try:
        values = _VALUES.decode_lines(text)
    except DECODE_ERRORS:
        text = finish(repair(text, repairs))
        try:
            values = _VALUES.decode_lines(text)
        except DECODE_ERRORS as error:
            byte = re.search(r"\(byte (\d+)\)", str(error))
            line = text.count(b"\n", 0, int(byte[1]) if byte else None) + 1
            yield Piece(f"not valid JSON: {error}", [line])
            return
    done = 0
    for value in values:
        if isinstance(parcel := _parcel(bytes(value), repairs), str):
            yield Piece(parcel)
            continue
        for start in range(0, count := len(parcel.events), _STRIDE):
            advance(done + len(value) * start // count)
            yield Piece(
                msgspec.structs.replace(parcel, events=parcel.events[start : start + _STRIDE])
            )
        done += len(value)


def _parcel(text: bytes, repairs: Repairs) -> Parcel | str:
    if text.lstrip().startswith(b"["):
        text = b'{"batch":%b}' % text
    try:
        return finish(parse_stored(text, repairs))
    except BadBody as error:
        return error.message.replace("the body", "this")
