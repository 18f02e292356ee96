import io
import json
import zipfile

import pytest

from gateway.documents.problems import Unusable
from gateway.plans.load import read_plan
from gateway.validation.validator import Validator


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def read(content, sheet=None):
    return read_plan("upload", as_bytes(content), sheet)


def refusal(content, sheet=None):
    with pytest.raises(Unusable) as caught:
        read(content, sheet)
    return str(caught.value)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def verdict(imported, message):
    return [violation.type for violation in Validator(imported.plan).violations(message)]


def track(event, **properties):
    return {"type": "track", "event": event, "properties": properties}
