import json

import pytest

from gateway.plans.diff import diff_plans
from gateway.plans.export import export_plan
from gateway.plans.load import read_plan
from gateway.plans.templates import TEMPLATES, load_template
from gateway.validation.validator import Validator
from tests.plan_tools.plans import from_yaml, of_rules, track, with_property

WRITTEN = """\
name: Bikes
version: 3
exempt_events: [Ping]

events:
  Ride Ended:
    category: Rides
    version: 2
    properties:
      km: {type: number, required: true, minimum: 0}
      code: {type: string, enum: ["1e3", "NO", "007"]}
      extras: {schema: {minProperties: 1}}
    other_versions:
    - version: 1
      properties:
        miles: number

  Ride Paid:
    properties:
      method: string
    variants:
      discriminator: method
      cases:
      - match: [card]
        properties:
          network: string
    message: {required: [userId]}

identify:
  properties:
    rides: {type: integer, update_method: user_add}
"""


def test_yaml_comes_out_as_a_person_wrote_it():
    data, notes = export_plan(from_yaml(WRITTEN), "yaml")
    assert (data.decode(), notes) == (WRITTEN, [])


def test_event_versions_messages_and_exemptions_are_enforced():
    plan = Validator(from_yaml(WRITTEN))

    def faults(event, **rest):
        return [v.property for v in plan.violations({"type": "track", "event": event} | rest)]

    second = {"protocols": {"event_version": 2}}
    assert faults("Ride Ended", properties={"miles": 1}) == []
    assert faults("Ride Ended", properties={"miles": 1}, context=second) == ["km", "miles"]
    assert faults("Ride Paid", properties={"other": 1}) == ["userId", "other"]
    assert faults("Ping") == []


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("{other_versions: [{}]}", "version 0 is given twice"),
        ("{message: {typo: 1}}", '"typo" is not one that we enforce'),
        ("{message_without_traits: {}}", "only for identify"),
    ],
)
def test_misuse_of_versions_and_messages_is_refused(event, cause):
    with pytest.raises(ValueError, match=cause):
        from_yaml(f"events: {{E: {event}}}")


@pytest.mark.parametrize("form", ["yaml", "json"])
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_comes_back_the_same(name, form):
    plan = load_template(name)
    data, notes = export_plan(plan, form)
    assert notes == []
    assert diff_plans(plan, read_plan(f"plan.{form}", data).plan) == []
    assert b"schema:" not in data


def test_a_type_that_holds_itself_stays_a_schema():
    link = {"$ref": "#/$defs/node"}
    plan = of_rules(track(link, definitions={"node": {"properties": {"next": link}}}))
    data, notes = export_plan(plan, "yaml")
    assert notes == []
    assert from_yaml(data.decode()).rules == plan.rules


def test_what_yaml_cannot_hold_is_named():
    [note, *_] = export_plan(with_property({"properties": {"<<": {"type": "string"}}}), "yaml")[1]
    assert "<<" in note


def test_json_has_the_shape_that_ruddertyper_reads():
    data, notes = export_plan(from_yaml(WRITTEN), "json")
    top = json.loads(data)
    assert data.startswith(b'{\n\t"createdAt"')
    assert (top["creationType"], top["version"], top["exemptEvents"]) == (
        "Data catalog",
        3,
        ["Ping"],
    )
    ended, _, identify = top["rules"]["events"]
    assert (ended["name"], ended["eventType"], ended["category"]) == (
        "Ride Ended",
        "track",
        "Rides",
    )
    assert ended["rules"]["properties"]["properties"]["required"] == ["km"]
    assert "context" in identify["rulesWithoutTraits"]["properties"]
    assert notes == [
        "Ride Ended: only version 2 is kept, without its number; version 1 is left out"
    ]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((text, text) for text in ("Купить 東京 قيمة", "Paid 🎉", "👩\u200d💻 𠮷")),
        (r"a \U0001F389", r"a \\U0001F389"),
        ("a \\🎉", r"a \\🎉"),
    ],
)
def test_yaml_keeps_every_script_readable(text, written):
    event = {"description": text, "properties": {text: {"enum": [text]}}}
    plan = from_yaml(json.dumps({"name": text, "events": {text: event}}, ensure_ascii=False))

    data, notes = export_plan(plan, "yaml")

    assert (data.decode().count(written), notes) == (5, [])
    assert read_plan("plan.yaml", data).plan == plan
