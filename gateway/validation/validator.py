"""A plan, ready to judge events."""

import time
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from msgspec import UNSET, ValidationError, convert

from gateway.events.codec import Event, decode
from gateway.events.envelope import Envelope, as_event, decode_context, loosen
from gateway.events.record import EVENT_TYPES
from gateway.validation.authority import Authority
from gateway.validation.model import Plan, Schema
from gateway.validation.shortcut import Shortcut, message_type, section_shortcut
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
    def _message_type(self) -> Any:
        return message_type(self._schema)

    @cached_property
    def _authority(self) -> Authority:
        return Authority(self._schema)

    def compile(self) -> None:
        _ = self.shortcut, self._message_type, self._authority

    def judge(self, event: Envelope, tried: bool) -> list[Violation]:
        if (shortcut := self.shortcut) is None:
            decode_context(event)
            message = as_event(event)
        else:
            section = getattr(event, shortcut.section)
            message = {} if section is UNSET else {shortcut.section: section}
        if not (tried and shortcut and shortcut.is_exact) and self._message_type is not None:
            try:
                convert(message, self._message_type)
                return []
            except ValidationError:
                pass
        return self._authority.violations(message)


@lru_cache(maxsize=16384)
def _compiled(schema_json: bytes) -> _CompiledRule:
    """Rules that read the same share one compilation, across plans and reloads."""
    return _CompiledRule(msgspec.json.decode(schema_json))


class Validator:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._rules: dict[tuple[str, str], _CompiledRule] = {}
        self._without_traits: _CompiledRule | None = None
        for rule in reversed(plan.rules):  # the first rule for an event wins
            self._rules[rule.type, rule.name] = _compiled(msgspec.json.encode(rule.schema))
            if rule.schema_without_traits is not None:
                self._without_traits = _compiled(msgspec.json.encode(rule.schema_without_traits))

    def compile(self, deadline: float) -> None:
        """Compile rules ahead of their first event, until `time.monotonic` reaches `deadline`."""
        for rule in reversed(self._rules.values()):
            if time.monotonic() < deadline:
                rule.compile()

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
        return self.rule_for(kind, name)[1](loosen(sent), False)

    def rule_for(self, kind: str, name: str) -> tuple[Shortcut | None, Judge]:
        """The shortcut for such events, if there is one, and the judge of those that miss it."""
        if (rule := self._rules.get((kind, name if kind == "track" else ""))) is None:
            if kind != "track" or name in self.plan.exempt_events:
                return None, lambda *_: []
            unplanned = Violation(UNPLANNED_EVENT, f"no schema for event: {clip(name)}")
            return None, lambda *_: [unplanned]
        if kind != "identify" or (other := self._without_traits) is None:
            return rule.shortcut, rule.judge

        def either(event: Any, tried: bool) -> list[Violation]:
            has_traits = event.traits is not UNSET and event.traits is not None
            return rule.judge(event, tried) if has_traits else other.judge(event, False)

        return rule.shortcut, either
