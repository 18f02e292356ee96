"""A source's settings, and what they do with an event that violates the plan."""

from typing import Any, Literal

import msgspec

from gateway.events.codec import Event
from gateway.validation.violations import UNPLANNED_EVENT, UNPLANNED_PROPERTY, Path, Violation

Action = Literal["forward", "omit", "drop"]


class Policy(msgspec.Struct, frozen=True):
    """The settings in force for one event type."""

    unplanned_events: Action = "forward"
    unplanned_properties: Action = "forward"
    other_violations: Action = "forward"
    propagate_errors: bool = True

    def action(self, violation: Violation) -> tuple[str, Action]:
        """The setting that governs `violation`, and its value."""
        if violation.type == UNPLANNED_EVENT:
            return "unplanned_events", self.unplanned_events
        if violation.type == UNPLANNED_PROPERTY:
            return "unplanned_properties", self.unplanned_properties
        return "other_violations", self.other_violations


FORWARD_ALL = Policy()
_MODES = {"free": FORWARD_ALL, "strict": Policy("drop", "omit", "omit")}


class TypeSettings(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    mode: Literal["free", "strict"] | None = None
    unplanned_events: Literal["forward", "drop"] | None = None
    unplanned_properties: Action | None = None
    other_violations: Action | None = None
    propagate_errors: bool | None = None


class Settings(TypeSettings, frozen=True, kw_only=True):
    track: TypeSettings = TypeSettings()
    identify: TypeSettings = TypeSettings()
    page: TypeSettings = TypeSettings()
    screen: TypeSettings = TypeSettings()
    group: TypeSettings = TypeSettings()

    def policy(self, event_type: str) -> Policy:
        """The type's block overrides key by key; explicit keys then win over the mode."""
        given = {
            key: value
            for block in (self, getattr(self, event_type))
            for key in TypeSettings.__struct_fields__
            if (value := getattr(block, key)) is not None
        }
        policy = msgspec.structs.replace(_MODES[given.pop("mode", "free")], **given)
        return FORWARD_ALL if policy == FORWARD_ALL else policy


def omit(event: Event, culprits: list[Path]) -> bool:
    """Remove the property that holds each culprit; say whether any could be removed.

    An array loses no single item, which would shift the rest: the whole property goes. The
    envelope's own fields, and the objects that hold properties or traits, always stay.
    """
    removed = False
    for path in culprits:
        while path and isinstance(path[-1], int):
            path = path[:-1]
        if len(path) < 2 or path == ("context", "traits"):
            continue
        parent: Any = event
        try:
            for step in path[:-1]:
                parent = parent[step]
            del parent[path[-1]]
            removed = True
        except KeyError:
            continue  # it went with an earlier one
    return removed
