"""Runs a plan's patterns at a bounded cost, on the cheapest engine that can promise one."""

import re
import time
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import re2
import regex

from gateway.events.limits import MAX_EVENT_BYTES
from gateway.validation.ecma import Translation

_STEPS_PER_CHARACTER = 128  # the most backtracking that `re` is allowed
_MAX_REPEAT = 1000  # RE2's limit; `regex` unrolls repeats, so it is held to the same
SECONDS_PER_EVENT = 0.025


class Budget:
    """The processor time that one event may still spend on patterns that need backtracking."""

    def __init__(self) -> None:
        self.seconds = SECONDS_PER_EVENT
        self.undecided: str | None = None  # a pattern for which it was not enough


class Pattern:
    """An unanchored ECMA-262 search. Raises `ValueError` if the pattern is not valid."""

    def __init__(self, source: str) -> None:
        self._source = source
        translation = self._translation = Translation(source)
        # `re` is ten times quicker to call than RE2, so it gets all text up to this length.
        self.quick_length = _safe_length(translation)
        self.quick = re.compile(translation.python) if self.quick_length >= 0 else None
        is_linear = self.quick_length == MAX_EVENT_BYTES
        self.always_quick = self.quick.search if self.quick and is_linear else None
        self._backtracking = None
        if self.quick_length < MAX_EVENT_BYTES and self._linear is None:
            if any(int(n) > _MAX_REPEAT for n in re.findall(r"\{(\d+)", translation.python)):
                raise ValueError(f"it repeats something over {_MAX_REPEAT} times")
            try:
                self._backtracking = regex.compile(translation.python)
            except regex.error as error:
                raise ValueError(str(error).partition(" at position")[0]) from None

    @cached_property
    def _linear(self) -> Any:
        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        try:
            return (
                re2.compile(self._translation.re2, options) if self._translation.regular else None
            )
        except re2.error:
            return None

    def search(self, text: str, budget: Budget) -> bool | None:
        """Whether `text` matches; None if the budget ran out first."""
        if self.quick and (self.always_quick or len(text) <= self.quick_length):
            return self.quick.search(text) is not None
        if self._backtracking is None:
            return self._linear.search(text.encode()) is not None
        if budget.seconds > 0:
            started = time.thread_time()
            with suppress(TimeoutError):
                match = self._backtracking.search(text, timeout=budget.seconds, concurrent=False)
                budget.seconds -= time.thread_time() - started
                return match is not None
        budget.seconds, budget.undecided = 0, self._source
        return None


def _safe_length(translation: Translation) -> int:
    if not translation.plain or translation.ways > _STEPS_PER_CHARACTER:
        return -1
    if translation.degree <= 1:
        return MAX_EVENT_BYTES
    return int((_STEPS_PER_CHARACTER / translation.ways) ** (1 / (translation.degree - 1)))


@lru_cache(maxsize=4096)
def compile_pattern(source: str) -> Pattern:
    try:
        return Pattern(source)
    except re.error as error:
        raise ValueError(error.msg) from None
