"""Long work on the event loop, in pieces that leave ingest its share."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

_SLICE_SECONDS = 0.002
_LONGEST_REST = 0.05


async def in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    """Rests as long as it has worked, every few milliseconds, so that ingest keeps half a core."""
    started = time.perf_counter()
    for item in items:
        yield item
        if (worked := time.perf_counter() - started) > _SLICE_SECONDS:
            await asyncio.sleep(min(worked, _LONGEST_REST))
            started = time.perf_counter()
