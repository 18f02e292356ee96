"""Reads and writes plan files in a child process, where no file can slow or exhaust the server."""

import asyncio
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from gateway.documents.problems import Problem, Unusable
from gateway.errors import Invalid

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS = 120
_one_at_a_time = asyncio.Lock()


async def offload(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    async with _one_at_a_time:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            async with asyncio.timeout(_SECONDS):
                output, _ = await child.communicate(pickle.dumps((work, args, kwargs)))
        except TimeoutError:
            raise Invalid(f"the file took over {_SECONDS} s; split the plan") from None
        finally:
            with suppress(ProcessLookupError):
                child.kill()
    if child.returncode:
        raise Invalid('the file could not be processed; try it with "gateway plan show"')
    result: T
    result, problems = pickle.loads(output)
    if problems:
        raise Unusable(*problems)
    return result


if __name__ == "__main__":
    os.nice(10)
    function, positional, named = pickle.load(sys.stdin.buffer)
    answer: tuple[object, list[Problem]]
    try:
        answer = function(*positional, **named), []
    except Unusable as error:
        answer = None, error.problems
    pickle.dump(answer, sys.stdout.buffer)
