import pytest
from msgspec.structs import replace

from gateway.plans.diff import Change, diff_plans
from tests.plan_tools.plans import from_yaml, of_rules, track, with_property


def lines(old, new):
    return [str(change) for change in diff_plans(old, new)]


def event(body):
    return from_yaml(f"events:\n  E: {body}")


@pytest.mark.parametrize(
    ("loose", "tight", "detail"),
    [
        ({"type": "number"}, {"type": "integer"}, "type changed from number to integer"),
        ({}, {"type": "string"}, "type changed from any to string"),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, 'no longer allows "b"'),
        ({}, {"const": 1}, "now limited to 1"),
        ({"minimum": 0}, {"minimum": 1}, "minimum changed from 0 to 1"),
        ({"maxLength": 9}, {"maxLength": 3}, "maximum length changed from 9 to 3"),
        ({}, {"format": "date"}, 'format set to "date"'),
        ({}, {"additionalProperties": False}, "unplanned properties are now refused"),
        ({}, {"not": {"const": 1}}, 'the "not" rule was added'),
    ],
)
def test_tightening_breaks_and_loosening_does_not(loose, tight, detail):
    loose, tight = with_property(loose), with_property(tight)
    assert diff_plans(loose, tight) == [Change("E", "p", "changed", detail, True)]
    assert [change.breaking for change in diff_plans(tight, loose)] == [False]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"type": "string"}, {"type": ["string"], "$schema": "x", "description": ""}),
        ({"type": "string", "nullable": True}, {"type": ["null", "string"]}),
        ({"enum": [1, "a"], "required": ["a", "b"]}, {"required": ["b", "a"], "enum": ["a", 1.0]}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"unevaluatedProperties": False}, {"additionalProperties": False, "required": []}),
    ],
)
def test_spelling_is_no_change(one, other):
    renamed = replace(with_property(other), id="other", name="Other", version=7)
    assert diff_plans(with_property(one), renamed) == []


def test_true_is_not_one():
    assert lines(with_property({"enum": [1]}), with_property({"enum": [True]})) == [
        "changed E, p: no longer allows 1 (breaking)",
        "changed E, p: now allows true",
    ]


def test_a_nested_change_has_its_path():
    body = "{properties: {products: {items: {properties: {sku: {required: %s}}}}}}"
    assert lines(event(body % "false"), event(body % "true")) == [
        "changed E, products[].sku: now required (breaking)"
    ]


@pytest.mark.parametrize("is_open", [True, False])
def test_whether_a_property_breaks_depends_on_what_is_unplanned(is_open):
    without = event(f"{{allow_unplanned: {is_open}}}")
    having = event(f"{{allow_unplanned: {is_open}, properties: {{a: string}}}}")
    [added], [removed] = diff_plans(without, having), diff_plans(having, without)
    assert (added.kind, added.property, added.breaking) == ("added", "a", is_open)
    assert (removed.kind, removed.property, removed.breaking) == ("removed", "a", not is_open)


def test_a_first_required_property_and_an_opened_event_are_one_change_each():
    assert lines(event("{}"), event("{properties: {a: {type: string, required: true}}}")) == [
        "added E, a: required, string (breaking)"
    ]
    assert lines(from_yaml("page: {}"), from_yaml("page: {allow_unplanned: true}")) == [
        "changed (page): unplanned properties are now allowed"
    ]


def test_a_change_in_a_variant_says_when_it_applies():
    body = "{properties: {m: string}, variants: {discriminator: m, cases: [%s]}}"
    old = event(body % "{match: card, properties: {a: string}}")
    new = event(body % "{match: card, properties: {b: string}}")
    assert lines(old, new) == [
        'removed E, a: now unplanned (when m is "card") (breaking)',
        'added E, b: optional, string (when m is "card")',
    ]


def test_a_definition_that_holds_itself_is_reported_where_it_is_used():
    def plan(kind):
        link = {"$ref": "#/$defs/node"}
        node = {"properties": {"id": {"type": kind}, "next": link}}
        return of_rules(track({"properties": {"head": link}}, definitions={"node": node}))

    changes = diff_plans(plan("string"), plan("number"))
    assert (changes[0].property, changes[0].breaking) == ("head.id", True)


def test_definitions_that_unfold_without_bound_get_the_catch_all():
    def plan(kind):
        levels = {
            str(n): {"properties": {side: {"$ref": f"#/$defs/{n + 1}"} for side in "ab"}}
            for n in range(40)
        }
        return of_rules(track({"$ref": "#/$defs/0"}, definitions=levels | {"40": {"type": kind}}))

    assert lines(plan("string"), plan("number")) == [
        "changed E: its rules are too intricate to compare (breaking)"
    ]


def test_events_calls_and_exemptions():
    old = from_yaml("exempt_events: [X, Y]\nevents: {A: {}}\ngroup: {}")
    new = from_yaml("exempt_events: [X, Z]\nevents: {B: {}, X: {}}\npage: {}")
    assert lines(old, new) == [
        "removed A: now unplanned (breaking)",
        "removed (group): no longer checked",
        "added B: now planned",
        "added X: now checked; any call passed before (breaking)",
        "added (page): now checked; any call passed before (breaking)",
        "changed Y: no longer exempt from planning (breaking)",
        "changed Z: now exempt from planning",
    ]


def test_another_section_breaks():
    old, new = from_yaml("group: {}"), from_yaml("group: {section: context.traits}")
    assert lines(old, new) == [
        "changed (group): judges context.traits instead of traits (breaking)"
    ]


def test_notes_are_changes_that_do_not_break():
    new = event("{category: Cart, tags: [a], properties: {p: {update_method: user_add}}}")
    assert lines(event("{properties: {p: any}}"), new) == [
        'changed E, p: update method set to "user_add"',
        'changed E: tags set to ["a"]',
        'changed E: category set to "Cart"',
    ]


def test_a_new_event_version_breaks_only_if_it_is_stricter():
    first = track({"required": ["a"]}, version=1)
    looser, stricter = track({}, version=2), track({"required": ["a", "b"]}, version=2)
    assert lines(of_rules(first), of_rules(first, looser)) == ["added E: event version 2"]
    assert diff_plans(of_rules(first), of_rules(first, stricter))[0].breaking
