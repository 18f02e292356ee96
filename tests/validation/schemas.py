"""Generated schemas, and values that come close to satisfying them."""

from hypothesis import strategies as st

from gateway.validation.dialect import TYPES

ODD_NAMES = ["a.b", 'q"', "it's", "{x}", "{", "\\", "\n", "", "$id", "$ref", "~/", "é", "0", "at"]
NUMBERS = [0, 1, -1, 2, 3, 1.0, 0.5, 2.5, 2**53 + 1, 2**64, -(2**63) - 1]
TEXTS = ["", "a", "b", "ab", "abc", "é😀", "a\n", "1", "{x}", "'\"\\", "2025-01-02"]

names = st.sampled_from(["a", "b", "c"] * 4 + ODD_NAMES)
scalars = st.sampled_from([None, True, False, *NUMBERS, *TEXTS])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)
_counts = st.integers(0, 3)
_name_lists = st.lists(names, max_size=2, unique=True)
_patterns = st.sampled_from(["^a", "b", "[0-9]+", "^(a|b)+c"])
_PLAIN = {
    "type": st.sampled_from(TYPES) | st.lists(st.sampled_from(TYPES), min_size=1, unique=True),
    "enum": st.lists(values, min_size=1, max_size=4),
    "const": values,
    "pattern": _patterns,
    "required": _name_lists,
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _counts),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), st.sampled_from(NUMBERS)
    ),
}


@st.composite
def _some_of(draw, keywords, most):
    chosen = draw(st.lists(st.sampled_from(sorted(keywords)), max_size=most, unique=True))
    return {keyword: draw(keywords[keyword]) for keyword in chosen}


def _maps(inner, keys=names):
    return st.dictionaries(keys, inner, min_size=1, max_size=3)


def any_schemas(depth=3):
    """Every keyword that we enforce and that means the same to other validators."""
    if not depth:
        return st.booleans() | _some_of(_PLAIN, 2)
    inner = st.one_of(any_schemas(0), any_schemas(depth - 1))
    several = st.lists(inner, min_size=1, max_size=3)
    keywords = _PLAIN | {
        **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), several),
        **dict.fromkeys(("not", "items", "contains", "propertyNames"), inner),
        **dict.fromkeys(("additionalProperties", "unevaluatedProperties"), inner),
        **dict.fromkeys(("properties", "dependentSchemas"), _maps(inner)),
        **dict.fromkeys(("minProperties", "maxProperties"), _counts),
        "patternProperties": _maps(inner, _patterns),
        "dependentRequired": _maps(_name_lists),
        "uniqueItems": st.booleans(),
        "multipleOf": st.sampled_from([1, 2, 3]),
    }
    branches = st.fixed_dictionaries({"if": inner}, optional={"then": inner, "else": inner})
    members = st.fixed_dictionaries({"properties": _maps(inner)})
    return st.builds(dict.__or__, _some_of(keywords, 4), st.just({}) | members | branches)


def plan_schemas(depth=2):
    """Objects as plans describe them, which the shortcuts can mostly express."""
    leaves = st.builds(
        dict.__or__,
        st.fixed_dictionaries({}, optional={"type": _PLAIN["type"], "nullable": st.just(True)}),
        _some_of(_PLAIN | {"format": st.sampled_from(["date", "int32"])}, 2),
    )
    inner = leaves | plan_schemas(depth - 1) if depth else leaves
    inner |= st.fixed_dictionaries({"type": st.just("array"), "items": inner})
    closing = st.sampled_from(
        [{}, {"additionalProperties": False}, {"unevaluatedProperties": False}]
    )
    members = st.fixed_dictionaries(
        {"properties": _maps(inner)}, optional={"required": _name_lists}
    )

    def case(tags, negated, then):
        test = {"not": {"enum": tags}} if negated else {"enum": tags}
        return {"if": {"properties": {"kind": test}, "required": ["kind"]}, "then": then}

    def combine(base, closed, cases):
        schema = {"type": "object"} | base | closed
        if cases:
            kind = {"kind": {"type": "string", "enum": ["a", "b", "ab"]}}
            schema |= {"properties": base["properties"] | kind, "allOf": cases}
        return schema

    tags = st.lists(st.sampled_from(["a", "b"]), min_size=1, unique=True)
    cases = st.lists(st.builds(case, tags, st.booleans(), members), max_size=2)
    return st.builds(combine, members, closing, st.just([]) | cases)


def near(schema, random):
    """A value with the shape that `schema` describes, and the odd mistake."""
    if not isinstance(schema, dict) or random.random() < 0.08:
        return random.choice([None, True, [], {}, [1, 1.0], {"a": 1}, *NUMBERS, *TEXTS])
    if "enum" in schema or "const" in schema:
        return random.choice(schema.get("enum", [schema.get("const")]))
    types = schema.get("type") or ("object" if "properties" in schema else TYPES)
    kind = types if isinstance(types, str) else random.choice(types)
    if kind == "array":
        return [near(schema.get("items"), random) for _ in range(random.randrange(4))]
    if kind == "object":
        parts = [schema, *schema.get("allOf", ()), *schema.get("anyOf", ())]
        parts += [part.get("then") for part in parts if isinstance(part, dict)]
        value = {"c": 1} if random.random() < 0.1 else {}
        for part in parts:
            if isinstance(part, dict) and (part is schema or random.random() < 0.6):
                members = dict.fromkeys(part.get("required", ())) | part.get("properties", {})
                value |= {k: near(s, random) for k, s in members.items() if random.random() < 0.8}
        return value
    pools = {"string": TEXTS, "boolean": [True, False], "null": [None]}
    return random.choice(pools.get(kind, NUMBERS))
