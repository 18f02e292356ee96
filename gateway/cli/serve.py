import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gateway.cli.common import config_option, exit_if_unusable

if TYPE_CHECKING:
    from gateway.config.load import Setup

_EXAMPLE_KEY = "shop-dev-key"  # the starter config's; a real key is never printed
_EXAMPLE_EVENT = '{"userId":"u1","event":"Products Searched","properties":{"query":"lamp"}}'


@click.command()
@config_option
def serve(config_path: Path) -> None:
    """Run the gateway.

    SIGHUP reloads the config and its plans. SIGTERM finishes what is under way, then stops.

    \b
    Example:
      gateway serve --config /etc/gateway/gateway.yaml
    """
    import uvloop

    from gateway import server

    with exit_if_unusable():
        uvloop.run(server.serve(config_path, _greet))


def _greet(setup: "Setup") -> None:
    from gateway.admin import token

    config = setup.config
    is_starter = any(_EXAMPLE_KEY in source.write_keys for source in config.sources.values())
    if not (is_starter or sys.stderr.isatty()):
        return  # a log collector is reading, and expects JSON
    url, key = config.listen.local_url, _EXAMPLE_KEY if is_starter else "WRITE_KEY"
    is_given = os.environ.get(token.VARIABLE, "").strip()
    kept = f"${token.VARIABLE}" if is_given else Path(config.data_dir) / token.FILE
    lines = [
        f"SDKs send to  {url}",
        f"Console, API  {config.admin_listen.local_url}",
        f"Sign in with  the token in {kept}",
        *(f"Events go to  {d.path}" for d in config.destinations.values() if hasattr(d, "path")),
        "",
        "Try it:",
        f"  curl -u {key}: {url}/v1/track -d {shlex.quote(_EXAMPLE_EVENT)}",
    ]
    click.echo("\n" + "\n".join(lines) + "\n", err=True)
