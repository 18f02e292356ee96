"""Who is signed in. A cookie holds a random id and never the token, which other ports would see."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

SECONDS = 12 * 3600  # since it was last used
_MOST = 1000


@dataclass
class Session:
    digest: str  # of its token, which is checked again on every page
    csrf: str = field(default_factory=secrets.token_urlsafe)
    used: float = field(default_factory=time.monotonic)
    notice: str = ""  # shown once, on the next page
    drafts: dict[str, Any] = field(default_factory=dict)  # work that is not published yet


class Sessions:
    def __init__(self) -> None:
        self._by_id: dict[str, Session] = {}  # least recently used first

    def open(self, digest: str) -> str:
        if len(self._by_id) >= _MOST:
            del self._by_id[next(iter(self._by_id))]
        self._by_id[id_ := secrets.token_urlsafe()] = Session(digest)
        return id_

    def find(self, id_: str) -> Session | None:
        session, now = self._by_id.pop(id_, None), time.monotonic()
        if session is None or now - session.used > SECONDS:
            return None
        session.used, self._by_id[id_] = now, session
        return session
