"""The Rudder CLI's project, here with both versions of its format mixed."""

import pytest

from gateway.plans.load import import_plan
from tests.imports.support import read, refusal, track, verdict, zipped


def file(kind, spec, version="v1"):
    return f"version: rudder/{version}\nkind: {kind}\nmetadata: {{name: velo}}\nspec:\n{spec}"


CATALOG = {
    "events.yaml": file(
        "events",
        """
  events:
    - {id: ended, name: Ride Ended, event_type: track, category: "#category:rides"}
    - {id: who, event_type: identify}""",
    ),
    "categories.yml": file("categories", "  categories: [{id: rides, name: Rides}]", "0.1"),
    "catalog/old.yaml": file(
        "properties",
        """
  properties:
    - {id: by, name: paid_by, type: "string, null", propConfig: {minLength: 2}}
    - {id: stops, name: stops, type: array, propConfig: {itemTypes: ["#/custom-types/velo/dock"]}}
    - {id: bike, name: bike, type: object}""",
        "v0.1",
    ),
    "catalog/new.yaml": file(
        "properties",
        """
  properties:
    - {id: km, name: km, types: [number, "null"], config: {exclusive_minimum: 0}}
    - {id: code, name: code, type: "#custom-type:code"}
    - {id: parts, name: parts, type: array, item_type: object}
    - {id: due, name: due, type: string, config: {format: date}}""",
    ),
    "types.yaml": file(
        "custom-types",
        """
  types:
    - {id: code, name: Short Code, type: string, config: {pattern: "^[A-Z]+$"}}
    - id: dock
      name: Dock
      type: object
      properties: [{property: "#property:code", required: true}]""",
    ),
}
NEW = file(
    "tracking-plan",
    """
  id: bikes
  display_name: Bikes
  rules:
    - type: event_rule
      id: r1
      event: "#event:ended"
      properties:
        - {property: "#property:km", required: true}
        - {property: "#property:by"}
        - {property: "#property:stops"}
        - {property: "#property:parts", properties: [{property: "#property:code"}]}
        - property: "#property:bike"
          additional_properties: false
          properties: [{property: "#property:code"}]
      variants:
        - type: discriminator
          discriminator: "#property:by"
          cases: [{match: [card], properties: [{property: "#property:code", required: true}]}]
          default: {properties: [{property: "#property:due"}]}
    - {id: r2, event: "#event:who", identity_section: context.traits, additional_properties: true,
       properties: [{property: "#property:km"}]}""",
)
OLD = file(
    "tp",
    """
  id: bikes
  display_name: Bikes
  rules:
    - type: event_rule
      id: r1
      event: {$ref: "#/events/velo/ended"}
      properties:
        - {$ref: "#/properties/velo/km", required: true}
        - {$ref: "#/properties/velo/by"}
        - {$ref: "#/properties/velo/stops"}
        - {$ref: "#/properties/velo/parts", properties: [{$ref: "#/properties/velo/code"}]}
        - $ref: "#/properties/velo/bike"
          additionalProperties: false
          properties: [{$ref: "#/properties/velo/code"}]
      variants:
        - type: discriminator
          discriminator: "#/properties/velo/by"
          cases: [{match: [card], properties: [{$ref: "#/properties/velo/code", required: true}]}]
          default: [{$ref: "#/properties/velo/due"}]
    - id: r2
      event: {$ref: "#/events/velo/who", allow_unplanned: true, identity_section: context.traits}
      properties: [{$ref: "#/properties/velo/km"}]""",
    "0.1",
)
FILES = CATALOG | {"plan.yaml": NEW}


def changed(name, old, new):
    assert old in FILES[name]
    return zipped(FILES | {name: FILES[name].replace(old, new)})


