"""How reports name events and types, and order properties."""

from collections.abc import Iterable

from gateway.events.record import EventKey
from gateway.fields.paths import FieldPath
from gateway.plans.outline import ANY_TYPE
from gateway.quality.quota import OTHERS


def display_name(event: EventKey) -> str:
    return "(other names)" if event == OTHERS else event[1]


def type_names(types: frozenset[str]) -> list[str]:
    return ["any"] if types >= ANY_TYPE else sorted(types)


def in_order(paths: Iterable[FieldPath]) -> list[FieldPath]:
    return sorted(paths, key=lambda path: [str(step or "") for step in path])
