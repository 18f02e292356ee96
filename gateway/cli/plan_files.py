"""The `gateway plan` commands that work on files, with no server."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gateway.cli.common import (
    exit_if_unusable,
    json_option,
    print_json,
    print_table,
    printable,
)
from gateway.wording import counted

if TYPE_CHECKING:
    from gateway.plans.load import Imported

_EXTENSIONS = {".yaml": "yaml", ".yml": "yaml", ".json": "json", ".xlsx": "xlsx", ".csv": "csv"}
# An importer drops these, so only its note is left for lint to count.
_DROPPED = {
    'an empty "enum"': ("empty-enum", "list the values, or remove it"),
    'an empty "pattern"': ("empty-pattern", "write it, or remove it"),
    "given twice; only the first rule": ("duplicate-event", "merge the two"),
}
_FILE = click.Path(path_type=Path)

sheet_option = click.option("--sheet", metavar="NAME", help="The tab to read, in a workbook.")


def open_plan(path: Path, sheet: str | None) -> "Imported":
    """Prints the importer's notes to standard error, and exits if the plan is unusable."""
    from gateway.plans.load import import_plan

    with exit_if_unusable():
        imported = import_plan(path, sheet)
    _print_notes(path, imported.notes)
    return imported


def _print_notes(path: Path, notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(printable(f"note: {path.name}: {note}"), err=True)


@click.command()
@click.argument("file", type=_FILE)
@sheet_option
@json_option
def show(file: Path, sheet: str | None, as_json: bool) -> None:
    """List the events of a plan file.

    \b
    Example:
      gateway plan show plans/shop.yaml
    """
    from gateway.plans.diff import event_label
    from gateway.plans.outline import Outliner
    from gateway.plans.sections import fields_of

    imported = open_plan(file, sheet)
    plan, events, rows = imported.plan, [], []
    for rule in plan.rules:
        section, fields = fields_of(rule)
        outline = Outliner(rule.schema)(fields)
        members = [part.rules.get("properties", {}) for part in outline.parts()]
        # SDK presets are a bare `true`.
        names = list({n: None for some in members for n in some if some[n].source is not True})
        required = outline.rules.get("required", [])
        events.append(
            {"type": rule.type, "name": rule.name, "version": rule.version, "section": section}
            | {"description": rule.description, "category": rule.category, "tags": rule.tags}
            | {"properties": names, "required": required, "allowUnplanned": not outline.is_closed}
        )
        label = event_label(rule) + (f" (version {rule.version})" if rule.version > 1 else "")
        unplanned = "refused" if outline.is_closed else "allowed"
        rows.append((label, len(names), len(required), unplanned, rule.category))
    if as_json:
        top = {"name": plan.name, "id": plan.id, "version": plan.version}
        print_json(top | {"format": imported.format, "events": events, "notes": imported.notes})
        return
    about = f"{plan.name}, version {plan.version}: {counted(len(rows), 'event')}"
    click.echo(printable(f"{about}, read as {imported.format}"))
    if rows:
        click.echo()
        print_table(("Event", "Properties", "Required", "Unplanned", "Category"), rows)


@click.command()
@click.argument("file", type=_FILE)
@sheet_option
@json_option
def lint(file: Path, sheet: str | None, as_json: bool) -> None:
    """Find rules in a plan file that cannot work.

    Exits with 0 if there are none, 1 if there are, and 2 if the plan is unusable.

    \b
    Example:
      gateway plan lint plans/shop.yaml
    """
    from gateway.plans.lint import Finding, lint_plan

    imported = open_plan(file, sheet)
    findings = lint_plan(imported.plan)
    for words, (code, fix) in _DROPPED.items():
        findings += (Finding("", "", code, note, fix) for note in imported.notes if words in note)
    if as_json:
        print_json({"findings": findings})
    elif findings:
        rows = ((f.event, f.property, f.rule, f.message, f.fix) for f in findings)
        print_table(("Event", "Property", "Rule", "Problem", "Fix"), rows)
        click.echo(f"\n{counted(len(findings), 'finding')}")
    else:
        click.echo("No findings.")
    raise SystemExit(1 if findings else 0)


@click.command()
@click.argument("source", metavar="IN", type=_FILE)
@click.argument("target", metavar="OUT", type=_FILE)
@click.option(
    "--to",
    "form",
    type=click.Choice(list(dict.fromkeys(_EXTENSIONS.values()))),
    help="The format to write, if OUT's extension does not say.",
)
@sheet_option
@json_option
def convert(source: Path, target: Path, form: str | None, sheet: str | None, as_json: bool) -> None:
    """Write a plan file in another format.

    json is the plan.json that RudderTyper reads. An OUT of - is standard output. Whatever the
    format cannot hold is named on standard error.

    \b
    Example:
      gateway plan convert plan.json plans/shop.yaml
    """
    from gateway.documents.problems import Problem, Unusable
    from gateway.plans.export import export_plan

    if not (form := form or _EXTENSIONS.get(target.suffix.lower())):
        raise click.UsageError(f"end OUT with one of {', '.join(_EXTENSIONS)}, or give --to")
    imported = open_plan(source, sheet)
    data, notes = export_plan(imported.plan, form)
    _print_notes(target, notes)
    if str(target) == "-":
        click.echo(data, nl=False)
        return
    with exit_if_unusable():
        try:
            target.write_bytes(data)
        except OSError as error:
            cause = f"cannot be written: {error.strerror}"
            raise Unusable(Problem(str(target), cause, "check the path")) from None
    count = len(imported.plan.rules)
    if as_json:
        all_notes = [*imported.notes, *notes]
        print_json({"file": str(target), "format": form, "events": count, "notes": all_notes})
    else:
        click.echo(f"Wrote {counted(count, 'event')} to {target}")


@click.command()
@click.argument("old", type=_FILE)
@click.argument("new", type=_FILE)
@click.option("--fail-on-breaking", is_flag=True, help="Exit with 1 if any change is breaking.")
@sheet_option
@json_option
def diff(old: Path, new: Path, fail_on_breaking: bool, sheet: str | None, as_json: bool) -> None:
    """Compare two plan files, of any formats.

    A change is breaking if an event that was valid may now violate the plan.

    \b
    Example:
      gateway plan diff plans/shop.yaml edited.xlsx --fail-on-breaking
    """
    import msgspec

    from gateway.plans.diff import diff_plans

    changes = diff_plans(open_plan(old, sheet).plan, open_plan(new, sheet).plan)
    breaking = any(change.breaking for change in changes)
    if as_json:
        print_json({"changes": changes, "breaking": breaking})
    else:
        print_changes(msgspec.to_builtins(changes))
    raise SystemExit(1 if breaking and fail_on_breaking else 0)


def print_changes(changes: list[dict[str, Any]]) -> None:
    """Each change has the fields of `gateway.plans.diff.Change`."""
    if not changes:
        click.echo("No changes.")
        return
    rows = [
        (c["event"] or "(plan)", c["property"], c["kind"], "yes" * c["breaking"], c["detail"])
        for c in changes
    ]
    print_table(("Event", "Property", "Change", "Breaking", "Detail"), rows)
    breaking = sum(change["breaking"] for change in changes)
    click.echo(f"\n{counted(len(changes), 'change')}, {breaking:,} breaking")


COMMANDS = (show, lint, convert, diff)
