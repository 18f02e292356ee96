"""One request for a page, and how pages and their forms are declared."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from multidict import MultiDict, MultiMapping

from gateway.admin.api import Call, File, Services
from gateway.admin.app import OPERATIONS, file_response, perform
from gateway.catalog.model import ROLES, Role
from gateway.console.rendering import environment, url
from gateway.console.sessions import Session
from gateway.errors import Invalid

T = TypeVar("T")

_OPERATIONS = {f"{operation.method} {operation.path}": operation for operation in OPERATIONS}


def read_query(given: Mapping[str, Any], shape: type[T]) -> T:
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"the address is wrong: {error}") from None


@dataclass
class Visit:
    request: web.Request
    services: Services
    session: Session
    actor: str
    role: Role
    form: MultiMapping[Any] = field(default_factory=MultiDict)  # what was posted
    error: str = ""  # why that was refused

    def can(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def get(self, key: str, default: str = "") -> str:
        """A parameter of the query."""
        return self.request.query.get(key, default)

    def text(self, key: str) -> str:
        """A field of the form, as it was typed."""
        value = self.form.get(key, "")
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def texts(self, key: str) -> list[str]:
        return [value for value in self.form.getall(key, ()) if isinstance(value, str)]

    def is_refused(self, action: str) -> bool:
        """Whether the page is shown again because the form that posts to `action` was refused."""
        return bool(self.error) and self.request.path == action

    def here(self, path: str = "", **changes: Any) -> str:
        """This page's address, or another path with the same query; with some of that changed."""
        query = self.request.query
        kept = {key: query.getall(key) for key in query}
        return url(path or self.request.get(PAGE_PATH, self.request.path), **kept | changes)

    async def api(
        self,
        call: str,
        /,
        query: dict[str, Any] | None = None,
        body: Any = None,
        expected: int | None = None,
        **path: str,
    ) -> Any:
        """Does what the admin API does for `call`, like "GET /v2/sources/{name}", as this person.

        `query` and `body` are spelt as in the API. Empty values are left out of `query`.
        """
        operation = _OPERATIONS[call]
        given = {key: value for key, value in (query or {}).items() if value not in (None, "")}
        asked = operation.query and read_query(given, operation.query)
        made = Call(self.services, self.actor, self.role, path, asked, body, expected)
        return await perform(operation, made)

    def render(self, template: str, /, **values: Any) -> web.Response:
        text = environment().get_template(template).render(visit=self, **values)
        body, status = text.encode(errors="replace"), 400 if self.error else 200
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")

    def take_notice(self) -> str:
        notice, self.session.notice = self.session.notice, ""
        return notice

    def redirect(self, to: str, notice: str = "") -> web.Response:
        self.session.notice = notice
        return web.Response(status=303, headers={"Location": to})

    def download(self, file: File) -> web.Response:
        return file_response(file)


Handler = Callable[[Visit], Awaitable[web.Response]]
PAGE_PATH = web.RequestKey("page_path", str)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    role: Role
    handler: Handler
    page: str = ""  # the path of the page that holds this form


@dataclass
class Pages:
    routes: list[Route] = field(default_factory=list)

    def page(self, path: str, role: Role = "viewer") -> Callable[[Handler], Handler]:
        return self._adding("GET", path, role)

    def action(self, path: str, page: str, role: Role = "editor") -> Callable[[Handler], Handler]:
        """If it is refused, `page` is shown again, with the reason and all that was typed."""
        return self._adding("POST", path, role, page)

    def _adding(
        self, method: str, path: str, role: Role, page: str = ""
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.routes.append(Route(method, path, role, handler, page))
            return handler

        return add
