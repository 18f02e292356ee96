from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.fields.filters import Filter, compile_filters, format_filter, parse_filter
from gateway.fields.paths import format_path, parse_path
from tests.fields import samples


@pytest.mark.parametrize(
    ("text", "passing", "failing"),
    [
        ("a=42", [42, 42.0, "42"], [43, None, [42], {}]),
        ("a = true", [True, "true"], [1, False]),
        ("a=1", [1], [True]),
        ("a=4.10", ["4.10", 4.1], ["4.1"]),
        ("a=9007199254740993", [9007199254740993], [9007199254740992]),
        ('a=""', [""], [None, " "]),
        ("a!=paid", ["open", None], ["paid"]),
        ("a>9.25", [10, "10", "9.5"], [9.25, "unknown", True, None, [10]]),
        ("a<=-1", [-1, "-2.5"], [0, ""]),
        ("a>4.9.0", ["4.10.0", "4.10", 5, "v4.9.1"], ["4.9", "4.9.0-beta", "unknown"]),
        ("app_version>=4.10", ["4.10", "4.10.0", "5"], ["4.9", "4.2.1"]),
        ("a<2025-02-01", ["2025-01-31T23:00:00Z"], ["2025-02-01T00:00:00Z", 3]),
        ("a contains 42", ["x42", [1, 42]], [["x42"], 142, {"42": 1}]),
        ('a in 1, b,"c,d"', [1, "b", "c,d"], ["c", None]),
        ("a exists", [0, "", False, []], [None]),
        ("a missing", [None], [0]),
        ("a matches ^4=?\\d$", ["42", 42, "4=2"], ["142", None]),
        ("a[*]>1", [[0, 2]], [[0, 1], [], 2]),
        ("a[*]!=1", [[0, 2], []], [[0, 1]]),
    ],
)
def test_what_a_filter_lets_pass(text, passing, failing):
    given = parse_filter(text)
    holds, key = compile_filters([given]), parse_path(given.path)[0]
    assert [value for value in passing + failing if holds({key: value})] == passing


def test_all_filters_must_hold():
    holds = compile_filters([Filter("a", value=42), Filter("b", "exists", False)])
    assert holds({"a": "42.0"})
    assert not holds({"a": 42, "b": 1})
    assert not holds({})
    assert compile_filters([])({})


def test_a_pattern_that_backtracks_gives_up():
    assert not compile_filters([Filter("a", "matches", r"^(a|a)+\1$")])(
        {"a": ["a" * 50 + "!"] * 999}
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.Signed in = true", Filter("a.Signed in", value="true")),
        ("a.Signed in exists", Filter("a.Signed in", "exists")),
        ('a["x>y in z"]==b=c', Filter('a["x>y in z"]', value="b=c")),
        ("a=it exists", Filter("a", value="it exists")),
    ],
)
def test_operators_among_keys_and_values(text, expected):
    assert parse_filter(text) == expected


@pytest.mark.parametrize(
    "bad",
    [
        *("a", "=1", "a=", "a..b=1", "a in 1,,2", "a matches ("),
        Filter("a"),
        Filter("a", value=[1]),
        Filter("a", value=float("nan")),
        Filter("a", "in", "x"),
        Filter("a", "exists", "no"),
        Filter("a", "at_least", True),
    ],
)
def test_a_bad_filter_has_a_cause_and_a_fix(bad):
    with pytest.raises(ValueError) as caught:
        parse_filter(bad) if isinstance(bad, str) else compile_filters([bad])
    assert len(caught.value.args) == 2


awkward = st.lists(st.sampled_from([*"a=<!, \"'[]\\\n", " in ", "exists"]), max_size=4).map("".join)


@given(samples.paths(awkward), st.sampled_from(["equals", "less_than", "contains", "in"]), awkward)
def test_a_filter_survives_being_written(path, op, text):
    value = [text, text] if op == "in" else text
    read = parse_filter(format_filter(Filter(format_path(path), op, value)))
    assert (parse_path(read.path), read.op, read.value) == (path, op, value)


@given(samples.events, samples.paths(), samples.scalars)
def test_no_event_makes_a_filter_raise(event, path, value):
    tests = []
    for op in ("equals", "not_equals", "at_least", "less_than", "contains", "exists", "matches"):
        with suppress(ValueError):
            tests.append(compile_filters([Filter(format_path(path), op, value)]))
    assert {type(holds(event)) for holds in tests} == {bool}
