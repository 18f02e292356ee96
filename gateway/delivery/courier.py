"""Sends one lane's events, and tells a destination's outage from an event that it cannot take.

An outage makes no dead letters, however long it lasts. So an event is only given up on when the
destination has just shown that it works, by taking another.
"""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import xxhash

from gateway.delivery.destination import (
    Answer,
    Batch,
    Delivered,
    Destination,
    Failed,
    Refused,
    Unavailable,
)
from gateway.delivery.lane import Lane
from gateway.delivery.spans import Span, bytes_in, events_in
from gateway.events.record import split_lines
from gateway.logs import Throttle, log

_FIRST_WAIT, _LONGEST_WAIT = 0.1, 60
_TRIES_BEFORE_SPLIT = 3
_TRIES_IN_LIKELY_OUTAGE = 7
_STRIKES = 3
_STRIKES_WHEN_FLAKY = 8  # at a destination that fails at random, three in a row prove nothing
_FLAKY_SECONDS = 60
_FAILURES_BEFORE_OVERTAKING = 5
_REFUSALS_IN_AN_OUTAGE = 20
_WAIT_FOR_MORE = 1.0
_LOOK_AHEAD = (20_000, 16 << 20)  # events and bytes


def backoff(failures: int) -> float:
    return min(_LONGEST_WAIT, _FIRST_WAIT * 2.0 ** min(failures, 20)) * random.uniform(0.5, 1)


@dataclass
class Health:
    """How a destination is doing, shared by its lanes. A relay has one for each source."""

    error: str = ""  # of the last attempt, if it failed
    failed_attempts: int = 0
    refusals: int = 0  # of lone events, since the last success
    flaky_until: float = 0


