"""Rules said in the keys of a YAML plan.

Each way to say a thing is read back and compared, and the plainest that means the same is used.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from gateway.documents.document import Document
from gateway.documents.problems import Unusable
from gateway.documents.shapes import read_shape
from gateway.plans import native, presets
from gateway.plans.diff import rule_changes
from gateway.plans.diff_schemas import TooIntricate, differences
from gateway.plans.native_properties import CONSTRAINT_KEYS, SchemaWriter
from gateway.plans.native_shape import Property
from gateway.plans.notes import ENTITY, PII
from gateway.plans.outline import ANY_TYPE, SPELLING, Outliner
from gateway.plans.sections import USUAL, fields_of
from gateway.validation.dialect import CLOSERS, MAX_SUBSCHEMAS, is_note, is_open, resolve, types_of
from gateway.validation.model import Rule, Schema
from gateway.validation.variants import VARIANT, Case, read_case

Spec = dict[str, Any]

_NOTES = {
    "title": "display_name",
    "description": "description",
    "x-tags": "tags",
    "x-update-method": "update_method",
    ENTITY: "entity",
    PII: "pii",
}
_MAPS = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_HOLDERS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "propertyNames", *CLOSERS),
    *("items", "prefixItems", "additionalItems", "contains"),
)


def has_presets(fields: Schema) -> bool:
    return fields.get("patternProperties", {}).get(presets.PATTERN) is True


class SpecWriter:
    """Writes the events of a plan that has these settings at its top."""

    def __init__(self, allow_unplanned: bool, sdk_presets: bool) -> None:
        self._open, self._presets = allow_unplanned, sdk_presets
        self._known: dict[tuple[bytes, bool], Spec] = {}
        self.all_read_back = True

    def event(self, rule: Rule) -> Spec:
        keys = ("display_name", "description", "category", "tags", "version")
        notes = {key: value for key in keys if (value := getattr(rule, key))}
        if rule.tags:
            notes["tags"] = list(rule.tags)
        try:
            for spec in self._ways(rule):
                if self._means(notes | spec, rule):
                    return notes | spec
        except (TooIntricate, RecursionError):
            pass  # a type that holds itself cannot be written out in place
        self.all_read_back = False
        whole = {"message": rule.schema, "message_without_traits": rule.schema_without_traits}
        return notes | {key: schema for key, schema in whole.items() if schema is not None}

    def _means(self, spec: Spec, rule: Rule) -> bool:
        document = Document("")
        document.value = {"allow_unplanned": self._open, "sdk_presets": self._presets} | (
            {"events": {rule.name: spec}} if rule.type == "track" else {rule.type: spec}
        )
        rules = native.read(document, "").rules
        return not document.problems and not rule_changes(rule, rules[0])

    def _ways(self, rule: Rule) -> Iterator[Spec]:
        schema = _inlined(rule.schema)
        section, fields = fields_of(msgspec.structs.replace(rule, schema=schema))
        other = rule.schema_without_traits
        head: Spec = {}
        if section != USUAL[rule.type] or (rule.type == "identify" and other is None):
            head["section"] = section
        if not is_open(fields) and has_presets(fields) != self._presets:
            head["sdk_presets"] = not self._presets
        listed = fields.get("properties", {})
        if has_presets(fields):
            added = presets.allowing({}, rule.type, rule.name)["properties"]
            listed = {n: s for n, s in listed.items() if not (s is True and n in added)}
        body = self._object(fields | {"properties": listed}, self._open)
        yield head | body

        def with_message(body: Spec, said: tuple[str, ...]) -> Spec:
            left = {key: value for key, value in fields.items() if key not in said}
            if all(name in listed for name in left.get("required", ())):
                left.pop("required", None)
            if types_of(left) == ["object"]:
                del left["type"]
            elif "type" not in left:
                left["type"] = sorted(ANY_TYPE)
            spec: Spec = {**head, "properties": {}, **body}
            if section == USUAL[rule.type]:
                spec.pop("section", None)
            spec["message"] = _envelope(schema, section.split("."), left)
            if other is not None:
                around = _envelope(_inlined(other), ["context", "traits"], left)
                spec["message_without_traits"] = around
            return spec

        closing = () if is_open(fields) else CLOSERS
        patterns = ("patternProperties",) if has_presets(fields) else ()
        yield with_message(body, ("properties", "allOf", *closing, *patterns))
        head.pop("sdk_presets", None)
        members: Schema = {key: fields[key] for key in ("properties", "required") if key in fields}
        yield with_message(self._object(members, self._open), ("properties",))

    def _object(self, schema: Schema, inherited: bool) -> Spec:
        here = is_open(schema)
        spec: Spec = {} if here == inherited else {"allow_unplanned": here}
        if members := self._members(schema, here):
            spec["properties"] = members
        if cases := list(filter(None, map(_case_of, schema.get("allOf", ())))):
            spec["variants"] = self._variants(cases, here)
        if others := [part for part in schema.get("allOf", ()) if not _case_of(part)]:
            spec["schema"] = {"allOf": others} if others[1:] else others[0]
        return spec

    def _variants(self, cases: list[Case], here: bool) -> Spec:
        spec: Spec = {"discriminator": cases[-1].discriminator, "cases": []}
        for case in cases:
            members = {"properties": self._members(case.then, here)}
            if not case.is_default:
                spec["cases"].append({"match": case.values} | members)
            else:
                spec["default"] = members
        return spec

    def _members(self, schema: Schema, here: bool) -> Spec:
        required, members = set(schema.get("required", ())), {}
        for name, part in schema.get("properties", {}).items():
            spec = self._value(part, here)
            if name in required:
                first = {"type": spec["type"]} if "type" in spec else {}
                spec = first | {"required": True} | spec
            members[name] = _brief(spec)
        return members

    def _value(self, schema: Any, inherited: bool) -> Spec:
        if isinstance(schema, bool):
            return {} if schema else {"schema": {"allOf": [False]}}
        key = msgspec.json.encode(schema), inherited
        if key not in self._known:
            notes = {ours: schema[note] for note, ours in _NOTES.items() if schema.get(note)}
            rules = {k: v for k, v in schema.items() if k not in _NOTES and k not in SPELLING}
            ways = (self._keys(rules, inherited) | notes, notes | {"schema": rules})
            fitting = (spec for spec in ways if _says(spec, schema, inherited))
            self._known[key] = next(fitting, {"schema": schema})
        return self._known[key]

    def _keys(self, schema: Schema, inherited: bool) -> Spec:
        spec: Spec = {}
        is_object = bool(schema.get("properties")) or not is_open(schema)
        has_items = isinstance(schema.get("items"), dict)
        if types := types_of(schema) or (["any"] if is_object or has_items else []):
            spec["type"] = types if types[1:] else types[0]
        if "enum" in schema or "const" in schema:
            spec["enum"] = schema.get("enum", [schema.get("const")])
        spec |= {ours: schema[key] for key, ours in CONSTRAINT_KEYS.items() if key in schema}
        if has_items:
            spec["items"] = _brief(self._value(schema["items"], inherited))
        if is_object:
            spec |= self._object(schema, inherited)
            spec.setdefault("properties", {})
        elif len(parts := schema.get("allOf", ())) == 1:
            spec["schema"] = parts[0]
        return spec


def _brief(spec: Spec) -> Any:
    """A property that only has types is written as just those."""
    return spec.get("type", "any") if spec.keys() <= {"type"} else spec


def _says(spec: Spec, schema: Schema, inherited: bool) -> bool:
    document = Document("")
    document.value = spec
    try:
        read = SchemaWriter(document, {}).value(read_shape(document, Property), (), inherited)
    except Unusable:
        return False
    if document.problems:
        return False
    return not differences(Outliner(schema)(schema), Outliner(read)(read), ("",))


def _case_of(part: Any) -> Case | None:
    """A vendor's unmarked `if` reports violations in other words, so it stays as it is."""
    return case if (case := read_case(part)) and part.get(VARIANT) else None


