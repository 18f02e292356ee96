"""Plans in RudderStack's JSON forms."""

import json

import pytest

from tests.harness import track

NEEDS_ID = {"properties": {"properties": {"required": ["id"]}}, "labels": {"team": "web"}}
NEEDS_TRAITS = {"required": ["traits"]}
CURRENT = {
    "events": [
        {"name": "Paid", "eventType": "track", "rules": NEEDS_ID},
        {"name": "Paid", "eventType": "track", "rules": {"required": ["never"]}},
        {"name": "", "eventType": "identify", "rules": NEEDS_TRAITS},
    ]
}
OLDER = {"rules": {"events": [{"name": "Paid", "rules": NEEDS_ID}], "identify": NEEDS_TRAITS}}


@pytest.mark.parametrize("written", [CURRENT, OLDER, json.dumps(CURRENT, indent=2)])
def test_a_plan_is_enforced_as_rudderstack_does_with_no_presets(load, written):
    plan = load(written)
    events = [track("Paid", id=1), track("Paid"), {"type": "identify"}, track("Application Opened")]

    assert [[v.type for v in plan.violations(event)] for event in events] == [
        [],
        ["Required-Missing"],
        ["Required-Missing"],
        ["Unplanned-Event"],
    ]


def test_an_older_plan_needs_no_events(load):
    plan = load({"rules": {"identify": NEEDS_TRAITS}})

    assert [v.property for v in plan.violations({"type": "identify"})] == ["traits"]


def test_the_plan_keeps_its_id_name_and_version(load):
    plan = load(CURRENT | {"id": "tp_1", "name": "Web", "version": 4}).plan

    assert (plan.id, plan.name, plan.version) == ("tp_1", "Web", 4)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"requierd": ["a"]}, 'did you mean "required"?'),
        ({"unevaluatedItems": False}, "is not one that we enforce"),
        ({"format": "phone"}, 'unknown format "phone"'),
        ({"type": "text"}, 'unknown type "text"'),
        ({"required": True}, "must be a list of property names"),
        ({"properties": {"a": "string"}}, "#/properties/a: this is not a schema"),
        ({"$ref": "#/$defs/gone"}, "is not a place in this rule"),
        ({"allOf": [{"$ref": "#"}]}, "leads back to itself"),
        ({"then": {}}, 'does nothing without "if"'),
        ({"prefixItems": [{}], "items": [{}]}, "both list positions"),
    ],
)
def test_what_would_not_be_enforced_is_refused(refusal, rules, cause):
    said = refusal({"events": [{"name": "E", "eventType": "track", "rules": rules}]})

    assert said.startswith('plan.json: event "E", #') and cause in said


def test_every_broken_entry_is_named(refusal):
    entries = [{"name": "A"}, {"eventType": "trak", "rules": {}}, {"rules": {}}]

    assert refusal({"events": entries}).splitlines()[::2] == [
        'plan.json: events > item 1: an event needs "rules"',
        'plan.json: events > item 2: unknown eventType "trak"',
        'plan.json: events > item 3: a track event needs a "name"',
    ]
