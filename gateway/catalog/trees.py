"""Schemas as RudderStack's API shows them: a type with a config, and trees of property ids."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from gateway.catalog import model, schemas
from gateway.catalog.register import notes_of
from gateway.catalog.state import Catalog
from gateway.documents.problems import choose_from
from gateway.errors import Invalid
from gateway.plans.notes import marked_like
from gateway.validation.dialect import CLOSERS, TYPES, find_problems, is_open, types_of
from gateway.validation.model import Rule, Schema
from gateway.validation.variants import read_case, write_case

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


def with_needed_types(catalog: Catalog, rule: Rule, at_hand: Schema) -> Rule:
    own = schemas.types_in(rule)
    needed = needed_types(catalog, rule.schema, at_hand | own).get("$defs", {})
    # Types under the older "definitions" are copied only if a new reference needs them.
    if not needed or (needed.keys() <= own.keys() and not find_problems(rule.schema)):
        return rule
    types, other = {"$defs": rule.schema.get("$defs", {}) | needed}, rule.schema_without_traits
    return msgspec.structs.replace(
        rule, schema=rule.schema | types, schema_without_traits=other and other | types
    )


def keeping(catalog: Catalog, old: Schema, new: Schema) -> Schema:
    """The members of `new`, in `old`: its own words, and all that a tree cannot show, stay."""
    result = dict(old)
    if isinstance(items := new.get("items"), dict) and isinstance(old.get("items", {}), dict):
        return result | {
            "items": keeping(catalog, old.get("items", schemas.definition(items)), items)
        }
    if isinstance(old.get("items"), dict):
        return result | {"items": keeping(catalog, old["items"], {})}
    before, given = old.get("properties", {}), new.get("properties", {})
    members = {
        name: schema
        for name, schema in before.items()
        if name in given or not isinstance(schema, dict)
    }
    for name, schema in given.items():
        same = isinstance(was := before.get(name), dict) and schemas.member_key(
            name, was
        ) == schemas.member_key(name, schema)
        members[name] = keeping(catalog, was, schema) if same else marked_like([was], schema)
    wanted = new.get("required", ())
    required = [
        n for n in old.get("required", ()) if n in wanted or not isinstance(before.get(n), dict)
    ]
    parts = old.get("allOf", [])
    if variants_of(catalog, old) != variants_of(catalog, new):
        cases = (_keeping_case(catalog, parts, part) for part in new.get("allOf", ()))
        marked = marked_like([old], {"allOf": list(cases)})["allOf"]
        parts = [*(part for part in parts if not read_case(part)), *marked]
    for key, value in {
        "properties": members,
        "required": list(dict.fromkeys([*required, *wanted])),
        "allOf": parts,
    }.items():
        if value:
            result[key] = value
        elif old.get(key):
            del result[key]
    if is_open(old) != is_open(new) or (parts and not old.get("allOf") and not is_open(old)):
        result = {key: value for key, value in result.items() if key not in CLOSERS}
        result |= {} if is_open(new) else {CLOSERS[bool(parts)]: False}
    return result


def _keeping_case(catalog: Catalog, old_parts: list[Any], part: Schema) -> Schema:
    """`part`, in the old case that it stands for."""
    if new := read_case(part):
        for old in filter(None, map(read_case, old_parts)):
            is_alike = (old.discriminator, old.is_default) == (new.discriminator, new.is_default)
            if is_alike and any(value in old.values for value in new.values):
                return part | {"then": keeping(catalog, old.then, new.then)}
    return part


def to_object(
    catalog: Catalog,
    members: Iterable[Member] | None,
    allows_others: bool,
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
    return schema if allows_others else schema | {CLOSERS[bool(cases)]: False}


def _member_schema(catalog: Catalog, entry: model.Property, member: Member, depth: int) -> Schema:
    schema = schemas.with_notes(entry.definition, notes_of(entry))
    holders = {"object", "array"}.intersection(types_of(schema))
    if not member.properties and member.additional_properties:
        return schema
    items = schema.get("items", {})
    is_list = holders == {"array"} and isinstance(items, dict) and "$ref" not in items
    if (
        not member.properties
        and holders != {"object"}
        and not (is_list and "object" in types_of(items))
    ):
        return schema  # scripts send `additionalProperties: false` on any property
    if not (is_list or holders == {"object"} or not (types_of(schema) or "$ref" in schema)):
        raise Invalid(f'only an object or an array can hold properties, and not "{entry.name}"')
    nested = to_object(catalog, member.properties, member.additional_properties, None, depth + 1)
    return schema | ({"items": items | nested} if is_list else nested)


def _cases(catalog: Catalog, variant: Variant, described: Schema, depth: int) -> list[Schema]:
    name = catalog.properties.get(variant.discriminator).name
    if name not in described:
        raise Invalid(f'the discriminator "{name}" must be one of the properties beside it')

    def then(members: Iterable[Member] | None) -> Schema:
        return to_object(catalog, members, True, None, depth + 1)

    parts = [
        schemas.with_notes(
            write_case(name, case.match, then(case.properties)),
            {"title": case.display_name, "description": case.description},
        )
        for case in variant.cases
    ]
    if variant.default:
        matched = (value for case in variant.cases for value in case.match)
        parts.append(write_case(name, matched, then(variant.default), is_default=True))
    return parts


def members_of(catalog: Catalog, schema: Schema) -> tuple[Member, ...]:
    found = []
    for name, inner in schema.get("properties", {}).items():
        if isinstance(inner, dict):
            entry = catalog.properties.by_key.get(schemas.member_key(name, inner))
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
    if not (parts := [(p, case) for p in schema.get("allOf", ()) if (case := read_case(p))]):
        return ()
    ids = {member.name: member.id for member in members_of(catalog, schema)}
    cases: dict[str, list[Case]] = {}
    defaults: dict[str, tuple[Member, ...]] = {}
    for part, (name, values, is_default, then) in parts:
        members = members_of(catalog, then)
        if is_default:
            defaults[name] = members
        else:
            words = {
                "display_name": part.get("title", ""),
                "description": part.get("description", ""),
            }
            cases.setdefault(name, []).append(
                Case(match=tuple(values), properties=members, **words)
            )
    return tuple(
        Variant(discriminator=ids.get(name, ""), cases=tuple(listed), default=defaults.get(name))
        for name, listed in cases.items()
    )
