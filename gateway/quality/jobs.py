"""Work that outlasts a request: it reports progress, can be cancelled, and its result is kept."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from typing import Any, Literal, TypeVar

import msgspec

from gateway.errors import Conflict, Refused, missing
from gateway.events.times import format_time
from gateway.logs import log
from gateway.names import JobKind
from gateway.offload import Crashed
from gateway.quality.scanner import Progress
from gateway.store.database import StorageError
from gateway.store.log import Log
from gateway.store.objects import Objects
from gateway.store.retention import Retention

T = TypeVar("T")

_MAX_WAITING = 20
_KEPT = 500  # of each kind
_SHARE = 0.05  # of the store's limit


class Job(msgspec.Struct, kw_only=True, rename="camel"):
    id: str
    kind: JobKind
    status: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    created_by: str
    created_at: str
    finished_at: str | None = None
    conditions: dict[str, Any]
    done: int = 0  # events
    total: int = 0
    verdict: str = ""  # the result in a line, or why there is none
    passed: bool | None = None
    size: int = 0  # of the result, in bytes
    result: Any = None  # only when one job is asked for

    @property
    def is_active(self) -> bool:
        return self.status in ("queued", "running")


async def follow(job: Job, scan: AsyncGenerator[Progress | T]) -> AsyncGenerator[T]:
    """What a scan yields, but for its progress, which goes to `job`."""
    async with aclosing(scan):
        async for item in scan:
            if isinstance(item, Progress):
                job.done, job.total = item
            else:
                yield item


async def result_of(job: Job, scan: AsyncGenerator[Progress | T]) -> T:
    (result,) = [item async for item in follow(job, scan)]
    return result


class Jobs:
    def __init__(self, objects: Objects, store: Log, retention: Retention) -> None:
        self._objects, self._log, self._retention = objects, store, retention
        self.db, self._clock = objects.db, store.clock
        self.all: dict[str, Job] = {}  # oldest first
        self.scanning = asyncio.Semaphore(2)
        self._changing = asyncio.Lock()
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Held while events are copied, moved or erased."""
        async with self._changing:
            if not await self._log.save():  # a job that was cancelled may have left a commit
                raise StorageError(self._log.failure)
            yield

    async def open(self) -> None:
        for _, body in await self._objects.load("job"):
            job = msgspec.json.decode(body, type=Job)
            if job.is_active:
                job.status, job.verdict = "failed", "the gateway stopped before it was done"
            self.all[job.id] = job
        self._retention.other_bytes = sum(job.size for job in self.all.values())

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def start(
        self,
        kind: JobKind,
        actor: str,
        conditions: object,
        work: Callable[[Job], Awaitable[Any]],
        turn: AbstractAsyncContextManager[Any],
    ) -> Job:
        """`work` gives a result that has a `verdict`. It begins when it gets its `turn`."""
        if len(self._tasks) >= _MAX_WAITING:
            raise Conflict(f"{_MAX_WAITING} jobs are under way; wait for them, or cancel some")
        job = Job(
            id=secrets.token_hex(6),
            kind=kind,
            created_by=actor,
            created_at=format_time(self._clock()),
            conditions=msgspec.to_builtins(conditions),
        )
        with suppress(StorageError):  # on a full disk, a job may be what makes room
            await self._objects.save({("job", job.id): msgspec.json.encode(job)})
        self.all[job.id] = job
        self._tasks[job.id] = task = asyncio.create_task(self._run(job, work, turn))
        task.add_done_callback(lambda _: self._tasks.pop(job.id))
        await asyncio.sleep(0)  # so that it has begun before anyone can cancel it
        return job

    async def _run(
        self,
        job: Job,
        work: Callable[[Job], Awaitable[Any]],
        turn: AbstractAsyncContextManager[Any],
    ) -> None:
        ended, body = msgspec.structs.replace(job), None
        try:
            async with turn:
                job.status = "running"
                result = await work(job)
            body = msgspec.json.encode(result)
            ended.status, ended.verdict, ended.size = "done", result.verdict, len(body)
            ended.passed = getattr(result, "passed", None)
        except asyncio.CancelledError:
            ended.status, ended.verdict = "cancelled", job.verdict
        except (Refused, StorageError, Crashed) as error:
            ended.status, ended.verdict = "failed", str(error)
        except Exception as error:
            log.error("a job crashed", kind=job.kind, exc_info=error)
            ended.status, ended.verdict = "failed", f"an internal error ({type(error).__name__})"
        ended.done, ended.total, ended.finished_at = job.done, job.total, format_time(self._clock())
        await asyncio.shield(self._keep(ended, body))

    async def _keep(self, job: Job, result: bytes | None) -> None:
        try:
            changes = {("job", job.id): msgspec.json.encode(job), ("result", job.id): result}
            await self._objects.save(changes)
        except StorageError as error:
            job.status, job.verdict = "failed", f"{job.verdict}; it could not be saved: {error}"
        self.all[job.id] = job
        finished = [
            other for other in self.all.values() if not other.is_active and other is not job
        ]
        doomed = [other for other in finished if other.kind == job.kind][: -_KEPT + 1]
        excess = sum(other.size for other in self.all.values()) - self._retention.limit * _SHARE
        for other in sorted(finished, key=lambda other: other.kind == "acceptance"):
            if excess > 0:
                excess -= other.size
                doomed.append(other)
        with suppress(StorageError):
            await self.forget(doomed)

    async def forget(self, jobs: list[Job]) -> None:
        if jobs:
            await self._objects.save({(k, job.id): None for job in jobs for k in ("job", "result")})
        for job in jobs:
            self.all.pop(job.id, None)
        self._retention.other_bytes = sum(job.size for job in self.all.values())

    def find(self, id_: str) -> Job:
        if id_ not in self.all:
            raise missing("job", id_)
        return self.all[id_]

    async def wait(self, id_: str, seconds: float | None) -> Job:
        if task := self._tasks.get(id_):
            await asyncio.wait([task], timeout=seconds)
        return self.find(id_)

    async def cancel(self, id_: str) -> Job:
        if (job := self.find(id_)).kind == "erasure" and job.status == "running":
            raise Conflict("an erasure that has begun cannot be cancelled")
        if task := self._tasks.get(id_):
            task.cancel()
        return await self.wait(id_, None)

    async def result(self, job: Job) -> str | None:
        """As JSON."""
        return await self._objects.get("result", job.id) if job.status == "done" else None
