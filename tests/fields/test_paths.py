import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.events import codec
from gateway.fields.paths import EACH, format_path, parse_path, projection, values_at
from tests.fields import samples


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("userId", ("userId",)),
        ("$.properties.Order ID", ("properties", "Order ID")),
        ("properties.$größe", ("properties", "$größe")),
        ("a[*].b[].c[12]", ("a", EACH, "b", EACH, "c", 12)),
        ("""$["a.b"]['it\\'s[0]']""", ("a.b", "it's[0]")),
        ('a[""]', ("a", "")),
    ],
)
def test_spellings(text, steps):
    assert parse_path(text) == steps


@pytest.mark.parametrize(
    "text",
    ["", "$.", ".a", "a.", "a..b", "a[", "a[-1]", "a[b]", "a[0]b", "[0]", "a.*", r'a["\q"]'],
)
def test_a_bad_path_has_a_cause_and_a_fix(text):
    with pytest.raises(ValueError) as caught:
        parse_path(text)
    assert len(caught.value.args) == 2


@given(samples.paths(st.text(max_size=6) | st.text("$*.[]'\"\\ a\n", max_size=3)))
def test_a_path_survives_being_written(path):
    assert parse_path(format_path(path)) == path


def test_values():
    event = {"a": [{"b": 1}, {"b": None}, {}, "text"]}
    assert values_at(event, parse_path("a[*].b")) == [1, None]
    assert values_at(event, parse_path("a[3]")) == ["text"]
    for absent in ("a[4]", "a.b", "a[3][0]", "a[0][*]", "c"):
        assert values_at(event, parse_path(absent)) == []


@given(samples.events, st.lists(samples.paths(), max_size=4))
def test_a_projection_agrees_with_the_whole_event(event, paths):
    part = projection(paths)(json.dumps(event).encode())
    assert [values_at(part, path) for path in paths] == [values_at(event, path) for path in paths]


def test_a_projection_finds_keys_in_any_script():
    path = parse_path("properties.größe")
    part = projection([path])('{"properties":{"größe":1,"":2}}'.encode())
    assert values_at(part, path) == [1]


def test_a_projection_keeps_digits_and_leaves_out_the_rest():
    part = projection([("a", "b")])(b'{"a":{"b":0.12345678901234567890,"c":1},"d":2}')
    assert codec.encode(part) == b'{"a":{"b":0.12345678901234567890}}'


@pytest.mark.parametrize("text", [b"[]", b"null", b"{", b'{"a":"\xff"}', b'{"a":1e999}'])
def test_a_projection_refuses_what_is_no_event(text):
    with pytest.raises(codec.DECODE_ERRORS):
        projection([("a",)])(text)
