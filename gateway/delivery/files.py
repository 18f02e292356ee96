"""JSON Lines: to a rotating file, or to standard output."""

import os
import threading
import time
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile

from gateway.config.model import FileConfig
from gateway.delivery.destination import Answer, Batch, Checked, Delivered, Unavailable
from gateway.delivery.threads import in_thread

_STDOUT = 1


class _Lines(ABC):
    def __init__(self) -> None:
        self._one_at_a_time = threading.Lock()

    @abstractmethod
    def _write(self, lines: bytes) -> None: ...

    async def send(self, batch: Batch) -> Answer:
        def work() -> None:
            with self._one_at_a_time:
                self._write(batch.lines())

        try:
            await in_thread(work)
        except OSError as error:
            return Unavailable(_reason(error))
        return Delivered()

    async def close(self) -> None:  # noqa: B027
        """Nothing stays open between batches."""


class Stdout(_Lines):
    def _write(self, lines: bytes) -> None:
        with open(_STDOUT, "wb", closefd=False) as stream:
            stream.write(lines)

    async def check(self) -> Checked:
        return Checked(True, "needs no connection")


class File(_Lines):
    def __init__(self, config: FileConfig) -> None:
        super().__init__()
        self._config = config

    def _write(self, lines: bytes) -> None:
        append_rotating(self._config, lines)

    async def check(self) -> Checked:
        path = Path(self._config.path)
        try:
            if path.exists():
                path.open("r+b").close()
            TemporaryFile(dir=next(filter(Path.exists, path.parents))).close()
        except OSError as error:
            return Checked(False, _reason(error))
        return Checked(True, "may write there")


def _reason(error: OSError) -> str:
    return error.strerror or type(error).__name__


def append_rotating(config: FileConfig, lines: bytes) -> None:
    path = Path(config.path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        status = path.stat()  # before the cut, which would make the file look recent
        _cut_torn_line(path)
        if _is_due(config, status, len(lines)):
            moment = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
            path.rename(path.with_stem(f"{path.stem}-{moment}"))
    is_new = not path.exists()
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o640), "ab") as file:
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
    if is_new:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _is_due(config: FileConfig, status: os.stat_result, adding: int) -> bool:
    period = config.rotate_every
    in_new_period = period > 0 and time.time() // period > status.st_mtime // period
    return status.st_size > 0 and (in_new_period or status.st_size + adding > config.rotate_size)


def _cut_torn_line(path: Path) -> None:
    """A write that was cut short was never counted as delivered, so its events come again."""
    with path.open("r+b") as file:
        end = position = file.seek(0, os.SEEK_END)
        while position > 0:
            start = file.seek(max(0, position - 4096))
            position = start + file.read(position - start).rfind(b"\n") + 1
            if position > start:
                break
        if position < end:
            file.truncate(position)
