"""What a webhook's requests look like, and in which order they come."""

import asyncio
import base64
import json

from standardwebhooks import Webhook

from tests.delivery.support import by_user, fates, ids, many, state_when
from tests.harness import track, until


async def test_batches_keep_within_their_count_and_size(gateway, receiver):
    gateway.destination |= {"batch_size": 7, "batch_bytes": "4KB"}
    await gateway.start()
    await gateway.send(*(events := many(20) + many(9, text="x" * 1000) + many(1, text="x" * 9000)))

    assert ids(await receiver.wait_for(30)) == ids(events)
    assert max(len(attempt.events) for attempt in receiver.attempts) == 7
    assert all(len(a.body) <= 4000 + len('{"batch":[]}') for a in receiver.attempts[:-1])


async def test_a_batch_that_fills_up_does_not_wait_any_longer(gateway, receiver):
    gateway.destination |= {"batch_size": 3, "batch_wait": "1h"}
    await gateway.start()
    for event in (events := many(3)):
        await gateway.send(event)

    await receiver.wait_for(3)

    assert [ids(attempt.events) for attempt in receiver.attempts] == [ids(events)]


async def test_events_can_go_one_a_request_with_headers_and_gzip(gateway, receiver):
    gateway.destination |= {"batch": False, "gzip": True, "headers": {"X-Api-Key": "k"}}
    await gateway.start()
    await gateway.send(*(events := many(3)))
    await receiver.wait_for(3)

    assert ids(json.loads(attempt.body) for attempt in receiver.attempts) == ids(events)
    assert len({attempt.headers["webhook-id"] for attempt in receiver.attempts}) == 3
    wanted = {"X-Api-Key": "k", "Content-Encoding": "gzip", "Content-Type": "application/json"}
    assert {name: receiver.attempts[0].headers[name] for name in wanted} == wanted


async def test_either_of_two_secrets_verifies_the_signature(gateway, receiver):
    secrets = ["whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"a", b"b")]
    gateway.destination |= {"secret": secrets, "gzip": True}
    await gateway.start()
    await gateway.send(event := track(city="Zürich"))
    await receiver.wait_for(1)

    [attempt] = receiver.attempts
    for secret in secrets:
        verified = Webhook(secret).verify(attempt.body, dict(attempt.headers))
        assert ids(verified["batch"]) == ids([event])


async def test_a_batch_keeps_its_id_and_body_across_retries_and_a_crash(gateway, receiver):
    receiver.answer = 429
    await gateway.start()
    await gateway.send(*many(5))
    await until(lambda: len(receiver.attempts) >= 2)
    await gateway.send(*many(5))
    gateway.kill()
    await gateway.start()
    receiver.answer = 200
    await receiver.wait_for(10)

    *first, second = [(a.headers["webhook-id"], a.body) for a in receiver.attempts]
    assert len(set(first)) == 1 and len(first) >= 3
    assert second[0] != first[0][0]


async def test_lanes_send_side_by_side_and_keep_each_users_order(gateway, receiver):
    async def once_all_lanes_are_busy(_):
        await until(lambda: len(receiver.attempts) >= 4)
        await asyncio.sleep(len(receiver.attempts) % 3 / 500)
        return 200

    receiver.answer = once_all_lanes_are_busy
    gateway.destination |= {"lanes": 4, "batch_size": 5}
    await gateway.start()
    await gateway.send(*(events := many(300, users=17)))

    assert await fates(gateway) == {"delivered": 300}
    assert by_user(receiver.events) == by_user(events)


async def test_changing_the_number_of_lanes_repeats_and_skips_nothing(gateway, receiver):
    allowed, events = 0, many(200, users=13)
    receiver.answer = lambda _: 200 if len(receiver.events) < allowed else 429
    gateway.destination["batch_size"] = 5
    await gateway.start()
    await gateway.send(*events)

    for lanes in (4, 3, 1, 4, 2):
        gateway.destination["lanes"] = lanes
        await gateway.reload()
        allowed += 40
        await state_when(gateway, lambda state, goal=allowed: state["delivered"] >= goal)

    assert await fates(gateway) == {"delivered": 200}
    assert len(receiver.events) == 200
    assert by_user(receiver.events) == by_user(events)