def test_both_versions_give_the_same_plan_from_a_zip_or_a_folder(tmp_path):
    others = {"compose.yaml": "services: [", ".git/plan.yaml": NEW, "plan.yaml": OLD}
    for name, text in (CATALOG | others).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    imported = read(zipped(FILES))

    assert imported == import_plan(tmp_path)
    assert (imported.format, imported.notes) == ("rudder-yaml", ())
    plan = imported.plan
    assert (plan.id, plan.name, plan.rules[0].category) == ("bikes", "Bikes", "Rides")


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({"km": None, "paid_by": None}, []),
        ({"km": 0}, ["Advance-Rules-Violation"]),
        ({"bell": 1}, ["Additional-Properties"]),
        ({"stops": [{"code": "AB", "extra": 1}]}, []),
        ({"stops": [{"code": "ab"}, {}]}, ["Advance-Rules-Violation", "Required-Missing"]),
        ({"parts": [{"code": 1}]}, ["Datatype-Mismatch"]),
        ({"bike": {"colour": "red"}}, ["Additional-Properties"]),
        ({"paid_by": "card", "code": "A"}, []),
        ({"paid_by": "card"}, ["Required-Missing"]),
        ({"paid_by": "cash", "due": "2025-01-02"}, []),
        ({"paid_by": "cash", "code": "A"}, ["Additional-Properties"]),
        ({"due": "2025-01-02"}, ["Additional-Properties"]),
    ],
)
def test_types_nesting_and_variants_are_enforced(properties, expected):
    assert verdict(read(zipped(FILES)), track("Ride Ended", **{"km": 1} | properties)) == expected


def test_the_identity_section_says_what_is_judged():
    message = {"type": "identify", "context": {"traits": {"km": "far", "other": 1}}}

    assert verdict(read(zipped(FILES)), message) == ["Datatype-Mismatch"]


def test_a_constraint_with_a_variable_is_left_out_with_a_note():
    imported = read(changed("catalog/new.yaml", "minimum: 0", "minimum: {{ .LEAST }}"))

    assert imported.notes == (
        'upload/catalog/new.yaml:7, "km": {{ .LEAST }} has no value here,'
        ' so "exclusive_minimum" is left out',
    )
    assert verdict(imported, track("Ride Ended", km=-1)) == []


def test_sources_unknown_keys_and_unused_entries_are_noted():
    extra = {
        "source.yaml": file("event-stream-source", "  governance: {}"),
        "spare.yaml": file("properties", "  properties: [{id: s, name: spare, owner: Ada}]"),
    }

    assert read(zipped(FILES | extra)).notes == (
        "upload/source.yaml: source settings are never imported",
        'upload/spare.yaml:5, "spare": the key "owner" is left out',
        'the catalog: left out, as this plan does not use them: property "spare"',
    )


def test_one_of_several_plans_must_be_picked():
    project = zipped(FILES | {"other.yaml": NEW.replace("ikes", "oats")})

    assert "pick one with --sheet: boats, bikes" in refusal(project)
    assert read(project, "Boats").plan.id == "boats"


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("plan.yaml", "#event:ended", "#event:gone", "plan.yaml:11: spec > rules > item 1 > event"),
        ("plan.yaml", "id: r1", "includes: {}", '"includes" is refused'),
        ("plan.yaml", "rudder/v1", "rudder/v9", 'unknown value "rudder/v9"'),
        ("types.yaml", "^[A-Z]+$", "(", "types.yaml:7: spec > types > item 1 > config > pattern"),
        ("types.yaml", "type: string", 'type: "#custom-type:code"', "leads back to itself"),
        ("catalog/new.yaml", "id: due", "id: by", 'has the id "by" too'),
        ("events.yaml", "  events:", "\tevents:", "events.yaml:6: not valid YAML"),
    ],
)
def test_a_broken_project_names_file_and_line(name, old, new, words):
    assert words in refusal(changed(name, old, new))


def test_a_plan_file_alone_asks_for_the_whole_project():
    assert "import the whole project" in refusal(NEW)
