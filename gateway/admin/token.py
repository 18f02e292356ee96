"""The admin token: from the environment, or made once and kept in the data folder."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from gateway.documents.problems import Problem, Unusable

VARIABLE = "GATEWAY_ADMIN_TOKEN"
FILE = "admin-token"


def read_token(data_dir: Path, environment: Mapping[str, str]) -> str:
    """Empty if there is none yet."""
    path = data_dir / FILE
    given = environment.get(VARIABLE, "").strip()  # mounted secrets often end in a line break
    return given or (path.read_text(errors="replace").strip() if path.exists() else "")


def ensure_token(data_dir: Path, environment: Mapping[str, str]) -> str:
    path = data_dir / FILE
    try:
        if not (token := read_token(data_dir, environment)):
            token = secrets.token_urlsafe(32)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                file.write(token + "\n")
    except OSError as error:
        cause = f"the admin token cannot be kept here: {error.strerror}"
        fix = f"check permissions and free space, or set {VARIABLE}"
        raise Unusable(Problem(str(path), cause, fix)) from None
    return token
