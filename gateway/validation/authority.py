"""The validator whose word is final: a rule lowered for fastjsonschema, and compiled.

Each schema becomes an `allOf` of single keywords in RudderStack's order, each tied to the
reporter that words its violation. The rule has passed `dialect.find_problems`.
"""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from gateway.events import codec
from gateway.validation import checks, formats
from gateway.validation.codegen import EACH_ITEM, EACH_KEY, Check, Matcher, generate
from gateway.validation.dialect import is_number, resolve, types_of
from gateway.validation.model import Schema
from gateway.validation.patterns import SECONDS_PER_EVENT, Budget, compile_pattern
from gateway.validation.variants import VARIANT
from gateway.validation.violations import ADVANCED, OTHER, WRONG_TYPE, Path, Violation, escape

_GENERAL = ("$ref", "const", "enum", "not", "anyOf", "oneOf", "allOf", "if")
_BY_TYPE = {
    "number": ("maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"),
    "string": ("maxLength", "minLength", "pattern", "format"),
    "array": ("maxItems", "minItems", "additionalItems", "items", "contains", "uniqueItems"),
    "object": (
        *("maxProperties", "minProperties", "required", "propertyNames", "additionalProperties"),
        *("dependencies", "properties", "patternProperties", "dependentRequired"),
        *("dependentSchemas", "unevaluatedProperties"),
    ),
}
_SPECIFIC = tuple(keyword for group in _BY_TYPE.values() for keyword in group)
_WORDING = {
    "const": (OTHER, "must be equal to constant"),
    "enum": (ADVANCED, "must be equal to one of the allowed values"),
    "maximum": (ADVANCED, "must be <= {}"),
    "minimum": (ADVANCED, "must be >= {}"),
    "exclusiveMaximum": (ADVANCED, "must be < {}"),
    "exclusiveMinimum": (ADVANCED, "must be > {}"),
    "multipleOf": (ADVANCED, "must be multiple of {}"),
    "maxLength": (ADVANCED, "must NOT have more than {} characters"),
    "minLength": (ADVANCED, "must NOT have fewer than {} characters"),
    "maxItems": (ADVANCED, "must NOT have more than {} items"),
    "minItems": (ADVANCED, "must NOT have fewer than {} items"),
    "maxProperties": (OTHER, "must NOT have more than {} properties"),
    "minProperties": (OTHER, "must NOT have fewer than {} properties"),
}
_LATE = "(matching ran out of time)"
_LEVELS_PER_FUNCTION = 8  # CPython compiles at most 20 nested loops

_Test = Callable[[Any, Path], bool]


