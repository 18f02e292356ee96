"""The templates, and what all of them can use."""

from functools import cache
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from gateway.console.highlighting import highlighted
from gateway.fields.filters import Filter, format_filter


def url(path: str, /, **query: Any) -> str:
    """Names go in the query, where no slash or dot in one can change the page that it leads to."""
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def _share(value: float) -> str:
    if 0 < value < 0.001:
        return "<0.1%"
    return f"{value if value == 1 else min(value, 0.999):.1%}".replace(".0%", "%")


def _time(text: str | None) -> Markup:
    if not text:
        return Markup('<span class="faint">never</span>')
    return Markup('<time datetime="{}" title="UTC">{}</time>').format(
        text, text[:19].replace("T", " ")
    )


def _span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _filter_text(given: str | dict[str, Any]) -> str:
    return given if isinstance(given, str) else format_filter(Filter(**given))


@cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("gateway.console"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals["url"] = url
    made.filters |= {
        "number": "{:,}".format,
        "share": _share,
        "time": _time,
        "span": _span,
        "filter_text": _filter_text,
        "highlighted": highlighted,
        "isolated": Markup("<bdi>{}</bdi>").format,  # right-to-left text must not turn its line
        "words": lambda code: code.replace("_", " ").capitalize(),
    }
    return made
