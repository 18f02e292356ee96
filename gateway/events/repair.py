"""Mends the almost-JSON that real SDKs send, so that one value does not cost its whole batch."""

import codecs
import re
from collections import defaultdict
from collections.abc import Generator
from typing import TypeVar

import msgspec

from gateway.events.limits import MAX_EVENT_DEPTH

T = TypeVar("T")

# Work that may be long. It yields now and then, so that its driver can let others run.
Steps = Generator[None, None, T]

Repairs = defaultdict[str, int]  # how many of each kind

_STEP = 2048
_CUT_DEPTH = 2 * MAX_EVENT_DEPTH
_SURROGATE = re.compile(
    rb"\\u[dD](?:[89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|([89a-fA-F][0-9a-fA-F]{2}))"
)
_TOKEN = re.compile(rb'"[^"]*"?|([\[{])|([\]}])|(NaN|-?Infinity)')
_OPEN, _CLOSE = 1, 2


def finish(steps: Steps[T]) -> T:
    """Run `steps` to the end without pausing."""
    try:
        while True:
            next(steps)
    except StopIteration as done:
        result: T = done.value
        return result


def repair(body: bytes, repairs: Repairs) -> Steps[bytes]:
    """`body` as valid UTF-8 without NaN, Infinity or half an emoji; counts what it changed."""
    if body.startswith(codecs.BOM_UTF8):
        repairs["byte_order_mark"] += 1
        body = body.removeprefix(codecs.BOM_UTF8)
    if (valid := body.decode(errors="replace").encode()) != body:
        repairs["invalid_utf8"] += 1
    yield
    # With escaped backslashes and quotes blanked out, each one that is left means what it seems.
    masked = valid.replace(b"\\\\", b"__")
    yield
    masked = masked.replace(b'\\"', b"__")
    mended = bytearray(valid)
    for count, match in enumerate(_SURROGATE.finditer(masked)):
        if match[1]:
            repairs["lone_surrogate"] += 1
            mended[match.start() : match.end()] = b"\\ufffd"
        if count % _STEP == 0:
            yield
    return (yield from _repair_structure(mended, masked, repairs))


def _repair_structure(body: bytearray, masked: bytes, repairs: Repairs) -> Steps[bytes]:
    """Non-finite numbers become null, and nesting that would overflow the decoder becomes text.

    The event around such nesting is still too deep and is rejected, but alone.
    """
    result = bytearray()
    copied = depth = 0
    for count, match in enumerate(_TOKEN.finditer(masked)):
        if count % _STEP == 0:
            yield
        token = match.lastindex
        if token == _OPEN:
            depth += 1
            if depth == _CUT_DEPTH:
                result += body[copied : match.start()]
                copied = match.start()
        elif token == _CLOSE:
            if depth == _CUT_DEPTH:
                result += msgspec.json.encode(body[copied : match.end()].decode())
                copied = match.end()
            depth -= 1
        elif token and depth < _CUT_DEPTH:
            repairs["non_finite_number"] += 1
            result += body[copied : match.start()] + b"null"
            copied = match.end()
    return bytes(result + body[copied:])
