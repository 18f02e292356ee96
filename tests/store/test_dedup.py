"""What counts as a duplicate, and for how long."""

import asyncio
import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.store.dedup import SeenEvents, keys_of
from gateway.store.keys import KeyQueue
from tests.delivery.support import fates, ledger_when, many
from tests.harness import track


async def test_a_batch_that_is_resent_across_a_crash_is_delivered_once(gateway, receiver):
    events = many(5)
    await gateway.start()
    await asyncio.gather(gateway.send(*events), gateway.send(*events, events[0]))
    await gateway.settled()
    gateway.kill()
    await gateway.start()
    await gateway.send(*(event | {"sentAt": "2030-01-01T00:00:00Z"} for event in events))

    assert (await gateway.settled())["duplicate"] == 11
    assert len(receiver.events) == 5


async def test_a_shared_message_id_alone_makes_no_duplicate(gateway):
    gateway.config["sources"]["app"] = {"write_key": "app-key", "destinations": ["hook"]}
    event = track()
    await gateway.start()
    await gateway.send(event, event | {"event": "Other"}, event | {"type": "identify"})
    await gateway.send(event, key="app-key")

    assert await fates(gateway) == {"delivered": 4}


async def test_only_the_newest_events_are_remembered(gateway):
    gateway.config["deduplication"] = {"max_events": 10}
    await gateway.start()
    for batch in (batches := [many(10), many(10), many(1)]):
        await gateway.send(*batch)
    await gateway.stop()
    await gateway.start()

    await gateway.send(*batches[0][:3], *batches[1][-2:])

    assert (await gateway.ledger())["duplicate"] == 2


async def test_the_window_also_closes_while_the_gateway_is_down(gateway):
    gateway.config["deduplication"] = {"window": "300ms"}
    await gateway.start()
    await gateway.send(event := track())
    gateway.kill()
    await asyncio.sleep(0.3)
    await gateway.start()

    await gateway.send(event)

    assert (await ledger_when(gateway, lambda ledger: ledger["received"] == 2))["duplicate"] == 0


steps = st.tuples(st.lists(st.integers(0, 15), max_size=6), st.booleans(), st.integers(0, 60))


@settings(max_examples=40)
@given(st.lists(steps, max_size=20))
def test_the_window_agrees_with_a_plain_list_of_commits(steps):
    seen, commits, now = SeenEvents(), [], 0
    seen.window, seen.max_events = 100, 8
    for numbers, commit_works, pause in steps:
        names = list(map(str, numbers))
        fresh = [name for name in dict.fromkeys(names) if all(name not in c for _, c in commits)]
        duplicates = seen.sift(keys_of(names))
        assert [name for n, name in enumerate(names) if n not in duplicates] == fresh
        if (chunk := seen.prepare(now)) and commit_works:
            seen.saved(chunk)
            commits.append((now, fresh))
        else:
            seen.undo()
        now += pause
        seen.expire(now)
        while commits and (commits[0][0] <= now - 100 or sum(len(c) for _, c in commits[1:]) >= 8):
            del commits[0]


def test_the_queue_agrees_with_a_list_as_it_grows_wraps_and_collides():
    rng, queue, held = random.Random(1), KeyQueue(), []
    queue.expected = 70_000
    for round_ in range(60):
        # Few buckets, so that keys share them within a batch and between batches.
        new = [
            (rng.randrange(50_000) + (rng.randrange(3) << 40), round_ * 9000 + n)
            for n in range(5000)
        ]
        queue.extend(np.array(new))
        held += new
        if round_ % 7 == 3:
            queue.drop_newest(1200)
            del held[-1200:]
        asked = [*rng.sample(held, 200), *held[:50], *new[-50:], *((a, -1) for a, _ in new[:50])]
        queue.start += (excess := max(0, len(held) - 70_000))
        del held[:excess]
        known = set(held)
        assert sorted(queue.find(np.array(asked))) == [n for n, k in enumerate(asked) if k in known]
