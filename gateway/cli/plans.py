"""The `gateway plan` group."""

import click

from gateway.cli import plan_files


@click.group(commands=plan_files.COMMANDS)
def plan() -> None:
    """Work with tracking plans."""
