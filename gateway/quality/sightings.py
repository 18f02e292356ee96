"""The properties that an event has been seen with, and whether another call adds to them.

Nearly every call adds nothing. For a busy event, a msgspec type made from what has been seen tells
that from the bytes, and skips the parts in which the plan leaves nothing new to find.
"""

import operator
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, reduce
from types import MappingProxyType
from typing import Annotated, Any, TypeVar, cast

import msgspec
from msgspec import Meta, Raw

from gateway.fields.paths import EACH, FieldPath
from gateway.plans.planned import JSON_TYPES, Layout

T = TypeVar("T", bound=Hashable)
# The types that may be at one place, and what may be inside them. None lets anything through.
_Mesh = tuple[frozenset[type], tuple[tuple[str | None, "_Mesh"], ...]] | None

_BYTES_PER_PATH = 2000  # making a sieve costs about as much as walking these
_NESTED = (dict, list)


class _Place(msgspec.Struct, gc=False):
    """There is one for each source, event and path, so they share what they can."""

    path: FieldPath
    types: frozenset[type] = frozenset()
    inside: Mapping[Any, "_Place"] = MappingProxyType({})


@lru_cache(maxsize=50_000)
def _shared(value: T) -> T:
    return value


class Sightings:
    def __init__(self, layout: Layout, has_room: Callable[[FieldPath], bool]) -> None:
        """`has_room` says whether a path that is not planned may be listed."""
        self.layout, self._has_room = layout, has_room
        self._root, self._places, self._idle_bytes = _Place(()), 1, 0
        # These two are for calls that conform to the plan.
        self.sieve: Callable[[bytes], object] | None = None  # raises if a line may show more
        self.is_complete = False  # none can

    def add(self, section: Any, size: int) -> list[tuple[FieldPath, str]]:
        """The paths and types in a call's properties or traits that had not been seen.

        `size` is the call's, in bytes.
        """
        new: list[tuple[FieldPath, str]] = []
        self._walk(section, self._root, new)
        self._idle_bytes += 0 if new else size
        if self._idle_bytes >= self._places * _BYTES_PER_PATH:
            self._idle_bytes, mesh = 0, _mesh(self._root, self._exhausted())
            self.is_complete, self.sieve = mesh is None, _sieve(mesh, *self.layout.sections)
        return new

    def _walk(self, value: Any, place: _Place, new: list[tuple[FieldPath, str]]) -> None:
        if (kind := type(value)) not in place.types:
            place.types = _shared(place.types | {kind})
            if place.path:
                new.append((place.path, JSON_TYPES[kind]))
        if kind is dict:
            for key, inner in value.items():
                below = place.inside.get(key) or self._open(place, key)
                if below and (type(inner) in _NESTED or type(inner) not in below.types):
                    self._walk(inner, below, new)
        elif (
            kind is list and value and (below := place.inside.get(EACH) or self._open(place, EACH))
        ):
            for item in value:
                self._walk(item, below, new)

    def _open(self, above: _Place, step: str | None) -> _Place | None:
        if (path := (*above.path, step)) in self.layout.properties or self._has_room(path):
            place, inside = _Place(_shared(path)), cast("dict[Any, _Place]", above.inside or {})
            inside[place.path[-1]], above.inside = place, inside
            self._places += 1
        return above.inside.get(step)

    def _exhausted(self) -> set[FieldPath]:
        """The places where, under a closed rule, every planned type has been seen at any depth."""
        paths = {(), *self.layout.properties} if self.layout.is_closed else set()
        for path, planned in self.layout.properties.items():
            place = reduce(lambda at, step: at.inside.get(step, _NOWHERE), path, self._root)
            seen = {JSON_TYPES[kind] for kind in place.types}
            if not planned.types <= seen | ({"integer"} if "number" in seen else set()):
                paths.difference_update(path[:depth] for depth in range(len(path) + 1))
        return paths


_NOWHERE = _Place(())


def _mesh(place: _Place, exhausted: set[FieldPath]) -> _Mesh:
    if place.path in exhausted:
        return None
    steps = sorted(place.inside, key=repr)
    return frozenset(place.types), tuple((s, _mesh(place.inside[s], exhausted)) for s in steps)


@lru_cache(maxsize=1024)
def _sieve(mesh: _Mesh, *sections: FieldPath) -> Callable[[bytes], object] | None:
    try:
        shape = _shape(mesh)
        fields = {path[0]: _struct({path[1]: shape}) if path[1:] else shape for path in sections}
        return msgspec.json.Decoder(_struct(fields)).decode
    except ValueError:  # a key that msgspec cannot name
        return None


def _shape(mesh: _Mesh) -> Any:
    if mesh is None:
        return Raw
    inside = {step: _shape(inner) for step, inner in mesh[1]}
    items = inside.pop(EACH, None)
    array = Annotated[list[Any], Meta(max_length=0)] if items is None else list[items]  # type: ignore[valid-type]
    shapes = (
        _struct(inside, closed=True) if kind is dict else array if kind is list else kind
        for kind in mesh[0]
    )
    return reduce(operator.or_, shapes)


def _struct(shapes: dict[Any, Any], closed: bool = False) -> Any:
    names = {f"f{number}": key for number, key in enumerate(shapes)}
    fields = [(name, shapes[key], None) for name, key in names.items()]
    return msgspec.defstruct("Seen", fields, rename=names, gc=False, forbid_unknown_fields=closed)
