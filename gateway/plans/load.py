"""Opens a plan file in whichever format it has."""

from pathlib import Path

import msgspec

from gateway.documents.document import as_text, parse_json, parse_yaml, read_bytes
from gateway.plans import native, rudderstack
from gateway.validation.model import Plan
from gateway.validation.validator import Validator


class Imported(msgspec.Struct, frozen=True):
    plan: Plan
    format: str
    notes: tuple[str, ...]  # what could not be carried over, and what was untidy


def read_plan(name: str, data: bytes, sheet: str | None = None) -> Imported:
    """The plan in a file called `name`. Raises `Unusable` with all of its problems."""
    if data.startswith(b"PK") or name.lower().endswith(".csv"):
        from gateway.plans.tables import read_tables

        plan, form, notes = read_tables(name, data, sheet)
        return Imported(plan, form, tuple(notes))
    text = as_text(name, data)
    document = (parse_json if name.lower().endswith(".json") else parse_yaml)(name, text)
    vendor = rudderstack.recognises(document.value)
    plan = (rudderstack.read if vendor else native.read)(document, Path(name).stem)
    document.raise_problems()
    return Imported(plan, "rudder-json" if vendor else "gateway-yaml", ())


def import_plan(path: Path, sheet: str | None = None) -> Imported:
    return read_plan(str(path), read_bytes(path), sheet)


def load_plan(path: Path) -> Plan:
    return import_plan(path).plan


def load_validator(path: Path) -> Validator:
    return Validator(load_plan(path))
