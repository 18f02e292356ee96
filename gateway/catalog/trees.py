"""Schemas as RudderStack's API shows them: a type with a config, and trees of property ids."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from gateway.catalog import model, schemas
from gateway.catalog.errors import Invalid
from gateway.catalog.register import notes_of
from gateway.catalog.state import Catalog
from gateway.documents.problems import choose_from
from gateway.validation.authority import VARIANT
from gateway.validation.dialect import TYPES, find_problems, types_of
from gateway.validation.model import Schema

MAX_DEPTH = 30


class Member(model.Shape, frozen=True, kw_only=True):
    id: str
    name: str = ""  # in replies
    required: bool = False
    additional_properties: bool = True
    properties: "tuple[Member, ...] | None" = None


class Case(msgspec.Struct, frozen=True, kw_only=True):
    match: tuple[str | int | bool, ...]
    display_name: str = ""
    description: str = ""
    properties: tuple[Member, ...] | None = None


class Variant(model.Shape, frozen=True, kw_only=True):
    type: Literal["discriminator"] = "discriminator"
    discriminator: str  # a property's id
    cases: tuple[Case, ...]
    default: tuple[Member, ...] | None = None


def to_definition(catalog: Catalog, type_names: str, config: model.Json) -> Schema:
    """From a type like "string,null" or a custom type's name, and JSON Schema keywords."""
    own = _of_types(catalog, type_names.split(",")) | config
    if item_types := own.pop("itemTypes", None):
        if not isinstance(item_types, list):
            raise Invalid('"itemTypes" must be a list of types')
        own["items"] = _of_types(catalog, ",".join(map(str, item_types)).split(","))
    check_schema(catalog, own)
    return own


def check_schema(catalog: Catalog, schema: Schema) -> None:
    if problems := find_problems(schema | needed_types(catalog, schema, {})):
        raise Invalid("\n".join(f"{problem.cause}; {problem.fix}" for problem in problems[:20]))


def _of_types(catalog: Catalog, names: list[str]) -> Schema:
    names = [name.strip() for name in names if name.strip()]
    custom = {key: entry.name for entry in catalog.types for key in (entry.name, entry.id)}
    if len(names) == 1 and names[0] in custom:
        return {"$ref": schemas.reference(custom[names[0]])}
    for name in names:
        if name.lower() not in TYPES:
            fix = "a custom type stands alone" if name in custom else choose_from(name, TYPES)
            raise Invalid(f'unknown type "{name}"; {fix}')
    return {"type": list(dict.fromkeys(map(str.lower, names)))} if names else {}


def from_definition(own: Schema) -> tuple[str, model.Json]:
    config, custom = dict(own), schemas.referred_type(own)
    types = config.pop("$ref" if custom else "type", [])
    items = config.get("items")
    if isinstance(items, dict) and (inner := from_definition(items))[0] and not inner[1]:
        config["itemTypes"] = inner[0].split(",")
        del config["items"]
    return custom or ",".join(types), config


def needed_types(catalog: Catalog, schema: Any, at_hand: Schema) -> Schema:
    """The `$defs` that `schema` needs: from `at_hand`, else the catalog's newest of that name."""
    found: Schema = {}
    waiting = list(schemas.referred_types(schema))
    known = {entry.name: entry.schema for entry in catalog.types} | at_hand if waiting else {}
    while waiting:
        if (name := waiting.pop()) not in found and name in known:
            found[name] = known[name]
            waiting += schemas.referred_types(found[name])
    return {"$defs": found} if found else {}


