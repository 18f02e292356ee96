"""Which events a destination gets, and what becomes of its backlog when the config changes."""

import json

import pytest

from tests.delivery.support import PLAN, fates, ids, many, state_when
from tests.harness import track


async def test_filters_and_switches_choose_each_destinations_events(gateway, receiver):
    options = {
        "orders": {"include": {"events": ["Order Completed"]}},
        "people": {"include": {"types": ["identify"]}},
        "quiet": {"exclude": {"events": ["Ping"]}, "integration": "Quiet Tool"},
    }
    gateway.source["destinations"] = list(options)
    gateway.config["destinations"] = {
        name: gateway.destination | own | {"url": receiver.url + name}
        for name, own in options.items()
    }
    order, ping, person, not_quiet, only_quiet = events = [
        track(),
        track("Ping"),
        {"type": "identify", "userId": "u1", "messageId": "who"},
        track() | {"integrations": {"Quiet Tool": False}},
        track() | {"integrations": {"All": False, "Quiet Tool": True}},
    ]
    await gateway.start()
    await gateway.send(*events)

    wanted = {
        "orders": [order, not_quiet],
        "people": [person],
        "quiet": [order, person, only_quiet],
    }
    for name, its in wanted.items():
        assert await fates(gateway, name) == {"delivered": len(its), "filtered": 5 - len(its)}
        assert ids(e for a in receiver.attempts if a.path[1:] == name for e in a.events) == ids(its)
    assert ping["messageId"] not in receiver.ids


async def test_a_destination_can_do_without_annotations(gateway, receiver, make_receiver):
    plain = await make_receiver()
    gateway.use_plan(PLAN)
    gateway.source["destinations"].append("plain")
    own = {"url": plain.url, "annotations": False}
    gateway.config["destinations"]["plain"] = gateway.destination | own
    await gateway.start()
    await gateway.send(track(total="much") | {"context": {"locale": "de"}})

    [annotated], [bare] = await receiver.wait_for(1), await plain.wait_for(1)
    assert annotated["context"]["violationErrors"]
    assert bare == annotated | {"context": {"locale": "de"}}


async def test_a_new_destination_starts_from_now(gateway, make_receiver):
    late = await make_receiver()
    await gateway.start()
    await gateway.send(*many(3))
    gateway.config["destinations"]["late"] = gateway.destination | {"url": late.url}
    gateway.source["destinations"].append("late")
    await gateway.reload()
    await gateway.send(event := track())

    assert await fates(gateway, "late") == {"delivered": 1}
    assert late.ids == ids([event])


async def rename_with_a_backlog(gateway, receiver):
    receiver.answer = 429
    await gateway.start()
    await gateway.send(*(backlog := many(4)))
    await rename(gateway, "renamed")
    receiver.answer = 200
    return backlog


async def rename(gateway, name):
    gateway.config["destinations"] = {name: gateway.destination}
    gateway.source["destinations"] = [name]
    await gateway.reload()


async def test_a_renamed_destination_keeps_its_backlog_under_the_old_name(gateway, receiver):
    backlog = await rename_with_a_backlog(gateway, receiver)
    await gateway.stop()
    await gateway.start()
    state = (await gateway.ledger())["destinations"]["hook"]
    assert (state["state"], state["pending"], receiver.ids) == ("removed", 4, [])
    assert "gateway destinations discard hook" in gateway.log

    await rename(gateway, "hook")

    assert ids(await receiver.wait_for(4)) == ids(backlog)


async def test_the_backlog_of_a_removed_destination_can_be_discarded(gateway, receiver):
    await rename_with_a_backlog(gateway, receiver)

    misspelt = await gateway.cli("destinations", "discard", "hok", "--yes")
    done = await gateway.cli("destinations", "discard", "hook", "--yes", "--json")

    assert misspelt.returncode == 1 and "hook" in misspelt.stderr
    assert json.loads(done.stdout) == {"discarded": 4}
    await rename(gateway, "hook")
    await gateway.send(track())
    assert await fates(gateway) == {"delivered": 1, "discarded": 4}


@pytest.mark.parametrize("own", [{}, {"lanes": 3}, {"type": "relay", "vendor": "gateway"}])
async def test_after_a_discard_only_later_events_are_sent(gateway, receiver, own):
    gateway.destination |= own
    receiver.answer = 429
    await gateway.start()
    await gateway.send(*many(9, users=9))
    await state_when(gateway, lambda state: state["failed_attempts"])

    answer = await gateway.admin("POST", "/v2/destinations/hook/discard")
    await gateway.send(later := track())
    gateway.kill()
    receiver.answer = 200
    await gateway.start()

    assert answer.json == {"discarded": 9}
    assert await fates(gateway) == {"delivered": 1, "discarded": 9}
    assert set(receiver.ids) == {later["messageId"]}
