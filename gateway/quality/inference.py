"""A plan from traffic: rules that accept what a profile shows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gateway.events.limits import MAX_NAME
from gateway.events.record import EventKey
from gateway.fields.paths import EACH, FieldPath, Step
from gateway.plans import presets, sections
from gateway.plans.planned import layout_of
from gateway.quality import quota
from gateway.quality.profiler import Expected, Profile, Profiler, chances
from gateway.quality.scanner import Place, Progress, Scanner
from gateway.quality.scope import Scope
from gateway.validation.dialect import TYPES
from gateway.validation.model import Rule, Schema

LEVELS = 3  # of keys; the items of an array are on the level of the array
_SURE_OF_REQUIRED = 5  # sightings
_SURE_OF_INTEGER = 20
_MAX_NAMES, _MAX_PATHS, _MAX_PATHS_EACH = 10_000, 300_000, 1000


class Inferred(NamedTuple):
    rules: list[Rule]
    total: int
    warnings: list[str]


def infer(place: Place, scope: Scope) -> Iterator[Progress | Inferred]:
    scanner, expected, names = Scanner(scope), Expected(None), quota.Quota(_MAX_NAMES)
    profiler = Profiler(expected, quota.Quota(_MAX_PATHS, _MAX_PATHS_EACH))
    for page in scanner.log(place):
        for own, positions in page.events.items():
            event = expected.bounded(own, names)
            profiler.add(event, page.sections(positions, expected.layout(event).section))
        yield scanner.progress
    rules, warnings = [], scanner.warnings
    for event, profile in sorted(profiler.profiles.items(), key=lambda pair: pair[0][::-1]):
        if event == quota.OTHERS:
            warnings.append(f"there are over {_MAX_NAMES:,} names; the later ones were left out")
        elif len(event[1]) > MAX_NAME:
            warnings.append(f'"{event[1][:40]}…" was left out: its name is too long')
        elif event[0] != "alias" and (event[1] not in presets.EVENTS or scope.events):
            rules.append(rule_of(event, profile))
    if absent := sorted(scope.events - {name or kind for kind, name in profiler.profiles}):
        warnings.append(f"no data for: {', '.join(absent)}")
    yield Inferred(rules, sum(p[()].types.total() for p in profiler.profiles.values()), warnings)


def rule_of(event: EventKey, profile: Profile) -> Rule:
    kind, name = event
    if profile[()].types.keys() - {"object", "null"}:  # no plan of properties would accept these
        return Rule(type=kind, name=name, schema={"type": "object"})
    layout = layout_of(kind, None)
    own = {
        path: use for path, use in profile.items() if not (path and layout.is_preset(*event, path))
    }
    fields = {"type": "object"} | Describer(own).members(())
    if "additionalProperties" in fields:
        fields = presets.allowing(fields, kind, name)
    needed = "required" in fields
    schemas = [sections.message(".".join(map(str, s)), fields, {}, needed) for s in layout.sections]
    other = schemas[1] if len(schemas) > 1 else None
    return Rule(type=kind, name=name, schema=schemas[0], schema_without_traits=other)


class Describer:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._inside: defaultdict[FieldPath, list[Step]] = defaultdict(list)
        for path in sorted(filter(None, profile), key=str):
            self._inside[path[:-1]].append(path[-1])

    def value(self, path: FieldPath) -> Schema:
        seen = self._profile[path].types
        types = set(seen)
        if types == {"null"}:
            return {}
        if "number" in types or 0 < seen["integer"] < _SURE_OF_INTEGER:
            types = types - {"integer"} | {"number"}
        listed = sorted(types, key=TYPES.index)
        schema: Schema = {"type": listed if len(listed) > 1 else listed[0]}
        if "object" in types and sum(step is not EACH for step in path) < LEVELS:
            schema |= self.members(path)
        if EACH in self._inside[path] and (items := self.value((*path, EACH))):
            schema["items"] = items
        return schema

    def members(self, path: FieldPath) -> Schema:
        """What an object's schema says of its keys."""
        keys = [key for key in self._inside[path] if isinstance(key, str)]
        schema: Schema = {"properties": {key: self.value((*path, key)) for key in keys}}
        if required := [key for key in keys if self._is_always_there((*path, key))]:
            schema["required"] = required
        return schema if self._profile[path].is_cut else schema | {"additionalProperties": False}

    def _is_always_there(self, path: FieldPath) -> bool:
        types = self._profile[path].types
        return _SURE_OF_REQUIRED <= types.total() - types["null"] == chances(self._profile, path)