def to_object(
    catalog: Catalog,
    members: Iterable[Member] | None,
    is_open: bool,
    variants: Iterable[Variant] | None = None,
    depth: int = 0,
) -> Schema:
    """The keywords that describe an object's members."""
    if depth > MAX_DEPTH:
        raise Invalid(f"properties are nested over {MAX_DEPTH} levels deep")
    described: Schema = {}
    required = []
    for member in members or ():
        entry = catalog.properties.get(member.id)
        if entry.name in described:
            raise Invalid(f'"{entry.name}" is listed twice in one object')
        described[entry.name] = _member_schema(catalog, entry, member, depth)
        required += [entry.name] * member.required
    schema: Schema = {"properties": described} | ({"required": required} if required else {})
    if cases := [part for v in variants or () for part in _cases(catalog, v, described, depth)]:
        schema["allOf"] = cases
    return schema if is_open else schema | {schemas.CLOSERS[bool(cases)]: False}


def _member_schema(catalog: Catalog, entry: model.Property, member: Member, depth: int) -> Schema:
    schema = schemas.with_notes(entry.definition, notes_of(entry))
    holders = {"object", "array"}.intersection(types_of(schema))
    if not member.properties and (member.additional_properties or holders != {"object"}):
        return schema
    items = schema.get("items", {})
    if len(holders) != 1 or not isinstance(items, dict) or "$ref" in items:
        raise Invalid(f'only an object or an array can hold properties, and not "{entry.name}"')
    nested = to_object(catalog, member.properties, member.additional_properties, None, depth + 1)
    return schema | (nested if "object" in holders else {"items": items | nested})


def _cases(catalog: Catalog, variant: Variant, described: Schema, depth: int) -> list[Schema]:
    name = catalog.properties.get(variant.discriminator).name
    if name not in described:
        raise Invalid(f'the discriminator "{name}" must be one of the properties beside it')

    def part(test: Schema, members: Iterable[Member] | None) -> Schema:
        then = to_object(catalog, members, True, None, depth + 1)
        return {VARIANT: True, "if": {"properties": {name: test}, "required": [name]}, "then": then}

    parts = [
        schemas.with_notes(
            part({"enum": list(case.match)}, case.properties),
            {"title": case.display_name, "description": case.description},
        )
        for case in variant.cases
    ]
    matched = {"enum": [value for case in variant.cases for value in case.match]}
    return [*parts, part({"not": matched}, variant.default)] if variant.default else parts


def is_open(schema: Schema) -> bool:
    return all(schema.get(keyword) is not False for keyword in schemas.CLOSERS)


def members_of(catalog: Catalog, schema: Schema) -> tuple[Member, ...]:
    found = []
    for name, inner in schema.get("properties", {}).items():
        if isinstance(inner, dict):
            entry = catalog.properties.by_key.get(
                schemas.property_key(name, schemas.definition(inner))
            )
            holder = inner["items"] if isinstance(inner.get("items"), dict) else inner
            member = Member(
                id=entry.id if entry else "",
                name=name,
                required=name in schema.get("required", ()),
                additional_properties=is_open(holder),
                properties=members_of(catalog, holder),
            )
            found.append(member)
    return tuple(found)


def variants_of(catalog: Catalog, schema: Schema) -> tuple[Variant, ...]:
    ids = {member.name: member.id for member in members_of(catalog, schema)}
    cases: dict[str, list[Case]] = {}
    defaults: dict[str, tuple[Member, ...]] = {}
    for part in filter(is_variant, schema.get("allOf", ())):
        [(name, test)], members = (
            part["if"]["properties"].items(),
            members_of(catalog, part["then"]),
        )
        if "not" in test:
            defaults[name] = members
        else:
            words = {
                "display_name": part.get("title", ""),
                "description": part.get("description", ""),
            }
            match = tuple(test.get("enum", [test.get("const")]))
            cases.setdefault(name, []).append(Case(match=match, properties=members, **words))
    return tuple(
        Variant(discriminator=ids.get(name, ""), cases=tuple(listed), default=defaults.get(name))
        for name, listed in cases.items()
    )


def is_variant(part: Any) -> bool:
    name = schemas.discriminator_of(part)
    test = None if name is None else part["if"]["properties"][name]
    return isinstance(test, dict) and not test.keys().isdisjoint(("enum", "const", "not"))
