from typing import TYPE_CHECKING

import click

from gateway.cli.common import exit_if_unusable

if TYPE_CHECKING:
    from gateway.config.model import Config

_PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--port", type=_PORT, default=0, help="Where SDKs send. By default, any free port.")
@click.option("--admin-port", type=_PORT, default=0, help="The console's port, likewise.")
def demo(port: int, admin_port: int) -> None:
    """Try the console on a made-up shop's traffic.

    Prints a link that signs in. It listens on 127.0.0.1 only, and sends nothing elsewhere. Ctrl-C
    stops it, and removes its data.

    \b
    Example:
      gateway demo --admin-port 8081
    """
    import uvloop

    from gateway.demo.run import run

    click.echo("Playing a week of traffic...", err=True)
    with exit_if_unusable():
        uvloop.run(run(port, admin_port, _greet))


def _greet(config: "Config", token: str) -> None:
    lines = [
        f"Open  {config.admin_listen.local_url}/sign-in?token={token}",
        "",
        "Things to find:",
        "  What did version 4.2 of the mobile app break?",
        "  Which of the website's events is in quarantine, and why?",
        "  What happened to order 1234?",
        "",
        f"SDKs can send to {config.listen.local_url}, with the write key"
        f" {config.sources['website'].write_key}.",
        "Ctrl-C stops the demo, and removes its data.",
    ]
    click.echo("\n" + "\n".join(lines))
