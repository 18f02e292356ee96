"""Segment's three JSON forms."""

import pytest

from gateway.validation.shortcut import section_shortcut
from tests.imports.support import read, refusal, track, verdict

KM = {"type": "object", "properties": {"km": {"type": "number"}}, "required": ["km"]}
EMPTY = {name: {"type": "object"} for name in ("context", "properties", "traits")}


def whole(fields, section="properties"):
    return {"type": "object", "properties": EMPTY | {section: fields}, "required": [section]}


def rule(schema, key="Ride Ended", kind="TRACK", version=1):
    return {"type": kind, "key": key, "version": version, "jsonSchema": schema}


def listed(*rules):
    return {"rules": list(rules)}


def flat(fields):
    return rule(fields | {"eventMetadata": {"name": "Ride Ended", "type": "TRACK"}})


LEGACY = {
    "name": "workspaces/velo/tracking-plans/rs_7",
    "display_name": "Bikes",
    "rules": {
        "events": [{"name": "Ride Ended", "version": 1, "rules": whole(KM)}],
        "global": {"type": "object", "properties": EMPTY},
        "identify_traits": [],
    },
}


@pytest.mark.parametrize(
    ("form", "plan"),
    [
        ("segment-legacy", LEGACY),
        ("segment-rules", listed(rule(whole(KM)))),
        ("segment-rules", {"data": listed(rule(whole(KM)))}),
        ("segment-rules", [rule(whole(KM))]),
        ("typewriter-flat", listed(flat(KM))),
    ],
)
def test_every_form_flags_undeclared_properties_and_has_the_shortcut(form, plan):
    imported = read(plan)

    [only] = imported.plan.rules
    assert (imported.format, imported.notes, only.version) == (form, (), 1)
    assert section_shortcut(only.schema).section == "properties"
    assert verdict(imported, track("Ride Ended", km=3)) == []
    assert verdict(imported, track("Ride Ended", km=3, bell=1)) == ["Additional-Properties"]
    assert verdict(imported, {"type": "track", "event": "Ride Ended"}) == ["Required-Missing"]


def test_the_id_comes_from_the_resource_name():
    plan = read(LEGACY).plan

    assert (plan.id, plan.name) == ("rs_7", "Bikes")


def test_a_flat_rule_may_have_properties_named_like_sections_and_its_own_definitions():
    fields = {
        "properties": {"context": {"$ref": "#/definitions/word"}, "properties": {"type": "string"}},
        "definitions": {"word": {"type": "string"}},
    }
    imported = read(listed(flat(fields)))

    assert verdict(imported, track("Ride Ended", context="a", properties="b")) == []
    assert verdict(imported, track("Ride Ended", context=1)) == ["Datatype-Mismatch"]


def test_common_rules_hold_for_every_call_and_their_properties_are_planned():
    common = {
        "properties": {
            "properties": {"properties": {"city": {"type": "string"}, "km": {"maximum": 9}}},
            "context": {"required": ["locale"]},
        }
    }
    imported = read(listed(rule(whole(KM)), rule(common, None, "COMMON")))

    assert verdict(imported, track("Ride Ended", km=3, city="Oslo")) == []
    assert verdict(imported, track("Ride Ended", km=3, city=1)) == ["Datatype-Mismatch"]
    assert verdict(imported, track("Ride Ended", km=10)) == ["Advance-Rules-Violation"]
    assert verdict(imported, track("Ride Ended", km=3) | {"context": {}}) == ["Required-Missing"]
    assert verdict(imported, {"type": "page", "properties": {"city": 1}}) == ["Datatype-Mismatch"]
    assert verdict(imported, {"type": "page", "properties": {"title": "Map"}}) == []


def test_a_property_that_only_a_condition_names_is_planned():
    then = {"properties": {"properties": {"properties": {"toll": {"type": "number"}}}}}
    common = {"if": {"required": ["userId"]}, "then": then}
    imported = read(listed(rule(whole(KM)), rule(common, None, "COMMON")))

    assert verdict(imported, track("Ride Ended", km=1, toll=2)) == []
    assert "Datatype-Mismatch" in verdict(
        imported, track("Ride Ended", km=1, toll="x") | {"userId": "u"}
    )


