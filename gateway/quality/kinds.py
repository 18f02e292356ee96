"""Violations sorted into kinds: the same type at the same property, for any item of an array."""

import re
from functools import lru_cache
from typing import NamedTuple

import msgspec

from gateway.events.record import EventKey
from gateway.fields.paths import EACH, FieldPath
from gateway.plans.planned import Layout
from gateway.quality.quota import Quota
from gateway.validation.violations import UNPLANNED_EVENT

_SHORT_BYTES = 2000
_POSITIONS = re.compile(r" \(items ## \d+ and \d+ are identical\)$")


class Kind(NamedTuple):
    type: str
    path: FieldPath  # from the top of the event to the property, be it missing or unplanned
    message: str
    pointer: str = ""  # as in the annotation, with * for an index

    def within(self, layout: Layout) -> FieldPath | None:
        """Its path inside the event's properties or traits, if it is there."""
        for section in layout.sections:
            if self.path[: len(section)] == section:
                return self.path[len(section) :]
        return None


_UNPLANNED = Kind(UNPLANNED_EVENT, (), "the plan does not have this event")


class _Annotation(msgspec.Struct, gc=False):
    type: str
    message: str
    property: str
    meta: dict[str, str]


_decode = msgspec.json.Decoder(list[_Annotation]).decode


def kinds_in(violations: bytes) -> list[Kind]:
    """Each kind once. One bug repeats in event after event, so short lists are remembered."""
    return (_kinds_again if len(violations) < _SHORT_BYTES else _kinds)(violations)


def _kinds(violations: bytes) -> list[Kind]:
    return list(dict.fromkeys(map(_kind, _decode(violations))))


_kinds_again = lru_cache(maxsize=4096)(_kinds)


def _kind(given: _Annotation) -> Kind:
    steps = given.meta.get("instancePath", "").split("/")[1:]
    rule = given.meta.get("schemaPath", "")  # it tells the key "2024" from a position
    keys = [None if s.isdecimal() and f"/properties/{s}/" not in rule else s for s in steps]
    path = [EACH if key is None else key.replace("~1", "/").replace("~0", "~") for key in keys]
    pointer = "".join("/*" if key is None else f"/{key}" for key in keys)
    own = [given.property] if given.property and given.type != UNPLANNED_EVENT else []
    return Kind(given.type, (*path, *own), _POSITIONS.sub("", given.message), pointer)


def bounded_kinds(violations: bytes, event: EventKey, layout: Layout, quota: Quota) -> set[Kind]:
    """Past the quota, those that are not about a planned property become one for each type."""
    kinds = set()
    for kind in kinds_in(violations):
        if kind.type == UNPLANNED_EVENT:
            kind = _UNPLANNED
        elif not (kind.within(layout) in layout.properties or quota.admits(kind[:3], event)):
            kind = Kind(kind.type, (), "others, past the number of kinds that is kept")
        kinds.add(kind)
    return kinds
