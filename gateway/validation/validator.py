"""A plan, ready to judge events."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import UNSET, ValidationError, convert

from gateway.events.codec import DECODE_ERRORS, Event
from gateway.events.envelope import Envelope
from gateway.validation.authority import Authority
from gateway.validation.model import Plan, Schema
from gateway.validation.shortcut import message_type, section_type
from gateway.validation.violations import UNPLANNED_EVENT, Violation, clip


def never(_: Envelope) -> bool:
    return False


class _CompiledRule:
    """Compiles on first use, so that a plan of any size is ready as soon as it is read."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @cached_property
    def _message_type(self) -> Any:
        return message_type(self._schema)

    @cached_property
    def _authority(self) -> Authority:
        return Authority(self._schema)

    @cached_property
    def accepts(self) -> Callable[[Envelope], bool]:
        if (found := section_type(self._schema)) is None:
            return never
        section, shape = found
        decode = msgspec.json.Decoder(shape).decode
        sections = attrgetter(section, "traits" if section == "properties" else "properties")

        def accepts(event: Envelope) -> bool:
            described, other = sections(event)
            try:
                return other is UNSET and described is not UNSET and decode(described) is not None
            except DECODE_ERRORS:
                return False

        return accepts

    def violations(self, event: Event) -> list[Violation]:
        if self._message_type is not None:
            try:
                convert(event, self._message_type)
                return []
            except ValidationError:
                pass
        return self._authority.violations(event)


@lru_cache(maxsize=16384)
def _compiled(schema_json: bytes) -> _CompiledRule:
    """Rules that read the same share one compilation, across plans and reloads."""
    return _CompiledRule(msgspec.json.decode(schema_json))


class Validator:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._tracks: dict[Any, _CompiledRule] = {}
        self._others: dict[Any, _CompiledRule] = {}
        self._without_traits: _CompiledRule | None = None
        for rule in reversed(plan.rules):  # the first rule for an event wins
            compiled = _compiled(msgspec.json.encode(rule.schema))
            if rule.type == "track":
                self._tracks[rule.name] = compiled
            else:
                self._others[rule.type] = compiled
            if rule.schema_without_traits is not None:
                self._without_traits = _compiled(msgspec.json.encode(rule.schema_without_traits))

    def shortcut(self, kind: str, name: str) -> Callable[[Envelope], bool]:
        """A test on an event's undecoded sections. True: it is valid. False: ask `violations`."""
        rule = self._tracks.get(name) if kind == "track" else self._others.get(kind)
        return rule.accepts if rule else never

    def violations(self, event: Event) -> list[Violation]:
        """Every way in which `event`, a whole message as an SDK sends it, breaks the plan."""
        kind = event["type"]
        if kind == "track":
            name = event["event"]
            if (rule := self._tracks.get(name)) is not None:
                return rule.violations(event)
            if name in self.plan.exempt_events:
                return []
            return [Violation(UNPLANNED_EVENT, f"no schema for event: {clip(name)}")]
        rule = self._others.get(kind)
        if kind == "identify" and self._without_traits and event.get("traits") is None:
            rule = self._without_traits
        return rule.violations(event) if rule else []
