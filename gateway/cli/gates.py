"""The commands for a release pipeline: `accept` and `backtest`."""

import base64
from pathlib import Path
from typing import Any, BinaryIO

import click

from gateway.cli import reports
from gateway.cli.check import file_progress
from gateway.cli.common import exit_if_unusable, print_json
from gateway.cli.jobs import (
    Share,
    as_gate,
    download,
    print_job,
    run_job,
    selection_options,
    write_file,
)
from gateway.cli.plan_files import open_plan, sheet_option
from gateway.cli.remote import (
    Json,
    Remote,
    address,
    refusal,
    remote_command,
    say,
    without_none,
)
from gateway.cli.sources import SOURCES, changed_settings
from gateway.names import PLANNED_TYPES

_FILE = click.Path(dir_okay=False, path_type=Path)
_version_option = click.option("--version", type=click.IntRange(0), help="That version of it.")


@remote_command("accept")
@click.option("--source", metavar="NAME", help="Judge this source's stored events.")
@click.option("--file", type=click.File("rb"), help="Or judge a file of events, offline.")
@click.option("--plan", metavar="PLAN", help="With --file, a plan file. Else a plan's name.")
@_version_option
@sheet_option
@selection_options
@click.option("--users", is_flag=True, help="Judge each user's latest traits instead.")
@click.option("--null-threshold", type=Share(), help="The highest null rate that passes, like 5%.")
@click.option("--empty-is-null", is_flag=True, help="Count empty strings towards null rates.")
@click.option("--required-only", is_flag=True, help="Excuse optional properties that never came.")
@click.option("--xlsx", type=_FILE, help="Also save the report as a workbook.")
@click.option("--junit", type=_FILE, help="Also save it as JUnit XML.")
def accept(
    remote: Remote,
    source: str | None,
    file: BinaryIO | None,
    plan: str | None,
    version: int | None,
    sheet: str | None,
    **given: Any,
) -> None:
    """Check that what a source sent is what its plan says.

    The range is of events' own time, and by default is yesterday in UTC; for a file or for
    --users, it is everything. Exits with 1 if an event is abnormal, nothing arrived, or an event
    that --event names has no data, and with 2 if it could not run.

    \b
    Examples:
      gateway accept --source shop --since 1h --filter context.app.version=4.2
      gateway accept --file events.jsonl --plan plans/shop.yaml --junit report.xml
    """
    if (source is None) == (file is None) or (file and not plan):
        raise click.UsageError("give --source, or give --file with --plan")
    paths = without_none({form: given.pop(form) for form in ("xlsx", "junit")})
    conditions = without_none(
        {
            **{key: given[key] for key in ("since", "until", "events", "filters")},
            "subject": "users" if given["users"] else "events",
            "nullThreshold": given["null_threshold"],
            "emptyIsNull": given["empty_is_null"],
            "requiredOnly": given["required_only"],
        }
    )
    with as_gate():
        if file:
            report = _accept_file(file, Path(plan or ""), sheet, conditions, paths)
            (print_json if remote.as_json else lambda r: reports.print_result("acceptance", r))(
                report
            )
        else:
            body = conditions | {"source": source, "plan": plan, "version": version}
            print_job(remote, job := run_job(remote, "/v2/acceptance", body, "Scanning"))
            for form, path in paths.items():
                write_file(path, download(remote, job["id"], form))
            report = job["result"]
    raise SystemExit(0 if report["passed"] else 1)


def _accept_file(
    file: BinaryIO, plan: Path, sheet: str | None, given: Json, paths: dict[Any, Path]
) -> Json:
    import gc
    import time

    import msgspec

    from gateway.errors import Refused
    from gateway.quality.acceptance import Conditions
    from gateway.quality.offline import accept_file
    from gateway.quality.report_files import write_report

    rules = open_plan(plan, sheet).plan
    gc.disable()  # events hold no cycles
    try:
        with exit_if_unusable(), file_progress(file) as advance:
            conditions = msgspec.convert(given, Conditions)
            report = accept_file(file, rules, conditions, int(time.time() * 1000), advance)
    except (Refused, msgspec.ValidationError) as error:
        raise refusal(str(error)) from None
    for form, path in paths.items():
        write_file(path, write_report(report, form, {"File": file.name}, bool(conditions.events)))
    result: Json = msgspec.to_builtins(report)
    return result


@remote_command("backtest")
@click.argument("source")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--plan", metavar="PLAN", help="A plan file, or the name of a plan on the server.")
@_version_option
@sheet_option
@click.option(
    "--type",
    "kind",
    type=click.Choice(PLANNED_TYPES),
    help="The settings are only for this event type.",
)
@selection_options
@click.option("--max-dropped", type=Share(), help="Fail if it would newly drop more than this.")
@click.option("--max-violating", type=Share(), help="Fail if more than this would newly violate.")
@click.option("--per-event", is_flag=True, help="Apply those limits to each event, not the total.")
def backtest(
    remote: Remote,
    source: str,
    pairs: tuple[str, ...],
    plan: str | None,
    sheet: str | None,
    kind: str | None,
    per_event: bool,
    **body: Any,
) -> None:
    """See what a draft plan, or draft settings, would do with stored traffic.

    KEY=VALUE are settings, as for "gateway source settings". Without --since it reads the newest
    million events. Exits with 1 past a limit, or if there is one and no traffic; and with 2 if it
    could not run.

    \b
    Examples:
      gateway backtest shop unplanned_events=drop
      gateway backtest shop --plan plans/shop.yaml --since 7d --max-dropped 0.5%
    """
    limits = without_none(
        {effect: body.pop(f"max_{effect}") for effect in ("dropped", "violating")}
    )
    with as_gate():
        if pairs:
            now = remote.call("GET", address(SOURCES, source, "settings"))
            body["settings"] = changed_settings(now, pairs, kind)
        if plan and Path(plan).is_file():
            content = base64.b64encode(Path(plan).read_bytes()).decode()
            body["file"] = {"name": Path(plan).name, "content": content, "sheet": sheet}
        else:
            body["plan"] = plan
        print_job(
            remote, job := run_job(remote, "/v2/backtests", body | {"source": source}, "Scanning")
        )
    result = job["result"]
    over = [
        effect
        for effect, limit in limits.items()
        for one in (result["events"] if per_event else [result])
        if one["newly"][effect] > limit * one["total"]
    ]
    for effect in dict.fromkeys(over):
        say(f"That is over --max-{effect}.", err=True)
    raise SystemExit(1 if over or (limits and not result["total"]) else 0)
