"""Edits a plan event by event."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from gateway.catalog import model, plans, schemas, trees
from gateway.catalog.state import Catalog, Edit
from gateway.errors import Invalid, Missing
from gateway.names import PlannedType
from gateway.pacing import in_slices
from gateway.plans import presets, sections
from gateway.validation.dialect import DEFINITIONS, is_open
from gateway.validation.model import Plan, Rule, Schema, Section, newest, rules_by_event


class WithSchema(model.Shape, frozen=True, kw_only=True):
    """An event with a JSON Schema of the whole message. Words that are left out stay."""

    name: Annotated[str, Meta(max_length=256)] = ""
    event_type: PlannedType = "track"
    rules: Schema
    description: model.Text | None = None
    category_id: str | None = None


class WithProperties(model.Shape, frozen=True, kw_only=True):
    """An event of the catalog, with properties of the catalog."""

    id: str
    identity_section: Section | None = None
    additional_properties: bool = False
    properties: tuple[trees.Member, ...] | None = None
    variants: tuple[trees.Variant, ...] | None = None


def newest_rules(plan: Plan) -> dict[tuple[str, str], Rule]:
    """Each event's rule: the newest, where Segment gave it several."""
    return {event: newest(versions) for event, versions in rules_by_event(plan).items()}


def find_rule(catalog: Catalog, head: model.PlanHead, id_or_name: str) -> Rule:
    """By the event's id, a track call's name, or another call's type."""
    rules, event = newest_rules(catalog.plan(head)), catalog.events.rows.get(id_or_name)
    keys = [(event.event_type, event.name)] if event else [("track", id_or_name), (id_or_name, "")]
    if (rule := next((rules[key] for key in keys if key in rules), None)) is None:
        raise Missing(f'"{head.name}" has no event "{id_or_name[:100]}"')
    return rule


def described(catalog: Catalog, rule: Rule, event: model.Event) -> Rule:
    category = catalog.categories.get(event.category_id).name if event.category_id else ""
    words = {"display_name": event.display_name, "description": event.description}
    return replace(rule, name=event.name, tags=event.tags, category=category, **words)


def check_event_name(kind: str, name: str) -> None:
    if (kind == "track") != bool(name.strip()) or (kind != "track" and name):
        raise Invalid('a track event needs a "name", and no other type has one')


def with_schema(old: Rule, schema: Schema) -> Rule:
    """`old` with another schema of the whole message. Traits are still read from either place."""
    plans.check_rule(rule := replace(old, schema=schema, schema_without_traits=None))
    section, fields = sections.fields_of(rule)
    if not old.schema_without_traits or section != "traits":
        return rule
    other = old.schema_without_traits | {key: schema[key] for key in DEFINITIONS if key in schema}
    return sections.with_fields(replace(rule, schema_without_traits=other), fields)


async def put_with_schema(edit: Edit, head: model.PlanHead, given: WithSchema) -> model.PlanHead:
    catalog, key = edit.catalog, (given.event_type, given.name)
    check_event_name(*key)
    blank = Rule(type=given.event_type, name=given.name, schema={})
    if event := catalog.events.by_key.get(key):
        blank = described(catalog, blank, event)
    old = newest_rules(catalog.plan(head)).get(key, blank)
    rule = old if given.rules == old.schema else with_schema(old, given.rules)
    if given.description is not None:
        rule = replace(rule, description=given.description)
    if given.category_id:
        rule = replace(rule, category=catalog.categories.get(given.category_id).name)
    return await _put(edit, head, rule)


async def put_with_properties(
    edit: Edit, head: model.PlanHead, events: Iterable[WithProperties]
) -> model.PlanHead:
    listed = list(events)
    plan = await with_properties(edit.catalog, edit.catalog.plan(head), listed)
    names = [edit.catalog.events.get(event.id) for event in listed[:2]]
    what = (
        f'"{names[0].name or names[0].event_type}"'
        if len(names) == 1
        else f"{len(listed):,} events"
    )
    return await plans.change_rules(edit, head, plan.rules, f"set {what}")


async def with_properties(catalog: Catalog, plan: Plan, events: Iterable[WithProperties]) -> Plan:
    old = newest_rules(plan)
    rules = [_build_rule(catalog, plan, old, given) async for given in in_slices(events)]
    return replace(plan, rules=_merged(plan, rules))


def _build_rule(
    catalog: Catalog, plan: Plan, rules: dict[tuple[str, str], Rule], given: WithProperties
) -> Rule:
    event = catalog.events.get(given.id)
    kind = event.event_type
    old = rules.get((kind, event.name)) or described(catalog, Rule(type=kind, schema={}), event)
    section, before = sections.fields_of(old)
    if kind == "track" and given.identity_section not in (None, "properties"):
        raise Invalid('a track event\'s "identitySection" is always "properties"')
    fields = trees.to_object(catalog, given.properties, given.additional_properties, given.variants)
    fields = trees.keeping(catalog, before, fields) if before else {"type": "object"} | fields
    rule, was_open = old, is_open(before)
    if not before or given.identity_section not in (None, section):
        section = given.identity_section or section
        if sections.inside(old.schema, section).get("properties"):
            raise Invalid(f'{_label(old)} already describes "{section}" too; give a whole schema')
        rule, before = sections.with_section(old, section, fields), {}
        if kind == "identify" and not given.identity_section:
            other = sections.message("context.traits", {}, {}, False)
            rule = replace(rule, schema_without_traits=other)
        fields = sections.inside(rule.schema, section)
    if plan.exempt_events and was_open and not is_open(fields):
        fields = presets.allowing(fields, kind, event.name)
    if fields == before:
        return old
    rule = sections.with_fields(rule, fields)
    if bool(fields.get("required")) != bool(before.get("required")):
        rule = sections.requiring(rule, bool(fields.get("required")))
    plans.check_rule(rule := trees.with_needed_types(catalog, rule, schemas.types_in(old)))
    return rule


def _merged(plan: Plan, rules: list[Rule]) -> tuple[Rule, ...]:
    merged: dict[tuple[str, str, int], Rule] = {}
    for rule in plan.rules:
        merged.setdefault((rule.type, rule.name, rule.version), rule)
    return tuple((merged | {(r.type, r.name, r.version): r for r in rules}).values())


async def _put(edit: Edit, head: model.PlanHead, rule: Rule) -> model.PlanHead:
    rules = _merged(edit.catalog.plan(head), [rule])
    return await plans.change_rules(edit, head, rules, f"set {_label(rule)}")


async def remove_event(edit: Edit, head: model.PlanHead, gone: Rule) -> model.PlanHead:
    kept = (r for r in edit.catalog.plan(head).rules if (r.type, r.name) != (gone.type, gone.name))
    return await plans.change_rules(edit, head, kept, f"removed {_label(gone)}")


async def remove_property(
    edit: Edit, head: model.PlanHead, rule: Rule, path: str
) -> model.PlanHead:
    """`path` is a name, or names joined by dots."""
    fields = sections.fields_of(rule)[1]
    for steps in ([path], path.replace("[]", "").split(".")[: trees.MAX_DEPTH]):
        if (left := schemas.without(fields, steps)) != fields:
            plans.check_rule(rule := sections.with_fields(rule, left))
            return await _put(edit, head, rule)
    raise Missing(f'{_label(rule)} has no property "{path[:100]}" of its own')


def _label(rule: Rule) -> str:
    return f'"{rule.name}"' if rule.name else f"the {rule.type} rule"
