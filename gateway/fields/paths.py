"""Paths such as `properties.products[*].sku`: their spelling, and the values they lead to."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Final, TypedDict

import msgspec

from gateway.events import codec
from gateway.events.codec import Event
from gateway.events.limits import MAX_EVENT_DEPTH

EACH: Final = None  # the step `[*]`
Step = str | int | None
FieldPath = tuple[Step, ...]

MAX_PATH = 1000  # characters
QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_STEP = re.compile(rf"\.(?P<key>[^.\[\]]+)|\[ *(?:(?P<index>[0-9]+)|(?P<quoted>{QUOTED})|\*?) *\]")
_PLAIN = re.compile(r"[^.\[\]{}$*]+")
_HOW = 'write it like properties.order_id, properties.products[*].sku or properties["a.b"]'


def parse_path(text: str) -> FieldPath:
    """Raises `ValueError(cause, fix)`."""
    if not (text := text.strip()):
        raise ValueError("the path is empty", _HOW)
    if len(text) > MAX_PATH:
        raise ValueError(f"the path is over {MAX_PATH:,} characters", "shorten it")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("the path is not valid Unicode", "write it in UTF-8")
    rest = text[1:] if text.startswith(("$.", "$[")) else text if text[0] == "[" else f".{text}"
    steps: list[Step] = []
    while rest:
        if (match := _STEP.match(rest)) is None:
            raise ValueError(f'cannot read the path "{text}" at "{rest[-len(text) :]}"', _HOW)
        steps.append(_step(match))
        rest = rest[match.end() :]
    if type(steps[0]) is not str:
        raise ValueError(f'the path "{text}" starts with an array, and an event is not one', _HOW)
    if len(steps) > MAX_EVENT_DEPTH:
        raise ValueError(f"the path has over {MAX_EVENT_DEPTH} steps", "no event is that deep")
    return tuple(steps)


def _step(match: re.Match[str]) -> Step:
    if match["key"] == "*":
        fix = 'write [*] for each item of an array, or ["*"] for a key of that name'
        raise ValueError("a path cannot stand for every key", fix)
    if match["index"]:
        return int(match["index"])
    return unquote(match["quoted"]) if match["quoted"] else match["key"] or EACH


def unquote(text: str) -> str:
    """Text that matches `QUOTED`. Double quotes hold a JSON string."""
    if text[0] == "'":
        return re.sub(r"\\(['\\])", r"\1", text[1:-1])
    try:
        return msgspec.json.decode(text, type=str)
    except (msgspec.DecodeError, UnicodeError):
        raise ValueError(f"{text} is not a JSON string", r"write a backslash as \\") from None


def quote(text: str) -> str:
    return codec.encode(text).decode()


def reads_plainly(text: str) -> bool:
    """Whether all of `text` can be seen without quotes around it."""
    return text.isprintable() and text.strip() == text != ""


def format_path(steps: Iterable[Step], *, quote_all: bool = False) -> str:
    """The spelling that `parse_path` reads back as `steps`."""
    text = ""
    for step in steps:
        if not isinstance(step, str):
            text += "[*]" if step is EACH else f"[{step}]"
        elif not quote_all and _PLAIN.fullmatch(step) and reads_plainly(step):
            text += f".{step}"
        else:
            text += f"[{quote(step)}]"
    return text.removeprefix(".")


def values_at(event: Any, path: FieldPath) -> list[Any]:
    """Every value at `path`, nulls included. Only `EACH` can make it more than one."""
    values = [event]
    for step in path:
        found: list[Any] = []
        for value in values:
            if type(step) is str:
                if type(value) is dict and step in value:
                    found.append(value[step])
            elif type(value) is list:
                found += value[step : step + 1] if isinstance(step, int) else value
        values = found
    return values


def projection(paths: Iterable[FieldPath]) -> Callable[[bytes], Event]:
    """A decoder of events that builds what `paths` lead to, and may leave out the rest.

    It raises one of `codec.DECODE_ERRORS` for what is not a JSON object.
    """
    decode_part = msgspec.json.Decoder(_shape(list(paths)), float_hook=codec.parse_float).decode

    def decode(text: bytes) -> Event:
        event: Event
        try:
            event = decode_part(text)
        except msgspec.ValidationError:  # something else is where a path expects an object
            if type(event := codec.decode(text)) is not dict:
                raise
        return event

    return decode


def _shape(paths: list[FieldPath]) -> Any:
    """The type of an object, for paths that all start with a key."""
    rests: dict[Step, list[FieldPath]] = {}
    for path in paths:
        rests.setdefault(path[0], []).append(path[1:])
    if not all(str(key).isascii() for key in rests):
        return dict[str, Any]  # msgspec takes a TypedDict's non-ASCII key for the empty one
    fields = {
        key: _shape(below) | None if all(p and type(p[0]) is str for p in below) else Any
        for key, below in rests.items()
    }
    return TypedDict("Part", fields, total=False)  # type: ignore[operator]
