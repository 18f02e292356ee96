"""Each key of a YAML plan, by the events that it lets through."""

import pytest

from tests.harness import track

TYPES = """
types:
  sku: {type: string, pattern: "^[A-Z]+$"}
  size: {type: string, enum: [S, M]}
  line: {properties: {sku: {type: sku, required: true}}}
"""
# A property, values that fit it, and values that do not.
PROPERTIES = [
    ("string", ["a"], [1, None]),
    ("integer", [1, 1.0, 2**70], [1.5, True, "1"]),
    ("Number", [1, 1.5], [True]),
    ("any", [None, {"a": [1]}], []),
    ("", [None, 1], []),
    ("[string, null]", ["a", None], [1]),
    ("string, boolean", ["a", True], [1]),
    ("{type: null}", [None], [0]),
    ("object", [{"any": 1}], [[]]),
    ("{enum: [a, 1, true]}", ["a", 1, 1.0, True], ["1", False, None]),
    ("{type: string, enum: [NO, 1.10, 007, true]}", ["NO", "1.10", "007", "true"], ["1.1", True]),
    ("{type: string, enum: 1.10}", ["1.10"], ["1.1"]),
    ("{type: [string, null], enum: [a]}", ["a", None], ["b"]),
    ("{type: string, format: date}", ["2024-02-29"], ["2025-02-29"]),
    ("{type: integer, format: int32}", [2**31 - 1], [2**31]),
    (r"{type: string, pattern: '^\d+$'}", ["12"], ["12\n", "٣"]),
    ("{type: string, pattern: null}", ["a"], [1]),
    ("{type: string, min_length: 1, max_length: 2}", ["a", "😀😀"], ["", "abc"]),
    ("{type: number, minimum: .5, maximum: +2}", [0.5, 2], [0.4, 2.1]),
    ("{type: number, exclusive_minimum: 0, exclusive_maximum: 1}", [0.5], [0, 1]),
    ("{type: number, multiple_of: 0.01}", [19.99], [0.005]),
    ("{items: string, min_items: 1, max_items: 2}", [["a"]], [[], [1], ["a"] * 3, "a"]),
    ("{type: array, unique_items: true}", [[1, True]], [[1, 1.0]]),
    ("{properties: {a: string}}", [{}, {"a": ""}], [{"b": 1}, "a"]),
    ("{properties: {a: string}, allow_unplanned: true}", [{"b": 1}], [{"a": 1}]),
    ("sku", ["AB"], ["ab"]),
    ("{type: sku, max_length: 1}", ["A"], ["AB", "a"]),
    ("[size, null]", ["S", None], ["L"]),
    ("[sku, line, integer]", ["A", {"sku": "A"}, 1], ["a", {}, 1.5]),
    ("{type: line, properties: {n: integer}}", [{"sku": "A", "n": 1}], [{"n": 1}]),
    (
        "{items: {properties: {lines: {items: line}}}}",
        [[{"lines": [{"sku": "A"}]}]],
        [[{"lines": [{}]}]],
    ),
    ("{type: string, schema: {not: {const: a}}}", ["b"], ["a", 1]),
    (
        "{schema: {$ref: '#/$defs/t', $defs: {t: {type: array, items: {$ref: '#/$defs/t'}}}}}",
        [[[], [[]]]],
        [[[1]]],
    ),
]


def said(plan, event):
    return [str(violation) for violation in plan.violations(event)]


@pytest.mark.parametrize(("spec", "fits", "misfits"), PROPERTIES, ids=[p[0] for p in PROPERTIES])
def test_a_property_accepts_just_what_it_describes(load, spec, fits, misfits):
    plan = load(f"{TYPES}events:\n  E:\n    properties:\n      p: {spec}")

    assert [value for value in fits + misfits if not said(plan, track("E", p=value))] == fits


