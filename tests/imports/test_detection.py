"""Formats are told by content, and what is no plan is refused."""

import copy
import json

import pytest

from gateway.documents.problems import Unusable
from gateway.plans.detection import syntax_of
from gateway.plans.load import read_plan
from tests.imports.support import read, refusal, verdict, zipped
from tests.imports.test_segment import KM, LEGACY, flat, listed, rule, whole

EVENT = {"name": "Paid", "rules": {"required": ["properties"]}}
FORMS = [
    ("gateway-yaml", "# Ours\n---\nevents:\n  Paid: {}"),
    ("gateway-yaml", "{events: {Paid: {}}}"),
    ("gateway-yaml", {"events": {"Paid": {}}}),
    ("rudder-json", {"events": [EVENT]}),
    ("rudder-json", {"rules": {"events": [EVENT]}}),
    ("rudder-json", {"display_name": "A", "version": 2, "rules": {"events": [EVENT]}}),
    ("rudder-json", {"display_name": "A", "rules": {"events": [EVENT | {"version": "2-0-0"}]}}),
    ("rudder-api", {"events": [EVENT | {"identitySection": "properties"}]}),
    ("segment-legacy", {"display_name": "A", "rules": {"events": [EVENT]}}),
    ("segment-legacy", {"rules": {"events": [EVENT | {"version": 1}]}}),
]


@pytest.mark.parametrize(("form", "content"), FORMS)
def test_the_extension_does_not_matter(form, content):
    text = content if isinstance(content, str) else json.dumps(content)

    imported = read_plan("plan.csv", text.encode("utf-8-sig"))

    assert (imported.format, [rule.name for rule in imported.plan.rules]) == (form, ["Paid"])


@pytest.mark.parametrize(
    "text",
    [
        "Event,Property\nPaid,total",
        "[Draft] Our plan\nEvent;Property",
        "version: 3\nEvent,Property\nPaid,total",
        "Events:\nEvent,Property",
        "#,Event\n1,Paid",
    ],
)
def test_a_sheet_is_a_table_whatever_its_title(text):
    assert syntax_of(text.encode()) == "table"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"rules": [\n{"key": "a",}]}', "upload:2: not valid JSON"),
        ("name: Shop\nevents:\n  A: [\n", "upload:4: not valid YAML"),
        ("name Shop\nevents:\n  A: {}", "upload:2: not valid YAML"),
        ("name: Caf\xe9".encode("latin-1"), "not UTF-8"),
        ({"events": [{"name": "A", "actions": [], "rules": {}}]}, "Avo export, which is not supp"),
        ("Action,Object Type,Object Name\n,Event,Paid", "Amplitude's CSV is not supported"),
        ("Event Name,Property Value Type,Is Property Required?", "Avo export, which is not supp"),
        ('// Our plan\n{"events": []}', "upload:1: not valid JSON"),
        (zipped({"notes.txt": "hello"}), "holds no tracking plan"),
        (zipped({"a.yaml": "a: 1"})[:40], "not a readable zip"),
    ],
    ids=range(10),
)
def test_what_is_no_plan_gets_the_error_of_its_own_kind(content, words):
    assert words in refusal(content)


BOMBS = {
    "over 50 MB": lambda: zipped({"a.yaml": b" " * (51 << 20)}),
    "the file is over 50 MB": lambda: b" " * (51 << 20),
    "over 10,000 files": lambda: zipped({f"{n}.yaml": "" for n in range(10_001)}),
    "over 3,000,000 values": lambda: "[" + "{}," * 2_000_000 + "{}]",
    "not valid JSON": lambda: "[" * 100_000,
    "levels": lambda: (
        '{"events": [{"name": "A", "rules": ' + '{"not":' * 300 + "{}" + "}" * 301 + "]}"
    ),
}


@pytest.mark.parametrize("words", BOMBS)
def test_a_bomb_is_refused(words):
    assert words in refusal(BOMBS[words]())


def test_rudderstack_json_brings_back_what_our_export_adds():
    entry = EVENT | {"displayName": "Payment", "tags": ["money"], "category": "Shop"}
    identify = {"eventType": "identify", "rules": {"required": ["traits"]}}
    identify["rulesWithoutTraits"] = {"required": ["context"]}

    imported = read({"events": [entry, identify], "exemptEvents": ["Opened"]})

    paid = imported.plan.rules[0]
    assert (paid.display_name, paid.tags, paid.category) == ("Payment", ("money",), "Shop")
    assert verdict(imported, {"type": "track", "event": "Opened"}) == []
    assert verdict(imported, {"type": "identify", "context": {}}) == []


def damaged(value):
    """`value`, with each of its parts in turn replaced by something of another kind."""
    yield from (None, 1, "x", [], {}, [1], {"x": 1}, True)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in damaged(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


@pytest.mark.parametrize(
    "plan",
    [
        LEGACY,
        {"data": listed(flat(KM), rule(whole(KM), None, "COMMON"))},
        {"events": [EVENT | {"tags": ["a"]}], "exemptEvents": ["a"]},
    ],
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(plan):
    outcomes = set()
    for variant in damaged(plan):
        try:
            outcomes.add(bool(isinstance(variant, dict) and read(variant)))
        except Unusable:
            outcomes.add("refused")

    assert outcomes >= {True, "refused"}
