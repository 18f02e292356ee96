"""Changes one part of a rule, and leaves all the rest as it is.

A shared type is copied to where it is edited, so that its other uses do not change.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from gateway.errors import Conflict, Invalid, Missing
from gateway.fields.paths import EACH, FieldPath, format_path
from gateway.plans import presets, sections
from gateway.validation.dialect import CLOSERS, is_note, is_open, resolve, types_of
from gateway.validation.model import Rule, Schema

Change = Callable[[Schema], Schema]

_LISTS = ("allOf", "anyOf", "oneOf")
_COMBINING = frozenset((*_LISTS, "if", "$ref"))
_NESTING = frozenset((*_LISTS, "properties", "items", "then", "else"))
_MAX_PROPERTIES = 20_000  # types that share types can unfold without bound


class Property(NamedTuple):
    path: FieldPath  # within the section; an array's items end in `EACH`
    schema: Schema  # with its shared type written out
    required: bool
    is_plain: bool  # described directly, and not in a variant or another combination


def blank_rule(kind: str, name: str) -> Rule:
    def message(section: str) -> Schema:
        return sections.message(section, {"properties": {}}, {}, False)

    other = message("context.traits") if kind == "identify" else None
    schema = message(sections.USUAL[kind])
    return Rule(type=kind, name=name, schema=schema, schema_without_traits=other)


def written_out(root: Schema, schema: Any) -> Schema:
    """`schema` with its `$ref` replaced by the type, unless they say one thing in two ways."""
    if not isinstance(schema, dict):
        return {}
    own: Schema = schema
    if "$ref" not in own or not isinstance(target := resolve(root, own["$ref"])[1], dict):
        return own
    shared, beside = written_out(root, target), {k: v for k, v in own.items() if k != "$ref"}
    if "type" in shared and set(types_of(shared)) <= set(types_of(beside)):
        del beside["type"]
    clashes = any(not is_note(key) and shared.get(key, v) != v for key, v in beside.items())
    return own if clashes else shared | beside


def section_of(rule: Rule) -> Schema:
    return written_out(rule.schema, sections.fields_of(rule)[1])


def properties_of(rule: Rule) -> dict[FieldPath, Property]:
    """Each comes just before what is nested in it. SDK presets are left out."""
    found: dict[FieldPath, Property] = {}
    added = presets.allowing({}, rule.type, rule.name)["properties"]
    top = Property((), section_of(rule), False, True)
    for one in islice(_inside(rule.schema, top, (), added), _MAX_PROPERTIES):
        found.setdefault(one.path, one)
    return found


def _inside(
    root: Schema, outer: Property, entered: tuple[str, ...], hidden: Schema
) -> Iterator[Property]:
    schema, required = outer.schema, outer.schema.get("required", ())
    members = list(schema.get("properties", {}).items())
    if isinstance(schema.get("items"), dict):
        members.append((EACH, schema["items"]))
    for step, given in members:
        if given is True and step in hidden:
            continue
        is_plain = outer.is_plain and given is not False
        yield (
            one := Property(
                (*outer.path, step), written_out(root, given), step in required, is_plain
            )
        )
        if (ref := _reference(given)) not in entered and not _NESTING.isdisjoint(one.schema):
            yield from _inside(root, one, (*entered, ref) if ref else entered, {})
    for part in _parts(schema, ("then", "else")):
        if (ref := _reference(part)) not in entered:
            branch = Property(outer.path, written_out(root, part), False, False)
            yield from _inside(root, branch, (*entered, ref) if ref else entered, hidden)


def _reference(schema: Any) -> str:
    return str(schema.get("$ref", "")) if isinstance(schema, dict) else ""


def _parts(schema: Schema, singles: tuple[str, ...]) -> list[Any]:
    listed = [part for keyword in _LISTS for part in schema.get(keyword, ())]
    return listed + [schema[keyword] for keyword in singles if keyword in schema]


def find_property(rule: Rule, path: FieldPath) -> Property:
    if (found := properties_of(rule).get(path)) is None or not found.is_plain:
        raise Missing(f'the event has no property "{format_path(path)[:100]}" of its own')
    return found


def with_unplanned(schema: Schema, allowed: bool) -> Schema:
    if allowed == is_open(schema):
        return schema
    if allowed:
        return {k: v for k, v in schema.items() if k not in CLOSERS or v is not False}
    is_combined = not _COMBINING.isdisjoint(schema)  # then "additional" would refuse variants
    return schema | {"unevaluatedProperties" if is_combined else "additionalProperties": False}


def allowing_unplanned(rule: Rule, allowed: bool, with_presets: bool) -> Rule:
    def change(fields: Schema) -> Schema:
        if with_presets and not allowed:
            roomy = presets.allowing(fields, rule.type, rule.name)
            patterns = roomy["patternProperties"] | fields.get("patternProperties", {})
            fields = roomy | {"patternProperties": patterns}
        return {"properties": {}} | with_unplanned(fields, allowed)

    return rule if allowed == is_open(section_of(rule)) else _edited(rule, (), change)


def add_property(rule: Rule, parent: FieldPath, name: str, schema: Schema, required: bool) -> Rule:
    _check_free(rule, (*parent, name))

    def change(holder: Schema) -> Schema:
        members = holder.get("properties", {}) | {name: schema}
        return _requiring(holder | {"properties": members}, name, required)

    return _edited(rule, parent, change)


def change_property(rule: Rule, old: Property, new: Property) -> Rule:
    """`new` may have another name. Its shared type is still referred to if only notes differ."""
    step, name = old.path[-1], new.path[-1]
    if name != step:
        _check_free(rule, new.path)

    def replaced(given: Any) -> Any:
        differing = {k: v for k, v in new.schema.items() if repr(old.schema.get(k)) != repr(v)}
        if old.schema.keys() <= new.schema.keys() and all(map(is_note, differing)):
            return (given if isinstance(given, dict) else {}) | differing if differing else given
        return new.schema

    def change(holder: Schema) -> Schema:
        if step is EACH:
            return holder | {"items": replaced(holder["items"])}
        if name != step:
            _check_unused(rule.schema, holder, step)
            holder = _requiring(holder, step, False)
        members = dict(
            (name, replaced(given)) if key == step else (key, given)
            for key, given in holder["properties"].items()
            if key == step or key != name
        )
        return _requiring(holder | {"properties": members}, name, new.required)

    return _edited(rule, old.path[:-1], change)


def remove_property(rule: Rule, path: FieldPath) -> Rule:
    def change(holder: Schema) -> Schema:
        if path[-1] is EACH:
            return {keyword: value for keyword, value in holder.items() if keyword != "items"}
        _check_unused(rule.schema, holder, path[-1])
        members = {key: given for key, given in holder["properties"].items() if key != path[-1]}
        return _requiring(holder | {"properties": members}, path[-1], False)

    return _edited(rule, path[:-1], change)


def _check_free(rule: Rule, path: FieldPath) -> None:
    if (taken := properties_of(rule).get(path)) and taken.is_plain:
        raise Conflict(f'the event already has a property "{format_path(path)}"')


def _check_unused(root: Schema, holder: Schema, name: object) -> None:
    for given in _parts(holder, ("if", "then", "else", "not")):
        part = written_out(root, given)
        if name in part.get("properties", {}) or name in part.get("required", ()):
            raise Conflict(
                f'a variant or another rule uses "{name}"; change that first, in the JSON Schema'
            )
        _check_unused(root, part, name)


def _requiring(holder: Schema, name: object, required: bool) -> Schema:
    names = holder.get("required", [])
    if (name in names) == required:
        return holder
    left = [*names, name] if required else [other for other in names if other != name]
    return {k: v for k, v in (holder | {"required": left}).items() if k != "required" or left}


def _edited(rule: Rule, path: FieldPath, change: Change) -> Rule:
    def along(given: Any, steps: FieldPath) -> Any:
        schema = written_out(rule.schema, given)
        if not steps:
            new = change(schema)
        elif steps[0] is EACH:
            new = schema | {"items": along(schema["items"], steps[1:])}
        else:
            inner = along(schema["properties"][steps[0]], steps[1:])
            new = schema | {"properties": schema["properties"] | {steps[0]: inner}}
        return given if repr(new) == repr(schema) else new  # `==` takes true for 1

    before = sections.fields_of(rule)[1]
    if (fields := along(before, path)) is before:
        return rule
    edited = sections.with_fields(rule, fields)
    if bool(fields.get("required")) != bool(section_of(rule).get("required")):
        edited = sections.requiring(edited, bool(fields.get("required")))
    _check_references(rule.schema, edited.schema, edited.schema)
    return edited


def _check_references(old: Schema, new: Schema, part: Any) -> None:
    """A `$ref` may point at another property, which is then a shared type with no name."""
    if isinstance(part, dict):
        if isinstance(ref := part.get("$ref"), str) and _target(old, ref) != _target(new, ref):
            raise Invalid(f'this would also change what uses "{ref}"; edit the JSON Schema instead')
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        _check_references(old, new, inner)


def _target(root: Schema, reference: str) -> Any:
    try:
        return resolve(root, reference)[1]
    except LookupError:
        return None


def edited_everywhere(root: Schema, schema: Any, path: FieldPath, change: Change) -> Any:
    """`schema` with `change` made at `path`, in each of its variants too."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        target = resolve(root, schema["$ref"])[1]
        if (copy := edited_everywhere(root, target, path, change)) != target:
            return copy | {
                key: value for key, value in schema.items() if key not in ("$ref", "type")
            }
    schema = dict(schema)
    for keyword in schema.keys() & {"allOf", "anyOf", "oneOf"}:
        schema[keyword] = [edited_everywhere(root, part, path, change) for part in schema[keyword]]
    for keyword in schema.keys() & {"then", "else"}:
        schema[keyword] = edited_everywhere(root, schema[keyword], path, change)
    if not path:
        return change(schema)
    if path[0] is EACH and "items" in schema:
        schema["items"] = edited_everywhere(root, schema["items"], path[1:], change)
    elif path[0] in (own := schema.get("properties", {})):
        schema["properties"] = own | {
            path[0]: edited_everywhere(root, own[path[0]], path[1:], change)
        }
    return schema
