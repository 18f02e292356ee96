"""Keeps the workers running and in step with the owner's config and catalog."""

import asyncio
import math
import os
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from itertools import count
from pathlib import Path

from gateway.catalog.state import Catalog
from gateway.config.load import Setup
from gateway.config.units import Workers
from gateway.documents.problems import Problem, Unusable
from gateway.ingest.storage import LocalStorage
from gateway.logs import log
from gateway.sources import Enforcement
from gateway.workers.child import Child
from gateway.workers.door import Door

_MOST_AUTO = 8  # more would only wait for the one owner
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # v2, and v1
_WATCH_SECONDS = 0.05
_WATCHES_PER_PING = 100
_STEADY_SECONDS = 10  # a worker that has lived this long is replaced at once
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 10.0


def worker_count(workers: Workers) -> int:
    if workers != "auto":
        return int(workers)
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # without a container's quota: no file, "max" or -1
            quota, period = (int(n) for name in names for n in (_CGROUP / name).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return min(cores, _MOST_AUTO)


class Crew:
    """Stands in for `Front` in the owner."""

    def __init__(
        self,
        size: int,
        storage: LocalStorage,
        catalog: Catalog,
        setup: Setup,
        group: asyncio.TaskGroup,
    ) -> None:
        self._size, self._storage, self._catalog = size, storage, catalog
        self._setup, self._group = setup, group
        self._door = Door()
        self._children: set[Child] = set()
        self._tasks: list[asyncio.Task[None]] = []

    async def configure(self, setup: Setup, _: Mapping[str, Enforcement]) -> None:
        """Call with the catalog's lock. Returns once no worker enforces anything older."""
        self._setup = setup
        self._storage.limits.configure(setup.config)
        await asyncio.gather(*[child.configure(setup) for child in self._children])

    async def listen(self, stack: AsyncExitStack) -> None:
        stack.push_async_callback(self._stop)
        self._door.bind(self._setup.config.listen)
        children = await asyncio.gather(*(self._start() for _ in range(self._size)))
        if None in children:
            fix = 'see the log above, check the limits on memory and processes, or lower "workers"'
            raise Unusable(Problem("workers", "a worker could not start", fix))
        work = [self._watch_forever(), *map(self._replace_forever, children)]
        self._tasks = [self._group.create_task(each) for each in work]
        self._door.open()

    async def _start(self) -> Child | None:
        child = Child(self._storage, self._catalog, self._tell_condition)
        try:
            line = await child.start()
        except OSError as error:
            log.error("a worker could not start", cause=error.strerror)
            return None
        is_ready = False
        try:
            async with self._catalog.lock:
                self._children.add(child)
                configured = child.configure(self._setup)
            # It takes its orders in turn, so it also has any edit that is answered from now on.
            is_ready = await configured
        finally:
            if not is_ready:
                self._children.discard(child)
                line.close()
                child.kill()
                await child.process.wait()
        if not is_ready:
            log.error("a worker could not start", status=child.process.returncode)
            return None
        self._door.add(line)
        log.info("a worker started", pid=child.process.pid)
        return child

    async def _replace_forever(self, child: Child | None) -> None:
        wait = 0.0
        while True:
            if child:
                since = time.monotonic()
                status = await child.process.wait()
                self._children.discard(child)
                if time.monotonic() - since > _STEADY_SECONDS:
                    wait = 0.0
                log.warning("a worker ended", pid=child.process.pid, status=status, wait=wait)
            await asyncio.sleep(wait)
            wait = min(_LONGEST_WAIT, 2 * wait or _FIRST_WAIT)
            child = await self._start()

    async def _watch_forever(self) -> None:
        for turn in count():
            await asyncio.sleep(_WATCH_SECONDS)
            self._tell_condition()
            if turn % _WATCHES_PER_PING == 0:
                for child in self._children:
                    child.ping()

    def _tell_condition(self) -> None:
        for child in self._children:
            child.tell_condition()

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._door.close()  # at which each worker finishes its requests, and ends
        await asyncio.gather(*self._tasks, return_exceptions=True)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._setup.config.shutdown_timeout / 2 + 1):
                    await asyncio.gather(*(child.process.wait() for child in self._children))
        finally:
            for child in self._children:
                child.kill()
