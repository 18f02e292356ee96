"""The one plan model, whatever file it came from."""

from typing import Any, Literal

import msgspec

from gateway.documents.problems import Place

Schema = dict[str, Any]
Section = Literal["properties", "traits", "context.traits"]


class Rule(msgspec.Struct, frozen=True, kw_only=True):
    type: str
    name: str = ""  # a track call's event; empty for the other types
    schema: Schema  # JSON Schema for the whole message
    # Used instead for an identify call that has no `traits`, as RudderStack's SDKs send it.
    schema_without_traits: Schema | None = None
    display_name: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    category: str = ""
    version: int = 0  # Segment's version of this one event, where a plan has those


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str
    version: int = 1
    description: str = ""
    rules: tuple[Rule, ...] = ()
    exempt_events: frozenset[str] = frozenset()  # have no rule, yet are not unplanned


def rules_by_event(plan: Plan) -> dict[tuple[str, str], dict[int, Rule]]:
    """Each event's rules, by Segment's event version. Of two for one version, the first wins."""
    events: dict[tuple[str, str], dict[int, Rule]] = {}
    for rule in plan.rules:
        events.setdefault((rule.type, rule.name), {}).setdefault(rule.version, rule)
    return events


def newest(versions: dict[int, Rule]) -> Rule:
    return versions[max(versions)]


class SchemaProblem(msgspec.Struct, frozen=True):
    place: Place  # within the schema
    cause: str
    fix: str
