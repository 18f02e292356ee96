"""A Rudder CLI project's properties, custom types and variants, turned into JSON Schema."""

import re
from typing import Any
from urllib.parse import quote

import msgspec

from gateway.plans.rudder_files import Project, Spot
from gateway.plans.rudder_shape import Default, Definition, Member, Variant
from gateway.plans.vendor import Growth, Notes
from gateway.validation.dialect import find_problems, types_of
from gateway.validation.model import Schema
from gateway.validation.variants import write_case
from gateway.validation.violations import escape

_CONSTRAINTS = {
    *("enum", "pattern", "format", "minLength", "maxLength", "minimum", "maximum", "multipleOf"),
    *("exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "uniqueItems"),
}


class SchemaWriter:
    """Reports what is wrong to the project's files as it goes, and leaves that part out."""

    def __init__(self, project: Project, notes: Notes, growth: Growth) -> None:
        self._project, self._notes, self._growth = project, notes, growth
        self._needed: dict[str, tuple[Definition, Spot]] = {}  # the current rule's custom types
        # By the definition's identity: its schema, that one's size, and the types it refers to.
        self._written: dict[int, tuple[Schema, int, dict[str, tuple[Definition, Spot]]]] = {}
        self._type_names: dict[str, str] = {}

    def definitions(self) -> Schema:
        """The `$defs` for all that was written since the last call."""
        written: Schema = {}
        while self._needed:
            name, (custom, spot) = self._needed.popitem()
            if name not in written:
                own = self._definition(custom, spot, "type")
                written[name] = self.object(own, custom.properties, custom.variants, spot)
        return {"$defs": dict(sorted(written.items()))} if written else {}

    def object(
        self, base: Schema, members: tuple[Member, ...], variants: tuple[Variant, ...], spot: Spot
    ) -> Schema:
        """`base`, with the properties and the variants added."""
        schema = base | self._members(members, spot.at("properties"))
        cases = [
            case
            for index, variant in enumerate(variants)
            for case in self._cases(variant, spot.at("variants", index))
        ]
        if cases:
            schema["allOf"] = cases
        # Only this keyword sees the properties that a variant or a custom type adds.
        if (cases or "$ref" in schema) and "additionalProperties" in schema:
            schema["unevaluatedProperties"] = schema.pop("additionalProperties")
        return schema

    def _members(self, members: tuple[Member, ...], spot: Spot) -> Schema:
        described: Schema = {}
        required: dict[str, None] = {}
        for index, member in enumerate(members):
            at = spot.at(index)
            if found := self._project.find("property", member.property or member.ref, at):
                name = found[0].name
                if not name:
                    found[1].report('a property needs a "name"', "add the key that SDKs send")
                if name in described:
                    self._notes.add(str(at), f'property "{name}" is given twice; the last is kept')
                described[name] = self._member(member, self._definition(*found, "property"), at)
                if member.required:
                    required[name] = None
        schema: Schema = {"properties": described} if described else {}
        return schema | {"required": list(required)} if required else schema

    def _member(self, member: Member, schema: Schema, spot: Spot) -> Schema:
        is_open = member.additional_properties
        is_open = member.old_additional_properties if is_open is None else is_open
        if not member.properties and is_open is None:
            return schema
        closing = {} if is_open is None else {"additionalProperties": is_open}
        types = types_of(schema)
        if "array" in types:  # the nested properties are then those of each item
            items = self.object(schema.get("items", {}) | closing, member.properties, (), spot)
            if "object" not in types:
                return schema | {"items": items}
            shared = {key: items[key] for key in ("properties", "required") if key in items}
            return schema | closing | shared | {"items": items}
        return self.object(schema | closing, member.properties, (), spot)

    def _cases(self, variant: Variant, spot: Spot) -> list[Schema]:
        name = variant.discriminator
        if name.startswith("#"):
            found = self._project.find("property", name, spot.at("discriminator"))
            name = found[0].name if found else name

        cases = []
        for index, one in enumerate(variant.cases):
            then = self._members(one.properties, spot.at("cases", index, "properties"))
            notes = {"title": one.display_name, "description": one.description}
            cases.append(write_case(name, one.match, then) | {k: v for k, v in notes.items() if v})
        default, at = variant.default, spot.at("default")
        if isinstance(default, Default):
            default, at = default.properties, at.at("properties")
        if default:
            matched = [value for one in variant.cases for value in one.match]
            cases.append(write_case(name, matched, self._members(default, at), is_default=True))
        return cases

    def _definition(self, spec: Definition, spot: Spot, kind: str) -> Schema:
        if id(spec) not in self._written:
            if kind == "property" and (spec.properties or spec.variants):
                what = "its own properties and variants are left out; nest them in the rule"
                self._notes.add(f'property "{spec.name}"', what)
            outer, self._needed = self._needed, {}
            schema = self._write(spec, spot, f'{kind} "{spec.name}"')
            self._written[id(spec)] = schema, len(msgspec.json.encode(schema)), self._needed
            self._needed = outer
        schema, size, needs = self._written[id(spec)]
        self._growth.add(size + len(spec.name) + 100)  # with a share for the work of each use
        self._needed |= needs
        return schema

    def _write(self, spec: Definition, spot: Spot, label: str) -> Schema:
        self._notes.check_name(label, spec.name)
        schema = self._of_types(spec.types or spec.type, spot.at("type"))
        item_types = spec.item_types or spec.item_type
        for key, value in (spec.old_config | spec.config).items():
            keyword = re.sub("_([a-z])", lambda match: match[1].upper(), key)
            at = spot.at("config" if key in spec.config else "propConfig", key)
            if value in (None, "", []):
                self._notes.add(label, f'an empty "{key}" is left out')
            elif keyword in ("itemType", "itemTypes"):
                listed = value if isinstance(value, list) else [value]
                item_types = tuple("null" if item is None else str(item) for item in listed)
            elif keyword in _CONSTRAINTS or keyword == "additionalProperties":
                schema |= _checked({keyword: value}, at)
            else:
                self._notes.add(label, f'"{key}" is not a constraint that we know, and is left out')
        if item_types:
            schema["items"] = self._of_types(item_types, spot)
        return schema | {"description": spec.description} if spec.description else schema

    def _of_types(self, written: tuple[str, ...], spot: Spot) -> Schema:
        names = [name.strip() for text in written for name in text.split(",") if name.strip()]
        options = [self._reference(name, spot) for name in names if name.startswith("#")]
        if plain := list(dict.fromkeys(n.lower() for n in names if not n.startswith("#"))):
            options.append(_checked({"type": plain}, spot))
        return {"anyOf": options} if len(options) > 1 else dict(*options)

    def _reference(self, reference: str, spot: Spot) -> Schema:
        if not (found := self._project.find("custom-type", reference, spot)):
            return {}
        custom = found[0]
        name = custom.name or custom.id
        if self._type_names.setdefault(name, custom.id) != custom.id:
            found[1].report(f'another custom type is named "{name}"', "rename one")
        self._needed[name] = found
        return {"$ref": f"#/$defs/{quote(escape(name))}"}


def _checked(schema: dict[str, Any], spot: Spot) -> Schema:
    problems = find_problems(schema)
    for problem in problems:
        spot.report(problem.cause, problem.fix)
    return {} if problems else schema
