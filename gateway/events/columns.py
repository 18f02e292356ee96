"""Ids, one to a line of a single text.

A list of short strings that outlives its request scatters the allocator's pools, which slows all
that follows by a twentieth.
"""

import re
from collections.abc import Iterable
from hashlib import blake2b

MAX_ID = 200  # characters

_DIGEST_BYTES = 16
_PREFIX = MAX_ID - 1 - 2 * _DIGEST_BYTES
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PRINTABLE = bytes([*range(32, 127), *range(128, 256)])


def bounded(text: str) -> str:
    """Text that is too long or holds control characters becomes its start and a digest.

    That form maps to itself, so a search may give either.
    """
    if len(text) <= MAX_ID and (text.isprintable() or not _CONTROL.search(text)):
        return text
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=_DIGEST_BYTES).hexdigest()
    return _CONTROL.sub("\ufffd", text[:_PREFIX]) + "~" + digest


def column(ids: list[str]) -> str:
    text = join(ids)
    if len(text.encode().translate(None, _PRINTABLE)) > len(ids) or (
        len(text) > MAX_ID and max(map(len, ids)) > MAX_ID
    ):
        return join(map(bounded, ids))
    return text


def join(ids: Iterable[str]) -> str:
    """For ids that are `bounded` already."""
    return "\n".join([*ids, ""])


def cells(text: str) -> list[str]:
    return text.split("\n")[:-1]


def select(text: str, positions: Iterable[int]) -> str:
    return text and join(map(cells(text).__getitem__, positions))
