"""Opens a plan file in whichever format it has."""

from pathlib import Path

from gateway.documents.document import read_document
from gateway.plans import native, rudderstack
from gateway.validation.model import Plan
from gateway.validation.validator import Validator


def load_plan(path: Path) -> Plan:
    """Raises `Unusable` with all of the file's problems."""
    document = read_document(path)
    read = rudderstack.read if rudderstack.recognises(document.value) else native.read
    plan = read(document, path.stem)
    document.raise_problems()
    return plan


def load_validator(path: Path) -> Validator:
    return Validator(load_plan(path))