class Authority:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._budget = Budget()
        self._memory: checks.Memory = {}
        self._checks: list[Check] = []
        self._matchers: dict[str, Matcher] = {}
        self._functions: dict[tuple[int, str], Check] = {}
        self._names = count()
        self._level = 0
        self._validate = self._compile(root, "#")

    def violations(self, event: Any) -> list[Violation]:
        budget = self._budget
        budget.seconds, budget.undecided = SECONDS_PER_EVENT, None
        found: list[Violation] = []
        try:
            self._validate(event, (), found)
        finally:
            self._memory.clear()
        # Under `not`, `if` or `patternProperties`, a search that was cut short looks like a pass.
        if budget.undecided and not any(v.message.endswith(_LATE) for v in found):
            message = f'must be checked against pattern "{budget.undecided}" {_LATE}'
            found.append(Violation(ADVANCED, message, (), "#"))
        return found

    def _compile(self, schema: Any, where: str) -> Check:
        return generate(self._lower(schema, where), self._checks, self._matchers)

    def _function(self, schema: Any, where: str) -> Check:
        """A subschema as a check of its own, compiled when first used: it may refer to itself."""
        compiled: list[Check] = []

        def check(value: Any, path: Path, found: list[Violation]) -> None:
            if not compiled:
                compiled.append(self._compile(schema, where))
            compiled[0](value, path, found)

        return self._functions.setdefault((id(schema), where), check)

    def _index(self, check: Check) -> int:
        self._checks.append(check)
        return len(self._checks) - 1

    def _call(self, check: Check) -> Schema:
        return {"call": self._index(check)}

    def _leaf(self, keyword: str, value: Any, reporter: Check) -> Schema:
        return {keyword: value, "report": self._index(reporter)}

    def _matcher(self, search: Callable[[str], object]) -> str:
        name = f"p{next(self._names)}"
        self._matchers[name] = SimpleNamespace(search=search)
        return name

    def _searcher(self, pattern: str) -> Callable[[str], object]:
        compiled = compile_pattern(pattern)
        return compiled.always_quick or partial(compiled.search, budget=self._budget)

    def _lower(self, schema: Any, where: str, at: Any = None) -> Schema:
        steps: list[Schema] = []
        if schema is False:
            fail = checks.report(OTHER, "boolean schema is false", f"{where}/false schema")
            steps.append(self._call(fail))
        elif self._level == _LEVELS_PER_FUNCTION:
            steps.append(self._call(self._function(schema, where)))
        elif schema is not True:
            self._level += 1
            try:
                for keyword in _ordered_keywords(schema):
                    steps += self._keyword(keyword, schema, where)
            finally:
                self._level -= 1
        return {"allOf": steps, "at": at}

    def _keyword(self, keyword: str, schema: Schema, parent: str) -> Iterator[Schema]:
        value, where = schema.get(keyword), _below(parent, keyword)
        if keyword in _WORDING:
            yield from self._simple(keyword, schema, where)
        elif keyword == "type":
            named = ",".join(types_of({"type": value}))
            reporter = checks.report(WRONG_TYPE, f"must be {named}", where)
            yield self._leaf("type", types_of(schema), reporter)
        elif keyword in _GENERAL:
            yield from self._combination(keyword, schema, parent)
        elif keyword in _BY_TYPE["string"]:
            yield self._text(keyword, schema[keyword], where)
        elif keyword in _BY_TYPE["array"]:
            yield from self._array(keyword, schema, parent)
        else:
            yield from self._object(keyword, schema, parent)

    def _simple(self, keyword: str, schema: Schema, where: str) -> Iterator[Schema]:
        value = schema[keyword]
        if keyword.startswith("exclusive") and isinstance(value, bool):
            return  # draft-04: it changes the meaning of the bound beside it
        if schema.get(exclusive := f"exclusive{keyword.title()}") is True:
            keyword = exclusive
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
            value = int(value)
        kind, message = _WORDING[keyword]
        if is_number(value):
            message = message.format(_javascript_number(value))
        yield self._leaf(keyword, value, checks.report(kind, message, where))

    def _text(self, keyword: str, value: str, where: str) -> Schema:
        message = f'must match {keyword} "{value}"'
        fail = checks.report(ADVANCED, message, where)
        if keyword == "pattern":
            late = checks.report(ADVANCED, f"{message} {_LATE}", where)
            search, budget = compile_pattern(value).search, self._budget

            def reporter(text: Any, path: Path, found: list[Violation]) -> None:
                timed_out = budget.seconds <= 0 and search(text, budget) is None
                (late if timed_out else fail)(text, path, found)

            return self._leaf("pattern", self._matcher(self._searcher(value)), reporter)
        if value not in formats.INTEGER_FORMATS:
            return self._leaf("pattern", self._matcher(formats.text_check(value)), fail)

        def check(number: Any, path: Path, found: list[Violation]) -> None:
            if is_number(number) and not formats.fits_integer(value, number):
                fail(number, path, found)

        return self._call(check)

    def _branches(self, keyword: str, schema: Schema, parent: str) -> list[Check]:
        listed = enumerate(schema.get(keyword, ()))
        return [self._function(branch, _below(parent, keyword, i)) for i, branch in listed]

    def _part(self, keyword: str, schema: Schema, parent: str) -> Check:
        return self._function(schema[keyword], _below(parent, keyword))

    def _target(self, reference: str) -> tuple[Any, str]:
        target = resolve(self._root, reference)[1]
        # RudderStack's schema paths start again inside a target that has references itself.
        return target, "#" if b'"$ref"' in codec.encode(target) else reference

    def _combination(self, keyword: str, schema: Schema, parent: str) -> Iterator[Schema]:
        where = _below(parent, keyword)
        if keyword == "$ref":
            target, start = self._target(schema[keyword])
            check = self._function(target, start)
            yield self._call(checks.remembered(check, self._memory) if start == "#" else check)
        elif keyword == "allOf":
            yield from (self._lower(s, _below(where, i)) for i, s in enumerate(schema[keyword]))
        elif keyword == "anyOf":
            fail = checks.report(OTHER, "must match a schema in anyOf", where)
            yield self._call(checks.any_of(self._branches(keyword, schema, parent), fail))
        elif keyword == "oneOf":
            fail = checks.report(OTHER, "must match exactly one schema in oneOf", where)
            yield self._call(checks.one_of(self._branches(keyword, schema, parent), fail))
        elif keyword == "not":
            fail = checks.report(OTHER, "must NOT be valid", where)
            yield self._call(checks.negation(self._part(keyword, schema, parent), fail))
        else:
            branches = {n: self._part(n, schema, parent) for n in ("then", "else") if n in schema}
            summary = None if schema.get(VARIANT) else where
            yield self._call(
                checks.conditional(self._part("if", schema, parent), branches, summary)
            )

    def _array(self, keyword: str, schema: Schema, parent: str) -> Iterator[Schema]:
        where = _below(parent, keyword)
        # Positional schemas and the one for the rest, under draft-07's names or 2020-12's.
        leading, rest = (
            ("prefixItems", "items") if "prefixItems" in schema else ("items", "additionalItems")
        )
        positions = schema.get(leading)
        if keyword == "contains":
            fail = checks.report(OTHER, "must contain at least 1 valid item(s)", where)
            yield self._call(checks.contains(self._part(keyword, schema, parent), fail))
        elif keyword == "uniqueItems":
            types = set(types_of(positions)) if isinstance(positions, dict) else set()
            if schema[keyword]:
                scalar = types.isdisjoint(("array", "object"))
                yield self._call(checks.unique_items(types if scalar else set(), where))
        elif not isinstance(positions, list):
            if keyword == "items":
                yield {"items": self._lower(positions, where, EACH_ITEM)}
        elif keyword == "items":
            if schema.get(rest) is False:
                message = f"must NOT have more than {len(positions)} items"
                fail = checks.report(OTHER, message, _below(parent, rest))
                yield self._leaf("maxItems", len(positions), fail)
            yield {
                "items": [
                    self._lower(s, _below(parent, leading, i), i) for i, s in enumerate(positions)
                ],
                "additionalItems": self._lower(
                    schema.get(rest) or True, _below(parent, rest), EACH_ITEM
                ),
            }

    def _object(self, keyword: str, schema: Schema, parent: str) -> Iterator[Schema]:
        value, where = schema[keyword], _below(parent, keyword)
        if keyword == "required":
            if names := list(dict.fromkeys(value)):
                yield self._leaf("required", names, checks.report_missing(names, where))
        elif keyword == "propertyNames":
            yield self._call(checks.property_names(self._part(keyword, schema, parent), where))
        elif keyword == "properties":
            yield {keyword: {n: self._lower(s, _below(where, n), n) for n, s in value.items()}}
        elif keyword == "patternProperties":
            for pattern, inner in value.items():
                lowered = self._lower(inner, _below(where, pattern), EACH_KEY)
                yield {keyword: {self._matcher(self._searcher(pattern)): lowered}}
        elif keyword.startswith("depend"):
            for name, needs in value.items():
                if isinstance(needs, list):
                    yield self._call(checks.dependent_names(name, needs, where))
                else:
                    yield {"dependencies": {name: self._lower(needs, _below(where, name))}}
        elif value is not True:
            word = keyword.removesuffix("Properties")
            extras = (
                self._undeclared(schema)
                if word == "additional"
                else self._unevaluated(schema, parent)
            )
            if value is False:
                declared = frozenset(schema.get("properties", ()))
                yield self._call(checks.no_extras(declared, extras, word, where))
            else:
                yield self._call(checks.each_extra(extras, self._function(value, where)))

    def _undeclared(self, schema: Schema) -> checks.Extras:
        names = frozenset(schema.get("properties", ()))
        searches = [self._searcher(pattern) for pattern in schema.get("patternProperties", ())]

        def extras(value: dict[str, Any], _: Path) -> list[str]:
            if names.issuperset(value):
                return []
            return [k for k in value if k not in names and not any(s(k) for s in searches)]

        return extras

    def _unevaluated(self, schema: Any, where: str, inner: bool = False) -> checks.Extras:
        """Finds the keys that neither `schema` nor a subschema that applies has a word about."""
        if not isinstance(schema, dict):
            return lambda value, _: list(value)
        if "additionalProperties" in schema or (inner and "unevaluatedProperties" in schema):
            return lambda *_: []
        own = self._undeclared(schema)
        parts = [
            (applies, self._unevaluated(part, at, inner=True))
            for applies, part, at in self._applying(schema, where)
        ]

        def extras(value: dict[str, Any], path: Path) -> list[str]:
            left = own(value, path)
            for applies, others in parts:
                if left and applies(value, path):
                    unknown = set(others(value, path))
                    left = [key for key in left if key in unknown]
            return left

        return extras

    def _applying(self, schema: Schema, where: str) -> Iterator[tuple[_Test, Any, str]]:
        """Each subschema for the same object, with the test of whether its properties count."""

        def valid(part: Any, at: str) -> _Test:
            return partial(checks.passes, self._function(part, at))

        def always(*_: Any) -> bool:
            return True

        if "$ref" in schema:
            yield always, *self._target(schema["$ref"])
        for keyword in ("allOf", "anyOf", "oneOf"):
            for index, part in enumerate(schema.get(keyword, ())):
                at = _below(where, keyword, index)
                yield always if keyword == "allOf" else valid(part, at), part, at
        for keyword in ("dependencies", "dependentSchemas"):
            for name, part in schema.get(keyword, {}).items():
                yield _has(name), part, _below(where, keyword, name)
        if "if" in schema:
            holds = valid(schema["if"], _below(where, "if"))
            yield holds, schema["if"], _below(where, "if")
            for name in ("then", "else"):
                if name in schema:
                    at = _below(where, name)
                    sound = always if schema.get(VARIANT) else valid(schema[name], at)
                    yield _taken(holds, name == "then", sound), schema[name], at


def _has(name: str) -> _Test:
    return lambda value, _: name in value


def _taken(holds: _Test, when: bool, sound: _Test) -> _Test:
    return lambda value, path: holds(value, path) == when and sound(value, path)


def _ordered_keywords(schema: Schema) -> list[str]:
    present = {*schema, "items"} if "prefixItems" in schema else schema
    types = types_of(schema)
    # RudderStack checks a lone type with that type's keywords, if there are any.
    late = len(types) == 1 and any(keyword in present for keyword in _BY_TYPE.get(types[0], ()))
    order = (*_GENERAL, "type", *_SPECIFIC) if late else ("type", *_GENERAL, *_SPECIFIC)
    return [keyword for keyword in order if keyword in present]


def _below(where: str, *steps: str | int) -> str:
    return where + "".join("/" + quote(escape(step), safe="!*'()") for step in steps)


def _javascript_number(number: float) -> str:
    if number == 0 or 1e-6 <= abs(number) < 1e21:
        return format(Decimal(repr(number)), "f").removesuffix(".0")
    return format(Decimal(repr(number)).normalize(), "e")
