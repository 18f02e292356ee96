"""The properties of a YAML plan, turned into JSON Schema."""

from typing import Any

from gateway.documents.document import Document
from gateway.documents.problems import Place, choose_from
from gateway.plans.native_shape import Fields, Properties, Property, Variants
from gateway.plans.notes import ENTITY, PII, check_entity
from gateway.validation.authority import Authority
from gateway.validation.dialect import TYPES, find_problems, types_of
from gateway.validation.formats import INTEGER_FORMATS
from gateway.validation.model import Schema
from gateway.validation.variants import write_case

_NUMBERS = ("number", "integer")
# Our key: its JSON Schema keyword, and the types that it says something about.
_CONSTRAINTS = {
    "format": ("format", ("string",)),
    "pattern": ("pattern", ("string",)),
    "min_length": ("minLength", ("string",)),
    "max_length": ("maxLength", ("string",)),
    "minimum": ("minimum", _NUMBERS),
    "maximum": ("maximum", _NUMBERS),
    "exclusive_minimum": ("exclusiveMinimum", _NUMBERS),
    "exclusive_maximum": ("exclusiveMaximum", _NUMBERS),
    "multiple_of": ("multipleOf", _NUMBERS),
    "min_items": ("minItems", ("array",)),
    "max_items": ("maxItems", ("array",)),
    "unique_items": ("uniqueItems", ("array",)),
}
CONSTRAINT_KEYS = {keyword: key for key, (keyword, _) in _CONSTRAINTS.items()}
_RANGES = (("minLength", "maxLength"), ("minimum", "maximum"), ("minItems", "maxItems"))


