"""Turns chosen violations into a change to the plan, and tells a misspelling from a new name."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from gateway.catalog.model import Shape
from gateway.events.limits import MAX_NAME
from gateway.events.record import EventKey
from gateway.fields.paths import FieldPath, format_path
from gateway.plans import sections
from gateway.plans.editing import Change, edited_everywhere
from gateway.quality.audit import Sightings, is_allowed
from gateway.quality.inference import Describer, rule_of
from gateway.quality.kinds import Kind
from gateway.quality.metrics import kind_id
from gateway.quality.profiler import Expected, Profile, Usage
from gateway.quality.wording import display_name
from gateway.store.audit import KindCounts
from gateway.validation import violations
from gateway.validation.dialect import CLOSERS, TYPES, types_of
from gateway.validation.model import Plan, Rule, Schema

Action = Literal["add_event", "add_property", "make_optional", "allow_type", "misspelt", "none"]
_BY_HAND = "no change follows from the traffic; edit the rule, or mend the sender"


class Proposal(Shape, frozen=True, kw_only=True):
    violation: str
    event_type: str
    event: str
    property: str
    action: Action
    detail: str
    did_you_mean: str | None = None


class Speller:
    """Finds the planned name that a sent one is a slip for."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {_plain(name): name for name in names}

    def meant(self, sent: str) -> str | None:
        if (plain := _plain(sent)) in self._names:
            return self._names[plain]
        # A slip is a letter or two. Other words or numbers, like "Step 2", are other names.
        near = (name for name in self._names if abs(len(name) - len(plain)) < 2)
        for name in difflib.get_close_matches(plain, near, n=3, cutoff=0.8):
            if len(plain) > 4 and _is_slip(plain, name):
                return self._names[name]
        return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def _is_slip(sent: str, planned: str) -> bool:
    if re.findall(r"\d+", sent) != re.findall(r"\d+", planned):
        return False
    same = sum(
        match.size for match in difflib.SequenceMatcher(None, sent, planned).get_matching_blocks()
    )
    return max(len(sent), len(planned)) - same <= 1


def mend(
    plan: Plan, kinds: list[KindCounts], seen: dict[EventKey, Sightings], force: bool
) -> tuple[Plan, list[Proposal]]:
    """With `force`, names that look like misspellings are added too."""
    mender = _Mender(plan, seen, force)
    proposals = [
        Proposal(
            violation=kind_id(kind),
            event_type=kind.event_type,
            event=display_name((kind.event_type, kind.event)),
            property=format_path(kind.path),
            action=action,
            detail=f'not added: did you mean "{detail}"?' if action == "misspelt" else detail,
            did_you_mean=detail if action == "misspelt" else None,
        )
        for kind in kinds
        for action, detail in [mender.mend((kind.event_type, kind.event), Kind(*kind[4:7]))]
    ]
    rules = {(rule.type, rule.name, rule.version): rule for rule in (*plan.rules, *mender.rules)}
    return replace(plan, rules=tuple(rules.values())), proposals


class _Mender:
    def __init__(self, plan: Plan, seen: dict[EventKey, Sightings], force: bool) -> None:
        self._expected, self._seen, self._force = Expected(plan), seen, force
        self._speller = Speller(name for kind, name in self._expected.versions if kind == "track")
        self._changed: dict[EventKey, Rule] = {}

    @property
    def rules(self) -> list[Rule]:
        return list(self._changed.values())

    def _profile(self, event: EventKey) -> Profile:
        """Each type counts once, which is too seldom to make anything required."""
        paths = self._seen.get(event, {}).items()
        profile = {path: Usage(Counter(one.type for one in own)) for path, own in paths}
        return {(): Usage(Counter(object=1)), **profile}

    def mend(self, event: EventKey, kind: Kind) -> tuple[Action, str]:
        if (rule := self._changed.get(event) or self._expected.rule(event)) is None:
            if kind.type != violations.UNPLANNED_EVENT or not 0 < len(event[1]) <= MAX_NAME:
                return "none", "the plan does not have this event"
            if not self._force and (meant := self._speller.meant(event[1])):
                return "misspelt", meant
            self._changed[event] = rule_of(event, self._profile(event))
            return "add_event", "add it, with the properties that it was sent with"
        if kind.type == violations.UNPLANNED_EVENT:
            return "none", "the plan has it now"
        if not (path := kind.within(self._expected.layout(event))):
            return "none", _BY_HAND
        action, detail, where, change = self._change(event, kind.type, path)
        if change is None:
            return action, detail
        fields = sections.fields_of(rule)[1]
        if (edited := edited_everywhere(rule.schema, fields, where, change)) == fields:
            return "none", "the plan allows this now, or its rule must be edited by hand"
        rule = sections.with_fields(rule, edited)
        if fields.get("required") and not edited.get("required"):
            rule = sections.requiring(rule, False)
        self._changed[event] = rule
        return action, detail

    def _change(
        self, event: EventKey, violation: str, path: FieldPath
    ) -> tuple[Action, str, FieldPath, Change | None]:
        planned, profile, key = (
            self._expected.layout(event).properties,
            self._profile(event),
            path[-1],
        )
        siblings = [str(other[-1]) for other in planned if other[:-1] == path[:-1]]
        if violation == violations.MISSING:
            unplanned = (p[-1] for p in profile if p and p[:-1] == path[:-1] and p not in planned)
            speller = Speller([str(key)])
            if not self._force and (
                sent := next((k for k in unplanned if k and speller.meant(str(k))), None)
            ):
                return "none", f'it stays required: it seems to be sent as "{sent}"', (), None
            return "make_optional", "make it optional", path[:-1], lambda s: _optional(s, key)
        if path not in profile:
            return "none", _BY_HAND, (), None
        if violation == violations.UNPLANNED_PROPERTY:
            meant = None if self._force or path in planned else Speller(siblings).meant(str(key))
            if meant:
                return "misspelt", meant, (), None
            added = Describer(profile).value(path)
            return "add_property", "add it, as optional", path[:-1], lambda s: _with(s, key, added)
        if violation == violations.WRONG_TYPE and path in planned:
            types = [t for t in profile[path].types if not is_allowed(t, planned[path].types)]
            return (
                "allow_type",
                f"also allow {', '.join(types)}",
                path,
                lambda s: _widened(s, types),
            )
        return "none", _BY_HAND, (), None


def _optional(schema: Schema, key: object) -> Schema:
    if key not in schema.get("required", ()):
        return schema
    rest = {keyword: value for keyword, value in schema.items() if keyword != "required"}
    left = [name for name in schema["required"] if name != key]
    return schema | {"required": left} if left else rest


def _with(schema: Schema, key: object, added: Schema) -> Schema:
    own = schema.get("properties", {})
    if key in own or not any(schema.get(closer) is False for closer in CLOSERS):
        return schema
    return schema | {"properties": own | {key: added}}


def _widened(schema: Schema, more: list[str]) -> Schema:
    if "type" not in schema or not more:
        return schema
    types = {*types_of(schema), *more}
    listed = sorted(types - {"integer"} if "number" in types else types, key=TYPES.index)
    null = {"enum": [*schema["enum"], None]} if "enum" in schema and "null" in more else {}
    return schema | {"type": listed} | null
