import pytest

from gateway.plans.lint import lint_plan
from gateway.plans.templates import TEMPLATES, load_template
from tests.plan_tools.plans import of_rules, track, with_property


def found(plan):
    return [(f.event, f.property, f.rule) for f in lint_plan(plan)]


@pytest.mark.parametrize(
    ("schema", "path", "rule"),
    [
        ({"properties": {"a ": {}}}, "p.a ", "stray-space"),
        ({"items": {"properties": {"a\u00a0b": {}}}}, "p[].a\u00a0b", "stray-space"),
        ({"properties": {"": {}}}, "p.", "empty-name"),
        ({"required": ["a"]}, "p.a", "required-undeclared"),
        ({"enum": []}, "p", "empty-enum"),
        ({"pattern": ""}, "p", "empty-pattern"),
        ({"type": "string", "enum": ["a", 1]}, "p", "enum-type"),
        *(({"pattern": p}, "p", "unanchored-list") for p in ("a|b", "^a|b$", "(a|b)", "^(a|b)")),
        ({"exclusiveMinimum": 1, "maximum": 1}, "p", "empty-range"),
        ({"type": "string", "minimum": 1}, "p", "idle-keyword"),
        (
            {
                "properties": {"m": {"enum": ["a"]}},
                "if": {"properties": {"m": {"const": "b"}}, "required": ["m"]},
            },
            "p.m",
            "dead-variant",
        ),
    ],
)
def test_a_rule_that_cannot_work_is_found(schema, path, rule):
    assert found(with_property(schema)) == [("E", path, rule)]


@pytest.mark.parametrize(
    "schema",
    [
        *({"pattern": p} for p in ("^(a|b)$", "^(?:a|b)$", "^a$|^b$", r"a\|b", "[a|b]")),
        {"type": "number", "enum": [1, 1.5]},
        {"properties": {"a": {}}, "anyOf": [{"required": ["a"]}]},
        {"patternProperties": {"^a": {}}, "required": ["ab"]},
    ],
)
def test_a_sound_rule_is_left_alone(schema):
    assert found(with_property(schema)) == []


def test_the_rarer_twin_is_named_with_the_usual_one():
    spellings = {"Site Made": "site id", "site_made": "siteId", "Other": "siteId"}
    plan = of_rules(*(track({"properties": {p: {}}}, name) for name, p in spellings.items()))
    assert found(plan) == [("site_made", "", "near-twin"), ("Site Made", "site id", "near-twin")]
    assert '"siteId"' in lint_plan(plan)[1].message


def test_event_names_are_checked():
    plan = of_rules(track({}, "A "), track({}, "B"), track({}, "B"), track({}, "B", version=2))
    assert found(plan) == [("A ", "", "stray-space"), ("B", "", "duplicate-event")]


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates_are_clean(name):
    plan = load_template(name)
    assert len(plan.rules) > 10
    assert found(plan) == []


def test_an_unknown_template_suggests_the_nearest():
    with pytest.raises(ValueError, match='did you mean "saas"'):
        load_template("sass")
