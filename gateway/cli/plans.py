"""The `gateway plan` group, and its commands that list and create plans."""

import click

from gateway.cli import plan_edits, plan_files, plan_history, plan_traffic, plan_transfer
from gateway.cli.catalog_names import find, label
from gateway.cli.remote import PLANS, Remote, address, remote_command, time_of
from gateway.wording import counted


@remote_command("list")
def list_plans(remote: Remote) -> None:
    """List the server's plans.

    \b
    Example:
      gateway plan list
    """
    remote.table(
        remote.call("GET", PLANS)["trackingPlans"],
        {
            "Plan": "name",
            "Version": "version",
            "Events": "eventCount",
            "Sources": "sources",
            "Changed (UTC)": time_of("updatedAt"),
            "By": "updatedBy",
            "Id": "id",
        },
        'No plans yet. Add one with "gateway plan import" or "gateway plan create".',
    )


@remote_command("templates")
def templates(remote: Remote) -> None:
    """List the templates that a plan can start from.

    \b
    Example:
      gateway plan templates
    """
    known = remote.call("GET", "/v2/catalog/templates")
    items = ({"name": name, "description": about} for name, about in known.items())
    remote.table(items, {"Template": "name", "For": "description"}, "No templates.")


@remote_command("create")
@click.argument("name")
@click.option("--template", default="", metavar="NAME", help='See "gateway plan templates".')
@click.option("--event", "events", multiple=True, metavar="NAME", help="An event of the catalog.")
@click.option("--description", default="", help="What the plan is for.")
def create(
    remote: Remote, name: str, template: str, events: tuple[str, ...], description: str
) -> None:
    """Create a plan from a template or the catalog.

    With neither it is empty. An event from the catalog starts with no properties; see set-event.

    \b
    Example:
      gateway plan create "Web shop" --template ecommerce
    """
    chosen = [{"id": find(remote, "events", event)["id"]} for event in events]
    body = {"name": name, "description": description, "template": template, "events": chosen}
    made = remote.call("POST", PLANS, body)
    remote.report(made, f'Created "{name}" with {counted(made["eventCount"], "event")}.')
    if not remote.as_json:
        plan_transfer.suggest_link(name)


@remote_command("events")
@click.argument("plan")
@click.option("--search", help="Words in the name or description.")
@click.option("--tag", help="Only events with this tag.")
def events(remote: Remote, plan: str, search: str | None, tag: str | None) -> None:
    """List a plan's events and their properties.

    A * marks a required property.

    \b
    Example:
      gateway plan events Shop --search order
    """
    remote.table(
        remote.pages(address(PLANS, plan, "events"), search=search, tag=tag, format="properties"),
        {
            "Event": label,
            "Type": "eventType",
            "Unplanned": lambda event: "allowed" if event["additionalProperties"] else "refused",
            "Properties": lambda e: [p["name"] + "*" * p["required"] for p in e["properties"]],
        },
        "No events.",
    )


@click.group(
    "plan",
    commands=[
        *(list_plans, templates, create, events),
        *plan_transfer.COMMANDS,
        *plan_edits.COMMANDS,
        *plan_traffic.COMMANDS,
        *plan_history.COMMANDS,
        *plan_files.COMMANDS,
    ],
)
def group() -> None:
    """Import, edit and inspect tracking plans.

    show, lint, convert and diff work on files. The others act on a running gateway, where PLAN
    is a plan's name or id.

    \b
    Example:
      gateway plan import plan.json --link shop
    """
