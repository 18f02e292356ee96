"""A plan, ready to judge events."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import ValidationError, convert

from gateway.events.codec import Event
from gateway.validation.authority import Authority
from gateway.validation.model import Plan, Schema
from gateway.validation.shortcut import build_shortcut
from gateway.validation.violations import UNPLANNED_EVENT, Violation, clip


class _CompiledRule:
    """Compiles on first use, so that a plan of any size is ready as soon as it is read."""

    __slots__ = ("_authority", "_schema", "_shortcut")

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._shortcut: Any = None
        self._authority: Authority | None = None

    def violations(self, event: Event) -> list[Violation]:
        if self._shortcut is None:
            self._shortcut = build_shortcut(self._schema) or False
        if self._shortcut is not False:
            try:
                convert(event, self._shortcut)
                return []
            except ValidationError:
                pass
        if self._authority is None:
            self._authority = Authority(self._schema)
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
