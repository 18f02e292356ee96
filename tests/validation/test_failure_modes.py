"""Plans and events that defeat a plain JSON Schema validator, through a real gateway."""

import json

import pytest

from tests.harness import run_cli, track


def plan_of(**rules):
    """A plan in RudderStack's form, from the schema of each event's properties."""
    return {
        "events": [
            {"name": name, "eventType": "track", "rules": {"properties": {"properties": schema}}}
            for name, schema in rules.items()
        ]
    }


async def messages(gateway, receiver, *events):
    await gateway.send(*events)
    arrived = await receiver.wait_for(len(events))
    return [[v["message"] for v in event["context"]["violationErrors"]] for event in arrived]


async def test_all_violations_are_reported_and_no_default_is_filled_in(gateway, receiver):
    members = {"a": {"type": "string"}, "b": {"minimum": 1}, "c": {"default": "filled"}}
    schema = {"properties": members, "required": ["c"], "additionalProperties": False}
    gateway.use_plan(plan_of(E=schema))
    await gateway.start()

    [found] = await messages(gateway, receiver, track("E", a=1, b=0, d=1))

    assert found == [
        "must have required property 'c'",
        "must NOT have additional properties 'd'",
        "must be string",
        "must be >= 1",
    ]
    assert receiver.events[0]["properties"] == {"a": 1, "b": 0, "d": 1}


async def test_keywords_of_later_drafts_are_enforced(gateway, receiver):
    schema = {
        "properties": {"pair": {"prefixItems": [{"type": "string"}], "items": False}},
        "dependentRequired": {"pair": ["unit"]},
        "unevaluatedProperties": False,
    }
    gateway.use_plan(plan_of(E=schema))
    await gateway.start()

    [found] = await messages(gateway, receiver, track("E", pair=[1, 2], other=1))

    assert found == [
        "must NOT have more than 1 items",
        "must be string",
        "must have property unit when property pair is present",
        "must NOT have unevaluated properties 'other'",
    ]


async def test_a_remote_reference_is_refused_and_never_fetched(tmp_path, receiver):
    (tmp_path / "other.json").write_text("{}")
    plan = plan_of(Web={"$ref": receiver.url}, File={"$ref": (tmp_path / "other.json").as_uri()})
    (tmp_path / "plan.json").write_text(json.dumps(plan))

    result = run_cli("check", tmp_path / "plan.json", input="")

    assert result.returncode == 2
    assert result.stderr.count("nothing is ever fetched") == 2
    assert receiver.attempts == []


async def test_patterns_that_backtrack_give_the_right_verdict_on_32_kb(gateway, receiver):
    size = 32 << 10
    cases = [
        (r"^(a+)+$", "a" * size, "a" * size + "!"),
        (r"\s+$", "x" + " " * size, " " * size + "x"),
        (r".*foo.*bar", "foo" * (size // 3) + "bar", "foo" * (size // 3)),
        (r"^(?!.*!)", "a" * size, "a" * size + "!"),
        (r"^(?<word>\p{L}+)$", "é" * size, "é" * size + "1"),
    ]
    members = {f"p{index}": {"pattern": case[0]} for index, case in enumerate(cases)}
    gateway.use_plan(plan_of(E={"properties": members}))
    await gateway.start()
    events = [track("E", **{f"p{i}": text}) for i, case in enumerate(cases) for text in case[1:]]

    found = await messages(gateway, receiver, *events)

    assert found[0::2] == [[]] * len(cases)
    assert found[1::2] == [[f'must match pattern "{case[0]}"'] for case in cases]


async def test_a_bad_plan_leaves_the_old_one_serving(gateway, receiver):
    gateway.use_plan(plan_of(E={"required": ["a"]}))
    await gateway.start()
    gateway.use_plan(plan_of(E={"pattern": "(", "format": "phone"}))

    await gateway.reload()

    assert "bad pattern" in gateway.log and "unknown format" in gateway.log
    assert await messages(gateway, receiver, track("E")) == [["must have required property 'a'"]]


async def test_an_event_that_breaks_the_validator_is_quarantined_alone(gateway, receiver):
    gateway.use_plan(plan_of(E={"properties": {"total": {"multipleOf": 0.01}}}))
    await gateway.start()

    await gateway.send(track("E", total=10**400), sound := track("E", total=19.99))

    assert (await gateway.settled())["rejected"] == 1
    assert receiver.ids == [sound["messageId"]]


async def test_a_very_wide_event_reports_100_violations_and_settings_act_on_all(gateway, receiver):
    rows = {"items": {"required": list("abcdefghij")}}
    schema = {"properties": {"rows": rows}, "additionalProperties": False}
    gateway.use_plan(plan_of(E=schema), unplanned_properties="omit")
    await gateway.start()
    wide = track("E", **{f"k{number}": 0 for number in range(18_000)})

    found = await messages(gateway, receiver, wide, track("E", rows=[{}] * 50_000))

    assert [len(listed) for listed in found] == [100, 100]
    assert receiver.events[0]["properties"] == {}


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
async def test_branches_that_share_a_reference_are_judged_60_levels_deep(
    gateway, receiver, keyword
):
    child = {"properties": {"a": {"$ref": "#/properties/properties"}}}
    other = child if keyword == "allOf" else child | {"required": ["b"]}
    gateway.use_plan(plan_of(E={"type": "object", keyword: [other, child]}))
    await gateway.start()
    good, bad = {}, 1
    for _ in range(60):
        good, bad = {"a": good}, {"a": bad}

    found = await messages(gateway, receiver, track("E", **good), track("E", **bad))

    assert [len(listed) for listed in found] == [0, 100]
