"""When each event happens. Times are in milliseconds."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from random import Random
from uuid import UUID

from gateway.demo import visits
from gateway.demo.visits import Customer, Event
from gateway.events.times import format_time

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
HISTORY = 7 * DAY
ORDER = "1234"

_VISITS_AN_HOUR = 12  # in the history, on average
_LIVE_GAP = 12 * SECOND  # between visits; far shorter, so that a live view has something to show


class Traffic:
    """The history ends at `present`. It is the same on every run, but for the time of day."""

    def __init__(self, present: int) -> None:
        self._dice, self._present = Random(1), present
        self._next_visit = present - HISTORY
        self._orders, self._ties = itertools.count(int(ORDER) + 1), itertools.count()
        self._planned: list[tuple[int, int, str, Event]] = []
        self._purchase(present - 30 * HOUR, Customer(1), ORDER, is_late=True)

    def until(self, now: int) -> dict[str, list[Event]]:
        """What has happened since the last call, by source."""
        while self._next_visit <= now:
            self._visit(self._next_visit)
            self._next_visit += int(self._gap(self._next_visit) * self._dice.uniform(0.5, 1.5))
            if now <= self._present:
                self._next_visit = min(self._next_visit, self._present + 1)
        due = defaultdict(list)
        while self._planned and self._planned[0][0] <= now:
            _, _, source, event = heapq.heappop(self._planned)
            due[source].append(event)
        return due

    def _gap(self, at: int) -> float:
        if at >= self._present:
            return _LIVE_GAP
        growth = 1.4 - 0.8 * (self._present - at) / HISTORY
        daylight = 1 - 0.6 * math.cos(math.tau * (at - 3 * HOUR) / DAY)
        return HOUR / (_VISITS_AN_HOUR * growth * daylight)

    def _visit(self, at: int) -> None:
        dice = self._dice
        customer, kind = Customer(dice.randrange(2, 400)), dice.random()
        if kind < 0.12:
            self._purchase(at, customer, str(next(self._orders)), is_late=dice.random() < 0.1)
        elif kind < 0.6:
            self._plan("website", at, customer, visits.browse(dice, customer, None), _BROWSER)
        else:
            adoption = min(0.7, 1 - (self._present - at) / (2 * DAY))
            version = "4.2" if dice.random() < adoption else dice.choice(("4.0", "4.1", "4.1"))
            context = _PHONE | {"app": {"name": "Shop", "version": version}}
            self._plan("mobile-app", at, customer, visits.use_app(dice, customer, version), context)

    def _purchase(self, at: int, customer: Customer, order: str, is_late: bool) -> None:
        self._plan("website", at, customer, visits.browse(self._dice, customer, order), _BROWSER)
        slowness = 10 if at >= self._present else 4000
        steps = visits.fulfil(self._dice, order, is_late)
        self._plan("backend", at + 4 * slowness * SECOND, customer, steps, _SERVER, slowness)

    def _plan(
        self,
        source: str,
        at: int,
        customer: Customer,
        events: Iterable[Event],
        context: Event,
        slowness: int = 1,
    ) -> None:
        for event in events:
            envelope = {
                "userId": customer.id,
                "messageId": str(UUID(int=self._dice.getrandbits(128), version=4)),
                "timestamp": format_time(at),
                "context": context,
            }
            heapq.heappush(self._planned, (at, next(self._ties), source, event | envelope))
            at += self._dice.randrange(SECOND, 4 * SECOND) * slowness


_BROWSER: Event = {"library": {"name": "analytics.js", "version": "1.84.3"}, "locale": "en-GB"}
_PHONE: Event = {"library": {"name": "rudder-ios-library", "version": "1.31.0"}}
_SERVER: Event = {"library": {"name": "analytics-python", "version": "2.4.0"}}
