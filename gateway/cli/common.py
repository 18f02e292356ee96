"""What the commands share: options, the exit on unusable input, and tables."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

UNUSABLE = 2

_GAP = "  "
_MAX_WRAPPED_ROWS = 500  # wrapping takes milliseconds a row

config_option = click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(path_type=Path),
    default="gateway.yaml",
    envvar="GATEWAY_CONFIG",
    show_default=True,
    show_envvar=True,
    help="The config file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextmanager
def exit_if_unusable() -> Iterator[None]:
    from gateway.documents.problems import Unusable

    try:
        yield
    except Unusable as error:
        click.echo(printable(str(error), keep="\n"), err=True)
        if len(error.problems) > 1:
            click.echo(f"{len(error.problems)} problems", err=True)
        raise SystemExit(UNUSABLE) from None


@contextmanager
def progress_bar(doing: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with how much is done, and of how much. It needs a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def printable(text: str, keep: str = "") -> str:
    """Text from events, with what a terminal would act on spelt out instead."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A log or a pipe gets whole lines. So does a terminal, if the table is long."""
    listed = list(rows)
    numeric = [any(isinstance(row[at], int) for row in listed) for at in range(len(headers))]
    cells = [[f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in listed]
    widths = [max(map(_width, column)) for column in zip(headers, *cells, strict=True)]
    is_wide = sum(widths) + len(_GAP) * (len(widths) - 1) > shutil.get_terminal_size().columns
    if is_wide and sys.stdout.isatty() and len(cells) <= _MAX_WRAPPED_ROWS:
        lines = _wrapped(headers, cells, numeric)
    else:
        lines = [_GAP.join(map(_padded, row, widths, numeric)) for row in (headers, *cells)]
        lines[0] = click.style(lines[0].rstrip(), bold=True)
    click.echo("\n".join(line.rstrip() for line in lines))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(text: str, width: int, is_number: bool) -> str:
    room = " " * (width - _width(text))
    return room + text if is_number else text + room


def _wrapped(headers: Sequence[str], cells: list[list[str]], numeric: list[bool]) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for header, is_number in zip(headers, numeric, strict=True):
        table.add_column(header, justify="right" if is_number else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console()
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()
