"""Lets work pile up for a moment when there is a lot of it, and not at all when there is little."""

import asyncio
from collections.abc import Sized

_GAP_SECONDS = 0.001


class Gathering:
    def __init__(self, longest: float) -> None:
        self._longest = longest
        self._crowded = False

    async def wait(self, pile: Sized) -> None:
        """If the last pile was shared, wait until this one stops growing, or for `longest`."""
        clock = asyncio.get_running_loop().time
        size, ends = 0, clock() + self._longest
        while self._crowded and size < len(pile) and clock() < ends:
            size = len(pile)
            await asyncio.sleep(_GAP_SECONDS)
        self._crowded = len(pile) > 2
