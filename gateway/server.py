"""Wiring and lifecycle: start, reload on SIGHUP, drain on SIGTERM."""

import asyncio
import errno
import os
import signal
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from gateway import logs, tuning
from gateway.admin.api import Services
from gateway.admin.app import make_app
from gateway.admin.metrics import Metrics
from gateway.admin.status import Reporter
from gateway.admin.token import ensure_token
from gateway.alerts.alerter import Alerter
from gateway.catalog import declared, links, trackers
from gateway.catalog.personal import personal_data
from gateway.catalog.plans import compile_some
from gateway.catalog.state import Catalog
from gateway.config.load import Setup, load_setup
from gateway.config.units import Address
from gateway.console.app import add_console
from gateway.delivery.dispatcher import Dispatcher
from gateway.documents.problems import Problem, Unusable
from gateway.entities.indexer import Indexer
from gateway.entities.lookup import Lookup
from gateway.errors import Refused
from gateway.ingest.front import BACKLOG, Front
from gateway.ingest.storage import LocalStorage
from gateway.logs import log
from gateway.quality.auditor import Auditor
from gateway.quality.jobs import Jobs
from gateway.quality.scans import Scans
from gateway.recovery.erasure import Eraser
from gateway.recovery.held import Shelf
from gateway.recovery.redelivery import Redelivery
from gateway.store import folder
from gateway.store.database import StorageError, has_wal_race
from gateway.store.log import Log, wall_clock
from gateway.store.objects import Objects
from gateway.store.retention import Retention
from gateway.workers.crew import Crew, worker_count

_NEED_RESTART = (
    "listen",
    "admin_listen",
    "data_dir",
    "keepalive_timeout",
    "shutdown_timeout",
    "workers",
)
_LAST_COMMIT_SECONDS = 2


async def serve(
    config_path: Path, on_ready: Callable[[Setup], None], clock: Callable[[], int] = wall_clock
) -> None:
    """Run until SIGTERM or SIGINT. Raises `Unusable` if the gateway cannot start."""
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    setup = load_setup(config_path, os.environ)
    logs.configure(setup.config.log_level)
    data_dir = Path(setup.config.data_dir)
    with folder.claim(data_dir):
        store = await _open_store(data_dir, clock)
        catalog = Catalog(Objects(data_dir / "catalog.db"), store.clock)
        try:
            await _open_catalog(catalog)
            # If a background task dies, so does the process: better than accepting events blindly.
            async with asyncio.TaskGroup() as group, AsyncExitStack() as stack:
                server = _Server(config_path, setup, store, catalog, group)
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
            await catalog.objects.db.close()
    log.info("stopped")


async def _open_catalog(catalog: Catalog) -> None:
    try:
        await catalog.load()
    except (StorageError, msgspec.DecodeError) as error:
        fix = "check its permissions, or restore it from a backup; without it, edits are lost"
        path = str(catalog.objects.db.path)
        raise Unusable(Problem(path, f"cannot be opened: {error}", fix)) from None


