"""What is wrong with a file, where, and how to mend it."""

import difflib
from collections.abc import Iterable

import msgspec

Place = tuple[str | int, ...]


class Problem(msgspec.Struct, frozen=True):
    file: str
    cause: str
    fix: str
    line: int | None = None
    place: str = ""

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, (where, self.place, self.cause))) + f"\n  fix: {self.fix}"


class Unusable(ValueError):
    """Input that cannot be used, with everything that was found wrong with it."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda p: (p.file, p.line or 0))
        super().__init__("\n".join(map(str, self.problems)))


def choose_from(wrong: str, choices: Iterable[str]) -> str:
    """The fix for a word that is not one of `choices`: the nearest, or else all of them."""
    by_spelling = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(wrong.lower(), by_spelling, n=1, cutoff=0.7):
        return f'did you mean "{by_spelling[near[0]]}"?'
    return f"use one of {', '.join(by_spelling.values())}" if by_spelling else "remove it"
