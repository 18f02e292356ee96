"""Keywords that fastjsonschema lacks, or whose failures it cannot list one by one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from gateway.validation.codegen import Check
from gateway.validation.violations import (
    ADVANCED,
    MISSING,
    OTHER,
    UNPLANNED_PROPERTY,
    Path,
    Violation,
    clip,
)


def _run(check: Check, value: Any, path: Path) -> list[Violation]:
    found: list[Violation] = []
    check(value, path, found)
    return found


def passes(check: Check, value: Any) -> bool:
    return not _run(check, value, ())


def _as_explanation(violations: list[Violation]) -> list[Violation]:
    """Why one alternative failed is worth reading, but is no ground for removing anything."""
    for violation in violations:
        violation.culprit = ()
    return violations


def report(kind: str, message: str, where: str) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        found.append(Violation(kind, message, path, where, "", path))

    return check


def report_missing(names: Sequence[str], where: str) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        for name in names:
            if name not in value:
                message = f"must have required property '{name}'"
                found.append(Violation(MISSING, message, path, where, name))

    return check


def no_extras(
    declared: frozenset[str],
    extras_of: Callable[[dict[str, Any]], list[str]],
    word: str,
    where: str,
) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, dict) and not declared.issuperset(value):
            for name in sorted(extras_of(value), key=_javascript_order):
                message = f"must NOT have {word} properties '{clip(name)}'"
                found.append(
                    Violation(UNPLANNED_PROPERTY, message, path, where, name, (*path, name))
                )

    return check


def _javascript_order(key: str) -> int:
    is_index = len(key) < 10 and key.isdecimal() and str(int(key)) == key
    return int(key) if is_index else 1 << 32


def each_extra(extras_of: Callable[[dict[str, Any]], list[str]], inner: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, dict):
            for name in extras_of(value):
                inner(value[name], (*path, name), found)

    return check


def any_of(branches: Sequence[Check], fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        _first_match(((branch, value, path) for branch in branches), fail, value, path, found)

    return check


def contains(inner: Check, fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, list):
            tries = ((inner, item, (*path, index)) for index, item in enumerate(value))
            _first_match(tries, fail, value, path, found)

    return check


def _first_match(
    tries: Iterable[tuple[Check, Any, Path]],
    fail: Check,
    value: Any,
    path: Path,
    found: list[Violation],
) -> None:
    reasons = []
    for attempt in tries:
        if not (failures := _run(*attempt)):
            return
        reasons += failures
    found += _as_explanation(reasons)
    fail(value, path, found)


def one_of(branches: Sequence[Check], fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        results = [_run(branch, value, path) for branch in branches]
        if results.count([]) != 1:
            found += _as_explanation([violation for result in results for violation in result])
            fail(value, path, found)

    return check


def negation(inner: Check, fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if passes(inner, value):
            fail(value, path, found)

    return check


def conditional(condition: Check, branches: Mapping[Any, Check], where: str | None) -> Check:
    """`if`. Without `where`, a failing branch's own violations are all that is said."""

    def check(value: Any, path: Path, found: list[Violation]) -> None:
        name = "then" if passes(condition, value) else "else"
        if name in branches:
            before = len(found)
            branches[name](value, path, found)
            if where and len(found) > before:
                found.append(Violation(ADVANCED, f'must match "{name}" schema', path, where))

    return check


def property_names(inner: Check, where: str) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        for name in value if isinstance(value, dict) else ():
            if failures := _run(inner, name, path):
                found += _as_explanation(failures)
                message = "property name must be valid"
                found.append(Violation(OTHER, message, path, where, "", (*path, name)))

    return check


def dependent_names(trigger: str, names: Sequence[str], where: str) -> Check:
    noun = "property" if len(names) == 1 else "properties"
    message = f"must have {noun} {', '.join(names)} when property {trigger} is present"

    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, dict) and trigger in value:
            found += [Violation(OTHER, message, path, where) for n in names if n not in value]

    return check


def unique_items(scalar_types: set[str], where: str) -> Check:
    """With `scalar_types`, RudderStack names the pair the other way round and skips misfits."""

    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if not isinstance(value, list):
            return
        seen: dict[bytes, int] = {}
        pairs = []
        for index, item in enumerate(map(_canonical, value)):
            if scalar_types and scalar_types.isdisjoint(_JSON_TYPES[type(item)]):
                continue
            key = msgspec.json.encode(item, order="sorted")
            if key in seen:
                pairs.append((seen[key], index))
            seen[key] = index
        if pairs:
            first, second = max(pairs)[::-1] if scalar_types else pairs[-1]
            message = f"must NOT have duplicate items (items ## {first} and {second} are identical)"
            found.append(Violation(ADVANCED, message, path, where, "", path))

    return check


_JSON_TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    type(None): ("null",),
    list: (),
    dict: (),
}


def _canonical(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    return value