async def _open_store(data_dir: Path, clock: Callable[[], int]) -> Log:
    store = Log(data_dir / "log.db", clock)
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
    def __init__(
        self, path: Path, setup: Setup, store: Log, catalog: Catalog, group: asyncio.TaskGroup
    ) -> None:
        self._path, self._store, self._catalog, self._group = path, store, catalog, group
        self._reloading = asyncio.Lock()
        self._retention = Retention(store, setup.config)
        self._dispatcher = Dispatcher(store, group)
        storage, workers = LocalStorage(store, self._retention), worker_count(setup.config.workers)
        if workers > 1:
            store.expect_workers()
        self._front = (
            Front(storage, setup) if workers == 1 else Crew(workers, storage, catalog, setup, group)
        )
        self._indexer = Indexer(store.db.path.with_name("entities.db"), store, self._retention)
        self._lookup = Lookup(self._indexer, store)
        self._auditor = Auditor(store.db.path.with_name("audit.db"), store, self._retention)
        self._reporter = Reporter(
            store, self._retention, self._dispatcher, self._indexer, self._auditor, catalog, setup
        )
        self._kept = Objects(store.db.path.with_name("jobs.db"), disposable=True)
        self._jobs, self._shelf = Jobs(self._kept, store, self._retention), Shelf(store)
        self._alerter = Alerter(self._kept, self._auditor, self._reporter.ledger, store.clock)

    def _services(self) -> Services:
        scans = Scans(self._store, self._catalog, self._auditor, self._jobs)
        return Services(
            catalog=self._catalog,
            reporter=self._reporter,
            metrics=Metrics(self._store),
            tracking=self._indexer,
            lookup=self._lookup,
            scans=scans,
            shelf=self._shelf,
            redelivery=Redelivery(self._store, self._retention, self._shelf, self._jobs),
            eraser=Eraser(scans, self._indexer, self._dispatcher),
            alerter=self._alerter,
            apply_config=partial(self._reload, force=True),
        )

    async def start(self, stack: AsyncExitStack) -> None:
        """Start each part, leaving on `stack` how to stop them in the opposite order."""
        config, catalog = self._reporter.setup.config, self._catalog
        await self._apply_declared(self._reporter.setup, force=False)
        catalog.on_change = self._enforce
        await self._enforce()
        await compile_some(rule for v in catalog.in_force.values() if v for rule in v.plan.rules)
        self._store.seen.expire(self._store.clock())  # what aged while we were down
        for follower in (self._indexer, self._auditor):
            stack.push_async_callback(follower.db.close)
            await follower.open()
        for db in (self._lookup.db, self._shelf.db, self._kept.db):
            await stack.enter_async_context(db)
        with suppress(StorageError):  # a damaged file has been set aside
            await self._jobs.open()
            await self._alerter.open()
        await self._retention.sweep()
        for work in (
            self._store.write_forever(),
            self._retention.sweep_forever(),
            self._dispatcher.write_off_damage_forever(),
            self._save_sighted_forever(),
            self._indexer.run_forever(),
            self._auditor.run_forever(),
        ):
            stack.callback(self._group.create_task(work).cancel)
        stack.push_async_callback(self._finish)
        stack.push_async_callback(self._jobs.close)

        token = ensure_token(Path(config.data_dir), os.environ)
        add_console(app := make_app(token, self._services()))
        admin = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await admin.setup()
        stack.push_async_callback(admin.cleanup)
        host, port = config.admin_listen.host, config.admin_listen.port
        with self._explaining("admin_listen", config.admin_listen):
            await web.TCPSite(admin, host, port, backlog=BACKLOG).start()
        with self._explaining("listen", config.listen):
            await self._front.listen(stack)
        await self._dispatcher.configure(config.destinations)
        stack.callback(self._group.create_task(self._alerter.watch_forever()).cancel)
        self._warn_of_orphans()
        tuning.settle()
        log.info("serving", listen=str(config.listen), admin=str(config.admin_listen))

    @contextmanager
    def _explaining(self, key: str, address: Address) -> Iterator[None]:
        """Says why a listener cannot start."""
        try:
            yield
        except OSError as error:
            number = error.errno or 0  # negative for a host name that does not resolve
            why = os.strerror(number) if number > 0 else error.strerror
            cause, fix = f"cannot listen on {address}: {why}", f'change "{key}"'
            if number == errno.EADDRINUSE:
                fix = f"stop the program that is using it, or {fix}"
            raise Unusable(Problem(str(self._path), cause, fix, place=key)) from None

    async def _finish(self) -> None:
        seconds = self._reporter.setup.config.shutdown_timeout / 4
        with suppress(TimeoutError, StorageError):  # after a crash there is no writer to wait for
            async with asyncio.timeout(2 * seconds + _LAST_COMMIT_SECONDS):
                await self._dispatcher.drain(seconds)
                await self._store.save()
                await self._catalog.save_sighted()

    async def _apply_declared(self, setup: Setup, force: bool) -> None:
        try:
            await declared.apply(self._catalog, setup, self._path.parent, force)
        except (Refused, StorageError) as error:
            fix = "correct the plan, or check the data folder's free space"
            raise Unusable(Problem(str(self._path), f"cannot be applied: {error}", fix)) from None

    async def _enforce(self) -> None:
        """Hand ingest the plans and settings that are in force now."""
        config, catalog = self._reporter.setup.config, self._catalog
        enforcements = {name: links.enforcement(catalog, name) for name in config.sources}
        catalog.in_force = {name: given.validator for name, given in enforcements.items()}
        self._auditor.configure({name: v.plan for name, v in catalog.in_force.items() if v})
        self._alerter.configure(config.alerts)
        self._dispatcher.personal.clear()
        self._dispatcher.personal.update(personal_data(catalog))
        self._indexer.settings = config.tracking
        self._indexer.configure(trackers.in_force(catalog), partial(trackers.exists, catalog))
        await self._front.configure(self._reporter.setup, enforcements)

    async def _save_sighted_forever(self) -> None:
        while True:
            await asyncio.sleep(1)
            with suppress(StorageError):  # they stay in memory for the next try
                await self._catalog.save_sighted()

    async def reload(self) -> None:
        try:
            await self._reload(force=False)
        except Exception as error:  # whatever a file does to the loader, the old one must serve on
            problems = str(error) if isinstance(error, Unusable) else type(error).__name__
            self._reporter.reload_error = problems
            log.error(
                "the config was not reloaded; the old one is still serving", problems=problems
            )

    async def _reload(self, force: bool) -> None:
        async with self._reloading:
            setup = await asyncio.to_thread(load_setup, self._path, os.environ)
            await self._apply_declared(setup, force)
            await self._switch_to(setup)

    async def _switch_to(self, setup: Setup) -> None:
        old = self._reporter.setup.config
        kept = {key: getattr(old, key) for key in _NEED_RESTART}
        if changed := [key for key, value in kept.items() if getattr(setup.config, key) != value]:
            log.warning("some changes take a restart", keys=changed)
        setup = replace(setup, config=msgspec.structs.replace(setup.config, **kept))
        logs.configure(setup.config.log_level)
        self._retention.configure(setup.config)
        async with self._catalog.lock:
            self._reporter.setup, self._reporter.reload_error = setup, ""
            await self._enforce()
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
