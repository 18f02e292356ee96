"""The `gateway plan` commands that look back: versions, their differences, and activity."""

from itertools import islice

import click

from gateway.cli.plan_files import print_changes
from gateway.cli.remote import PLANS, Json, Remote, address, remote_command, time_of

_CHANGES_SHOWN = 3


@remote_command("versions")
@click.argument("plan")
def versions(remote: Remote, plan: str) -> None:
    """List a plan's versions, newest first.

    \b
    Example:
      gateway plan versions Shop
    """
    remote.table(
        remote.pages(address(PLANS, plan, "versions")),
        {
            "Version": "version",
            "Made (UTC)": time_of("createdAt"),
            "By": "createdBy",
            "Events": "eventCount",
            "Summary": "summary",
        },
        "No versions.",
    )


@remote_command("compare")
@click.argument("plan")
@click.argument("old", metavar="[FROM", type=click.IntRange(min=0), required=False)
@click.argument("new", metavar="[TO]]", type=click.IntRange(min=0), required=False)
@click.option("--fail-on-breaking", is_flag=True, help="Exit with 1 if any change is breaking.")
def compare(
    remote: Remote, plan: str, old: int | None, new: int | None, fail_on_breaking: bool
) -> None:
    """Compare two versions of a plan.

    By default, TO is the version in force and FROM is the one before it. A change is breaking if
    an event that was valid may now violate the plan.

    \b
    Example:
      gateway plan compare Shop 3 5
    """
    query = {"from": old, "to": new}
    diff = remote.call("GET", address(PLANS, plan, "diff"), query=query, slow=True)
    remote.report(diff, f"From version {diff['from']} to version {diff['to']}:")
    if not remote.as_json:
        print_changes(diff["changes"])
    raise SystemExit(1 if diff["breaking"] and fail_on_breaking else 0)


@remote_command("activity")
@click.argument("plan", required=False)
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N.")
def activity(remote: Remote, plan: str | None, limit: int | None) -> None:
    """Show who changed what, newest first.

    Without PLAN, this covers the catalog, sources and tokens too.

    \b
    Example:
      gateway plan activity Shop --limit 20
    """
    path = "/v2/activity" if plan is None else address(PLANS, plan, "activity")
    remote.table(
        islice(remote.pages(path), limit),
        {
            "When (UTC)": time_of("at"),
            "Who": "actor",
            "Subject": "subject",
            "Version": "version",
            "What": "action",
            "Changes": _first_changes,
        },
        "Nothing has changed yet.",
    )


def _first_changes(entry: Json) -> str:
    changes = entry["changes"]
    return "; ".join(changes[:_CHANGES_SHOWN] + ["..."] * (len(changes) > _CHANGES_SHOWN))


COMMANDS = (versions, compare, activity)
