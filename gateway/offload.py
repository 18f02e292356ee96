"""Runs work in a child process, where it can neither slow nor exhaust the server."""

import asyncio
import gc
import os
import pickle
import struct
import sys
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress
from typing import Any, ParamSpec, TypeVar

from gateway.documents.problems import Unusable
from gateway.errors import Invalid, Refused

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS = 120
_HEADER = struct.Struct("<Q")
_one_file_at_a_time = asyncio.Lock()


class Crashed(Exception):
    """The message names the type of the child's error, and quotes no data."""


async def stream(
    work: Callable[P, Iterator[T]], *args: P.args, **kwargs: P.kwargs
) -> AsyncGenerator[T]:
    """What `work` yields, no faster than it is taken. Closing this ends the child."""
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        limit=1 << 20,
    )
    assert child.stdin and child.stdout
    try:
        os.setpriority(os.PRIO_PROCESS, child.pid, 19)  # before its imports
        child.stdin.write(await asyncio.to_thread(pickle.dumps, (work, args, kwargs)))
        child.stdin.close()
        while True:
            (size,) = _HEADER.unpack(await child.stdout.readexactly(_HEADER.size))
            match pickle.loads(await child.stdout.readexactly(size)):
                case "item", item:
                    yield item
                case "unusable", problems:
                    raise Unusable(*problems)
                case "error", error:
                    raise error
                case _:
                    return
    except asyncio.IncompleteReadError:
        raise Crashed("its process was ended, perhaps for want of memory") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()


async def offload(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For reading or writing a file."""
    try:
        async with (
            _one_file_at_a_time,
            asyncio.timeout(_SECONDS),
            aclosing(stream(_once, work, args, kwargs)) as results,
        ):
            result: T = await anext(results)
            return result
    except TimeoutError:
        raise Invalid(f"the file took over {_SECONDS} s; split the plan") from None
    except Crashed:
        raise Invalid('the file could not be processed; try it with "gateway plan show"') from None


def _once(work: Callable[..., Any], args: Any, kwargs: Any) -> Iterator[Any]:
    yield work(*args, **kwargs)


def _send(kind: str, value: object) -> None:
    frame = pickle.dumps((kind, value))
    sys.stdout.buffer.write(_HEADER.pack(len(frame)) + frame)
    sys.stdout.buffer.flush()


def _serve() -> None:
    gc.set_threshold(200_000, 20, 100)
    work, args, kwargs = pickle.load(sys.stdin.buffer)
    try:
        for item in work(*args, **kwargs):
            _send("item", item)
    except Unusable as error:
        _send("unusable", error.problems)
    except Refused as error:
        _send("error", error)
    except Exception as error:
        _send("error", Crashed(type(error).__name__))
    _send("end", None)


if __name__ == "__main__":
    from gateway import offload as itself  # so that what is pickled is not named __main__

    itself._serve()
