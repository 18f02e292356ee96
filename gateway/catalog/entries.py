"""Edits the catalog's events, properties, categories and custom types, and the plans using them."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from gateway.catalog import model, plans, schemas, trees
from gateway.catalog.plan_events import check_event_name, described
from gateway.catalog.register import new_id, notes_of
from gateway.catalog.state import Catalog, Edit, Table
from gateway.errors import Conflict, Invalid
from gateway.names import PlannedType
from gateway.pacing import in_slices
from gateway.plans.notes import ENTITY, PII, check_entity
from gateway.validation.dialect import TYPES, is_open
from gateway.validation.model import Rule, Schema

E = TypeVar("E", bound=model.Entry)


class Words(model.Shape, frozen=True, kw_only=True):
    """What to set. A field that is left out stays as it is."""

    name: Annotated[str, Meta(max_length=256)] | None = None
    display_name: model.Text | None = None
    description: model.Text | None = None
    tags: model.Tags | None = None


class EventInput(Words, frozen=True, kw_only=True):
    event_type: PlannedType | None = None
    category_id: str | msgspec.UnsetType | None = msgspec.UNSET


class PropertyInput(Words, frozen=True, kw_only=True):
    type: str | None = None
    prop_config: model.Json | None = None
    update_method: Annotated[str, Meta(max_length=256)] | None = None
    entity: str | None = None  # "" takes the tag away
    pii: bool | None = None


class TypeInput(Words, frozen=True, kw_only=True):
    type: str | None = None
    config: model.Json | None = None
    properties: tuple[trees.Member, ...] | None = None
    variants: tuple[trees.Variant, ...] | None = None


class Use(model.Shape, frozen=True, kw_only=True):
    plan_id: str
    plan: str
    event_type: str
    event: str


def _test_for(entry: model.Entry) -> Callable[[Rule], bool]:
    """Tells whether a rule uses `entry`."""
    if isinstance(entry, model.Event):
        return lambda rule: (rule.type, rule.name) == (entry.event_type, entry.name)
    if isinstance(entry, model.Property):
        return lambda rule: any(_is(entry, *member) for member in schemas.rule_members(rule))
    if isinstance(entry, model.CustomType):
        return lambda rule: _is(entry, entry.name, schemas.types_in(rule).get(entry.name))
    return lambda rule: rule.category == entry.name


def _is(entry: model.Property | model.CustomType, name: str, schema: Any) -> bool:
    if name != entry.name or not isinstance(schema, dict):
        return False
    if isinstance(entry, model.CustomType):
        return schemas.type_key(name, schema) == schemas.type_key(name, entry.schema)
    return schemas.member_key(name, schema) == schemas.property_key(name, entry.definition)


async def uses(catalog: Catalog, entry: model.Entry) -> list[Use]:
    """In the versions that are in force."""
    test = _test_for(entry)
    return [
        Use(plan_id=head.id, plan=head.name, event_type=rule.type, event=rule.name)
        for head in catalog.plans
        async for rule in in_slices(catalog.plan(head).rules)
        if test(rule)
    ]


def _store(edit: Edit, table: Table[E], old: E | None, new: E, given: Words) -> E:
    """`new` with the words of `given`, in place of `old`."""
    words = {name: getattr(given, name) for name in Words.__struct_fields__}
    new = replace(new, **{name: value for name, value in words.items() if value is not None})
    if not (new.name.strip() or isinstance(new, model.Event)) and (not old or old.name != new.name):
        raise Invalid(f'a {table.kind} needs a "name"')
    if new == old:
        return new
    if table.key and (twin := table.by_key.get(table.key(new))) and twin is not old:
        raise Conflict(f"the catalog already has this {table.kind}, as {twin.id}")
    edit.log(f"{'changed' if old else 'added'} a {table.kind}", new.name)
    return edit.put(table, replace(new, revision=new.revision + 1, **edit.authorship(old)))


async def _spread(
    edit: Edit, old: model.Entry | None, new: model.Entry, change: Callable[[Rule], Rule]
) -> list[str]:
    if old is None or new == old:
        return []
    test, summary = _test_for(old), f'changed "{new.name}" in the catalog'
    return await plans.change_everywhere(edit, lambda r: change(r) if test(r) else r, summary)


async def save_category(
    edit: Edit, old: model.Category | None, given: Words
) -> tuple[model.Category, list[str]]:
    """Each of these returns the entry, and the names of the plans that got a new version."""
    blank = model.Category(id=new_id("cat"), name="")
    new = _store(edit, edit.catalog.categories, old, old or blank, given)
    return new, await _spread(edit, old, new, lambda rule: replace(rule, category=new.name))


async def save_event(
    edit: Edit, old: model.Event | None, given: EventInput
) -> tuple[model.Event, list[str]]:
    catalog = edit.catalog
    new = old or model.Event(id=new_id("ev"), name="", event_type=given.event_type or "track")
    if given.event_type not in (None, new.event_type):
        raise Invalid("an event's type never changes; add another event instead")
    if old and given.name not in (None, old.name) and catalog.is_reported(old):
        raise Conflict(f'"{old.name}" has been reported, so its name is locked')
    if old is None or given.name not in (None, old.name):
        check_event_name(new.event_type, given.name or "")
    if given.category_id is not msgspec.UNSET:
        chosen = catalog.categories.get(given.category_id).id if given.category_id else None
        new = replace(new, category_id=chosen)
    new = _store(edit, catalog.events, old, new, given)

    def change(rule: Rule) -> Rule:
        before, after = (described(catalog, rule, event) for event in (old or new, new))
        changed = (f for f in rule.__struct_fields__ if getattr(before, f) != getattr(after, f))
        return replace(rule, **{field: getattr(after, field) for field in changed})

    return new, await _spread(edit, old, new, change)


def _redefined(catalog: Catalog, own: Schema, type_names: str | None, config: Any) -> Schema:
    if type_names is None and config is None:
        return own
    old_types, old_config = trees.from_definition(own)
    types = old_types if type_names is None else type_names
    return trees.to_definition(catalog, types, old_config if config is None else config)


def _changed_notes(old: model.Entry | None, new: model.Entry) -> Schema:
    """Only these reach plans, whose own words for the rest stay."""
    before = notes_of(old) if old else {}
    return {key: note for key, note in notes_of(new).items() if note != before.get(key)}


async def save_property(
    edit: Edit, old: model.Property | None, given: PropertyInput
) -> tuple[model.Property, list[str]]:
    catalog = edit.catalog
    new = old or model.Property(id=new_id("prop"), name="", definition={})
    if old and given.name not in (None, old.name):
        raise Invalid("a property's name never changes; add another property instead")
    own = schemas.definition(_redefined(catalog, new.definition, given.type, given.prop_config))
    try:
        if given.entity:
            check_entity(given.entity)
    except ValueError as error:
        raise Invalid("; ".join(error.args)) from None
    notes = {
        key: note
        for key in ("update_method", "entity", "pii")
        if (note := getattr(given, key)) is not None
    }
    new = _store(edit, catalog.properties, old, replace(new, definition=own, **notes), given)

    def change(name: str, schema: Schema) -> Schema:
        if not (old and _is(old, name, schema)):
            return schema
        schema = schema if own == old.definition else schemas.redefined(schema, own)
        return schemas.with_notes(schema, _changed_notes(old, new))

    for holder in catalog.types:
        if (schema := schemas.rewritten(holder.schema, change)) != holder.schema:
            _store(edit, catalog.types, holder, replace(holder, schema=schema), Words())

    def change_rule(rule: Rule) -> Rule:
        rule = schemas.rewritten_rule(rule, change)
        return rule if old and own == old.definition else _completed(catalog, rule)

    return new, await _spread(edit, old, new, change_rule)


def _completed(catalog: Catalog, rule: Rule) -> Rule:
    """For a rule of which more than its notes has changed."""
    plans.check_rule(rule := trees.with_needed_types(catalog, rule, {}))
    return rule


def _marks(schema: Schema) -> Schema:
    """The notes that the gateway acts on. A tree of properties cannot show them."""
    return {note: schema[note] for note in (ENTITY, PII) if note in schema}


async def save_type(
    edit: Edit, old: model.CustomType | None, given: TypeInput
) -> tuple[model.CustomType, list[str]]:
    catalog = edit.catalog
    new = old or model.CustomType(id=new_id("ct"), name="", schema={})
    if old and given.name not in (None, old.name):
        raise Invalid("a custom type's name never changes; add another type instead")
    if old is None and given.name in (*TYPES, *(other.name for other in catalog.types)):
        raise Conflict(f'there is already a type named "{given.name}"')
    schema = new.schema
    if given.type is not None or given.config is not None:
        own = _redefined(catalog, schemas.definition(schema), given.type, given.config)
        schema = own | schemas.redefined(schema, own)
    if (
        given.properties
        or given.variants
        or (given.properties is not None and "properties" in schema)
    ):
        members = (
            trees.members_of(catalog, schema) if given.properties is None else given.properties
        )
        variants = trees.variants_of(catalog, schema) if given.variants is None else given.variants
        nested = trees.to_object(catalog, members, is_open(schema), variants)
        before = dict(schemas.members(schema))
        nested = schemas.rewritten(nested, lambda name, s: s | _marks(before.get(name, {})))
        schema = schemas.definition(schema) | nested | _marks(schema)
    trees.check_schema(catalog, schema)
    new = _store(edit, catalog.types, old, replace(new, schema=schema), given)
    worded = schemas.with_notes(schema, notes_of(new))

    def change(rule: Rule) -> Rule:
        noted = {new.name: worded | _marks(schemas.types_in(rule)[new.name])}
        rule = schemas.with_types(rule, lambda types: types | noted if new.name in types else types)
        return _completed(catalog, rule)

    return new, await _spread(edit, old, new, change)


async def delete(edit: Edit, table: Table[E], entry: E) -> None:
    catalog = edit.catalog
    users = {f'the plan "{use.plan}"' for use in await uses(catalog, entry)}
    if isinstance(entry, model.Category):
        users |= {f'the event "{e.name}"' for e in catalog.events if e.category_id == entry.id}
    elif isinstance(entry, model.Property):
        holders = (
            t for t in catalog.types if any(_is(entry, *m) for m in schemas.members(t.schema))
        )
        users |= {f'the type "{holder.name}"' for holder in holders}
    elif (
        isinstance(entry, model.CustomType)
        and [t.name for t in catalog.types].count(entry.name) == 1
    ):
        typed = (
            p for p in catalog.properties if entry.name in schemas.referred_types(p.definition)
        )
        users |= {f'the property "{p.name}"' for p in typed}
    if users:
        raise Conflict(f"it is used by {', '.join(sorted(users)[:20])}; remove it from there first")
    edit.delete(table, entry.id)
    edit.log(f"deleted a {table.kind}", entry.name)
