"""What the readers of vendors' formats share: notes, tidying, limits and the plan's heading."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from gateway.documents.document import MAX_BYTES, Document
from gateway.documents.problems import Place, Problem, Unusable
from gateway.validation.dialect import MAX_DEPTH, find_problems
from gateway.validation.model import Plan, Rule, Schema
from gateway.validation.violations import pointer

_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_OTHER_VALUE = ("items", "prefixItems", "additionalProperties", "contains")
_NAMED = ("properties", "$defs", "definitions")
_SECTIONS = ("properties", "traits")


def label_of(kind: str, name: str) -> str:
    return f'event "{name}"' if name else f"the {kind} rule"


class Notes:
    """What an import could not carry over, and what was untidy."""

    def __init__(self) -> None:
        self._notes: dict[str, None] = {}
        self._first: dict[str, str] = {}
        self._repeats: Counter[str] = Counter()

    def add(self, where: str, what: str) -> None:
        self._notes[f"{where}: {what}"] = None

    def add_once(self, where: str, what: str) -> None:
        """For a vendor's harmless habit, which would otherwise bury the notes that matter."""
        self._first.setdefault(what, where)
        self._repeats[what] += 1

    def check_name(self, where: str, name: str) -> None:
        if name != name.strip():
            self.add(where, "the name starts or ends with a space, and is kept as it is")
        elif not name.isprintable():
            self.add(where, f"the name {name!a} has an invisible character, and is kept as it is")

    def all(self) -> tuple[str, ...]:
        habits = (
            f"{where}: {what}" + (f" (and {n - 1} more)" if (n := self._repeats[what]) > 1 else "")
            for what, where in self._first.items()
        )
        return (*self._notes, *habits)


class Growth:
    """A part that many rules share is copied into each, so a small file can make a huge plan."""

    def __init__(self, file: str) -> None:
        self._file, self._size = file, 0

    def add(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            cause = "the rules come to over 50 MB once shared parts are copied into each"
            raise Unusable(Problem(self._file, cause, "split the plan"))


def plan_of(top: dict[str, Any], default_name: str, rules: Iterable[Rule]) -> Plan:
    name = str(top.get("name") or "")
    resource_id = ""
    if name.startswith("workspaces/"):
        name, resource_id = "", name.rpartition("/")[2]
    name = str(top.get("display_name") or name or default_name)
    version = top.get("version")
    return Plan(
        id=str(top.get("id") or resource_id or name),
        name=name,
        version=version if type(version) is int and 0 <= version < 1 << 63 else 1,
        description=str(top.get("description") or ""),
        rules=tuple(rules),
    )


def first_of_each(rules: Iterable[Rule], notes: Notes) -> list[Rule]:
    kept: dict[tuple[str, str, int], Rule] = {}
    for rule in rules:
        if kept.setdefault((rule.type, rule.name, rule.version), rule) is not rule:
            notes.add(label_of(rule.type, rule.name), "given twice; only the first rule is kept")
    return list(kept.values())


def is_enforceable(document: Document, place: Place, label: str, schema: Schema) -> bool:
    """Reports whatever in `schema` would not be enforced."""
    problems = find_problems(schema)
    for problem in problems:
        at = (*place, *problem.place)
        document.report(at, problem.cause, problem.fix, f"{label}, #{pointer(problem.place)}")
    return not problems


def tidied(schema: Schema, label: str, notes: Notes) -> Schema:
    """A whole message's schema, without the blanks that vendors' editors leave behind."""
    result: Schema = _Tidier(label, notes).visit(schema, (), 0, True)
    return result


class _Tidier:
    def __init__(self, label: str, notes: Notes) -> None:
        self._label, self._notes = label, notes

    def _where(self, names: tuple[str, ...]) -> str:
        shown = names[1:] if names and names[0] in _SECTIONS else names
        return f'{self._label}, property "{".".join(shown)}"' if shown else self._label

    def visit(self, schema: Any, names: tuple[str, ...], depth: int, is_whole: bool) -> Any:
        """`is_whole` unless the schema is one of several about the same value."""
        if depth > MAX_DEPTH or not isinstance(schema, dict | list):
            return schema
        if isinstance(schema, list):
            return [self.visit(part, names, depth + 1, is_whole) for part in schema]
        kept = {}
        for keyword, value in schema.items():
            if keyword in _NAMED and isinstance(value, dict):
                value = {n: self._member(n, s, names, depth + 1) for n, s in value.items()}
            elif keyword in _SAME_VALUE or keyword in _OTHER_VALUE:
                value = self.visit(value, names, depth + 1, keyword in _OTHER_VALUE)
            elif self._is_blank(keyword, value, names):
                continue
            kept[keyword] = value
        if is_whole and names and "required" in kept:
            self._check_required(kept, names)
        return kept

    def _member(self, name: str, schema: Any, parents: tuple[str, ...], depth: int) -> Any:
        names = (*parents, name)
        if not name:
            self._notes.add(self._where(names), "the name is empty, and is kept as it is")
        elif name != name.strip() or not name.isprintable():
            self._notes.check_name(self._where(names), name)
        return self.visit(schema, names, depth, True)

    def _is_blank(self, keyword: str, value: Any, names: tuple[str, ...]) -> bool:
        if keyword in ("id", "$id"):
            self._notes.add_once(self._where(names), f'"{keyword}" is only a note, and is left out')
        elif keyword == "required" and value in ([], None):
            self._notes.add_once(self._where(names), 'an empty "required" is left out')
        elif keyword in ("enum", "pattern", "format", "type") and value in ([], "", None):
            self._notes.add(self._where(names), f'an empty "{keyword}" is left out')
        else:
            return False
        return True

    def _check_required(self, schema: Schema, names: tuple[str, ...]) -> None:
        declared, required = schema.get("properties", {}), schema["required"]
        is_plain = schema.keys().isdisjoint((*_SAME_VALUE, "$ref"))
        if is_plain and isinstance(declared, dict) and isinstance(required, list):
            for name in required:
                if isinstance(name, str) and name not in declared:
                    self._notes.add(self._where((*names, name)), "required, but never declared")
