"""Translates an ECMA-262 pattern for Python's engines and for RE2, and bounds its cost."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import regex

Ranges = list[tuple[int, int]]

_LAST = 0x10FFFF
_SPACES = (0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)
_SETS: dict[str, Ranges] = {
    "d": [(48, 57)],
    "w": [(48, 57), (65, 90), (95, 95), (97, 122)],
    "s": [(9, 13), (0x2000, 0x200A), (0x2028, 0x2029), *((c, c) for c in _SPACES)],
}
_LINE_ENDS: Ranges = [(10, 10), (13, 13), (0x2028, 0x2029)]
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "0": 0, "b": 8}

_ESCAPE = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u\{[0-9a-fA-F]{1,6}\}"
    r"|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[a-zA-Z]|[pP]\{[\w=]+\}|.)"
)
_MEMBER = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<repeat>(?:[*+?]|\{\d{1,9}(?:,\d{0,9})?\})\??)"
    r"|(?P<open>\((?:\?(?:[:=!]|<[=!]|<\w+>)|(?!\?)))"
    r"|(?P<set>\[(?:\\.|[^\]\\])*\])"
    r"|(?P<backreference>\\[1-9]\d*|\\k<\w+>)"
    rf"|(?P<mark>[)|^$]|\\[bB])|(?P<single>{_ESCAPE}|[^(\[\\])|(?P<wrong>.)",
    re.DOTALL,
)


@dataclass
class _Cost:
    """Backtracking tries at most `ways` x length ** `degree` paths through a pattern."""

    ways: float = 1
    degree: float = 0

    def then(self, other: "_Cost") -> "_Cost":
        return _Cost(self.ways * other.ways, self.degree + other.degree)


@dataclass
class _Group:
    alternatives: list[list[_Cost]] = field(default_factory=lambda: [[]])

    def cost(self) -> _Cost:
        total = _Cost(ways=0)
        for parts in self.alternatives:
            one = _Cost()
            for part in parts:
                one = one.then(part)
            total = _Cost(total.ways + one.ways, max(total.degree, one.degree))
        return total


class Translation:
    """One pattern in two dialects. Raises `ValueError` for what ECMA-262 does not allow."""

    def __init__(self, pattern: str) -> None:
        self.python = ""  # for `regex`, and for `re` when `plain`
        self.re2 = ""
        self.regular = True  # RE2 can run it
        self.plain = True  # `re` can run it, and `ways` and `degree` hold
        self._groups = [_Group()]
        self._repeatable = False
        for token in _TOKEN.finditer(pattern):
            getattr(self, f"_{token.lastgroup}")(token[0])
        if len(self._groups) > 1:
            raise ValueError("a ( is never closed")
        cost = self._groups[0].cost()
        anchored = pattern.startswith("^") and len(self._groups[0].alternatives) == 1
        self.ways, self.degree = cost.ways, cost.degree + (not anchored)

    def _emit(self, python: str, re2: str | None = None, *, atom: _Cost | None = None) -> None:
        self.python += python
        self.re2 += python if re2 is None else re2
        self._repeatable = atom is not None
        if atom is not None:
            self._groups[-1].alternatives[-1].append(atom)

    def _wrong(self, text: str) -> None:
        causes = {"(": "(? must be followed by : = ! <= <! or <name>", "[": "a [ is never closed"}
        raise ValueError(causes.get(text, "it ends in a backslash"))

    def _repeat(self, text: str) -> None:
        if not self._repeatable:
            raise ValueError(f"there is nothing for {text} to repeat")
        bounds = {"*": "0,", "+": "1,", "?": "0,1"}.get(text[0]) or text.strip("{}?")
        least, most = float(bounds.split(",")[0]), float(bounds.split(",")[-1] or "inf")
        if least > most:
            raise ValueError(f"the bounds of {text} are out of order")
        parts = self._groups[-1].alternatives[-1]
        inner = parts[-1]
        if most <= 1:
            parts[-1] = _Cost(inner.ways + (least < most), inner.degree)
        elif inner == _Cost():
            parts[-1] = _Cost(degree=1) if most > 64 else _Cost(ways=most - least + 1)
        else:
            self.plain = False  # a choice inside a repeat can be exponential
        self._emit(text)

    def _open(self, text: str) -> None:
        if text.endswith(("=", "!")):
            self.regular = self.plain = False
        self._groups.append(_Group())
        self._emit(f"(?P<g_{text[3:]}" if text.endswith(">") else text, "(?:")

    def _backreference(self, text: str) -> None:
        self.regular = self.plain = False
        group = f"g_{text[3:-1]}" if text[1] == "k" else text[1:]
        self._emit(rf"(?({group})\g<{group}>|)", atom=_Cost())  # an unset group matches nothing

    def _mark(self, text: str) -> None:
        if text == ")":
            if len(self._groups) == 1:
                raise ValueError("a ) closes nothing")
            self._emit(text, atom=self._groups.pop().cost())
            return
        if text == "|":
            self._groups[-1].alternatives.append([])
        elif text == r"\B":  # `re` misses it in empty text; RE2 finds it inside a character
            self.regular = self.plain = False
        python = {"^": r"\A", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))"}.get(text, text)
        self._emit(python, text)

    def _single(self, text: str) -> None:
        self._emit_set([_complement(_LINE_ENDS) if text == "." else _member(text)], negated=False)

    def _set(self, text: str) -> None:
        negated = text[1] == "^"
        tokens = _MEMBER.findall(text[1 + negated : -1])
        members: list[Ranges | str] = []
        while tokens:
            member = _member(tokens.pop(0))
            if tokens[1:] and tokens[0] == "-" and _is_character(member):
                end = _member(tokens[1])
                if _is_character(end):
                    low, high = int(member[0][0]), int(end[0][0])
                    if low > high:
                        raise ValueError(f"a range in {text} is out of order")
                    member = [(low, high)]
                    del tokens[:2]
            members.append(member)
        self._emit_set(members, negated)

    def _emit_set(self, members: list[Ranges | str], negated: bool) -> None:
        named = "".join(member for member in members if isinstance(member, str))
        ranges = [pair for member in members if not isinstance(member, str) for pair in member]
        if named:
            self.plain = False
        elif not ranges:  # [] and [^]
            ranges, negated = [(0, _LAST)], not negated
        opening = ("[^" if negated else "[") + named
        python, re2 = (opening + _spell(ranges, form) + "]" for form in (r"\U%08x", r"\x{%x}"))
        self._emit(python, re2, atom=_Cost())


def _is_character(member: Ranges | str) -> bool:
    return not isinstance(member, str) and len(member) == 1 and member[0][0] == member[0][1]


def _spell(ranges: Ranges, form: str) -> str:
    return "".join(form % a if a == b else f"{form % a}-{form % b}" for a, b in ranges)


def _complement(ranges: Iterable[tuple[int, int]]) -> Ranges:
    gaps, start = [], 0
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = high + 1
    return [*gaps, (start, _LAST)]


def _member(token: str) -> Ranges | str:
    """The characters that one token stands for, or the Unicode property that it names."""
    kind, rest = token[1:2], token[2:]
    if not kind:
        code = ord(token)
    elif kind.lower() in _SETS:
        return _SETS[kind] if kind.islower() else _complement(_SETS[kind.lower()])
    elif kind in "pP" and rest:
        try:
            regex.compile(token)
        except regex.error:
            raise ValueError(f"{token} is not a Unicode property") from None
        return token
    elif kind == "u" and "\\" in rest:
        code = ord(bytes.fromhex(rest.replace("\\u", "")).decode("utf-16-be"))
    elif kind in "ux" and rest:
        code = min(int(rest.strip("{}"), 16), _LAST)
    elif kind == "c" and rest:
        code = ord(rest) % 32
    elif kind in _CONTROLS:
        code = _CONTROLS[kind]
    elif kind.isascii() and kind.isalnum():
        raise ValueError(f"{token} is not an escape in JavaScript's syntax")
    else:
        code = ord(kind)
    return [(code, code)]
