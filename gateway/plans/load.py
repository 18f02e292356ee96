"""Opens a plan file in whichever format it has."""

from pathlib import Path

import msgspec

from gateway.documents import bundles
from gateway.documents.document import as_text, check_size, parse_json, parse_yaml, read_bytes
from gateway.documents.problems import Problem, Unusable
from gateway.plans import detection, native, rudder_project, rudderstack, segment
from gateway.plans.vendor import Notes
from gateway.validation.model import Plan
from gateway.validation.validator import Validator

_VENDORS = {
    **dict.fromkeys(("rudder-json", "rudder-api"), rudderstack.read),
    **dict.fromkeys(("segment-legacy", "segment-rules", "typewriter-flat"), segment.read),
}


class Imported(msgspec.Struct, frozen=True):
    plan: Plan
    format: str
    notes: tuple[str, ...]  # what could not be carried over, and what was untidy


def read_plan(name: str, data: bytes, sheet: str | None = None) -> Imported:
    """The plan in a file called `name`. Raises `Unusable` with all of its problems.

    `sheet` picks a workbook's tab, or one of the plans of a Rudder CLI project.
    """
    check_size(name, len(data))
    if bundles.is_zip(data):
        if detection.is_workbook(data):
            return _read_tables(name, data, sheet)
        return _read_project(name, bundles.yaml_in_zip(name, data), sheet)
    syntax = detection.syntax_of(data)
    if syntax == "table":
        if detection.is_avo_table(data):
            raise _avo_refusal(name)
        return _read_tables(name, data, sheet)
    if syntax == "yaml" and detection.is_project_file(data):
        return _read_project(name, {name: data}, sheet)
    document = (parse_json if syntax == "json" else parse_yaml)(name, as_text(name, data))
    form, notes, stem = detection.format_of(document.value), Notes(), Path(name).stem
    if form == "avo":
        raise _avo_refusal(name)
    read = _VENDORS.get(form)
    plan = read(document, stem, notes) if read else native.read(document, stem)
    document.raise_problems()
    return Imported(plan, form, notes.all())


def import_plan(path: Path, sheet: str | None = None) -> Imported:
    """Like `read_plan`, for a file or the folder of a Rudder CLI project."""
    if path.is_dir():
        return _read_project(str(path), bundles.yaml_in_folder(path), sheet)
    return read_plan(str(path), read_bytes(path), sheet)


def load_plan(path: Path) -> Plan:
    return import_plan(path).plan


def load_validator(path: Path) -> Validator:
    return Validator(load_plan(path))


def _read_tables(name: str, data: bytes, sheet: str | None) -> Imported:
    from gateway.plans.tables import read_tables  # openpyxl is slow to import

    plan, form, notes = read_tables(name, data, sheet)
    return Imported(plan, form, tuple(notes))


def _read_project(name: str, files: dict[str, bytes], chosen: str | None) -> Imported:
    notes = Notes()
    own = {file: data for file, data in files.items() if detection.is_project_file(data)}
    return Imported(rudder_project.read(name, own, chosen, notes), "rudder-yaml", notes.all())


def _avo_refusal(name: str) -> Unusable:
    cause = "this is an Avo export, which is not supported"
    fix = "give a RudderStack or Segment plan, or a sheet; see docs/importing.md"
    return Unusable(Problem(name, cause, fix))
