"""Named admin tokens. Only their hashes are kept; being 256 random bits, they need no salt."""

import hashlib
import re
import secrets

from gateway.catalog import model
from gateway.catalog.state import Edit
from gateway.errors import Conflict, Invalid, missing

FIRST = "admin"  # the name of the token in the environment or the data folder
_NAME = re.compile(r"\w[\w .@+-]{0,63}")


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(edit: Edit, name: str, role: model.Role) -> tuple[model.Token, str]:
    """The token, and its secret, which cannot be read again."""
    if not _NAME.fullmatch(name):
        raise Invalid("a token's name is up to 64 letters, digits, spaces and . @ + - _")
    if name in (FIRST, model.CONFIG) or name in edit.catalog.tokens.rows:
        raise Conflict(f'the name "{name}" is taken')
    secret = f"gw_{secrets.token_urlsafe(32)}"
    token = model.Token(
        id=name, role=role, digest=digest(secret), created_by=edit.actor, created_at=edit.now
    )
    edit.log(f"created a token with the role {role}", name)
    return edit.put(edit.catalog.tokens, token), secret


def revoke(edit: Edit, name: str) -> None:
    if name not in (tokens := edit.catalog.tokens).rows:
        raise missing("token", name, tokens.rows)
    edit.delete(tokens, name)
    edit.log("revoked a token", name)
