"""A YAML or JSON file as plain values, remembering the line that each came from."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from gateway.documents.problems import Place, Problem, Unusable

MAX_BYTES = 50 << 20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000  # counted with aliases expanded
MAX_JSON_VALUES = 3_000_000  # JSON is parsed in C, so memory is the limit rather than time

# YAML 1.2 scalars. PyYAML's own resolver is YAML 1.1, where the country code NO is false,
# 12:30 is 750 and 2025-01-02 is no longer text.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?([0-9]*\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,2})?")
_CURLY_QUOTED = re.compile("[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]|\u2018[^\u2018]*\u2019")


class Document:
    """A parsed file, and the problems that its readers have found so far."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.value: Any = None
        self.lines: dict[Place, int] = {}
        self.spellings: dict[Place, str] = {}  # of scalars that did not stay text
        self.problems: list[Problem] = []
        self.size = 0  # how many YAML values were read

    def report(self, place: Place, cause: str, fix: str, label: str | None = None) -> None:
        """Note a problem at `place`, which `label` may name in friendlier words."""
        known = (place[:size] for size in range(len(place), -1, -1))
        line = next((self.lines[at] for at in known if at in self.lines), None)
        if label is None:
            label = " > ".join(f"item {s + 1}" if isinstance(s, int) else s for s in place)
        self.problems.append(Problem(self.file, cause, fix, line, label))

    def raise_problems(self) -> None:
        if self.problems:
            raise Unusable(*self.problems)


def read_document(path: Path) -> Document:
    """Parse `path`: as JSON if it is named so, or else as YAML."""
    parse = parse_json if path.suffix.lower() == ".json" else parse_yaml
    return parse(str(path), as_text(str(path), read_bytes(path)))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        problem = Problem(str(path), f"cannot be read: {error.strerror}", "check the path")
        raise Unusable(problem) from None
    check_size(str(path), len(data))
    return data


def check_size(file: str, size: int) -> None:
    if size > MAX_BYTES:
        raise Unusable(Problem(file, "the file is over 50 MB", "check that it is the right one"))


def as_text(file: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unusable(Problem(file, "the file is not UTF-8 text", "save it as UTF-8")) from None


def parse_json(file: str, text: str) -> Document:
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise Unusable(Problem(file, f"over {MAX_JSON_VALUES:,} values", "split the file"))
    document = Document(file)
    try:
        document.value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode()[: int(byte[1]) if byte else None].count(b"\n") + 1
        fix = "look for a stray or missing comma, quote or bracket"
        raise Unusable(Problem(file, f"not valid JSON: {error}", fix, line)) from None
    return document


def parse_yaml(file: str, text: str) -> Document:
    document = Document(file)
    try:
        _Builder(document, yaml.parse(text, yaml.CSafeLoader)).build()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"not valid YAML: {getattr(error, 'problem', None) or error}"
        fix = "indent with spaces, and put quotes around text that holds : # { [ or *"
        raise Unusable(Problem(file, cause, fix, mark.line + 1 if mark else None)) from None
    return document


class _Builder:
    """Builds values from the parser's events, so that depth and aliases stay bounded."""

    def __init__(self, document: Document, events: Iterator[Any]) -> None:
        self._document, self._events = document, events
        self._anchors: dict[str, tuple[Any, Place]] = {}

    def build(self) -> None:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                if self._document.value is not None:
                    if getattr(event, "value", None) == "":
                        continue
                    raise self._refusal(event, "a second YAML document", "remove the --- line")
                self._document.value = self._value(event, ())

    def _refusal(self, event: Any, cause: str, fix: str) -> Unusable:
        return Unusable(Problem(self._document.file, cause, fix, event.start_mark.line + 1))

    def _admit(self, event: Any, place: Place) -> None:
        self._document.size += 1
        if len(place) > MAX_DEPTH or self._document.size > MAX_VALUES:
            cause = f"over {MAX_DEPTH} levels or {MAX_VALUES:,} values"
            raise self._refusal(event, cause, "flatten or split the file")

    def _repeat(self, event: Any, value: Any, origin: Place, place: Place) -> None:
        """Let `value` read at `place` just as it does at `origin`."""
        self._admit(event, place)
        if isinstance(value, dict | list):
            for step, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._repeat(event, item, (*origin, step), (*place, step))
        elif origin in (spellings := self._document.spellings):
            spellings[place] = spellings[origin]

    def _value(self, event: Any, place: Place) -> Any:
        self._document.lines.setdefault(place, event.start_mark.line + 1)
        self._admit(event, place)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(event, f"unknown alias *{event.anchor}", "define it first")
            value, origin = self._anchors[event.anchor]
            self._repeat(event, value, origin, place)
            return value
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(e, (*place, i)) for i, e in enumerate(self._children())]
        else:
            value = self._mapping(event, place)
        if event.anchor:
            self._anchors[event.anchor] = value, place
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _check_quotes(self, event: Any, place: Place) -> None:
        if event.implicit[0] and _CURLY_QUOTED.fullmatch(event.value):
            self._document.report(place, "YAML takes curly quotes for text", 'use straight ones: "')

    def _scalar(self, event: Any, place: Place) -> Any:
        text: str = event.value
        if not event.implicit[0]:
            return text
        self._check_quotes(event, place)
        value: Any
        if text.lower() in _WORDS:
            value = _WORDS[text.lower()]
        elif _INTEGER.fullmatch(text):
            value = int(text)
        elif _FLOAT.fullmatch(text):
            value = float(text)
        else:
            return text
        self._document.spellings[place] = text
        return value

    def _mapping(self, start: Any, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refusal(key, "a key must be plain text", "put quotes around it")
            at = (*place, key.value)
            first_line = self._document.lines.get(at)
            self._document.lines[at] = key.start_mark.line + 1  # type: ignore[union-attr]
            self._check_quotes(key, at)
            if key.value in own:
                self._document.report(at, f"already given on line {first_line}", "keep only one")
            own[key.value] = self._value(next(self._events), at)
        merged = own.pop("<<", [])
        for index, base in enumerate(merged if isinstance(merged, list) else [merged]):
            at = (*place, "<<") if base is merged else (*place, "<<", index)
            if isinstance(base, dict):
                self._repeat(start, {k: v for k, v in base.items() if k not in own}, at, place)
                own = base | own
            else:
                self._document.report(at, "can only merge mappings", "use an *alias")
        return own
