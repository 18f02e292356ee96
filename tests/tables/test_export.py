import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from openpyxl import load_workbook

from gateway.plans import presets, sections
from gateway.plans.load import load_plan
from gateway.plans.tables import read_tables, write_table
from gateway.validation.model import Plan, Rule
from gateway.validation.validator import Validator
from tests.harness import ROOT
from tests.tables.files import as_csv, faults, refusal
from tests.validation.schemas import any_schemas, near, plan_schemas

pytestmark = pytest.mark.parametrize("kind", ["xlsx", "csv"])

SHOP = load_plan(ROOT / "plans/shop.yaml")
ODD = ["=1+1", " padded ", "a.b", "1.10", "a, b", "-x", "@x", '"q"', "$", "a[]", "\r\x01", "#N/A"]
ODD += ["_x000D_", "x005F_", "TRUE", "[a]", "two\nlines", "none", "'a"]


def again(plan, kind):
    data, left_out = write_table(plan, kind)
    back, layout, notes = read_tables("other", data)
    assert (layout, left_out, notes) == ("gateway-sheet", [], [])
    return back


def rows_of(data, kind):
    if kind == "csv":
        return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    return [[cell or "" for cell in row] for row in load_workbook(io.BytesIO(data)).active.values]


def assert_same_verdicts(plan, back):
    before, after, dice = Validator(plan), Validator(back), random.Random(1)
    for rule in plan.rules:
        for schema in filter(None, (rule.schema, rule.schema_without_traits)):
            for _ in range(25):
                body = near(schema, dice)
                event = (body if isinstance(body, dict) else {}) | {"type": rule.type}
                event["event"] = rule.name
                expected = sorted(map(str, before.violations(event)))
                assert sorted(map(str, after.violations(event))) == expected


def test_the_shop_plan_comes_back(kind):
    back = again(SHOP, kind)
    assert_same_verdicts(SHOP, back)
    assert replace(back, rules=()) == replace(SHOP, rules=())
    assert write_table(back, "csv") == write_table(SHOP, "csv")


@st.composite
def rules(draw):
    kind = draw(st.sampled_from(["track", "identify", "page"]))
    name = "Paid" if kind == "track" else ""
    fields, needed = draw(plan_schemas() | any_schemas(2)), draw(st.booleans())
    if draw(st.booleans()):
        fields = presets.allowing(fields, kind, name)
    section = draw(st.sampled_from([sections.USUAL[kind], "context.traits"]))
    schema = draw(
        st.just(sections.message(section, fields, {}, needed))
        | st.just({"properties": {"properties": fields, "userId": {"type": "string"}}})
        | any_schemas(1)
    )
    other = sections.message("context.traits", fields, {}, needed)
    either = kind == "identify" and draw(st.booleans())
    return Rule(
        type=kind, name=name, schema=schema, schema_without_traits=other if either else None
    )


@settings(max_examples=80)
@given(rule=rules())
def test_any_rule_gives_the_same_verdicts(kind, rule):
    plan = Plan(id="p", name="p", rules=(rule,))
    assert_same_verdicts(plan, again(plan, kind))


def test_odd_text_survives_and_is_never_a_formula(kind):
    def rule(text):
        one = {"type": "string", "enum": [text], "title": text, "x-tags": [text]}
        fields = {"type": "object", "properties": {text: one}, "required": [text]}
        schema = sections.message("properties", fields, {}, True)
        notes = {"description": text, "category": text, "tags": (text,), "display_name": text}
        return Rule(type="track", name=text, schema=schema, version=2, **notes)

    plan = Plan(id="007", name="=A1", version=3, rules=tuple(map(rule, ODD)))
    assert again(plan, kind) == plan
    rows = rows_of(write_table(plan, kind)[0], kind)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r"))]


def test_definitions_longer_than_a_cell(kind):
    definitions = {"$defs": {"code": {"enum": [f"code {n}" for n in range(9000)]}}}
    fields = {"type": "object", "properties": {"code": {"$ref": "#/$defs/code"}}}
    schema = sections.message("properties", fields, definitions, False)
    plan = Plan(id="p", name="p", rules=(Rule(type="track", name="Paid", schema=schema),))
    assert again(plan, kind) == plan


def test_what_is_left_out_is_named(kind):
    rule = replace(SHOP.rules[0], description="long " * 9000)
    plan = replace(SHOP, rules=(rule, rule), exempt_events=frozenset({"Ping"}))
    exempt, twin, long = write_table(plan, kind)[1]
    assert "Ping" in exempt and rule.name in twin and "Description" in long


def test_an_analyst_adds_a_property(kind):
    rows = rows_of(write_table(SHOP, kind)[0], kind)
    added = ["track", "Cart Viewed", "", "size", "integer", "yes"]
    plan = read_tables("shop", as_csv([*rows, added]))[0]
    assert faults(plan, "Cart Viewed", cart_id="7")
    assert not faults(plan, "Cart Viewed", cart_id="7", size=2)
    added[4] = "integr"
    assert 'did you mean "integer"?' in refusal(as_csv([*rows, added]))


def test_the_file_is_ready_for_editing(kind):
    data = write_table(SHOP, kind)[0]
    if kind == "csv":
        assert data.startswith("\ufeffEvent Type,Event Name,".encode())
        return
    tab = load_workbook(io.BytesIO(data)).active
    assert tab.freeze_panes == "E2"
    assert '"yes,no"' in [choice.formula1 for choice in tab.data_validations.dataValidation]
    filled = [cell for row in tab for cell in row if cell.value]
    assert {(cell.data_type, cell.number_format) for cell in filled} == {("s", "@")}
