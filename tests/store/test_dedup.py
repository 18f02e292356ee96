"""What counts as a duplicate, and for how long."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.events.columns import column
from gateway.store.dedup import SeenEvents
from tests.delivery.support import fates, ledger_when, many
from tests.harness import track
from tests.store.support import records_of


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
        if names:
            assert seen.sift(records_of([{"userId": n} for n in names]), names).users == column(
                fresh
            )
        chunk, count = seen.prepare(now)
        if chunk and commit_works:
            seen.saved(chunk, count)
            commits.append((now, fresh))
        else:
            seen.undo()
        now += pause
        seen.expire(now)
        while commits and (commits[0][0] <= now - 100 or sum(len(c) for _, c in commits[1:]) >= 8):
            del commits[0]
