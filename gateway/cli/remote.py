"""What the commands that need a server share: their options, calls, questions and output."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from gateway.cli.common import (
    config_option,
    exit_if_unusable,
    json_option,
    print_json,
    print_table,
    printable,
)

if TYPE_CHECKING:
    from gateway.cli.client import Reply

Json = dict[str, Any]
Columns = Mapping[str, str | Callable[[Json], object]]  # by header: a key, or a function

PLANS = "/v2/catalog/tracking-plans"

_PAGE_SIZE = 1000
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
_version_option = click.option(
    "--if-version",
    type=click.IntRange(min=0),
    metavar="N",
    help="Change nothing unless the plan is at this version.",
)


@dataclass(frozen=True)
class Remote:
    """The server, and how this run of a command was asked to behave."""

    config_path: Path
    as_json: bool
    yes: bool
    if_version: int | None

    def send(self, method: str, path: str, body: object = None, **options: Any) -> "Reply":
        from gateway.cli.client import call

        with exit_if_unusable():
            return call(self.config_path, method, path, body, **options)

    def call(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        return self.send(method, path, body, **options).json

    def pages(self, path: str, **query: object) -> Iterator[Json]:
        """The items of every page."""
        for number in count(1):
            page = self.call("GET", path, query=query | {"page": number, "pageSize": _PAGE_SIZE})
            yield from page["data"]
            if number * _PAGE_SIZE >= page["total"]:
                return

    @property
    def asks(self) -> bool:
        return not self.yes and sys.stdin.isatty()

    def confirm(self, question: str) -> None:
        if self.asks:
            click.confirm(printable(question), abort=True, err=True)

    def report(self, result: object, text: str) -> None:
        if self.as_json:
            print_json(result)
        else:
            say(text)

    def table(self, items: Iterable[Json], columns: Columns, if_empty: str) -> None:
        listed = list(items)
        if self.as_json or not listed:
            self.report(listed, if_empty)
            return
        getters = columns.values()
        rows = ([_cell(i[g] if isinstance(g, str) else g(i)) for g in getters] for i in listed)
        print_table(list(columns), rows)


def remote_command(
    name: str, asks: bool = False, changes_plan: bool = False
) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command of a function that takes a `Remote` before its own options."""

    def declare(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(
            config_path: Path,
            as_json: bool,
            yes: bool = False,
            if_version: int | None = None,
            **own: Any,
        ) -> None:
            function(Remote(config_path, as_json, yes, if_version), **own)

        command = click.command(name)(run)
        shared = [_version_option] * changes_plan + [_yes_option] * asks
        for option in (*shared, json_option, config_option):
            option(command)
        return command

    return declare


def address(base: str, *names: str) -> str:
    """Each name is one segment of the path, whatever it holds."""
    if not all(names):
        raise refusal("a name is empty; if it comes from a shell variable, check that it is set")
    return "/".join((base, *(quote(name, safe="", errors="replace") for name in names)))


def refusal(*lines: str) -> click.ClickException:
    return click.ClickException("\n".join(map(printable, lines)))


def say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def without_none(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def assignments(pairs: Iterable[str]) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs]
    for key, equals, _ in split:
        if not (key and equals):
            raise refusal(f'"{key}" is not KEY=VALUE; write KEY= to take a key away')
    return {key: value for key, _, value in split}


def time_of(key: str) -> Callable[[Json], str]:
    """A column of times, to the second."""
    return lambda item: item[key][:19].replace("T", " ") if item[key] else ""


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" * value
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else value
