import os
from pathlib import Path

import click

from gateway.cli.common import config_option, exit_if_unusable, json_option, print_json, print_table


@click.command("test")
@config_option
@json_option
@click.argument("names", nargs=-1)
def check_connections(config_path: Path, as_json: bool, names: tuple[str, ...]) -> None:
    """Check the connection to each destination, or to those named.

    It runs here, from the config file, and sends no event. Exits with 1 if any check fails.

    \b
    Example:
      gateway destinations test warehouse
    """
    import asyncio

    from gateway.config.load import load_setup
    from gateway.delivery.kinds import check_all
    from gateway.errors import missing

    with exit_if_unusable():
        config = load_setup(config_path, os.environ).config
    for name in names:
        if name not in config.destinations:
            raise click.UsageError(str(missing("destination", name, config.destinations)))
    results = asyncio.run(check_all(config, list(dict.fromkeys(names or config.destinations))))
    if as_json:
        print_json(results)
    elif results:
        rows = ((name, "ok" if r.ok else "failed", r.detail) for name, r in results.items())
        print_table(("Destination", "Result", "Detail"), rows)
    else:
        click.echo(f"{config_path} has no destinations.")
    if not all(result.ok for result in results.values()):
        raise SystemExit(1)
