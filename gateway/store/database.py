"""The one connection to a SQLite file: opening, migrating, transactions and damage."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import aiosqlite
import msgspec

from gateway.documents.problems import Problem, Unusable
from gateway.logs import log
from gateway.store.salvage import salvage
from gateway.store.schema import MIGRATIONS

P = ParamSpec("P")
T = TypeVar("T")

PAGE_BYTES = 4096
_ROWS_AT_ONCE = 1000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class StorageError(Exception):
    """The work was rolled back. The message is SQLite's, and quotes no data."""


class Database(aiosqlite.Connection):
    """Runs whole functions on aiosqlite's thread.

    A transaction then costs one hand-over instead of one a statement, and a cancelled caller
    cannot leave it half done.
    """

    def __init__(
        self,
        path: Path,
        migrations: Sequence[str] | None = None,
        disposable: bool = False,
        read_only: bool = False,
    ) -> None:
        """Without `migrations` it is the log, which is salvaged if it is damaged.

        If a `disposable` file is damaged, a new one takes its place.
        """
        # The first `run` opens the file: aiosqlite's thread outlives a connect that fails.
        super().__init__(lambda: sqlite3.connect(":memory:"), iter_chunk_size=64)
        self.path, self._migrations = path, migrations
        self._disposable, self._read_only = disposable, read_only
        self.was_damaged = False  # whoever acts on that resets it
        self._is_open = False  # also from finding damage until a salvage has worked
        self._inode = 0

    def _reopen(self) -> None:
        self._conn.close()
        if self._read_only:
            self._inode, self._connection = self.path.stat().st_ino, open_to_read(self.path)
        elif self._migrations:
            self._connection = _open(self.path, self._migrations)
        else:
            self._connection = _open_or_salvage(self.path)
        self._is_open = True

    def _set_aside(self) -> None:
        self._is_open, self.was_damaged = False, True
        self._conn.close()
        if self._disposable:
            _move(self.path, kept := self.path.with_name(f"{self.path.name}.damaged"))
            log.error("a file was damaged, and a new one takes its place", kept_as=str(kept))
        else:
            _move(self.path, _salvage_path(self.path))

    async def run(
        self,
        work: Callable[Concatenate[sqlite3.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        def guarded() -> T:
            try:
                if not self._is_open or (
                    self._read_only and self.path.stat().st_ino != self._inode
                ):
                    self._reopen()
                return work(self._conn, *args, **kwargs)
            except sqlite3.DatabaseError as error:
                is_log = not (self._migrations or self._read_only)
                if _is_damage(error) and (self._disposable or (is_log and self._is_open)):
                    self._set_aside()
                raise

        try:
            result: T = await self._execute(guarded)  # type: ignore[no-untyped-call]
        except (sqlite3.Error, OSError) as error:
            raise StorageError(str(error)) from error
        return result


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """Queries within it all see the same commit."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


def insert_many(
    db: sqlite3.Connection, into: str, rows: Sequence[Sequence[Any]], upsert: str = ""
) -> None:
    """Many rows to a statement, because each step hands the interpreter lock back and forth."""
    tail = upsert and f"ON CONFLICT DO UPDATE SET {upsert}"
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        places = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
        db.execute(f"INSERT INTO {into} VALUES {places} {tail}", list(chain.from_iterable(some)))


def select(db: sqlite3.Connection, shape: type[T], query: str, values: Any = ()) -> list[T]:
    """The same for reading. `query` gives one column, `row`, of JSON that decodes as `shape`."""
    (text,) = db.execute(f"SELECT group_concat(row, char(10)) FROM ({query})", values).fetchone()
    return _decoder(shape).decode_lines(text or "")


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def open_to_read(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)


def has_wal_race() -> bool:
    """Whether this SQLite can corrupt a file that a second connection checkpoints."""
    version = sqlite3.sqlite_version_info
    return version < {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def _open(path: Path, migrations: Sequence[str] = MIGRATIONS) -> sqlite3.Connection:
    os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))  # it will hold people's data
    # A cached statement keeps its last values, and `insert_many` makes one for each row count.
    cached = 128 if migrations is MIGRATIONS else 0
    db = sqlite3.connect(path, isolation_level=None, timeout=2, cached_statements=cached)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > len(migrations):
            cause = f"it has format {version}, and this release reads up to {len(migrations)}"
            raise Unusable(Problem(str(path), cause, "run the newer release that wrote it"))
        if version == 0:
            db.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA secure_delete = FAST; PRAGMA cache_size = -16000"
        )
        for number, script in enumerate(migrations[version:], version + 1):
            db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def _open_or_salvage(path: Path) -> sqlite3.Connection:
    if not _salvage_path(path).exists():
        try:
            return _open(path)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
        _move(path, _salvage_path(path))
    return _finish_salvage(path)


def _move(source: Path, target: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            Path(f"{source}{suffix}").rename(f"{target}{suffix}")


def _salvage_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.salvaging")


def _finish_salvage(path: Path) -> sqlite3.Connection:
    """Safe to repeat after a crash: the damaged file keeps its working name until the end."""
    db, damaged = _open(path), _salvage_path(path)
    try:
        rows = salvage(damaged, db)
    except BaseException:
        db.close()
        raise
    kept = path.with_name(f"{path.name}.damaged-{time.time_ns() // 1_000_000}")
    _move(damaged, kept)
    log.error("the store was damaged and has been rebuilt", rows_saved=rows, kept_as=str(kept))
    return db
