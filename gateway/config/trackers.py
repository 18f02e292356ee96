"""What to track. The config file, the admin API and catalog.db all spell a tracker this way."""

import difflib
import re
from collections.abc import Collection, Iterator
from typing import Literal

import msgspec

from gateway.documents.problems import Place, choose_from
from gateway.events.envelope import Envelope
from gateway.events.limits import MAX_NAME
from gateway.events.record import EVENT_TYPES
from gateway.fields.filters import Filter, compile_filters
from gateway.fields.paths import parse_path
from gateway.fields.templates import Template
from gateway.plans.notes import check_entity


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

    def alternatives(self) -> list[tuple[str, ...]]:
        """`paths` or `any_of`, in one form."""
        given = (self.paths,) if self.paths else self.any_of
        return [(paths,) if isinstance(paths, str) else paths for paths in given]


DEFAULT_NAME = "user"
DEFAULT = Tracker(entity="user", paths=("userId",))


class Tagged(msgspec.Struct, frozen=True):
    """The properties that plans tag with one entity type."""

    entity: str
    # Each is a source, an event type, a track call's name or "", and the paths in such events.
    places: tuple[tuple[str, str, str, tuple[str, ...]], ...]


Fault = tuple[Place, str, str]  # a place within the tracker, the cause and the fix

_MAX_JOINED = 8
_MAX_SEPARATOR = 8
_MAX_ITEMS = {"any_of": 16, "success": 32, "sources": 1000, "events": 1000, "destinations": 100}
_ENVELOPE = {field.lower().replace("_", ""): field for field in Envelope.__struct_fields__}


def problems(
    tracker: Tracker, sources: Collection[str], destinations: Collection[str]
) -> list[Fault]:
    """Everything that is wrong with a tracker. One that is disabled may be incomplete."""
    too_long: list[Fault] = [
        ((key,), f"it has over {most:,} entries", "split the tracker in two")
        for key, most in _MAX_ITEMS.items()
        if len(getattr(tracker, key)) > most
    ]
    return [
        *too_long,
        *(_gaps(tracker) if tracker.enabled else ()),
        *_value_faults(tracker),
        *_scope_faults(tracker, sources, destinations),
        *_outcome_faults(tracker),
    ]


def _gaps(tracker: Tracker) -> Iterator[Fault]:
    if not tracker.entity:
        yield ("entity",), "it names no entity type", 'give an "entity", such as order'
    if not (tracker.paths or tracker.any_of):
        yield ("paths",), "it names no field", 'give "paths", such as [properties.order_id]'
    if tracker.direction == "send" and not tracker.destinations:
        yield ("destinations",), '"send" needs destinations', 'name them, or use "receive"'


def _value_faults(tracker: Tracker) -> Iterator[Fault]:
    try:
        if tracker.entity:
            check_entity(tracker.entity)
    except ValueError as error:
        yield _fault(("entity",), error)
    if tracker.paths and tracker.any_of:
        fix = 'keep "paths" to join fields, or "any_of" for alternatives'
        yield ("any_of",), 'it has both "paths" and "any_of"', fix
    if tracker.paths:
        yield from _joined_faults(("paths",), tracker.paths)
    for number, paths in enumerate(tracker.any_of):
        if isinstance(paths, str):
            yield from _path_faults(("any_of", number), paths)
        else:
            yield from _joined_faults(("any_of", number), paths)
    separator = tracker.separator
    if not (0 < len(separator) <= _MAX_SEPARATOR and separator.isprintable()) or "\\" in separator:
        fix = f"use 1 to {_MAX_SEPARATOR} printable characters, and no backslash"
        yield ("separator",), "this cannot separate values", fix


def _joined_faults(place: Place, paths: tuple[str, ...]) -> Iterator[Fault]:
    if not 0 < len(paths) <= _MAX_JOINED:
        yield place, f"it has {len(paths):,} paths", f"give 1 to {_MAX_JOINED}"
    for number, path in enumerate(paths[:_MAX_JOINED]):
        yield from _path_faults((*place, number), path)


def _path_faults(place: Place, text: str) -> Iterator[Fault]:
    try:
        first = str(parse_path(text)[0])
    except ValueError as error:
        yield _fault(place, error)
        return
    # Events may have top-level fields of their own, so only a near miss is taken for a slip.
    if first in _ENVELOPE.values() or not text.lstrip().startswith(first):
        return
    spelling = re.sub("[-_ ]", "", first.lower())
    if near := difflib.get_close_matches(spelling, _ENVELOPE, n=1, cutoff=0.85):
        fix = f'did you mean "{_ENVELOPE[near[0]]}"? If yours do, write $.{text.strip()}'
        yield place, f'events have no field "{first}"', fix


def _scope_faults(
    tracker: Tracker, sources: Collection[str], destinations: Collection[str]
) -> Iterator[Fault]:
    known = {"source": sources, "type": EVENT_TYPES, "destination": destinations}
    for noun, choices in known.items():
        for number, name in enumerate(getattr(tracker, f"{noun}s")):
            if name not in choices:
                shown = name[:MAX_NAME]
                yield (f"{noun}s", number), f'unknown {noun} "{shown}"', choose_from(shown, choices)
    for number, name in enumerate(tracker.events):
        if not name.strip():
            yield ("events", number), "the name is empty", "name a track call, or remove it"
    if tracker.direction == "receive" and tracker.destinations:
        fix = 'set "direction" to send, or remove them'
        yield ("destinations",), '"receive" takes no destinations', fix


def _outcome_faults(tracker: Tracker) -> Iterator[Fault]:
    for number, criterion in enumerate(tracker.success):
        yield from _path_faults(("success", number, "path"), criterion.path)
        try:
            # With a sound path, so that a bad one is not reported twice.
            compile_filters([msgspec.structs.replace(criterion, path="type")])
        except ValueError as error:
            yield _fault(("success", number), error)
    for key in ("message", "success_message", "failure_message"):
        try:
            template = Template(getattr(tracker, key))
        except ValueError as error:
            yield _fault((key,), error)
            continue
        for path in template.paths:
            yield from _path_faults((key,), path)


def _fault(place: Place, error: ValueError) -> Fault:
    cause, fix = error.args
    return place, cause, fix
