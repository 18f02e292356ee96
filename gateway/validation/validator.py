"""A plan, ready to judge events."""

from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from msgspec import UNSET, ValidationError

from gateway.events.codec import Event, decode
from gateway.events.envelope import Envelope, as_event, decode_part, loosen
from gateway.events.record import EVENT_TYPES
from gateway.validation.authority import Authority
from gateway.validation.model import Plan, Rule, Schema, newest, rules_by_event
from gateway.validation.shortcut import Shortcut, message_shortcut, section_shortcut
from gateway.validation.violations import UNPLANNED_EVENT, Violation, clip

# Given an event with its sections decoded, and whether its shortcut has been tried already.
Judge = Callable[[Envelope, bool], list[Violation]]

# Dates, UUIDs, tuples and NaN become what the gateway would see of them.
_as_sent = msgspec.json.Encoder(decimal_format="number").encode


class _CompiledRule:
    """Compiles on first use at the latest, so that no size of plan holds up a start."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @cached_property
    def shortcut(self) -> Shortcut | None:
        return section_shortcut(self._schema)

    @cached_property
    def _message_shortcut(self) -> Callable[[Event], object] | None:
        return message_shortcut(self._schema)

    @cached_property
    def _authority(self) -> Authority:
        return Authority(self._schema)

    def compile(self) -> None:
        _ = self.shortcut, self._message_shortcut, self._authority

    def judge(self, event: Envelope, tried: bool) -> list[Violation]:
        if (shortcut := self.shortcut) is None:
            decode_part(event, "context")
            decode_part(event, "integrations")
            message = as_event(event)
        else:
            section = getattr(event, shortcut.section)
            message = {} if section is UNSET else {shortcut.section: section}
        if not (tried and shortcut and shortcut.is_exact) and self._message_shortcut:
            try:
                self._message_shortcut(message)
                return []
            except ValidationError:
                pass
        return self._authority.violations(message)


@lru_cache(maxsize=16384)
def _compiled(schema_json: bytes) -> _CompiledRule:
    """Rules that read the same share one compilation, across plans and reloads."""
    return _CompiledRule(msgspec.json.decode(schema_json))


def _compiled_schema(schema: Schema) -> _CompiledRule:
    return _compiled(msgspec.json.encode(schema))


def compile_ahead(rule: Rule) -> None:
    _compiled_schema(rule.schema).compile()


def pinned_versions(context: Any) -> tuple[int | None, int | None]:
    """The versions, of the plan and of the event, that typed clients say they were built for."""

    def number(block: str, key: str) -> int | None:
        value = context.get(block) if type(context) is dict else None
        value = value.get(key) if type(value) is dict else None
        if type(value) is str and value.isascii() and value.isdecimal() and len(value) < 19:
            return int(value)
        return value if type(value) is int else None

    return number("ruddertyper", "trackingPlanVersion"), number("protocols", "event_version")


class Validator:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._rules = rules_by_event(plan)

    def event_versions(self, kind: str, name: str) -> Collection[int]:
        """Only 0, unless the rule came from Segment; none if there is no rule."""
        return self._rules.get((kind, name if kind == "track" else ""), {}).keys()

    def violations(self, event: Event) -> list[Violation]:
        """Every way in which `event`, a whole message as an SDK sends it, breaks the plan."""
        if not isinstance(event, dict):
            raise TypeError(f"give one event as a dict, not a {type(event).__name__}")
        sent = decode(_as_sent(event))
        kind, name = sent.get("type"), sent.get("event", "")
        if kind not in EVENT_TYPES:
            raise ValueError(f'give the whole message, with a "type" of {", ".join(EVENT_TYPES)}')
        if kind == "track" and not (name and isinstance(name, str)):
            raise ValueError('a track call needs its "event" as text')
        version = pinned_versions(sent.get("context"))[1]
        return self.rule_for(kind, name, version)[1](loosen(sent), False)

    def rule_for(
        self, kind: str, name: str, version: int | None = None
    ) -> tuple[Shortcut | None, Judge]:
        """The shortcut for such events, if there is one, and the judge of those that miss it."""
        if (versions := self._rules.get((kind, name if kind == "track" else ""))) is None:
            if kind != "track" or name in self.plan.exempt_events:
                return None, lambda *_: []
            unplanned = Violation(UNPLANNED_EVENT, f"no schema for event: {clip(name)}")
            return None, lambda *_: [unplanned]
        # As at Segment, an event that names no version is from before there were any.
        chosen = versions.get(min(versions) if version is None else version) or newest(versions)
        rule = _compiled_schema(chosen.schema)
        if chosen.schema_without_traits is None:
            return rule.shortcut, rule.judge
        other = _compiled_schema(chosen.schema_without_traits)

        def either(event: Any, tried: bool) -> list[Violation]:
            has_traits = event.traits is not UNSET and event.traits is not None
            return rule.judge(event, tried) if has_traits else other.judge(event, False)

        return rule.shortcut, either
