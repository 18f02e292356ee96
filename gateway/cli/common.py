"""What the commands share: options, the exit on unusable input, and tables."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

UNUSABLE = 2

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
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    listed = list(rows)
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column, header in enumerate(headers):
        numeric = any(isinstance(row[column], int) for row in listed)
        table.add_column(header, justify="right" if numeric else "left", overflow="fold")
    for row in listed:
        table.add_row(*(Text(f"{c:,}" if isinstance(c, int) else printable(str(c))) for c in row))
    console = Console()
    if not console.is_terminal:
        console.width = 2000  # a log or a pipe gets whole lines
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))
