"""Keywords that fastjsonschema lacks, or whose failures it cannot list one by one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.events.limits import MAX_VIOLATIONS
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

Memory = dict[tuple[Check, int, Path], tuple[Any, list[Violation]]]
Extras = Callable[[dict[str, Any], Path], list[str]]  # finds the keys that a schema leaves open


def _run(check: Check, value: Any, path: Path) -> list[Violation]:
    found: list[Violation] = []
    check(value, path, found)
    return found


def passes(check: Check, value: Any, path: Path) -> bool:
    return not _run(check, value, path)


def remembered(inner: Check, memory: Memory) -> Check:
    """Judges a value once. Branches that share a reference would double the work at each level."""

    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if known := memory.get(key := (inner, id(value), path)):
            found += known[1]
        else:
            before = len(found)
            inner(value, path, found)
            memory[key] = value, found[before : before + MAX_VIOLATIONS]  # holding it keeps its id

    return check


def _explain(reasons: list[Violation], found: list[Violation]) -> None:
    """Why one alternative failed is worth reading, but is no ground for removing anything."""
    if (room := MAX_VIOLATIONS - len(found)) > 0:
        found += [replace(reason, culprit=()) for reason in reasons[:room]]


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
                if len(found) > MAX_VIOLATIONS:
                    return  # more would be neither reported nor acted on

    return check


def no_extras(declared: frozenset[str], extras_of: Extras, word: str, where: str) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, dict) and not declared.issuperset(value):
            for name in sorted(extras_of(value, path), key=_javascript_order):
                message = f"must NOT have {word} properties '{clip(name)}'"
                found.append(
                    Violation(UNPLANNED_PROPERTY, message, path, where, name, (*path, name))
                )

    return check


def _javascript_order(key: str) -> int:
    is_index = len(key) < 10 and key.isdecimal() and str(int(key)) == key
    return int(key) if is_index else 1 << 32


def each_extra(extras_of: Extras, inner: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, dict):
            for name in extras_of(value, path):
                inner(value[name], (*path, name), found)

    return check


def any_of(branches: Sequence[Check], fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        reasons: list[Violation] = []
        for branch in branches:
            before = len(reasons)
            branch(value, path, reasons)
            if len(reasons) == before:
                return
        _explain(reasons, found)
        fail(value, path, found)

    return check


def contains(inner: Check, fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if isinstance(value, list):
            reasons: list[Violation] = []
            for index, item in enumerate(value):
                if not (failures := _run(inner, item, (*path, index))):
                    return
                _explain(failures, reasons)
            _explain(reasons, found)
            fail(value, path, found)

    return check


def one_of(branches: Sequence[Check], fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        results = [_run(branch, value, path) for branch in branches]
        if results.count([]) != 1:
            _explain([violation for result in results for violation in result], found)
            fail(value, path, found)

    return check


def negation(inner: Check, fail: Check) -> Check:
    def check(value: Any, path: Path, found: list[Violation]) -> None:
        if passes(inner, value, path):
            fail(value, path, found)

    return check


def conditional(condition: Check, branches: Mapping[Any, Check], where: str | None) -> Check:
    """`if`. Without `where`, a failing branch's own violations are all that is said."""

    def check(value: Any, path: Path, found: list[Violation]) -> None:
        name = "then" if passes(condition, value, path) else "else"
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
                _explain(failures, found)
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
