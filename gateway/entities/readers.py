"""What a tracker finds in events: which entities, with what outcome and message."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, islice, product
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from gateway.config.model import Selection
from gateway.config.routing import selected
from gateway.config.trackers import Tagged, Tracker
from gateway.entities.values import entity_value, whole_text
from gateway.events.codec import DECODE_ERRORS, Event
from gateway.events.record import EventType
from gateway.fields.filters import compile_filters, filter_paths
from gateway.fields.paths import EACH, FieldPath, parse_path, projection, values_at
from gateway.fields.templates import Template

MAX_VALUES = 1000  # from one event
_MAX_TRIED = 50_000  # joining arrays multiplies them, and repeats never reach MAX_VALUES
_BACKSLASH = ord("\\")

T = TypeVar("T")
Sent = tuple[int, str, str, bytes]  # an index, a type, a name and the event as it was sent
_Row = tuple[tuple[int, str], ...]  # the parts of a joined value, each with its position


class Finding(msgspec.Struct, gc=False):
    index: int
    value: str
    destination: str = ""
    success: bool = True
    message: str = ""


class About(NamedTuple):
    time: str
    verdict: str
    destinations: Sequence[str]  # where the event is really sent


class Reader:
    """Raises `ValueError(cause, fix)` for a bad path, filter or message."""

    def __init__(self, definition: Tracker | Tagged) -> None:
        self._tracker = tracker = definition if isinstance(definition, Tracker) else Tracker()
        self._include = Selection(
            types=cast(tuple[EventType, ...], tracker.types), events=tracker.events
        )
        self._succeeds = compile_filters(tracker.success)
        self._messages = {
            True: Template(tracker.success_message or tracker.message),
            False: Template(tracker.failure_message or tracker.message),
        }
        self._sends = tracker.direction == "send"
        texts = (tracker.message, tracker.success_message, tracker.failure_message)
        self._is_plain = not (self._sends or tracker.success or any(texts))
        quoted = [path for message in self._messages.values() for path in message.paths.values()]
        self._search = _Search(
            tracker.alternatives(), tracker.separator, filter_paths(tracker.success) + quoted
        )
        self._places = _places(definition) if isinstance(definition, Tagged) else None

    def applies(self, source: str, kind: str, name: str) -> bool:
        """`name` is a track call's event or a page's name."""
        if self._places is not None:
            return self._search_at(source, kind, name) is not None
        if not self._tracker.enabled or source not in (self._tracker.sources or (source,)):
            return False
        return selected(kind, name, self._include, Selection())

    def read(
        self, source: str, events: Sequence[Sent], about: Callable[[int], About]
    ) -> list[Finding]:
        """The findings in events that this applies to, in their order."""
        if self._places is not None:
            runs = groupby(events, lambda sent: self._search_at(source, sent[1], sent[2]))
            return [found for search, run in runs if search for found in search.findings(run)]
        if self._is_plain:
            return self._search.findings(events)
        findings: list[Finding] = []
        for index, event in self._search.decoded(events):
            if values := self._search.values(event):
                findings += self._judge(source, index, event, values, about)
        return findings

    def _search_at(self, source: str, kind: str, name: str) -> "_Search | None":
        """The place without a name is for every such event that has none of its own."""
        places = self._places or {}
        return places.get((source, kind, name)) or places.get((source, kind, ""))

    def _judge(
        self,
        source: str,
        index: int,
        event: Event,
        values: list[str],
        about: Callable[[int], About],
    ) -> Iterator[Finding]:
        success = self._succeeds(event)
        template, meta, destinations = self._messages[success], {"meta.source": source}, [""]
        if self._sends or not template.meta <= meta.keys():
            meta["meta.time"], meta["meta.verdict"], sent_to = about(index)
            meta["meta.destination"] = ", ".join(sent_to)
            if self._sends:
                destinations = [
                    d for d in dict.fromkeys(self._tracker.destinations) if d in sent_to
                ]
        for destination in destinations:
            if destination:
                meta["meta.destination"] = destination
            message = template.render(event, meta)
            for value in values:
                yield Finding(index, value, destination, success, message)


class _Search:
    """Finds the values of the first alternative that has any, or of `every` one."""

    def __init__(
        self,
        alternatives: Iterable[Sequence[str]],
        separator: str = "",
        also_decoded: Sequence[FieldPath] = (),
        *,
        every: bool = False,
    ) -> None:
        self._alternatives = [list(map(parse_path, paths)) for paths in alternatives]
        self._separator, self._every = separator, every
        paths = list(chain.from_iterable(self._alternatives))
        self._paths = [*paths, *also_decoded]
        self._keys: FieldPath = ()  # the only path, if it passes through no array
        self._needle = b""  # a key that every event with a value holds
        if len(paths) == 1:
            keys = [step for step in paths[0] if isinstance(step, str)]
            self._keys = paths[0] if len(keys) == len(paths[0]) else ()
            self._needle = keys[-1].encode()

    @cached_property
    def _decode(self) -> Callable[[bytes], Event]:
        return projection(self._paths)

    def decoded(self, events: Iterable[Sent]) -> Iterator[tuple[int, Event]]:
        decode, needle = self._decode, self._needle
        for index, _, _, text in events:
            # An escape could spell the key in another way.
            if text.find(needle) >= 0 or _BACKSLASH in text:
                try:
                    yield index, decode(text)
                except DECODE_ERRORS:
                    continue

    def findings(self, events: Iterable[Sent]) -> list[Finding]:
        findings: list[Finding] = []
        keys = self._keys
        for index, event in self.decoded(events):
            found: Any = event
            for key in keys:
                found = found.get(key) if type(found) is dict else None
            if not keys or type(found) is list:
                findings += [Finding(index, value) for value in self.values(event)]
            elif value := entity_value(found):
                findings.append(Finding(index, value))
        return findings

    def values(self, event: Event) -> list[str]:
        values: list[str] = []
        for paths in self._alternatives:
            found = _items(event, paths[0]) if len(paths) == 1 else self._joined(event, paths)
            values += filter(None, map(entity_value, found))
            if values and not self._every:
                break
        return values if len(values) < 2 else list(dict.fromkeys(values))[:MAX_VALUES]

    def _joined(self, event: Event, paths: list[FieldPath]) -> Iterator[str]:
        # With its first character escaped in the parts, a separator of any length is unambiguous.
        mark = self._separator[:1]
        for row in _distinct(_rows(event, list(enumerate(paths)))):
            parts = (
                part.replace("\\", "\\\\").replace(mark, "\\" + mark) for _, part in sorted(row)
            )
            yield self._separator.join(parts)


def _places(tagged: Tagged) -> dict[tuple[str, str, str], _Search]:
    listed: dict[tuple[str, str, str], tuple[str, ...]] = {}
    for source, kind, name, paths in tagged.places:
        listed[source, kind, name] = listed.get((source, kind, name), ()) + paths
    searches = {
        paths: _Search([(path,) for path in paths], every=True) for paths in set(listed.values())
    }
    return {place: searches[paths] for place, paths in listed.items()}


def _items(node: Any, path: FieldPath) -> list[Any]:
    """The values at `path`, where an array stands for its items."""
    items: list[Any] = []
    for value in values_at(node, path):
        items += value if type(value) is list else (value,)
    return items


def _rows(node: Any, paths: list[tuple[int, FieldPath]]) -> Iterator[_Row]:
    """Each way to take a value from every path. Paths through one array stay in one item."""
    columns: list[list[_Row]] = []
    arrays: dict[FieldPath, list[tuple[int, FieldPath]]] = {}
    for position, path in paths:
        if EACH in path:
            cut = path.index(EACH) + 1
            arrays.setdefault(path[:cut], []).append((position, path[cut:]))
        else:
            parts = filter(None, map(whole_text, _items(node, path)))
            columns.append(_distinct(((position, part),) for part in parts))
    for array, rests in arrays.items():
        items = values_at(node, array)
        columns.append(_distinct(row for item in items for row in _rows(item, rests)))
    return (sum(choice, ()) for choice in product(*columns))


def _distinct(items: Iterable[T]) -> list[T]:
    seen: dict[T, None] = {}
    for item in islice(items, _MAX_TRIED):
        seen[item] = None
        if len(seen) == MAX_VALUES:
            break
    return list(seen)
