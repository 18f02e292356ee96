"""Copies of a live data folder's databases, and a data folder from them.

A backup is a plain tar file: a label, the databases, and last their SHA256SUMS.
"""

import fcntl
import hashlib
import os
import shutil
import sqlite3
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

from gateway.documents.problems import Problem, Unusable
from gateway.errors import Conflict
from gateway.store import folder
from gateway.store.database import open_to_read

# In the order of copying. What points into the log comes before it, so that no cursor is ahead of
# it. The catalog comes after it, so that it has every plan version that an event names.
DATABASES = ("entities.db", "audit.db", "jobs.db", "log.db", "catalog.db")
_ESSENTIAL = {"log.db", "catalog.db"}  # the others are absent for a while after damage
_LABEL, _LABEL_TEXT = "GATEWAY-BACKUP", b"format 1\n"
_SUMS = "SHA256SUMS"
_CHUNK_BYTES = 1 << 20
# The copies must not shrink the store's limit so far that history is evicted for them.
_ROOM_FACTOR, _ROOM_BYTES = 1.5, 256 << 20


def archive(data_dir: Path) -> Iterator[bytes]:
    """The tar file, in pieces. All is copied first, so a slow reader holds up no checkpoint.

    For a child process: it blocks. Raises `Conflict` before the first piece if it cannot be made.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(_only_backup(data_dir))
            names = [n for n in DATABASES if n in _ESSENTIAL or (data_dir / n).exists()]
            _check_room(data_dir, names)
            copies = {name: stack.enter_context(_copy(data_dir / name)) for name in names}
        except (sqlite3.Error, OSError) as error:
            fix = 'check the data folder\'s free space, and "gateway status"'
            raise Conflict(f"the databases could not be copied: {error}; {fix}") from None
        yield from _member(_LABEL, BytesIO(_LABEL_TEXT))
        sums = {}
        for name, copy in copies.items():
            sums[name] = _digest(copy)
            yield from _member(name, copy)
            copy.close()
        yield from _member(_SUMS, BytesIO(_listing(sums)))
        yield bytes(2 * tarfile.BLOCKSIZE)


@contextmanager
def _only_backup(data_dir: Path) -> Iterator[None]:
    with _opened(data_dir) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("another backup is under way; wait for it") from None
        yield


@contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _check_room(data_dir: Path, names: list[str]) -> None:
    size = sum((data_dir / name).stat().st_size for name in names)
    disk = shutil.disk_usage(data_dir)
    if disk.free < (needed := size * _ROOM_FACTOR + min(_ROOM_BYTES, disk.total // 10)):
        raise Conflict(
            f"a backup needs {needed / 1e6:,.0f} MB free in the data folder, which has"
            f" {disk.free / 1e6:,.0f} MB; make room, or stop the gateway and copy the folder"
        )


@contextmanager
def _copy(path: Path) -> Iterator[IO[bytes]]:
    """One commit of a database, in a file without a name, so that a crash leaves nothing behind."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix="backup-")
    with open(descriptor, "rb") as file:
        with ExitStack() as stack:
            try:
                target = stack.enter_context(closing(sqlite3.connect(name)))
                target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            finally:
                Path(name).unlink()
            # Read-only, so it never checkpoints. In one step, since each commit restarts the next.
            stack.enter_context(closing(open_to_read(path))).backup(target)
        yield file


def _member(name: str, file: IO[bytes]) -> Iterator[bytes]:
    """`tarfile` itself can only push a whole member into a file."""
    header = tarfile.TarInfo(name)
    header.size, header.mode, header.mtime = file.seek(0, os.SEEK_END), 0o600, int(time.time())
    file.seek(0)
    yield header.tobuf()
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk
    if padding := -header.size % tarfile.BLOCKSIZE:
        yield bytes(padding)


def _listing(sums: dict[str, str]) -> bytes:
    return "".join(f"{digest}  {name}\n" for name, digest in sums.items()).encode()


def unpack(path: Path, into: Path | None = None) -> None:
    """Raises `Unusable` unless the file is a whole backup. Without `into`, that is all it does."""
    sums: dict[str, str] = {}
    cause, fix = "this is not a gateway's backup", 'name a file that "gateway backup" wrote'
    with (
        open(path, "rb") as file,
        suppress(tarfile.TarError),
        tarfile.open(fileobj=file, mode="r|*") as tar,
    ):
        for index, member in enumerate(tar):
            if not member.isfile() or (content := tar.extractfile(member)) is None:
                break
            if index == 0:
                if member.name != _LABEL:
                    break
                if content.read(100) != _LABEL_TEXT:
                    cause, fix = "its format is unknown", "restore with the release that wrote it"
                    break
                cause, fix = "this backup is cut short or damaged", "use another copy of it"
            elif member.name in DATABASES and member.name not in sums:
                sums[member.name] = _digest(content, into and into / member.name)
            elif (
                member.name == _SUMS
                and sums.keys() >= _ESSENTIAL
                and content.read(_CHUNK_BYTES) == _listing(sums)
            ):
                return
            else:
                break
    raise Unusable(Problem(str(path), cause, fix))


def _digest(content: IO[bytes], target: Path | None = None) -> str:
    """Reads `content` to its end, and writes it to `target` if there is one."""
    digest = hashlib.sha256()
    with ExitStack() as stack:
        if target:
            target.touch(0o600)
        file = target and stack.enter_context(target.open("wb"))
        while chunk := content.read(_CHUNK_BYTES):
            digest.update(chunk)
            if file:
                file.write(chunk)
        if file:
            file.flush()
            os.fsync(file.fileno())
    return digest.hexdigest()


def sync_folder(directory: Path) -> None:
    with _opened(directory) as descriptor:
        os.fsync(descriptor)


def restore(path: Path, data_dir: Path) -> None:
    """Fill an empty data folder, or raise `Unusable`."""
    try:
        if not (data_dir / folder.LOCK).exists():  # or else claiming would leave a file in it
            _check_empty(data_dir)
        with folder.claim(data_dir):
            _check_empty(data_dir)
            (staging := data_dir / folder.RESTORING).mkdir()
            try:
                unpack(path, staging)
            except BaseException:
                shutil.rmtree(staging)
                raise
            for file in list(staging.iterdir()):
                file.rename(data_dir / file.name)
            sync_folder(data_dir)
            staging.rmdir()
            sync_folder(data_dir)
    except OSError as error:
        cause, fix = f"cannot restore: {error.strerror}", "check permissions and free space"
        raise Unusable(Problem(str(error.filename or data_dir), cause, fix)) from None


def _check_empty(data_dir: Path) -> None:
    if {entry.name for entry in data_dir.glob("*")} - {folder.LOCK, "lost+found"}:
        fix = "move what it holds elsewhere, or name another folder with --data-dir"
        raise Unusable(Problem(str(data_dir), "the data folder is not empty", fix))
