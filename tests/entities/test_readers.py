"""Trackers, from their checks to the findings that they make in events."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gateway.config.trackers import DEFAULT, Tagged, Tracker, problems
from gateway.entities.readers import About, Finding, Reader
from gateway.entities.values import entity_value
from gateway.events import codec
from gateway.events.columns import MAX_ID
from gateway.fields.filters import Filter


def read(definition, *events, about=None):
    texts = [event if isinstance(event, bytes) else json.dumps(event).encode() for event in events]
    sent = [(index, "track", "Paid", text) for index, text in enumerate(texts)]
    return Reader(definition).read("web", sent, about)


def values(event, *paths, **keys):
    return [finding.value for finding in read(Tracker(paths=paths, **keys), event)]


@pytest.mark.parametrize(
    ("spellings", "value"),
    [
        (["42", "42.0", "4.2e1", '"42"'], "42"),
        (["0", "-0.0"], "0"),
        (["1.50"], "1.5"),
        (["123456789012345678901234567890", "123456789012345678901234567890.0"], "1234567890" * 3),
        (['" Ab "'], " Ab "),
        (["null", "true", "{}", "[1]", '""', '" \\u200b"', '"null"', '"undefined"'], ""),
    ],
)
def test_spellings_of_one_entity(spellings, value):
    assert {entity_value(codec.decode(text)) for text in spellings} == {value}


texts = st.builds(
    lambda length, end: "x" * length + end,
    st.sampled_from([1, 198, 300]),
    st.text("a\x00\x01\x7f\ufffd\ud800", max_size=4),
)


@given(texts, texts)
def test_values_are_bounded_stable_and_distinct(one, other):
    assume(one != other)
    value = entity_value(one)
    assert entity_value(value) == value != entity_value(other)
    assert len(value) <= MAX_ID
    assert min(value) >= " " and "\x7f" not in value


def test_events_without_a_value_are_skipped():
    junk = [b'{"userId"', b'["userId"]', b'{"userId":"\xff"}', b'{"userId":' + b"[" * 9999, {}]
    assert read(DEFAULT, *junk, rb'{"user\u0049d":7}') == [Finding(5, "7")]


def test_each_item_of_an_array_is_tracked_once():
    assert values({"a": {"b": [1, "1", None, [3], 2]}}, "a.b") == ["1", "2"]
    assert values({"a": [{"b": 1}, 5, {"b": [2]}]}, "a[*].b") == ["1", "2"]
    assert values({"a": "b"}, "a.b") == []
    assert len(values({"a": list(range(5000))}, "a")) == 1000


def test_joined_paths_pair_up_item_by_item():
    items = [{"sku": "a", "size": 1}, {"sku": "b"}, {"size": 2}, {"sku": "c", "size": 3}]
    event = {"shop": "eu", "items": items}
    assert values(event, "items[*].sku", "shop", "items[*].size") == ["a:eu:1", "c:eu:3"]
    assert values(event, "shop", "absent") == []


def test_joining_large_arrays_is_bounded():
    assert len(values({key: list(range(5000)) for key in "abc"}, "a", "b", "c")) == 1000


@pytest.mark.parametrize("separator", [":", "::", ":a"])
def test_different_parts_never_join_to_one_value(separator):
    parts = [a + b + c for a in ":\\a" for b in ("", *":\\") for c in ("", ":")]
    found = values({"a": parts, "b": parts}, "a", "b", separator=separator)
    assert len(found) == len(set(parts)) ** 2


def test_a_long_joined_value_is_found_by_its_whole_text():
    assert values({"a": "x" * 300, "b": 1}, "a", "b") == [entity_value("x" * 300 + ":1")]


def test_the_first_alternative_with_a_value_is_taken():
    tracker = Tracker(any_of=("a", ("b", "c")))
    found = read(tracker, {"a": 1, "b": 2, "c": 3}, {"a": "null", "b": 2, "c": 3}, {"b": 2})
    assert found == [Finding(0, "1"), Finding(1, "2:3")]


def test_criteria_choose_the_outcome_and_the_message():
    tracker = Tracker(
        paths=("id",),
        success=(Filter("total", "greater_than", 0),),
        message="from {{ meta.source }}",
        failure_message="{{ why }}",
    )
    assert read(tracker, {"id": 1, "total": 5}, {"id": 2, "why": "free"}) == [
        Finding(0, "1", message="from web"),
        Finding(1, "2", success=False, message="free"),
    ]


def test_send_follows_where_the_event_really_goes():
    tracker = Tracker(
        paths=("id",),
        direction="send",
        destinations=("crm", "lake"),
        message="{{ meta.destination }} {{ meta.verdict }} {{ meta.time }}",
    )
    fates = [About("noon", "valid", ["lake", "mail"]), About("noon", "dropped", [])]
    found = read(tracker, {"id": 1}, {"id": 2}, about=fates.__getitem__)
    assert found == [Finding(0, "1", "lake", message="lake valid noon")]


def test_where_a_tracker_applies():
    applies = Reader(Tracker(sources=("web",), types=("page",), events=("Paid",))).applies
    assert applies("web", "track", "Paid") and applies("web", "page", "Home")
    assert not applies("web", "track", "Seen")
    assert not applies("web", "screen", "Paid")
    assert not applies("app", "track", "Paid")
    assert not Reader(Tracker(enabled=False)).applies("web", "track", "Paid")


def test_tags_track_every_path_of_their_own_event():
    tagged = Tagged(
        "order", (("web", "track", "Paid", ("a", "b", "c")), ("web", "page", "", ("d",)))
    )
    assert read(tagged, {"a": 1, "b": 2, "c": 1, "d": 4}) == [Finding(0, "1"), Finding(0, "2")]
    assert Reader(tagged).applies("web", "page", "Home")
    assert not Reader(tagged).applies("web", "track", "Seen")


def test_every_problem_of_a_tracker_is_reported():
    tracker = Tracker(
        entity="-order",
        paths=("userid", "a..b", "order_id", "$.user_id"),
        any_of=((),),
        separator="",
        sources=("wbe", "web"),
        types=("trak",),
        destinations=("lake",),
        success=(Filter("propertis.total", "in", 1),),
        message="{{ meta.sorce }}",
    )
    fixes = {place: fix for place, _, fix in problems(tracker, ["web"], ["lake"])}
    assert set(fixes) == {
        *[("entity",), ("paths", 0), ("paths", 1), ("any_of",), ("any_of", 0), ("separator",)],
        *[("sources", 0), ("types", 0), ("destinations",), ("message",)],
        *[("success", 0), ("success", 0, "path")],
    }
    assert 'did you mean "userId"?' in fixes["paths", 0]


def test_only_an_enabled_tracker_must_be_complete():
    assert problems(DEFAULT, [], []) == problems(Tracker(enabled=False), [], []) == []
    places = [place for place, *_ in problems(Tracker(direction="send"), [], [])]
    assert places == [("entity",), ("paths",), ("destinations",)]
