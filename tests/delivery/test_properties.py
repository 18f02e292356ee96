"""Spans and lanes against plain lists."""

import asyncio
import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.delivery.lane import Batching, Lane
from gateway.delivery.spans import Span
from gateway.events.columns import cells, join
from gateway.events.record import split_lines
from gateway.store.marks import LaneId
from tests.delivery.support import by_user, many
from tests.store.support import append, open_log

spans = st.lists(st.integers(0, 30), min_size=1, max_size=20).map(
    lambda sizes: Span(
        100, len(sizes), b"".join(b"x" * n + b"\n" for n in sizes), "s", join(map(str, sizes))
    )
)


def flat(pieces):
    return [
        event
        for span in pieces
        for event in zip(span.offsets, cells(span.users), split_lines(span.lines), strict=True)
    ]


@given(spans, st.integers(1, 8), st.integers(0, 80))
def test_cutting_a_span_keeps_every_event_and_both_limits(span, events, size):
    pieces = span.cut(events, size)

    assert flat(pieces) == flat([span])
    assert all(p.count == 1 or (p.count <= events and len(p.lines) <= size) for p in pieces)


@given(spans, st.sets(st.integers(100, 120)))
def test_a_span_without_some_offsets_keeps_all_the_others(span, offsets):
    left = span.only([n for n, offset in enumerate(span.offsets) if offset not in offsets])

    assert flat(left) == [event for event in flat([span]) if event[0] not in offsets]


async def deliver_in_lives(path, lives):
    """Each life opens the store, appends, and lets each lane send some batches."""
    sent, received = [], []
    for lanes, batch_size, arriving, turns in [*lives, (1, 9, 1, [0] * 200)]:
        async with open_log(path) as store:
            await append(store, events := many(arriving, users=7))
            sent += events
            batching = Batching(batch_size, 1 << 20, 0)
            running = [Lane(store, LaneId("hook", "", lanes, n), batching) for n in range(lanes)]
            for lane in (running[turn % lanes] for turn in turns):
                if await lane.singles(1, 1):
                    lane.delivered(batch := await lane.next_batch())
                    received += [json.loads(line) for _, _, line in flat(batch)]
            await store.save()
    return sent, received, store.ledger.pending("hook")


life = st.tuples(
    st.integers(1, 4),
    st.integers(1, 5),
    st.integers(1, 25),
    st.lists(st.integers(0, 3), max_size=6),
)


@settings(max_examples=25)
@given(st.lists(life, max_size=5))
def test_any_series_of_lane_counts_delivers_each_event_once_and_in_order(lives):
    with tempfile.TemporaryDirectory() as folder:
        sent, received, pending = asyncio.run(deliver_in_lives(Path(folder, "log.db"), lives))

    assert (len(received), pending) == (len(sent), 0)
    assert by_user(received) == by_user(sent)
