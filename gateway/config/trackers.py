"""What to track. The config file, the admin API and catalog.db all spell a tracker this way."""

from typing import Literal

import msgspec

from gateway.fields.filters import Filter


class Tracker(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    entity: str = ""
    paths: tuple[str, ...] = ()  # several are tracked as one joined value
    any_of: tuple[str | tuple[str, ...], ...] = ()  # alternatives, each like `paths`
    separator: str = ":"
    sources: tuple[str, ...] = ()  # empty: all
    types: tuple[str, ...] = ()
    events: tuple[str, ...] = ()  # names of track calls
    direction: Literal["receive", "send"] = "receive"
    destinations: tuple[str, ...] = ()  # for "send"
    success: tuple[Filter, ...] = ()
    message: str = ""  # for an outcome that has none of its own
    success_message: str = ""
    failure_message: str = ""
    enabled: bool = True


DEFAULT_NAME = "user"
DEFAULT = Tracker(entity="user", paths=("userId",))


class Tagged(msgspec.Struct, frozen=True):
    """The properties that plans tag with one entity type."""

    entity: str
    # Each is a source, an event type, a track call's name or "", and the paths in such events.
    places: tuple[tuple[str, str, str, tuple[str, ...]], ...]
