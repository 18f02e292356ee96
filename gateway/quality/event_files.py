"""Events from a file: JSON Lines, a JSON array, a batch body, or any run of those."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import msgspec

from gateway.events.body import BadBody, Parcel, parse_quickly, parse_stored
from gateway.events.codec import DECODE_ERRORS
from gateway.events.repair import Repairs, finish, repair

_VALUES = msgspec.json.Decoder(msgspec.Raw)
_STRIDE = 4096  # events between reports of progress


@dataclass(slots=True)
class Piece:
    line: int | None  # where that is known
    content: Parcel | str  # some events, or why there are none


def read_pieces(
    stream: BinaryIO, repairs: Repairs, advance: Callable[[int], None]
) -> Iterator[Piece]:
    """JSON Lines are read as they come, anything else whole. `advance` hears the bytes done."""
    head = [stream.readline().removeprefix(codecs.BOM_UTF8)]
    while head[-1].isspace():
        head.append(stream.readline())
    first = head[-1].strip()
    if not first or first.startswith(b"[") or first.endswith((b"{", b"[", b",")):
        yield from _read_whole(b"".join([*head, stream.read()]), repairs, advance)
        return
    done = 0
    for number, line in enumerate(chain(head, stream), 1):
        if not line.isspace():
            yield Piece(number, _parcel(line, repairs))
        done += len(line)
        if number % _STRIDE == 0:
            advance(done)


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
            yield Piece(line, f"not valid JSON: {error}")
            return
    done = 0
    for value in values:
        if isinstance(parcel := _parcel(bytes(value), repairs), str):
            yield Piece(None, parcel)
            continue
        for start in range(0, count := len(parcel.events), _STRIDE):
            advance(done + len(value) * start // count)
            yield Piece(
                None, msgspec.structs.replace(parcel, events=parcel.events[start : start + _STRIDE])
            )
        done += len(value)


def _parcel(text: bytes, repairs: Repairs) -> Parcel | str:
    if (parcel := parse_quickly(text, batch=False)) and "batch" not in parcel.events[0]:
        return parcel
    if text.lstrip().startswith(b"["):
        text = b'{"batch":%b}' % text
    try:
        return finish(parse_stored(text, repairs))
    except BadBody as error:
        return error.message.replace("the body", "this")
