"""Bounds on the names and keys that are taken from input."""

from collections import defaultdict
from collections.abc import Hashable

from gateway.events.record import EventKey

# Stands for the unplanned names past the limit. No real track call has an empty one.
OTHERS: EventKey = ("track", "")
OTHER_CLIENTS = ("others", "others")  # for an app version and an SDK


class Quota:
    """Admits the first so many distinct keys, in all and in each group."""

    def __init__(self, total: int, each: int | None = None) -> None:
        self._room, self._each = total, each or total
        self._groups: defaultdict[Hashable, set[Hashable]] = defaultdict(set)

    def admits(self, key: Hashable, group: Hashable = None) -> bool:
        if key not in (members := self._groups[group]):
            if self._room <= 0 or len(members) >= self._each:
                return False
            members.add(key)
            self._room -= 1
        return True

    def close(self) -> None:
        """To all but those that it has admitted."""
        self._room = 0


def names() -> Quota:
    return Quota(2000)


def paths() -> Quota:
    return Quota(20_000, 500)


def kinds() -> Quota:
    return Quota(10_000, 200)


def clients() -> Quota:
    return Quota(100_000, 30)