def test_nested_objects_stay_open_and_so_does_a_rule_that_says_so():
    nested = {"properties": {"bike": {"properties": {"id": {}}}}}
    opened = KM | {"additionalProperties": True}
    imported = read(listed(rule(whole(nested), "A"), rule(whole(opened), "B")))

    assert verdict(imported, track("A", bike={"colour": "red"})) == []
    assert verdict(imported, track("B", km=1, bell=1)) == []


def test_a_message_picks_a_version_or_gets_the_oldest():
    miles = {"properties": {"miles": {}}}
    imported = read(listed(rule(whole(miles), version=2), rule(whole(KM))))
    second = {"context": {"protocols": {"event_version": 2}}}

    assert verdict(imported, track("Ride Ended", km=1)) == []
    assert verdict(imported, track("Ride Ended", miles=1) | second) == []
    assert verdict(imported, track("Ride Ended", km=1) | second) == ["Additional-Properties"]


def test_traits_from_several_identify_rules_are_gathered():
    parts = [rule(whole({"properties": {n: {}}}, "traits"), n, "IDENTIFY") for n in ("age", "city")]
    imported = read(listed(*parts))

    assert verdict(imported, {"type": "identify", "traits": {"age": 1, "city": "x"}}) == []
    assert verdict(imported, {"type": "identify", "traits": {"x": 1}}) == ["Additional-Properties"]


def test_what_is_untidy_or_lost_is_named_and_the_rest_is_enforced():
    fields = {
        "properties": {"a": {"enum": []}, "b ": {"pattern": ""}, "id": {"id": "/properties/id"}},
        "required": ["c"],
    }
    paid = rule(whole(fields) | {"labels": {"team": ["web", "app"]}}, "Paid ")
    plan = listed(paid, rule({}, "Paid "), rule({}, "Map", "PAGE"))

    imported = read({"data": plan | {"pagination": {"next": "Mg=="}}})

    assert imported.notes == (
        "the plan: this is one page of its rules; later pages are missing",
        'event "Paid ": the name starts or ends with a space, and is kept as it is',
        'event "Paid ", property "a": an empty "enum" is left out',
        'event "Paid ", property "b ": the name starts or ends with a space, and is kept as it is',
        'event "Paid ", property "b ": an empty "pattern" is left out',
        'event "Paid ", property "c": required, but never declared',
        'the page rule "Map": left out; one rule judges all pages',
        'event "Paid ": given twice; only the first rule is kept',
        'event "Paid ", property "id": "id" is only a note, and is left out',
        'event "Paid ": "labels" are kept as tags',
    )
    assert imported.plan.rules[0].tags == ("team:web", "team:app")
    assert verdict(imported, track("Paid ", a=1, c=2, id=3)) == []


def test_every_broken_rule_is_named():
    plan = listed(rule({}, kind="TRAK"), rule(None), rule({}, ""), rule({"format": "phone"}))

    assert refusal(plan).splitlines()[::2] == [
        'upload: rules > item 1: unknown type "trak"',
        'upload: rules > item 2: a rule needs "jsonSchema"',
        "upload: rules > item 3: a track rule needs its event's name",
        'upload: event "Ride Ended", #/format: unknown format "phone"',
    ]


def test_a_huge_common_rule_is_not_copied_without_end():
    common = rule(whole({"properties": {"a": {"enum": ["x" * 1_000_000]}}}), None, "COMMON")

    assert "over 50 MB" in refusal(listed(common, *(rule({}, f"E{n}") for n in range(99))))


def test_a_name_with_an_invisible_character_is_noted():
    [note] = read(listed(rule({}, "Ride\xa0Ended"))).notes

    assert r"'Ride\xa0Ended' has an invisible character" in note
