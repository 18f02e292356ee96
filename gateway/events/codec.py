"""JSON in and out, keeping the value of every number."""

import math
from typing import Any

import msgspec

Event = dict[str, Any]

# What decoding untrusted bytes can raise.
DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class ExactFloat(float):
    """A number with more digits than a double holds: validated as one, written as it came."""

    __slots__ = ("text",)
    text: str


def parse_float(text: str) -> float:
    value = float(text)
    if (len(text) < 16 and 1e-300 < abs(value) < 1e300) or repr(value) == text:
        return value
    if math.isinf(value):
        raise ValueError("number out of range")
    exact = ExactFloat(value)
    exact.text = text
    return exact


def _write_exact(value: Any) -> msgspec.Raw:
    return msgspec.Raw(value.text)


decode = msgspec.json.Decoder(float_hook=parse_float).decode
_ENCODER = msgspec.json.Encoder(enc_hook=_write_exact)
encode, encode_lines, encode_into = _ENCODER.encode, _ENCODER.encode_lines, _ENCODER.encode_into
