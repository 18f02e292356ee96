"""Where a source's events hold personal data, and how to take it out of one."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from gateway.events import codec
from gateway.fields.paths import EACH, FieldPath
from gateway.plans.planned import layout_of
from gateway.validation.model import Rule

Change = Callable[[Any], Any] | None  # gives a value's stand-in
REMOVE: Change = None
MASK = "[masked]"

_BACKSLASH = ord("\\")


class Personal:
    """A marked path is personal in every event, but one whose own rule plans it without the mark.

    So a misspelt event, or a property that is sent where it was not planned, leaks nothing.
    """

    def __init__(self, rules: Iterable[tuple[Rule, Collection[FieldPath]]]) -> None:
        self._rules: dict[tuple[str, str], list[tuple[Rule, Collection[FieldPath]]]] = {}
        self.marked: set[FieldPath] = set()
        for rule, paths in rules:
            self._rules.setdefault((rule.type, rule.name), []).append((rule, paths))
            self.marked.update(paths)
        self._needles = {str(_without_items(path)[-1]).encode() for path in self.marked}
        self._paths: dict[tuple[str, str], list[FieldPath]] = {}

    def _paths_in(self, kind: str, name: str) -> list[FieldPath]:
        own: set[FieldPath] = set()
        planned: set[FieldPath] = set()
        for rule, paths in self._rules.get((kind, name), ()):
            own.update(paths)
            layout = layout_of(kind, rule)
            planned.update(root + path for root in layout.sections for path in layout.properties)
        paths = {_without_items(path) for path in own | (self.marked - planned)}
        return [p for p in paths if not any(p[:cut] in paths for cut in range(1, len(p)))]

    def conceal(self, event: dict[str, Any], change: Change) -> None:
        """In place. A null stays null, unless it is removed."""
        kind, name = event.get("type"), event.get("event")
        if (key := (str(kind), str(name) if kind == "track" else "")) not in self._rules:
            key = ("", "")
        if key not in self._paths:
            self._paths[key] = self._paths_in(*key)
        for path in self._paths[key]:
            _conceal(event, path, change)

    def rewrite(self, line: bytes, change: Change) -> bytes:
        # An escape could spell a key in another way.
        if _BACKSLASH not in line and not any(map(line.__contains__, self._needles)):
            return line
        self.conceal(event := codec.decode(line), change)
        return codec.encode(event) + b"\n"

    def touches(self, path: FieldPath) -> bool:
        """Whether the value at `path` may hold personal data, or be part of some."""
        keys = _without_items(path)
        marked = map(_without_items, self.marked)
        return any(keys[: len(other)] == other[: len(keys)] for other in marked)


def _without_items(path: FieldPath) -> FieldPath:
    return tuple(step for step in path if step is not EACH and type(step) is not int)


def _conceal(node: Any, keys: FieldPath, change: Change) -> None:
    """Arrays are entered wherever they are, planned or not."""
    if type(node) is list:
        for item in node:
            _conceal(item, keys, change)
    elif type(node) is dict and (key := keys[0]) in node:
        if keys[1:]:
            _conceal(node[key], keys[1:], change)
        elif change is None:
            del node[key]
        else:
            node[key] = _changed(node[key], change)


def _changed(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is list:
        return [_changed(item, change) for item in value]
    return None if value is None else change(value)
