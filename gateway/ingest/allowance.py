"""A source's rate limit: a token bucket that can be overdrawn.

A request is let in whenever nothing is owed, before its size is known, and its events are charged
afterwards. So a batch has the same chance as a single event, even if it is larger than the burst,
and the wait that follows it keeps the average.
"""

from time import monotonic

from gateway.config.model import Config

_BURST_SECONDS = 10


class Allowance:
    """Times are seconds on a monotonic clock."""

    def __init__(self, rate: int, burst: int | None, now: float) -> None:
        self.settings = rate, burst
        self._rate, self._burst = rate, burst or rate * _BURST_SECONDS
        self._balance, self._at = float(self._burst), now

    def _refilled(self, now: float) -> float:
        return min(self._burst, self._balance + (now - self._at) * self._rate)

    def wait(self, now: float) -> float:
        """How long until a request is let in; 0 if it is now."""
        return max(0, (1 - self._refilled(now)) / self._rate)

    @property
    def opens_at(self) -> float:
        """When `wait` reaches 0."""
        return self._at + (1 - self._balance) / self._rate

    def charge(self, events: int, now: float) -> None:
        self._balance, self._at = self._refilled(now) - events, now


class Allowances:
    """Those of the sources that have a rate limit."""

    def __init__(self) -> None:
        self._by_source: dict[str, Allowance] = {}

    def configure(self, config: Config) -> None:
        allowances = {}
        for name, given in config.sources.items():
            if given.rate_limit:
                new = Allowance(given.rate_limit, given.rate_burst, monotonic())
                old = self._by_source.get(name)  # a plan edit or a reload must not refill it
                allowances[name] = old if old and old.settings == new.settings else new
        self._by_source = allowances

    def wait(self, source: str) -> float:
        allowance = self._by_source.get(source)
        return allowance.wait(monotonic()) if allowance else 0

    def charge(self, source: str, events: int) -> None:
        if allowance := self._by_source.get(source):
            allowance.charge(events, monotonic())

    def overdrawn(self) -> dict[str, float]:
        """By source, when it is let in again."""
        now = monotonic()
        return {name: each.opens_at for name, each in self._by_source.items() if each.wait(now)}