def _envelope(schema: Any, keys: list[str], left: Schema, is_top: bool = True) -> Schema:
    """What the schema of a message says beyond its properties, with `left` at the section."""
    if keys and not isinstance(schema, dict):
        schema = {}
    kept = {
        key: value
        for key, value in (schema if keys else left).items()
        if key not in SPELLING and not (is_note(key) and not value)
    }
    if not keys:
        return kept
    inner = dict(kept.pop("properties", {}))
    inner[keys[0]] = _envelope(inner.get(keys[0]), keys[1:], left, False)
    if is_top and types_of(kept) == ["object"]:
        del kept["type"]
    inner = {
        name: part
        for name, part in inner.items()
        if part != {} or not (name == keys[0] or (is_top and is_open(kept)))
    }
    return kept | ({"properties": inner} if inner else {})


def _inlined(root: Schema) -> Schema:
    """`root` with each reference replaced by its target."""
    budget = iter(range(MAX_SUBSCHEMAS))

    def copy(schema: Any) -> Any:
        if next(budget, None) is None:
            raise TooIntricate
        if not isinstance(schema, dict):
            return schema
        result: Schema = {}
        for key, value in schema.items():
            if key in _MAPS:
                result[key] = {name: copy(part) for name, part in value.items()}
            elif key in _HOLDERS:
                result[key] = list(map(copy, value)) if isinstance(value, list) else copy(value)
            elif key not in ("$ref", "$defs", "definitions"):
                result[key] = value
        if "$ref" not in schema:
            return result
        target = copy(resolve(root, schema["$ref"])[1])
        if isinstance(target, dict) and all(
            is_note(key) or (key == "type" and types_of(result) == types_of(target))
            for key in result
        ):
            return target | result
        return result | {"allOf": [target, *result.get("allOf", ())]}

    return dict(copy(root))
