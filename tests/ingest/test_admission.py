"""The quick way through admission gives what the careful way gives."""

import json
from collections import defaultdict
from itertools import repeat

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway import load_plan
from gateway.admission import Admission, Call
from gateway.config.model import StdoutConfig
from gateway.config.routing import Router
from gateway.events import contexts
from gateway.events.body import parse_carefully, parse_quickly
from gateway.events.columns import cells
from gateway.events.repair import finish, repair
from gateway.sources import Enforcement, Source
from gateway.validation.settings import Settings
from tests.harness import ROOT, strict_json

VALIDATOR = load_plan(ROOT / "plans/shop.yaml")
words = st.sampled_from(["query", "results", "email", "traits", "violationErrors", "é", "a"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(words, values, max_size=3)
events = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["track", "track", "identify", "page", "alias"]),
        "event": st.sampled_from(["Products Searched", "Other"]),
        "userId": st.sampled_from(["u1", "é", "null", " ", 0, 42, -(2**70)]),
        "messageId": st.just("m"),
    },
    optional={
        "properties": st.just({"query": "lamp"}) | objects | values,
        "traits": objects,
        "integrations": st.sampled_from([{"All": True}, {"All": False}, {"hook": 0.5}]) | values,
        "context": st.just({"locale": "en"}) | objects | values,
    },
)


def admit(batch, mode, **layout):
    body, repairs = json.dumps({"batch": batch}, **layout).encode(), defaultdict(int)
    parcel = parse_quickly(body, True) or finish(parse_carefully(body, True, repairs))
    source = Source(
        "shop", Enforcement(VALIDATOR, Settings(mode=mode)), Router({"hook": StdoutConfig()})
    )
    results = []
    for records, identities in Admission(
        source, parcel, Call(), 10**12, repeat("::1"), repairs
    ).in_steps():
        for index, line in enumerate(records.payloads()):
            event, note = strict_json(line.strip() or b"{}"), records.notes.get(index)
            event.pop("custom", None)
            verdict = note and (note.outcome, note.reason, note.violations, note.withheld)
            results.append((event, verdict, cells(records.users)[index], identities[index]))
    return results


@settings(max_examples=300)
@given(
    st.lists(events, max_size=4), st.sampled_from(["free", "strict"]), st.sampled_from([None, 1])
)
def test_an_unknown_field_changes_nothing_else(batch, mode, indent):
    odd = [event | {"custom": 1} for event in batch]
    assert admit(batch, mode, indent=indent, ensure_ascii=False) == admit(odd, mode)


@given(
    st.lists(
        st.sampled_from(
            [
                b"\xc3",
                b"\xa9",
                b"\xe0",
                b"\xed",
                b"\xa0",
                b"\x80",
                b"\xf0",
                b"\xf4",
                b"\x90",
                b"\xc0",
                b"a",
            ]
        ),
        max_size=5,
    )
)
@settings(max_examples=2000)
def test_a_context_is_plain_only_in_utf8(pieces):
    text = b'{"a":"%b"}' % b"".join(pieces)
    assert contexts.are_plain([msgspec.Raw(text)]) == (
        text.decode(errors="replace").encode() == text
    )


@given(values)
def test_repair_changes_only_what_is_not_json(value):
    text = json.dumps(value).encode()
    expected = json.loads(text, parse_constant=lambda _: None)
    assert strict_json(finish(repair(text, defaultdict(int)))) == expected
