"""Which properties events have, with what types and how often. Inference and acceptance count
with this."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from gateway.events.limits import MAX_NAME
from gateway.events.record import EventKey
from gateway.fields.paths import EACH, FieldPath
from gateway.plans.planned import JSON_TYPES, Layout, layout_of
from gateway.quality import quota
from gateway.validation.model import Plan, Rule, newest, rules_by_event

MAX_DEPTH = 8  # steps of a path that is not planned


class Expected:
    """What a plan, if there is one, expects of each event."""

    def __init__(self, plan: Plan | None) -> None:
        self.plan = plan
        self.versions = rules_by_event(plan) if plan else {}
        self._layouts: dict[EventKey, Layout] = {}

    def rule(self, event: EventKey) -> Rule | None:
        return newest(self.versions[event]) if event in self.versions else None

    def layout(self, event: EventKey) -> Layout:
        key = event if event in self.versions else (event[0], "")
        if (layout := self._layouts.get(key)) is None:
            layout = self._layouts[key] = layout_of(key[0], self.rule(key))
            layout.is_closed &= len(self.versions.get(key, ())) == 1
        return layout

    def bounded(self, event: EventKey, names: quota.Quota) -> EventKey:
        """`event`, unless it is an unplanned one that there is no room for."""
        is_kept = event[0] != "track" or event in self.versions or names.admits(event)
        return event if is_kept else quota.OTHERS


@dataclass(slots=True)
class Usage:
    """Of one path."""

    types: Counter[str] = field(default_factory=Counter)
    empty: int = 0  # strings
    is_cut: bool = False  # some of what was inside it is not listed


Profile = dict[FieldPath, Usage]  # the empty path is the section itself


class Profiler:
    def __init__(self, expected: Expected, paths: quota.Quota | None = None) -> None:
        self.profiles: dict[EventKey, Profile] = {}
        self._expected, self._paths = expected, paths or quota.paths()

    def add(self, event: EventKey, sections: list[Any]) -> None:
        """It works on columns, all the values of one path at a time."""
        profile = self.profiles.setdefault(event, {})
        planned, waiting = self._expected.layout(event).properties, [((), sections)]
        path: FieldPath
        while waiting:
            path, values = waiting.pop()
            usage = profile.get(path) or profile.setdefault(path, Usage())
            for step, column in _count(values, usage).items():
                below = (*path, step)
                if below in profile or below in planned or has_room(self._paths, event, below):
                    waiting.append((below, column))  # type: ignore[arg-type]
                else:
                    usage.is_cut = True


def has_room(paths: quota.Quota, event: EventKey, path: FieldPath) -> bool:
    """For a path that is not planned."""
    is_short = len(path) <= MAX_DEPTH and len(str(path[-1])) <= MAX_NAME
    return is_short and event != quota.OTHERS and paths.admits(path, event)


def _count(values: list[Any], usage: Usage) -> dict[str | None, list[Any]]:
    """Returns the columns of what is inside them."""
    types = set(map(type, values))
    if is_mixed := len(types) > 1:
        for kind, count in Counter(map(type, values)).items():
            usage.types[JSON_TYPES[kind]] += count
    else:
        usage.types[JSON_TYPES[type(values[0])]] += len(values)
    if str in types:
        usage.empty += values.count("")
    columns: defaultdict[str | None, list[Any]] = defaultdict(list)
    if dict in types:
        objects = [v for v in values if type(v) is dict] if is_mixed else values
        for key, value in chain.from_iterable(map(dict.items, objects)):
            columns[key].append(value)
    if list in types:
        arrays = [v for v in values if type(v) is list] if is_mixed else values
        if items := list(chain.from_iterable(arrays)):
            columns[EACH] = items
    return columns


def chances(profile: Profile, path: FieldPath) -> int:
    """How often `path` could have been there: in every event, or in each object above it."""
    if (above := profile.get(path[:-1])) is None:
        return 0
    if path[-1] is EACH:
        return profile[path].types.total() if path in profile else 0
    return above.types.total() if len(path) == 1 else above.types["object"]
