"""A source's rate limit: a token bucket that can be overdrawn.

A request is let in whenever nothing is owed, before its size is known, and its events are charged
afterwards. So a batch has the same chance as a single event, even if it is larger than the burst,
and the wait that follows it keeps the average.
"""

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

    def charge(self, events: int, now: float) -> None:
        self._balance, self._at = self._refilled(now) - events, now
