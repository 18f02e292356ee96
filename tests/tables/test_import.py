import io
import os
import zipfile
from pathlib import Path

import pytest

from gateway.plans.sections import fields_of
from gateway.plans.tables import read_tables
from gateway.validation.validator import Validator
from tests.harness import ROOT
from tests.tables.files import as_csv, as_xlsx, faults, refusal, table

ROWS = table("""
    Event Name | Description | Property Name | Data Type | Required | Allowed Values
    Signed Up  | Joined.     | plan          | string    | yes      | free, pro
               |             | seats         | integer   | no       |
    Ordered    |             | products      | array     | yes      |
               |             | products.sku  | string    | yes      |
""")


def reworded(**words):
    return [[words.get(cell, cell) for cell in row] for row in ROWS]


def test_a_sheet_is_enforced_like_a_yaml_plan():
    plan, layout, notes = read_tables("in/app.csv", as_csv(ROWS))
    assert (plan.name, plan.id, layout, notes) == ("app", "app", "free-form", [])
    assert plan.rules[0].description == "Joined."
    assert not faults(plan, "Signed Up", plan="pro", seats=2, **{"#os": "iOS"})
    assert not faults(plan, "Application Opened")
    assert not faults(plan, "Ordered", products=[{"sku": "a"}])
    assert len(faults(plan, "Signed Up", plan="gold", seats="2", other=1)) == 3
    assert len(faults(plan, "Ordered", products=[{"colour": "red"}])) == 2


