"""The `gateway plan` commands that move files to and from a server."""

import shlex
import sys
from pathlib import Path
from urllib.parse import unquote

import click

from gateway.cli.common import exit_if_unusable, print_json
from gateway.cli.plan_files import print_changes, sheet_option
from gateway.cli.remote import PLANS, Json, Remote, address, refusal, remote_command, say
from gateway.cli.sources import SOURCES, link_source, print_link
from gateway.wording import counted

_FORMATS = ("yaml", "json", "xlsx", "csv")
_RESULTS = {
    "created": ('Created "{name}" at version {version}.', 'Would create "{name}".'),
    "updated": (
        '"{name}" is now at version {version}.',
        'Would make version {version} of "{name}".',
    ),
    "unchanged": ('"{name}" is unchanged, at version {version}.',) * 2,
}


@remote_command("import", changes_plan=True)
@click.argument("path", metavar="FILE_OR_FOLDER", type=click.Path(path_type=Path))
@click.option("--name", help="The plan's name, instead of the one in the file.")
@sheet_option
@click.option("--link", "sources", multiple=True, metavar="SOURCE", help="Link it to this source.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
def import_(
    remote: Remote,
    path: Path,
    name: str | None,
    sheet: str | None,
    sources: tuple[str, ...],
    dry_run: bool,
) -> None:
    """Upload a plan of any format.

    Takes RudderStack and Segment exports, spreadsheets, this gateway's YAML, and the folder of a
    Rudder CLI project. Under an existing name, the upload becomes that plan's next version.

    \b
    Example:
      gateway plan import plan.json --link shop
    """
    filename, data = _upload(path)
    for source in sources:  # so that a mistyped name leaves no plan behind
        remote.call("GET", address(SOURCES, source))
    query = {"filename": filename, "name": name, "sheet": sheet, "dryRun": str(dry_run).lower()}
    report = remote.call(
        "POST", "/v2/catalog/imports", data, query=query, if_match=remote.if_version
    )
    plan = report["plan"]
    if not remote.as_json:
        _print_report(filename, report, dry_run)
    for source in () if dry_run else sources:
        linked = link_source(remote, source, plan["id"])
        plan["sources"] = list(dict.fromkeys([*plan["sources"], source]))
        if not remote.as_json:
            print_link(linked)
    if remote.as_json:
        print_json(report)
    elif report["result"] == "created" and not (sources or dry_run):
        suggest_link(plan["name"])


def suggest_link(plan: str) -> None:
    say(f"Next: gateway source link SOURCE {shlex.quote(plan)}")


def _upload(path: Path) -> tuple[str, bytes]:
    import io
    import zipfile

    from gateway.documents.bundles import yaml_in_folder
    from gateway.documents.document import read_bytes

    with exit_if_unusable():
        if not path.is_dir():
            return path.name, read_bytes(path)
        files = yaml_in_folder(path)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for file, data in files.items():
            inside = Path(file).relative_to(path).as_posix()
            archive.writestr(inside.encode(errors="replace").decode(), data)
    return path.resolve().name or "plan", packed.getvalue()


def _print_report(filename: str, report: Json, dry_run: bool) -> None:
    tracks = counted(report["trackEvents"], "track event")
    others = counted(report["otherRules"], "other rule")
    say(f"Read {filename} as {report['format']}: {tracks}, {others}.")
    say("Not carried over, or untidy:" if report["notes"] else "Everything was carried over.")
    for note in report["notes"]:
        say(f"  - {note}")
    if report["changes"]:
        click.echo()
        print_changes(report["changes"])
    say(_RESULTS[report["result"]][dry_run].format(**report["plan"]))


@remote_command("export")
@click.argument("plan")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="-",
    help="The file to write, instead of standard output.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS),
    help="By default, the file's extension or yaml.",
)
@click.option("--version", type=click.IntRange(min=0), metavar="N", help="An earlier version.")
def export(remote: Remote, plan: str, output: Path, form: str | None, version: int | None) -> None:
    """Download a plan as a file.

    json is the plan.json that RudderTyper reads. Whatever the format cannot hold is named on
    standard error.

    \b
    Example:
      gateway plan export Shop -o shop.xlsx
    """
    from gateway.documents.problems import Problem, Unusable

    to_file, extension = str(output) != "-", output.suffix.lower().removeprefix(".")
    usual = "json" if remote.as_json and not to_file else "yaml"
    form = form or (extension if extension in _FORMATS else usual)
    if form == "xlsx" and not to_file and sys.stdout.isatty():
        raise refusal("a workbook is not text; name a file with -o")
    query = {"format": form, "version": version}
    reply = remote.send("GET", address(PLANS, plan, "export"), query=query, slow=True)
    notes = unquote(reply.headers.get("Gateway-Notes", "")).splitlines()
    for note in notes:
        say(note, err=True)
    if not to_file:
        click.echo(reply.body, nl=False)
        return
    with exit_if_unusable():
        try:
            output.write_bytes(reply.body)
        except OSError as error:
            cause = f"cannot be written: {error.strerror}"
            raise Unusable(Problem(str(output), cause, "check the path")) from None
    remote.report({"file": str(output), "format": form, "notes": notes[1:]}, f"Wrote {output}")


COMMANDS = (import_, export)
