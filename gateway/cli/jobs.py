"""The `gateway job` commands, and what all commands that start a job share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from gateway.cli import reports
from gateway.cli.common import UNUSABLE, print_json, progress_bar
from gateway.cli.remote import (
    Json,
    Remote,
    address,
    refusal,
    remote_command,
    say,
    time_of,
    without_none,
)
from gateway.names import JOB_KINDS

F = TypeVar("F", bound=Callable[..., Any])

JOBS = "/v2/jobs"


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorate in reversed(decorators):
            function = decorate(function)
        return function

    return apply


range_options = options(
    click.option("--since", metavar="TIME", help="A time, a day, yesterday, or an age like 2h."),
    click.option("--until", metavar="TIME", help="The same. A day is included whole."),
)
filter_option = click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="TEST",
    help="Only events that pass, like context.app.version=4.2.",
)
selection_options = options(
    range_options,
    click.option(
        "--event", "events", multiple=True, metavar="NAME", help="Only this event, or type of call."
    ),
    filter_option,
)


class Share(click.ParamType[float]):
    name = "share"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip().replace(",", ".")
        try:
            share = float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
        except ValueError:
            share = -1
        if not 0 <= share <= 1:
            self.fail(f'"{value}" is not a share; write it like 5% or 0.05', param, ctx)
        return share


@contextmanager
def as_gate() -> Iterator[None]:
    """Keeps the exit status 1 for the verdict."""
    try:
        yield
    except click.ClickException as error:
        error.show()
        raise SystemExit(UNUSABLE) from None


def run_job(remote: Remote, path: str, body: Json, doing: str) -> Json:
    """Starts a job and waits for it. Ctrl-C cancels it."""
    job = remote.call("POST", path, without_none(body))
    own, seconds = address(JOBS, job["id"]), 0.2 if sys.stderr.isatty() else 20
    with progress_bar(doing) as advance:
        try:
            while (job := remote.call("GET", own, query={"wait": seconds}))["finishedAt"] is None:
                if job["status"] not in ("queued", "running"):
                    break
                advance(job["done"], job["total"])
        except KeyboardInterrupt:
            job = remote.call("POST", f"{own}/cancel")
    if job["status"] != "done":
        raise refusal(": ".join(filter(None, (f"the job {job['status']}", job["verdict"]))))
    done: Json = job
    return done


def print_job(remote: Remote, job: Json) -> None:
    """Its result, with its id."""
    if remote.as_json:
        print_json({"id": job["id"], **job["result"]})
    else:
        reports.print_result(job["kind"], job["result"])


def write_file(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise refusal(f"cannot write {path}: {error.strerror}") from None


@remote_command("list")
@click.option("--kind", type=click.Choice(JOB_KINDS))
@click.option("--source", metavar="NAME")
def list_jobs(remote: Remote, kind: str | None, source: str | None) -> None:
    """List acceptance reports and other jobs, newest first.

    \b
    Example:
      gateway job list --kind acceptance
    """
    remote.table(
        remote.pages(JOBS, kind=kind, source=source),
        {
            "Id": "id",
            "Kind": "kind",
            "Source": lambda job: job["conditions"].get("source"),
            "Started (UTC)": time_of("createdAt"),
            "By": "createdBy",
            "Status": lambda job: {True: "passed", False: "not passed"}.get(
                job["passed"], job["status"]
            ),
            "Result": "verdict",
        },
        "No jobs.",
    )


@remote_command("show")
@click.argument("id_", metavar="ID")
def show(remote: Remote, id_: str) -> None:
    """Show a job's result, or how far it has got.

    \b
    Example:
      gateway job show 5f3a9c01b2e4
    """
    job = remote.call("GET", address(JOBS, id_))
    if job["result"]:
        print_job(remote, job)
    else:
        remote.report(
            job, f"{job['status']}, at {job['done']:,} of {job['total']:,}. {job['verdict']}"
        )


@remote_command("cancel")
@click.argument("id_", metavar="ID")
def cancel(remote: Remote, id_: str) -> None:
    """Stop a job. What a replay or a resend has done so far stays done.

    \b
    Example:
      gateway job cancel 5f3a9c01b2e4
    """
    job = remote.call("POST", address(JOBS, id_, "cancel"))
    remote.report(job, f"The job is {job['status']}.")


def download(remote: Remote, id_: str, form: str) -> bytes:
    return remote.send("GET", address(JOBS, id_, "export"), query={"format": form}, slow=True).body


@remote_command("export")
@click.argument("id_", metavar="ID")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def export(remote: Remote, id_: str, file: Path) -> None:
    """Save an acceptance report as a workbook (.xlsx) or as JUnit XML (.xml).

    \b
    Example:
      gateway job export 5f3a9c01b2e4 report.xlsx
    """
    if (form := {".xlsx": "xlsx", ".xml": "junit"}.get(file.suffix.lower())) is None:
        raise click.UsageError("FILE must end in .xlsx or .xml")
    write_file(file, download(remote, id_, form))
    if not remote.as_json:
        say(f"Wrote {file}.")


@click.group("job", commands=[list_jobs, show, cancel, export])
def group() -> None:
    """See past reports, and follow or cancel work that is under way."""