SAVED = {
    "semicolons": as_csv(ROWS, ";"),
    "tabs": as_csv(ROWS, "\t"),
    "bom": as_csv(ROWS, encoding="utf-8-sig"),
    "title rows": as_csv([["Events"], ["Kept by Ana, Bo, Cy"], [], *ROWS], ";"),
    "blank rows": as_csv([one for row in ROWS for one in (row, [""] * 6)]),
    "padding": as_csv([[f" {cell} " for cell in row] for row in ROWS]),
    "no-break spaces": as_csv([[cell.replace(" ", "\xa0") for cell in row] for row in ROWS]),
    "full width": as_csv(reworded(yes="\uff59\uff45\uff53", integer="\uff49\uff4e\uff54")),
    "upper case": as_csv([[cell.upper() for cell in ROWS[0]], *reworded(string="STRING")[1:]]),
    "synonyms": as_csv(
        [
            ["event", "Event description", "Parameter", "Type", "Mandatory?", "enum"],
            *reworded(string="Text", integer="int", array="List")[1:],
        ]
    ),
    "TRUE": as_csv(reworded(yes="TRUE", no="FALSE")),
    "Required": as_csv(reworded(yes="Required", no="Optional")),
    "x": as_csv(reworded(yes="x", no="")),
    "checkboxes": as_xlsx({"Plan": reworded(yes=True, no=False)}),
    "merged": as_xlsx(
        {"Plan": [["Our plan"], *ROWS]}, merged=["A1:F1", "A3:A4", "B3:B4", "A5:A6", "E5:E6"]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_plan(way):
    assert read_tables("app", SAVED[way]) == read_tables("app", as_csv(ROWS))


@pytest.mark.parametrize(
    "text",
    [
        "Event | Properties | Owner \n Played | song; volume (number) | Ana",
        "Event | Property 1 | Property 2 | Owner \n Played | song | volume: number | Ana",
    ],
)
def test_a_row_per_event(text):
    plan, _, notes = read_tables("app", as_csv(table(text)))
    assert fields_of(plan.rules[0])[1]["properties"] == {"song": {}, "volume": {"type": "number"}}
    assert [note.partition(": ")[2] for note in notes] == ['ignored the column "Owner"']


def test_a_column_of_required_properties():
    rows = table("Event | Required properties | Optional properties \n Played | song | volume")
    plan = read_tables("app", as_csv(rows))[0]
    assert not faults(plan, "Played", song="a")
    assert faults(plan, "Played", volume=1)


RUDDER = table("""
    || Event Name | Event Description || Property Name | Data Type | Description | Status | Regex
    || Paid       | Money came.       || code          | String    | A coupon.   | Required | ^A
    ||            |                   || total         | Number    |             | Optional |
    || Left       |                   ||               |           |             |          |
    || Paid       |                   || gift          | Boolean   |             | Required |
""")


@pytest.mark.parametrize("header", [RUDDER[0], ["", "", "Quoi", "Pourquoi"]])
def test_rudderstacks_sheet_by_header_or_by_position(header):
    plan, layout, notes = read_tables("app", as_xlsx({"Plan": [*[[]] * 9, header, *RUDDER[1:]]}))
    assert layout == "rudder-sheet"
    assert [(r.name, r.description) for r in plan.rules] == [("Paid", "Money came."), ("Left", "")]
    assert not faults(plan, "Paid", code="A1", total=1)
    assert not faults(plan, "Paid", gift=True)
    assert faults(plan, "Paid", code="B1")
    assert '"Paid" is listed again' in notes[-1]


def test_segments_csv():
    rows = table("""
        Version | Event Type | Event Name | Property Name | Property Data Type | Enum Values | Allowed Property Values
        1 | Track    | Saved | tags   | array       |      |
        1 | Track    | Saved | tags.$ | string      | a,b  |
        2 | Track    | Saved | at     | Date time   |      |
        2 | Track    | Saved | code   | string,null |      | ^A
        1 | Identify |       | age    | integer     |      |
    """)  # noqa: E501
    plan, layout, notes = read_tables("app", as_csv(rows))
    assert (layout, notes, [rule.version for rule in plan.rules]) == ("segment-csv", [], [1, 2, 1])
    assert not faults(plan, "Saved", tags=["a"])
    assert len(faults(plan, "Saved", tags=["c"], code="A")) == 2
    assert fields_of(plan.rules[1])[1]["properties"] == {
        "at": {"type": "string", "format": "date-time"},
        "code": {"type": ["string", "null"], "pattern": "^A"},
    }
    assert Validator(plan).violations({"type": "identify", "context": {"traits": {"age": "9"}}})


ENGLISH = {
    "#event data": """Event Name | Event Tag | Platform | Property Name | Data Type
        ride | trips | client | stops | Array Row \n ||| stops.at | Date""",
    "#super property": "Property Name | Data Type \n city | String",
    "#user data": "Property Name | Data Type | Update Type \n rides | Number | user_add",
}
CHINESE = {
    "#事件数据": """事件名\uff08必填\uff09 | 事件标签 | 采集端 | 属性名\uff08必填\uff09 | 属性类型
        ride | trips | client | stops | 对象组 \n ||| stops.at | 时间""",
    "#公共事件属性": "属性名 | 属性类型 \n city | 文本",
    "#用户数据": "属性名 | 属性类型 | 更新方式 \n rides | 数值 | user_add",
}


@pytest.mark.parametrize("tabs", [ENGLISH, CHINESE])
def test_thinkingdatas_workbook(tabs):
    data = as_xlsx({name: table(text) for name, text in tabs.items()} | {"Help": [["Read me"]]})
    plan, layout, notes = read_tables("app", data)
    assert (layout, len(notes), plan.rules[0].tags) == ("thinkingdata", 2, ("trips",))
    assert not faults(plan, "ride", city="Oslo", stops=[{"at": "2025-01-02 08:30:00.250"}])
    assert len(faults(plan, "ride", city=1, stops=[{"at": "soon"}])) == 2
    rides = fields_of(plan.rules[1])[1]["properties"]["rides"]
    assert rides == {"type": "number", "x-update-method": "user_add"}


def test_the_tab_is_picked_and_never_guessed():
    data = as_xlsx({"Web": ROWS, "App": ROWS[:2]})
    assert 'several sheets could be the plan: "Web", "App"' in refusal(data)
    assert 'did you mean "Web"?' in refusal(data, "Webb")
    plan, _, notes = read_tables("app", data, "app")
    assert (len(plan.rules), notes) == (1, ['ignored the sheet "Web"'])


def test_an_unknown_type_is_noted_and_passes_anything():
    plan, _, notes = read_tables("app", as_csv(reworded(integer="money")))
    assert notes == ['row 3, column D: unknown type "money": any value passes']
    assert not faults(plan, "Signed Up", plan="pro", seats="many")


@pytest.mark.parametrize("name", ["Total", "```", "**Paid**", "Paid\n(web only)"])
def test_a_doubtful_event_name_is_noted(name):
    [note] = read_tables("app", as_csv([*ROWS, [name]]))[2]
    assert note.startswith(f"row 6, column A: {name!r} is read as an event's exact name")


def test_all_problems_are_located():
    rows = table("""
        Event | Property | Type   | Required | Regex
              | lost     |        |          |
        Paid  | total    | number | maybe    |
              | code     | string |          | (
              | total    | string |          |
              | code.a   |        |          |
    """)
    message = refusal(as_xlsx({"Plan": rows}))
    for row, column in ("2A", "3D", "4E", "5B", "6B"):
        assert f'sheet "Plan", row {row}, column {column}: ' in message


def altered(old, new):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(as_xlsx({"Plan": ROWS}))) as source,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


END = b"</sheetData>"
MERGE = b'<mergeCells><mergeCell ref="A1:XFD1048576"/></mergeCells>'
FAR = b'<row r="900000000"><c r="A900000000"><v>1</v></c></row>'
REFUSED = {
    "Amplitude's CSV is not supported": lambda: b"Object Type,Object Name\nEvent,Paid",
    "neither UTF-8": lambda: as_csv(ROWS, encoding="utf-16"),
    "no column is headed": lambda: b"",
    "no events": lambda: as_csv(ROWS[:1]),
    "row 2: this is not valid CSV": lambda: b'Event,Property\nPaid,"total\nLeft,why',
    "old XLS": lambda: b"\xd0\xcf\x11\xe0",
    "damaged": lambda: as_xlsx({"Plan": ROWS})[:900],
    "256 columns": lambda: b"Event" + b",x" * 300,
    "may have 32 MiB": lambda: b" " * 2**26,
    "may unpack to": lambda: altered(END, END + b" " * 2**27),
    "XML elements": lambda: altered(END, b"<row/>" * 7_000_000 + END),
    "merged ranges": lambda: altered(END, END + MERGE),
    "6,000,000 cells": lambda: altered(END, FAR + END),
    "entities": lambda: altered(b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_refused(cause):
    assert cause in refusal(REFUSED[cause]())


def test_a_real_hand_made_plan():
    path = Path(os.environ.get("REAL_PLANS", ROOT.parent / "shared/real-plans")) / "showtime.csv"
    if not path.exists():
        pytest.skip("set REAL_PLANS to the folder of real plans")
    plan, layout, _ = read_tables(path.name, path.read_bytes())
    assert (layout, [rule.type for rule in plan.rules]) == ("free-form", ["track"] * 6)
    assert len({name for rule in plan.rules for name in fields_of(rule)[1]["properties"]}) == 6
