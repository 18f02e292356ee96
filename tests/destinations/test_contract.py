"""What every type of destination owes."""

import json
from typing import get_args

import pytest

from gateway.config.model import AnyDestination
from tests.delivery.support import by_user, fates, many, state_when
from tests.harness import track

TYPES = [config.__struct_config__.tag for config in get_args(AnyDestination)]
pytestmark = pytest.mark.parametrize("target", TYPES, indirect=True)

AWKWARD = {"text": 'é 茶 🙂 "a"\tb\nc\\d \\u0000 \\N', "big": 2**70, "nested": [{"a": None}, 0.1]}


async def test_events_arrive_whole_and_in_order_past_an_outage_and_a_poison_event(gateway, target):
    await gateway.start()
    await gateway.send(*(sent := many(30, users=5, **AWKWARD)))
    assert await fates(gateway) == {"delivered": 30}

    if target.down:
        with target.down():
            await gateway.send(*(later := many(10, users=5, **AWKWARD)))
            state = await state_when(gateway, lambda state: state["error"])
            assert state["pending"] == 10 and "127.0.0.1" not in state["error"]
        sent += later
        assert await fates(gateway) == {"delivered": 40}

    if target.poison:
        sent += (around := [track(**AWKWARD), track(**AWKWARD)])
        body = json.dumps({"batch": [around[0], target.poison(), around[1]]})
        await gateway.post("/v1/batch", body.replace('"1e-20000"', "1e-20000").encode())
        assert await fates(gateway) == {"delivered": 42, "dead": 1}

    arrived = target.events()
    assert by_user(arrived) == by_user(sent)
    assert all(event["properties"] == AWKWARD for event in arrived)
    assert len(arrived) == len(sent) or not target.is_exactly_once
    await gateway.stop()
    assert all(json.loads(line) for line in gateway.log.splitlines())


async def test_the_connection_test_tells_up_from_down_and_leaves_nothing(gateway, target):
    patient = {"timeout": "60s"} if "timeout" in target.config else {}
    gateway.config["destinations"]["hook"] = target.config | patient
    gateway.write_config()

    result = await gateway.cli("destinations", "test")

    assert result.returncode == 0 and " ok " in result.stdout, result
    assert not target.traces()
    if target.down:
        gateway.config["destinations"]["hook"] = target.config
        gateway.write_config()
        with target.down():
            result = await gateway.cli("destinations", "test", "hook", "--json")
        assert (result.returncode, result.stderr) == (1, "")
        assert not json.loads(result.stdout)["hook"]["ok"] and "127.0.0.1" not in result.stdout
