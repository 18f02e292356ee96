"""Why an edit or a lookup was refused. Nothing has changed when one of these is raised."""

from collections.abc import Iterable
from itertools import islice

from gateway.documents.problems import choose_from


class Refused(Exception):
    pass


class Invalid(Refused):
    """The request itself is wrong."""


class Forbidden(Refused):
    """The caller's role is too weak."""


class Missing(Refused):
    pass


class Conflict(Refused):
    """The request does not fit what exists."""


class Stale(Refused):
    """Someone else has changed the object since the caller read it."""


def missing(noun: str, name: str, known: Iterable[str] = ()) -> Missing:
    few = list(islice(known, 50))
    hint = f"; {choose_from(name[:100], few)}" if few else ""
    return Missing(f'there is no {noun} "{name[:100]}"{hint}')


def check_revision(noun: str, current: int, expected: int | None) -> None:
    if expected not in (None, current):
        raise Stale(f"the {noun} has changed, and is now at {current}; read it again, then retry")
