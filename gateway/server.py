"""Wiring and lifecycle: start, reload on SIGHUP, drain on SIGTERM."""

import asyncio
import errno
import os
import signal
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from aiohttp import web

from gateway import logs, tuning
from gateway.admin.app import make_app
from gateway.admin.status import Reporter
from gateway.admin.token import ensure_token
from gateway.config.load import Setup, load_setup
from gateway.config.units import Address
from gateway.delivery.dispatcher import Dispatcher
from gateway.documents.problems import Problem, Unusable
from gateway.ingest.intake import Intake
from gateway.ingest.listener import Listener
from gateway.ingest.routes import Routes
from gateway.logs import log
from gateway.store import folder
from gateway.store.database import StorageError, has_wal_race
from gateway.store.log import Log
from gateway.store.retention import Retention
from gateway.validation.validator import compile_ahead

_COMPILE_SECONDS = 0.3  # rules that are left compile when their first event comes
_NEED_RESTART = ("listen", "admin_listen", "data_dir", "keepalive_timeout", "shutdown_timeout")
_LAST_COMMIT_SECONDS = 2


async def serve(config_path: Path, on_ready: Callable[[Setup], None]) -> None:
    """Run until SIGTERM or SIGINT. Raises `Unusable` if the gateway cannot start."""
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    setup = _load(config_path)
    logs.configure(setup.config.log_level)
    data_dir = Path(setup.config.data_dir)
    with folder.claim(data_dir):
        store = await _open_store(data_dir)
        try:
            # If a background task dies, so does the process: better than accepting events blindly.
            async with asyncio.TaskGroup() as group, AsyncExitStack() as stack:
                server = _Server(config_path, setup, store, group)
                await server.start(stack)
                on_ready(setup)
                while await signals.get() == signal.SIGHUP:
                    await server.reload()
                log.info("shutting down")
        except ExceptionGroup as errors:
            if isinstance(error := errors.exceptions[0], Unusable):
                raise error from None
            log.error("stopped by an internal error", exc_info=error)
            raise SystemExit(1) from None
        finally:
            await store.db.close()
    log.info("stopped")


def _load(config_path: Path) -> Setup:
    setup = load_setup(config_path, os.environ)
    deadline = time.monotonic() + _COMPILE_SECONDS
    for rule in (rule for validator in setup.validators.values() for rule in validator.plan.rules):
        if time.monotonic() < deadline:
            compile_ahead(rule)
    return setup


async def _open_store(data_dir: Path) -> Log:
    store = Log(data_dir / "log.db")
    try:
        await store.open()
    except StorageError as error:
        fix = "check the folder's permissions and free space"
        raise Unusable(Problem(str(store.db.path), f"cannot be opened: {error}", fix)) from None
    if has_wal_race():
        log.warning(
            "this SQLite can corrupt log.db if another program writes or checkpoints it while the"
            " gateway runs; 3.51.3 and later cannot",
            sqlite=sqlite3.sqlite_version,
        )
    return store


class _Server:
    def __init__(self, path: Path, setup: Setup, store: Log, group: asyncio.TaskGroup) -> None:
        self._path, self._store, self._group = path, store, group
        self._retention = Retention(store, setup.config)
        self._dispatcher = Dispatcher(store, group)
        self._intake = Intake(store, self._retention)
        self._routes = Routes(self._intake, store, setup)
        self._reporter = Reporter(store, self._retention, self._dispatcher, setup)

    async def start(self, stack: AsyncExitStack) -> None:
        """Start each part, leaving on `stack` how to stop them in the opposite order."""
        config = self._reporter.setup.config
        self._store.seen.expire(self._store.clock(), sys.maxsize)  # what aged while we were down
        await self._retention.sweep()
        for work in (
            self._store.write_forever(),
            self._retention.sweep_forever(),
            self._dispatcher.write_off_damage_forever(),
        ):
            stack.callback(self._group.create_task(work).cancel)
        stack.push_async_callback(self._finish)

        token = ensure_token(Path(config.data_dir), os.environ)
        admin = web.AppRunner(
            make_app(token, self._reporter), access_log=None, shutdown_timeout=0.5
        )
        public = web.ServerRunner(
            Listener(self._routes, config.keepalive_timeout),
            shutdown_timeout=config.shutdown_timeout / 4,
        )
        for runner, key in ((admin, "admin_listen"), (public, "listen")):
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await self._listen(runner, key, getattr(config, key))
        stack.callback(setattr, self._intake, "closing", True)
        await self._dispatcher.configure(config.destinations)
        self._warn_of_orphans()
        tuning.settle()
        log.info("serving", listen=str(config.listen), admin=str(config.admin_listen))

    async def _listen(self, runner: web.BaseRunner, key: str, address: Address) -> None:
        try:
            await web.TCPSite(runner, address.host, address.port, backlog=4096).start()
        except OSError as error:
            number = error.errno or 0  # negative for a host name that does not resolve
            why = os.strerror(number) if number > 0 else error.strerror
            cause, fix = f"cannot listen on {address}: {why}", f'change "{key}"'
            if number == errno.EADDRINUSE:
                fix = f"stop the program that is using it, or {fix}"
            raise Unusable(Problem(str(self._path), cause, fix, place=key)) from None

    async def _finish(self) -> None:
        seconds = self._reporter.setup.config.shutdown_timeout / 4
        with suppress(TimeoutError):  # after a crash there is no writer to wait for
            async with asyncio.timeout(2 * seconds + _LAST_COMMIT_SECONDS):
                await self._dispatcher.drain(seconds)
                await self._store.save()

    async def reload(self) -> None:
        try:
            setup = await asyncio.to_thread(_load, self._path)
        except Exception as error:  # whatever a file does to the loader, the old one must serve on
            problems = str(error) if isinstance(error, Unusable) else type(error).__name__
            self._reporter.reload_error = problems
            log.error(
                "the config was not reloaded; the old one is still serving", problems=problems
            )
            return
        old = self._reporter.setup.config
        kept = {key: getattr(old, key) for key in _NEED_RESTART}
        if changed := [key for key, value in kept.items() if getattr(setup.config, key) != value]:
            log.warning("some changes take a restart", keys=changed)
        setup = replace(setup, config=msgspec.structs.replace(setup.config, **kept))
        logs.configure(setup.config.log_level)
        self._routes.configure(setup)
        self._retention.configure(setup.config)
        self._reporter.setup, self._reporter.reload_error = setup, ""
        await self._dispatcher.configure(setup.config.destinations)
        self._warn_of_orphans()
        log.info("reloaded the config")

    def _warn_of_orphans(self) -> None:
        for name in self._dispatcher.names():
            pending = self._store.ledger.pending(name)
            if pending and self._dispatcher.health(name) is None:
                fix = f"put it back, or run: gateway destinations discard {name}"
                log.warning(
                    "a removed destination has a backlog",
                    destination=name,
                    pending=pending,
                    fix=fix,
                )
