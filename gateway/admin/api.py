"""How an admin route is declared. The router and the OpenAPI document both come from this."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta

from gateway.admin.metrics import Metrics
from gateway.admin.status import Reporter
from gateway.alerts.alerter import Alerter
from gateway.catalog import model
from gateway.catalog.state import Catalog
from gateway.config.model import Config
from gateway.entities.indexer import Indexer
from gateway.entities.lookup import Lookup
from gateway.plans.personal import Personal
from gateway.quality.scans import Scans
from gateway.recovery.erasure import Eraser
from gateway.recovery.held import Shelf
from gateway.recovery.redelivery import Redelivery

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    catalog: Catalog
    reporter: Reporter
    metrics: Metrics
    tracking: Indexer
    lookup: Lookup
    scans: Scans
    shelf: Shelf
    redelivery: Redelivery
    eraser: Eraser
    alerter: Alerter
    apply_config: Callable[[], Awaitable[None]]


@dataclass
class Call:
    """One request, already authorised and decoded."""

    services: Services
    actor: str
    role: model.Role
    path: Mapping[str, str]
    query: Any
    body: Any
    expected: int | None  # the revision in If-Match
    revision: int | None = None  # a handler sets this for the ETag

    @property
    def catalog(self) -> Catalog:
        return self.services.catalog

    @property
    def config(self) -> Config:
        return self.services.reporter.setup.config

    @property
    def now(self) -> int:
        return self.catalog.clock()

    @property
    def masks(self) -> dict[str, Personal]:
        """By source, what this caller may not see."""
        return {} if self.role == "admin" else self.services.reporter.dispatcher.personal


Handler = Callable[[Call], Awaitable[Any]]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    role: model.Role
    summary: str
    handler: Handler
    result: Any = None  # None: 204
    query: Any = None
    body: Any = None
    locks: bool = True  # whether a GET waits for edits that are under way


@dataclass
class Api:
    operations: list[Operation] = field(default_factory=list)

    def route(
        self, call: str, role: model.Role, summary: str, result: Any = None, **more: Any
    ) -> Callable[[Handler], Handler]:
        """`call` is a method and a path, like "GET /v2/sources"."""

        def add(handler: Handler) -> Handler:
            method, path = call.split()
            self.operations.append(Operation(method, path, role, summary, handler, result, **more))
            return handler

        return add


class File(msgspec.Struct):
    """A result that is not JSON."""

    body: bytes | AsyncGenerator[bytes]
    content_type: str
    headers: dict[str, str] = {}


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Error(msgspec.Struct, omit_defaults=True):
    code: str
    message: str
    problems: tuple[model.Json, ...] = ()  # in an uploaded file: where, why, and the fix


class Paging(model.Shape, frozen=True, kw_only=True):
    page: Annotated[int, Meta(ge=1, le=1_000_000)] = 1
    page_size: Annotated[int, Meta(ge=1, le=1000)] = 50


class Searching(Paging, frozen=True, kw_only=True):
    search: str = ""  # in names, display names and descriptions, in any letter case
    tag: str = ""

    def finds(self, item: Any) -> bool:
        words = f"{item.name}\n{item.display_name}\n{item.description}"
        return self.search.casefold() in words.casefold() and (
            not self.tag or self.tag in item.tags
        )


class Page(model.Shape, Generic[T], frozen=True, kw_only=True):
    data: list[T]
    total: int
    current_page: int
    page_size: int


def page(items: Sequence[Any], paging: Paging, view: Callable[[Any], T] = lambda x: x) -> Page[T]:
    start = (paging.page - 1) * paging.page_size
    shown = list(map(view, items[start : start + paging.page_size]))
    return Page(data=shown, total=len(items), current_page=paging.page, page_size=paging.page_size)


def widened(shape: type[T], narrow: msgspec.Struct, **more: Any) -> T:
    """A `shape` with those of `narrow`'s fields that it has too."""
    fields = msgspec.structs.asdict(narrow) | more
    return shape(**{name: fields[name] for name in shape.__struct_fields__ if name in fields})  # type: ignore[attr-defined]