class SchemaWriter:
    """Reports what is wrong to the document as it goes, and leaves that part out."""

    def __init__(self, document: Document, types: Properties) -> None:
        self._document, self._types = document, types
        self._written: dict[tuple[str, bool], Schema] = {}
        self._in_progress: list[str] = []
        self.definitions: Schema = {}  # the `$defs` that raw schemas brought

    def named_type(self, name: str, place: Place, is_open: bool) -> Schema:
        if name in self._in_progress:
            fix = 'describe a type that holds itself with "schema" and "$defs"'
            self._document.report(place, f'the type "{name}" contains itself', fix)
            return {}
        if (name, is_open) not in self._written:
            self._in_progress.append(name)
            self._written[name, is_open] = self._unnamed(
                self._types[name], ("types", name), is_open
            )
            self._in_progress.pop()
        return self._written[name, is_open]

    def members(self, properties: Properties, place: Place, is_open: bool) -> Schema:
        """The `properties` and `required` keywords."""
        described = {n: self.value(p, (*place, n), is_open) for n, p in properties.items()}
        required = [n for n, p in properties.items() if isinstance(p, Property) and p.required]
        return {"properties": described} | ({"required": required} if required else {})

    def _unnamed(self, spec: Property | tuple[str, ...], place: Place, is_open: bool) -> Schema:
        """A type or an array's items: neither is a property that could be missing."""
        if isinstance(spec, Property) and spec.required:
            fix = "move it to the property that must be sent"
            self._document.report((*place, "required"), '"required" does nothing here', fix)
        return self.value(spec, place, is_open)

    def value(self, spec: Property | tuple[str, ...], place: Place, is_open: bool) -> Schema:
        if isinstance(spec, tuple):
            return self._of_types(spec, place, is_open)
        if spec.allow_unplanned is not None:
            is_open = spec.allow_unplanned
        schema = self._of_types(spec.type, (*place, "type"), is_open)
        if spec.properties is not None or spec.variants:
            self._require_type(schema, ("object",), place, "properties", imply=not spec.type)
            schema = self.object(spec, schema, place, is_open)
        if spec.items is not None:
            self._require_type(schema, ("array",), place, "items", imply=not spec.type)
            schema["items"] = self._unnamed(spec.items, (*place, "items"), is_open)
        schema |= self._constraints(spec, schema, place)
        if spec.enum is not None:
            schema |= self._enum(spec.enum, schema, (*place, "enum"))
        try:
            if spec.entity:
                check_entity(spec.entity)
        except ValueError as error:
            self._document.report((*place, "entity"), *error.args)
        notes = {
            "title": spec.display_name,
            "description": spec.description,
            "x-tags": list(spec.tags),
            "x-update-method": spec.update_method,
            ENTITY: spec.entity,
            PII: spec.pii,
        }
        return self.with_raw(spec, schema, place) | {
            key: note for key, note in notes.items() if note
        }

    def object(self, spec: Fields, base: Schema, place: Place, is_open: bool) -> Schema:
        """`base` with the properties and variants of `spec` added, and closed unless `is_open`."""
        own = self.members(spec.properties or {}, (*place, "properties"), is_open)
        inherited = [name for name in base.get("required", ()) if name not in own["properties"]]
        schema = base | {"properties": base.get("properties", {}) | own["properties"]}
        for keyword in ("required", "additionalProperties", "unevaluatedProperties"):
            schema.pop(keyword, None)
        if required := [*inherited, *own.get("required", ())]:
            schema["required"] = required
        if spec.variants:
            cases = self._variants(spec.variants, schema, (*place, "variants"), is_open)
            schema["allOf"] = [*schema.get("allOf", ()), *cases]
        if not is_open:
            combined = "allOf" in schema or spec.schema is not None
            schema["unevaluatedProperties" if combined else "additionalProperties"] = False
        return schema

    def with_raw(self, spec: Fields, schema: Schema, place: Place) -> Schema:
        """`schema`, with the raw JSON Schema of `spec` holding as well."""
        if not spec.schema:
            return schema
        problems = find_problems(spec.schema)
        for problem in problems:
            self._document.report((*place, "schema", *problem.place), problem.cause, problem.fix)
        raw = dict(spec.schema)
        if problems or not self._hoist(raw, (*place, "schema")):
            return schema
        return schema | {"allOf": [*schema.get("allOf", ()), raw]} if schema else raw

    def _hoist(self, raw: Schema, place: Place) -> bool:
        """Move definitions to where references look for them: the top of the whole rule."""
        before, references = len(self._document.problems), _references(raw)
        for holder in ("$defs", "definitions"):
            for name, definition in raw.pop(holder, {}).items():
                if (
                    self.definitions.setdefault(holder, {}).setdefault(name, definition)
                    != definition
                ):
                    cause = f'"{name}" is defined differently elsewhere in the plan'
                    self._document.report((*place, holder, name), cause, "rename one of them")
        for reference in references:
            if not reference.startswith(("#/$defs/", "#/definitions/")):
                cause = f'"{reference}" would point outside this schema'
                self._document.report(place, cause, 'put its target in "$defs"')
        return len(self._document.problems) == before

    def _of_types(self, names: tuple[str, ...], place: Place, is_open: bool) -> Schema:
        plain, custom = [], []
        for name in (part.strip() or "any" for text in names for part in text.split(",")):
            if name in self._types:
                custom.append(self.named_type(name, place, is_open))
            elif name.lower() == "any":
                return {}
            elif name.lower() in TYPES:
                plain.append(name.lower())
            else:
                fix = choose_from(name, (*TYPES, "any", *self._types))
                self._document.report(place, f'unknown type "{name}"', fix)
        if (
            len(custom) == 1
            and plain == ["null"]
            and "type" in custom[0]
            and "allOf" not in custom[0]
        ):
            return _or_null(custom[0])
        options = custom + ([{"type": list(dict.fromkeys(plain))}] if plain else [])
        return {"anyOf": options} if options[1:] else dict(*options)

    def _require_type(
        self, schema: Schema, types: tuple[str, ...], place: Place, key: str, imply: bool = False
    ) -> None:
        if imply:
            schema["type"] = [types[0]]
        elif (named := types_of(schema)) and not set(named) & set(types):
            cause = f'"{key}" says nothing about a value of type {", ".join(named)}'
            self._document.report((*place, key), cause, f'remove it, or use "type: {types[0]}"')

    def _constraints(self, spec: Property, schema: Schema, place: Place) -> Schema:
        found: Schema = {}
        for key, (keyword, types) in _CONSTRAINTS.items():
            if (value := getattr(spec, key)) is not None:
                self._require_type(
                    schema, _NUMBERS if value in INTEGER_FORMATS else types, place, key
                )
                found[keyword] = value
        for problem in find_problems(found) if found else ():
            keyword = str(problem.place[0])
            cause = problem.cause.replace(f'"{keyword}"', f'"{CONSTRAINT_KEYS[keyword]}"')
            self._document.report((*place, CONSTRAINT_KEYS[keyword]), cause, problem.fix)
            del found[keyword]
        both = schema | found
        for low, high in _RANGES:
            if low in both and high in both and both[low] > both[high]:
                key = CONSTRAINT_KEYS[low]
                cause = f'"{key}" is above "{CONSTRAINT_KEYS[high]}", so nothing can pass'
                self._document.report((*place, key), cause, "swap or correct them")
        return found

    def _enum(self, values: tuple[Any, ...], schema: Schema, place: Place) -> Schema:
        if not values:
            self._document.report(place, "the list is empty", "list the values, or remove it")
            return {}
        allowed = self._values(values, schema, place)
        return {
            "enum": [*allowed, None]
            if "null" in types_of(schema) and None not in allowed
            else allowed
        }

    def _values(self, values: tuple[Any, ...], schema: Schema, place: Place) -> list[Any]:
        """`values` as the property's type has them: under `type: string`, 1.10 is text."""
        types = types_of(schema)
        result = []
        for index, value in enumerate(values):
            if types and not (isinstance(value, str) and "string" in types):
                misfit = Authority({"type": types}).violations(value)
                spellings = self._document.spellings
                spelling = spellings.get((*place, index), spellings.get(place))
                if misfit and spelling and "string" in types and value is not None:
                    value = spelling
                elif misfit:
                    cause = f"{value!r} is not of type {', '.join(types)}, so it can never match"
                    self._document.report((*place, index), cause, "correct the value or the type")
            result.append(value)
        return result

    def _variants(self, spec: Variants, base: Schema, place: Place, is_open: bool) -> list[Schema]:
        name = spec.discriminator
        if name not in base["properties"]:
            cause = f'"{name}" is not one of the properties here'
            fix = choose_from(name, base["properties"]) if base["properties"] else "declare it"
            self._document.report((*place, "discriminator"), cause, fix)
        discriminator = base["properties"].get(name, {})

        def then(properties: Properties, at: Place) -> Schema:
            return self.members(properties, (*at, "properties"), is_open)

        cases, matched = [], []
        for index, one in enumerate(spec.cases):
            at = (*place, "cases", index)
            values = self._values(one.match, discriminator, (*at, "match"))
            for value in values:
                if value not in discriminator.get("enum", values):
                    fix = choose_from(str(value), map(str, discriminator["enum"]))
                    self._document.report((*at, "match"), f'"{name}" is never {value!r}', fix)
            if values:
                matched += values
                cases.append(write_case(name, values, then(one.properties, at)))
        if not cases:
            self._document.report((*place, "cases"), "no case matches anything", "add one")
            return [{}]
        if spec.default:
            otherwise = then(spec.default.properties, (*place, "default"))
            cases.append(write_case(name, matched, otherwise, is_default=True))
        return cases


def _or_null(schema: Schema) -> Schema:
    widened = schema | {"type": list(dict.fromkeys([*types_of(schema), "null"]))}
    return widened | {"enum": [*schema["enum"], None]} if "enum" in schema else widened


def _references(value: Any) -> list[str]:
    if isinstance(value, dict):
        own = [value["$ref"]] if isinstance(value.get("$ref"), str) else []
        return own + _references(list(value.values()))
    return (
        [found for item in value for found in _references(item)] if isinstance(value, list) else []
    )