def test_notes_are_kept_and_an_unnamed_plan_takes_the_name_of_its_file(load):
    plan = load("events: {E: {display_name: Shown, description: Why., tags: [a, 1.10]}}").plan

    [rule] = plan.rules
    assert (plan.name, plan.id, plan.version) == ("plan", "plan", 1)
    assert (rule.display_name, rule.description, rule.tags) == ("Shown", "Why.", ("a", "1.10"))


def test_variants_add_properties_by_the_discriminator(load):
    plan = load("""
        events:
          E:
            properties: {by: string}
            variants:
              discriminator: by
              cases:
                - {match: [card, debit], properties: {last4: {type: string, required: true}}}
                - {match: 1.10, properties: {old: boolean}}
              default: {properties: {note: {required: true}}}
    """)
    unplanned = "/properties must NOT have unevaluated properties 'last4'"

    assert said(plan, track("E")) == []
    assert said(plan, track("E", by="debit", last4="1")) == []
    assert said(plan, track("E", by="card", last4=1)) == ["/properties/last4 must be string"]
    assert said(plan, track("E", by="1.10", old=True, last4="1")) == [unplanned]
    assert said(plan, track("E", by="cash")) == ["/properties must have required property 'note'"]


def test_common_properties_apply_unless_an_event_overrides_or_declines_them(load):
    plan = load("""
        common: {app: {type: string, required: true}}
        events:
          Plain:
          Own: {properties: {app: integer}}
          Without: {common: false}
        page: {}
        group: {}
    """)
    events = [track("Plain"), track("Own"), track("Without"), {"type": "page"}, {"type": "group"}]

    assert [bool(said(plan, event)) for event in events] == [True, False, False, True, False]
    assert said(plan, track("Own", app="a")) == ["/properties/app must be integer"]


def test_unplanned_properties_are_allowed_by_the_plan_or_by_the_event(load):
    plan = load("allow_unplanned: true\nevents: {Open: {}, Closed: {allow_unplanned: no}}")

    assert said(plan, track("Open", x=1)) == []
    assert said(plan, track("Closed", x=1)) == [
        "/properties must NOT have additional properties 'x'"
    ]


@pytest.mark.parametrize("kind", ["identify", "group", "page", "screen"])
@pytest.mark.parametrize("section", ["properties", "traits", "context.traits"])
def test_a_call_is_judged_by_the_section_that_its_rule_names(load, kind, section):
    plan = load(f"{kind}: {{section: {section}, properties: {{a: string}}}}")
    event = {"type": kind, "properties": {"a": 1}, "traits": {"a": 1}}

    found = said(plan, event | {"context": {"traits": {"a": 1}}})

    assert found == [f"/{section.replace('.', '/')}/a must be string"]


def test_sdk_presets_can_be_turned_off(load):
    plan = load("sdk_presets: false\nevents: {E: }\npage: {}")
    events = [
        track("Application Opened"),
        track("E", **{"#os": "iOS"}),
        {"type": "page", "properties": {"title": "Shop"}},
    ]

    assert [len(said(plan, event)) for event in events] == [1, 1, 1]


def test_an_event_without_properties_passes_only_if_empty_ones_would(load):
    plan = load("""
        events:
          Optional: {properties: {a: string}}
          Either:
            properties: {a: string, b: string}
            schema: {anyOf: [{required: [a]}, {required: [b]}]}
    """)

    assert said(plan, {"type": "track", "event": "Optional"}) == []
    assert said(plan, {"type": "track", "event": "Optional", "properties": None}) == []
    assert said(plan, track("Either", b="")) == []
    assert said(plan, {"type": "track", "event": "Either"}) == [
        "must have required property 'properties'"
    ]


@pytest.mark.parametrize("use", ["*shared", "{<<: *shared}", "{<<: [*shared], other: string}"])
def test_an_alias_reads_just_as_its_anchor_does(load, use):
    plan = load(f"""
        events:
          First:
            properties: &shared
              release: {{type: string, enum: [1.10], pattern: 1.10}}
          Second:
            properties: {use}
    """)

    assert said(plan, track("Second", release="1.10")) == []
    assert len(said(plan, track("Second", release="1.1"))) == 2
