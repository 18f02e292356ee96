"""Messages such as `Order {{ properties.order_id }}`. Substitution is all that they can do."""

import re
from collections.abc import Mapping
from typing import Any

from gateway.documents.problems import choose_from
from gateway.events import codec
from gateway.events.codec import Event
from gateway.fields.paths import QUOTED, FieldPath, parse_path, values_at
from gateway.fields.scalars import as_text

META = ("meta.source", "meta.destination", "meta.time", "meta.verdict")
MAX_MESSAGE = 500  # characters
MAX_TEMPLATE = 2000

_SLOT = re.compile(rf"\{{\{{((?>\[ *{QUOTED} *\]|[^{{}}])*)\}}\}}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a sender's text ends up in terminals


class Template:
    """Raises `ValueError(cause, fix)` if `text` is not a template."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_TEMPLATE:
            raise ValueError(f"the message is over {MAX_TEMPLATE:,} characters", "shorten it")
        pieces = _SLOT.split(text)
        if any("{{" in piece for piece in pieces[::2]):
            raise ValueError("a {{ is not closed", "write it like {{ properties.order_id }}")
        names = [name.strip() for name in pieces[1::2]]
        self.meta = {name for name in names if name.partition(".")[0] == "meta"}
        if unknown := sorted(self.meta.difference(META)):
            fix = choose_from(unknown[0].partition(".")[2], (name[5:] for name in META))
            raise ValueError(f'unknown name "{unknown[0]}"', fix)
        self.paths: dict[str, FieldPath] = {n: parse_path(n) for n in names if n not in META}
        self._start, self._rest = pieces[0], list(zip(names, pieces[2::2], strict=True))

    def render(self, event: Event, meta: Mapping[str, str]) -> str:
        """The keys of `meta` are those of `META`."""
        text = self._start
        for name, after in self._rest:
            if len(text) > MAX_MESSAGE:
                break
            if (path := self.paths.get(name)) is None:
                text += meta.get(name, "") + after
            else:
                values = [value for value in values_at(event, path) if value is not None]
                text += ", ".join(map(_show, values[:MAX_MESSAGE])) + after
        if len(text) > MAX_MESSAGE:
            text = text[: MAX_MESSAGE - 1] + "…"
        return _CONTROL.sub(" ", text)


def _show(value: Any) -> str:
    if (text := as_text(value)) is not None:
        return text
    try:
        return codec.encode(value).decode()
    except RecursionError:  # a rejected event may be nested to any depth
        return "…"