class Courier:
    def __init__(
        self,
        lane: Lane,
        destination: Destination,
        health: Health,
        prepare: Callable[[str, bytes], bytes] | None,  # given a source and a line
    ) -> None:
        self.lane, self._destination = lane, destination
        self._health, self._prepare = health, prepare
        self.sending = asyncio.Lock()  # held from a send until its events are settled
        self._works_before = 0  # an offset that it took after refusing earlier ones
        self._throttle = Throttle()

    async def run(self) -> None:
        suspects = 0  # this many events at the front of the queue failed together
        while True:
            batch = (
                self.lane.queue[: suspects // 2 or 1] if suspects else await self.lane.next_batch()
            )
            answer = await self._send_patiently(batch, splitting=suspects > 0)
            if isinstance(answer, Delivered):
                suspects = max(0, suspects - len(batch))
            elif (events := events_in(batch)) > 1:
                suspects = events
                await self.lane.singles()
            else:
                suspects = 0
                if isinstance(answer, Refused):
                    await self._after_refusal(batch[0], answer)
                else:
                    await self._after_failure(batch[0])

    async def _send(self, items: list[Span]) -> Answer:
        """One attempt. Settles the events if it works, and otherwise obeys `Retry-After`."""
        chunks = [item.lines for item in items]
        extent = (self.lane.id.destination, items[0].first, items[-1].offsets[-1], bytes_in(items))
        first_line = chunks[0][: chunks[0].index(b"\n")]  # tells this store from any other
        digest = xxhash.xxh3_128_hexdigest(repr(extent).encode() + first_line)
        async with self.sending:
            try:
                if prepare := self._prepare:
                    chunks = [
                        b"".join([prepare(item.source, line) for line in split_lines(item.lines)])
                        for item in items
                    ]
                sources, users = [item.source for item in items], [item.users for item in items]
                batch = Batch(f"msg_{digest}", chunks, sources, users)
                answer = await self._destination.send(batch)
            except Exception as error:  # our fault, and no reason to lose or to stop anything
                self._throttle.warn("crash", "a destination crashed", exc_info=error)
                answer = Unavailable(type(error).__name__)
            if isinstance(answer, Delivered):
                self.lane.delivered(items)
        self._note(answer)
        if isinstance(answer, Unavailable | Failed) and answer.retry_after:
            await asyncio.sleep(answer.retry_after)
        return answer

    def _note(self, answer: Answer) -> None:
        health, name = self._health, self.lane.id.destination
        if isinstance(answer, Delivered):
            health.error, health.refusals = "", 0
        else:
            health.error = answer.reason
            health.failed_attempts += 1
            self._throttle.warn(
                "failure", "a delivery failed", destination=name, cause=answer.reason
            )

    async def _send_patiently(self, items: list[Span], splitting: bool) -> Answer:
        """Sends until the answer may be about these events, rather than about the destination."""
        failures = 0
        for attempt in count():
            answer = await self._send(items)
            if isinstance(answer, Delivered) and failures:
                self._health.flaky_until = time.monotonic() + _FLAKY_SECONDS
            if isinstance(answer, Delivered | Refused):
                break
            if isinstance(answer, Failed):
                failures += 1
                patience = _TRIES_IN_LIKELY_OUTAGE if answer.likely_outage else _TRIES_BEFORE_SPLIT
                if failures >= (1 + self._is_flaky() if splitting else patience):
                    break
            await asyncio.sleep(backoff(attempt))
        return answer

    def _is_flaky(self) -> bool:
        return time.monotonic() < self._health.flaky_until

    def _bury(self, item: Span, reason: str) -> None:
        self.lane.bury(item, reason)
        name = self.lane.id.destination
        self._throttle.warn(
            "dead", "made a dead letter", destination=name, offset=item.first, cause=reason
        )

    async def _after_failure(self, item: Span) -> None:
        """The first event in the queue drew a 5xx alone. Try it and later events in turn."""
        tried: set[int] = set()
        others_succeed, strikes = False, 0
        for failures in count(1):
            wait = backoff(min(strikes, 4) if others_succeed else failures)
            if len(self.lane.queue) == 1:  # a later event is what can settle this one's case
                await self.lane.wait_for_more(wait, events=2)
            else:
                await asyncio.sleep(wait)
            answer = await self._send([item])
            if isinstance(answer, Delivered | Refused):
                self._health.flaky_until = time.monotonic() + _FLAKY_SECONDS
                return
            if isinstance(answer, Unavailable):
                others_succeed, strikes = False, 0
                continue
            strikes += others_succeed
            if strikes >= (_STRIKES_WHEN_FLAKY if self._is_flaky() else _STRIKES):
                self._bury(item, answer.reason)
                return
            overtake = not others_succeed and failures >= _FAILURES_BEFORE_OVERTAKING
            if probe := await self._choose_probe(tried, overtake):
                others_succeed = isinstance(await self._send([probe]), Delivered)
                strikes *= others_succeed

    async def _choose_probe(self, tried: set[int], overtake: bool) -> Span | None:
        """The next event that is first in line for its user, or with `overtake`, any next one."""
        queue = await self.lane.singles(2000, 2 << 20)
        firsts = {item.users: item.first for item in reversed(queue)}
        in_order = [item for item in queue[1:] if firsts[item.users] == item.first]
        candidates = in_order or (queue[1:] if overtake else [])
        if not (untried := [item for item in candidates if item.first not in tried]):
            tried.clear()
            untried = candidates
        if untried:
            tried.add(untried[0].first)
        return untried[0] if untried else None

    async def _after_refusal(self, item: Span, answer: Refused) -> None:
        """The first event in the queue was refused alone. Try the next ones before giving up."""
        if answer.certain or item.first < self._works_before:
            self._bury(item, answer.reason)
            return
        refused = [(item, answer.reason)]
        self._health.refusals += 1
        while self._health.refusals < _REFUSALS_IN_AN_OUTAGE:
            await self.lane.wait_for_more(_WAIT_FOR_MORE, events=len(refused) + 1)
            following = await self._event_at(len(refused))
            if following is None or not isinstance(later := await self._send([following]), Refused):
                for event, reason in refused:
                    self._bury(event, reason)
                return
            refused.append((following, later.reason))
            self._health.refusals += not later.certain
        await self._outlast_refusals(len(refused))

    async def _outlast_refusals(self, tried: int) -> None:
        """Everything is refused. Wait until the first event, or a later one, gets through."""
        log.error("a destination refuses every event", destination=self.lane.id.destination)
        for round_ in count():
            await asyncio.sleep(backoff(round_))
            answer = await self._send(self.lane.queue[:1])
            if not isinstance(answer, Refused):
                if isinstance(answer, Delivered):
                    return
                continue
            for _ in range(_REFUSALS_IN_AN_OUTAGE << min(round_, 5)):
                if (probe := await self._event_at(tried)) is None:
                    break
                if isinstance(answer := await self._send([probe]), Delivered):
                    self._works_before = probe.first
                    return
                if isinstance(answer, Unavailable):
                    break
                tried += 1

    async def _event_at(self, index: int) -> Span | None:
        queue = await self.lane.singles(min(index + 1, _LOOK_AHEAD[0]), _LOOK_AHEAD[1])
        return queue[index] if index < len(queue) else None
