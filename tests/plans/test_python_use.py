"""`gateway.load_plan`, as people call it from their own tests."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import gateway
from tests.harness import ROOT, track

SHOP = gateway.load_plan(str(ROOT / "plans/shop.yaml"))


def test_violations_are_listed_and_the_event_is_left_alone():
    event = track("Products Searched", results=-1)
    before = json.dumps(event)

    assert [(v.type, str(v)) for v in SHOP.violations(event)] == [
        ("Required-Missing", "/properties must have required property 'query'"),
        ("Advance-Rules-Violation", "/properties/results must be >= 0"),
    ]
    assert json.dumps(event) == before


def test_python_values_are_judged_as_an_sdk_would_send_them():
    order = track(order_id="1", total=Decimal("9.99"), currency="EUR", experiments=("a", "b"))
    person = {"type": "identify", "traits": {"created_at": datetime(2025, 1, 2, tzinfo=UTC)}}

    assert SHOP.violations(order) == SHOP.violations(person) == []


@pytest.mark.parametrize(
    ("event", "error", "words"),
    [
        (json.dumps(track()), TypeError, "one event as a dict, not a str"),
        ([track()], TypeError, "one event as a dict, not a list"),
        (track(total=object()), TypeError, "of type object"),
        ({"order_id": "1"}, ValueError, "give the whole message"),
        (track() | {"type": "Track"}, ValueError, '"type" of track'),
        ({"type": "track"}, ValueError, 'needs its "event"'),
        (track(7), ValueError, 'needs its "event"'),
    ],
)
def test_misuse_is_an_error_and_never_a_pass(event, error, words):
    with pytest.raises(error, match=words):
        SHOP.violations(event)


def test_a_missing_plan_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"gone\.yaml: cannot be read"):
        gateway.load_plan(tmp_path / "gone.yaml")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_plan_saved_with_a_byte_order_mark_and_other_line_ends_is_the_same(tmp_path, newline):
    path = tmp_path / "shop.yaml"
    path.write_text((ROOT / "plans/shop.yaml").read_text(), "utf-8-sig", newline=newline)

    assert gateway.load_plan(path).plan == SHOP.plan


def test_a_plan_in_another_encoding_is_refused_with_the_fix(tmp_path):
    (tmp_path / "plan.yaml").write_text("name: Café", "cp1252")

    with pytest.raises(ValueError, match="save it as UTF-8"):
        gateway.load_plan(tmp_path / "plan.yaml")
