"""The admin token: from the environment, or made once and kept in the data folder."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

VARIABLE = "GATEWAY_ADMIN_TOKEN"
FILE = "admin-token"


def read_token(data_dir: Path, environment: Mapping[str, str]) -> str:
    """Empty if there is none yet."""
    path = data_dir / FILE
    return environment.get(VARIABLE) or (path.read_text().strip() if path.exists() else "")


def ensure_token(data_dir: Path, environment: Mapping[str, str]) -> str:
    if not (token := read_token(data_dir, environment)):
        token = secrets.token_urlsafe(32)
        with open(
            os.open(data_dir / FILE, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w"
        ) as file:
            file.write(token + "\n")
    return token
