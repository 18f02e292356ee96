"""A sieve may only hold back the calls that would show nothing new."""

from random import Random

import msgspec
from hypothesis import given, settings

from gateway.plans.planned import layout_of
from gateway.quality.sightings import Sightings
from gateway.validation.authority import Authority
from gateway.validation.model import Rule
from tests.validation.schemas import near, plan_schemas


def passes(sightings, section):
    try:
        return bool(sightings.sieve and sightings.sieve(msgspec.json.encode(section)))
    except msgspec.ValidationError:
        return False


@settings(max_examples=150)
@given(plan_schemas())
def test_a_call_that_passes_the_sieve_shows_nothing_new(section):
    schema, random = {"properties": {"properties": section}}, Random(0)
    authority = Authority(schema)
    sightings = Sightings(
        layout_of("track", Rule(type="track", name="Paid", schema=schema)), lambda _: True
    )
    calls = [{"properties": near(section, random)} for _ in range(30)]
    for call in (call for call in calls if not authority.violations(call)):
        is_held_back = passes(sightings, call)
        new = sightings.add(call["properties"], 0)
        assert not is_held_back or all(
            kind == "integer" or str(path[0]).startswith("#") for path, kind in new
        )
        sightings.add(call["properties"], 10**6)


def test_a_busy_event_is_sieved_and_a_rare_property_still_shows():
    sightings = Sightings(layout_of("track", None), lambda _: True)
    for _ in range(20):
        sightings.add({"legs": [{"to": "LIS"}], "tags": []}, 1000)

    assert passes(sightings, {"properties": {"legs": [{"to": "OSL"}, {}]}})
    for rare in ({"legs": [{"to": None}]}, {"legs": [{"via": "OSL"}]}, {"tags": ["a"]}):
        assert not passes(sightings, {"properties": rare})
