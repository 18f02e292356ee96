"""Tells whether events' contexts can be forwarded as the bytes that came.

A context is half of an event and few rules read it, so decoding it is the largest cost to avoid.
One linear scan covers a whole batch. It may suspect a harmless context, never the reverse.
"""

import re2
from msgspec import Raw

from gateway.events.limits import MAX_EVENT_DEPTH

ANNOTATION_KEYS = ("trackingPlanId", "trackingPlanVersion", "violationErrors")

_SUSPECT = (
    r'\n[^{]|\n\{[^"]',  # not an object, or perhaps an empty one
    *(f'"{key}"' for key in ANNOTATION_KEYS),
    '"event_version"',  # it chooses the rule; `trackingPlanVersion` can too
    r"\\u00[4-7]",  # a letter in disguise
    rf"\n(?:[^{{\[\n]*[{{\[]){{{MAX_EVENT_DEPTH}}}",  # enough brackets to be too deep
    r"[0-9][eE]\+?[0-9]{3,}[\]}, \t]|[0-9]{40}",  # a number that may be out of range
)

_UTF8 = r"\A[\x{0}-\x{D7FF}\x{E000}-\x{10FFFF}]*\z"

_scanner = re2.Set.SearchSet()  # a set never falls back on a slower engine
_ONLY_UTF8 = [_scanner.Add(_UTF8)]
_scanner.Add("|".join(_SUSPECT))
_scanner.Compile()


def are_plain(contexts: list[Raw]) -> bool:
    """Each is a shallow object in UTF-8, with some keys, none of ours, and no huge number."""
    return bool(_scanner.Match(b"\n".join([b"", *contexts])) == _ONLY_UTF8)
