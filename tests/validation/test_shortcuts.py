"""The shortcuts may say "valid" or "ask the authority", and nothing else."""

import json
from contextlib import suppress
from random import Random

import msgspec
import pytest
from hypothesis import given, settings

from gateway.events import codec
from gateway.plans.load import load_plan, read_plan
from gateway.validation.authority import Authority
from gateway.validation.shortcut import message_shortcut, section_shortcut
from gateway.validation.variants import write_case
from tests.harness import ROOT, strict_json
from tests.validation.schemas import any_schemas, near, plan_schemas

TRAPS = [
    *(
        b"1e999",
        b"-1E+400",
        b"NaN",
        b"9" * 400,
        b"1e-999",
        b"-0",
        b"-0.0",
        b"2.99999999999999999999",
    ),
    *(b'"\xff"', b'"\xed\xa0\x80"', b'"\\ud83d"', b'{"\xc3":1}', b'"\\u0000"'),
    b"[" * 70 + b"]" * 70,
    b'{"a":' * 70 + b"1" + b"}" * 70,
]


def spell(value, random):
    """`value` as JSON that a careless or hostile sender could write."""
    if random.random() < 0.03:
        return random.choice(TRAPS)
    if isinstance(value, dict):
        pairs = list(value.items())
        if pairs and random.random() < 0.2:
            twin = random.choice(pairs)[0], near(None, random)
            pairs.insert(random.randint(0, len(pairs)), twin)
        return b"{%b}" % b",".join(spell(k, random) + b":" + spell(v, random) for k, v in pairs)
    if isinstance(value, list):
        return b"[%b]" % b", ".join(spell(item, random) for item in value)
    if type(value) is int and random.random() < 0.2:
        return random.choice([b"%d.0", b"%de0", b"%d.000E+0"]) % value
    text = json.dumps(value, ensure_ascii=random.random() < 0.5).encode()
    return (
        text.replace(b"b", b"\\u0062") if isinstance(value, str) and random.random() < 0.2 else text
    )


def depth(value):
    children = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, children), default=0) if isinstance(value, dict | list) else 0


def accepts(shortcut, text):
    with suppress(*codec.DECODE_ERRORS):
        return shortcut.decode(msgspec.Raw(text)) is not None
    return False


@settings(max_examples=200)
@given(plan_schemas())
def test_bytes_that_the_section_shortcut_accepts_are_valid_and_clean(section):
    rule, random = {"properties": {"properties": section}}, Random(0)
    shortcut, authority = section_shortcut(rule), Authority(rule)
    for text in (spell(near(section, random), random) for _ in range(60)):
        if shortcut and accepts(shortcut, text):
            assert depth(strict_json(text)) < 64
            keeping_first = json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
            for value in (codec.decode(text), keeping_first):
                assert authority.violations({"properties": value}) == [], text


@settings(max_examples=200)
@given(plan_schemas() | any_schemas(2))
def test_values_that_the_message_shortcut_accepts_are_valid(schema):
    shortcut, authority, random = message_shortcut(schema), Authority(schema), Random(0)
    for value in (near(schema, random) for _ in range(60 if shortcut else 0)):
        with suppress(msgspec.ValidationError):
            shortcut(value)
            assert authority.violations(value) == [], value


@pytest.mark.parametrize("trap", [t for t in TRAPS if t[:1] in b"[{N" or b"\xff" in t])
@pytest.mark.parametrize("section", [{}, {"properties": {"a": True}}, {"properties": {"b": True}}])
def test_a_value_that_the_plan_leaves_open_is_still_read(section, trap):
    shortcut = section_shortcut({"properties": {"properties": {"type": "object"} | section}})

    assert not accepts(shortcut, b'{"a":%b}' % trap)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Payment Info Entered", b'{"order_id":"1","method":"card","network":"visa"}'),
        ("Cart Viewed", b'{"cart_id":"1","products":[{"product_id":"p","price":9.5}]}'),
    ],
)
def test_an_ordinary_event_of_the_example_plan_takes_the_shortcut(name, text):
    [rule] = (rule for rule in load_plan(ROOT / "plans/shop.yaml").rules if rule.name == name)

    assert accepts(section_shortcut(rule.schema), text)


@pytest.mark.parametrize("matches", [["card"], ["card", "a.b"]])
@pytest.mark.parametrize(
    ("text", "is_taken"),
    [
        (b'{"by":"card","network":"visa"}', True),
        (b'{"by":"cards","due":"soon"}', True),
        (b'{"by":"aXb","due":"soon"}', True),
        (b'{"by":"card","due":"soon"}', False),
        (b'{"by":"cash","network":"visa"}', False),
        (b'{"by":"card","by":"cash","due":"soon"}', False),
        (b'{"network":"visa"}', False),
    ],
)
def test_every_case_of_a_variant_takes_the_shortcut(matches, text, is_taken):
    cases = [{"match": matches, "properties": {"network": "string"}}]
    variants = {"discriminator": "by", "cases": cases, "default": {"properties": {"due": "string"}}}
    event = {"properties": {"by": "string"}, "variants": variants}
    [rule] = read_plan("plan.yaml", json.dumps({"events": {"Paid": event}}).encode()).plan.rules

    assert accepts(section_shortcut(rule.schema), text) == is_taken


@pytest.mark.parametrize("keyword", ["const", "minimum", "maxLength"])
def test_a_number_too_large_for_msgspec_leaves_the_rule_to_the_authority(keyword):
    schema = {"properties": {"properties": {"properties": {"n": {keyword: 2**64}}}}}
    section_shortcut(schema)
    message_shortcut(schema)

    assert Authority(schema).violations({"properties": {"n": 2**64}}) == []


@pytest.mark.parametrize("values", [["card"], ["card", "cash"]])
def test_a_discriminator_that_allows_no_value_passes_no_shortcut(values):
    cases = [write_case("by", [value], {}) for value in values]
    section = {"type": "object", "properties": {"by": {"enum": []}}, "allOf": cases}
    shortcut = section_shortcut({"properties": {"properties": section}})

    assert not (shortcut and accepts(shortcut, b'{"by":"card"}'))
