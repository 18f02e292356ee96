"""COPYs each batch into a PostgreSQL table, in one transaction. A row is never written twice."""

import asyncio
import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import psycopg
from psycopg import Connection, errors, sql
from psycopg.conninfo import conninfo_to_dict

from gateway.config.model import PostgresConfig
from gateway.delivery.destination import (
    Answer,
    Batch,
    Checked,
    Delivered,
    Failed,
    Refused,
    Unavailable,
)
from gateway.delivery.rows import COLUMNS, KEY, rows
from gateway.delivery.threads import in_thread

_NAMES = sql.SQL(", ").join(map(sql.Identifier, COLUMNS))
_DEFINITIONS = sql.SQL(", ".join(f'"{name}" {kind}' for name, kind in COLUMNS.items()))
_STAGING = sql.Identifier("pg_temp", "gateway_staging")
_NOTHING = Batch("", [], [], [])
# A failed connection has no code, and its message holds the address: only these words are quoted.
_CAUSES = (
    "password authentication failed",
    "no password supplied",
    "no pg_hba.conf entry",
    "does not exist",
    "Connection refused",
    "not currently accepting connections",
    "too many clients",
    "resolve host",
    "certificate",
    "SSL",
    "connection option",
)


def classify(error: psycopg.Error) -> Unavailable | Failed | Refused:
    reason, code = f"PostgreSQL {type(error).__name__}", error.sqlstate or ""
    if code.startswith("22"):  # a value that its column cannot hold
        return Refused(reason)
    if code.startswith(("23", "54", "P0", "XX")):  # constraints and triggers may stop every row
        return Failed(reason)
    cause = "" if code else next((words for words in _CAUSES if words in str(error)), "")
    return Unavailable(f"{reason}: {cause}" if cause else reason)


class Postgres:
    def __init__(self, config: PostgresConfig) -> None:
        self._config, self._table = config, sql.Identifier(*config.table.split("."))
        # A thread takes the connection out, so one that was given up on shares it with nobody.
        self._idle: list[Connection] = []
        self._is_closed = False

    async def send(self, batch: Batch) -> Answer:
        return await self._attempt(lambda: self._write(batch))

    async def check(self) -> Checked:
        answer = await self._attempt(self._rehearse)
        if isinstance(answer, Delivered):
            return Checked(True, "connected, and may write to the table")
        return Checked(False, answer.reason)

    async def _attempt(self, work: Callable[[], None]) -> Answer:
        try:
            async with asyncio.timeout(self._config.timeout):
                await in_thread(work)
        except psycopg.Error as error:
            return classify(error)
        except TimeoutError:
            return Unavailable("PostgreSQL did not answer in time")
        return Delivered()

    def _connect(self) -> Connection:
        seconds = math.ceil(self._config.timeout)
        defaults = {
            "application_name": "tracking-plan-gateway",
            "connect_timeout": seconds,
            "keepalives_idle": seconds,
            "tcp_user_timeout": seconds * 1000,
        }
        given = conninfo_to_dict(self._config.url, client_encoding="utf8")
        options: dict[str, Any] = {**defaults, **given}
        return psycopg.connect(prepare_threshold=None, **options)  # poolers lose prepared ones

    def _begin(self, connection: Connection) -> None:
        limit = str(math.ceil(self._config.timeout * 1000))
        # CREATE TABLE IF NOT EXISTS would need the right to create even where the table exists.
        found = connection.execute(
            "SELECT to_regclass(%s), set_config('statement_timeout', %s, true)",
            (self._table.as_string(connection), limit),
        ).fetchone()
        if not (found and found[0]):
            create = sql.SQL("CREATE TABLE IF NOT EXISTS {} ({}, PRIMARY KEY ({}))")
            connection.execute(create.format(self._table, _DEFINITIONS, sql.SQL(KEY)))

    def _write(self, batch: Batch) -> None:
        connection = self._idle.pop() if self._idle else self._connect()
        try:
            try:
                self._begin(connection)
                _copy(connection, self._table, batch)
            except errors.UniqueViolation:  # sent before, so worth the slower way
                connection.rollback()
                self._begin(connection)
                self._merge(connection, batch)
            connection.commit()
        except Exception:
            connection.close()
            raise
        if self._is_closed:
            connection.close()
        else:
            self._idle.append(connection)

    def _merge(self, connection: Connection, batch: Batch) -> None:
        create = sql.SQL("CREATE TEMP TABLE {} ({}) ON COMMIT DROP")
        connection.execute(create.format(_STAGING, _DEFINITIONS))
        _copy(connection, _STAGING, batch)
        insert = sql.SQL("INSERT INTO {0} ({1}) SELECT {1} FROM {2} ON CONFLICT ({3}) DO NOTHING")
        connection.execute(insert.format(self._table, _NAMES, _STAGING, sql.SQL(KEY)))

    def _rehearse(self) -> None:
        """Needs every right, column and key that a delivery needs, and commits nothing."""
        with closing(self._connect()) as connection:
            self._begin(connection)
            self._merge(connection, _NOTHING)

    async def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()


def _copy(connection: Connection, table: sql.Identifier, batch: Batch) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(table, _NAMES)
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for row in rows(batch):
            copy.write_row(row)
