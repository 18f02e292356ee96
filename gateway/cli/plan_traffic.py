"""The `gateway plan` commands that learn from traffic."""

from typing import Any

import click

from gateway.cli import plan_transfer
from gateway.cli.common import print_json
from gateway.cli.jobs import print_job, run_job, selection_options
from gateway.cli.plan_files import print_changes
from gateway.cli.remote import Remote, address, remote_command, say
from gateway.cli.reports import event_name
from gateway.cli.sources import SOURCES


@remote_command("infer")
@click.argument("name")
@click.option("--source", required=True, metavar="NAME", help="Whose stored events to read.")
@selection_options
def infer(remote: Remote, **body: Any) -> None:
    """Create a plan from what a source has sent.

    Without --since it reads the newest million events.

    \b
    Example:
      gateway plan infer "Web shop" --source shop
    """
    print_job(remote, run_job(remote, "/v2/catalog/inferences", body, "Scanning"))
    if not remote.as_json:
        plan_transfer.suggest_link(body["name"])


@remote_command("mend")
@click.argument("source")
@click.argument("violations", metavar="[ID]...", nargs=-1)
@click.option("--period", type=click.Choice(("1d", "7d", "30d")), default="30d", show_default=True)
@click.option("--force", is_flag=True, help="Add names that look like misspellings too.")
@click.option("--apply", is_flag=True, help="Publish the change as a new version.")
def mend(remote: Remote, source: str, **body: Any) -> None:
    """Show the change to a source's plan that would allow its violations.

    IDs come from "gateway violations"; without any, it takes them all.

    \b
    Example:
      gateway plan mend shop 3f9a1c22d07b4e51 --apply
    """
    result = remote.call("POST", address(SOURCES, source, "mend"), body)
    if remote.as_json:
        print_json(result)
        return
    remote.table(
        result["proposals"],
        {
            "Id": "violation",
            "Event": lambda one: event_name(one, "event", "eventType"),
            "Property": "property",
            "Proposal": "detail",
        },
        "No violations in that period.",
    )
    if result["changes"]:
        click.echo()
        print_changes(result["changes"])
        published = f"Published as version {result['version']}."
        say(published if result["applied"] else "To publish this, add --apply.")


COMMANDS = [infer, mend]
