"""JSON Lines: to a rotating file, or to standard output."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import Path

from gateway.config.model import FileConfig
from gateway.delivery.destination import Answer, Batch, Delivered, Unavailable

_STDOUT = 1


class Lines:
    """Hands each batch to a blocking `write`, on a thread that cannot hold up the exit."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._one_at_a_time = threading.Lock()

    async def send(self, batch: Batch) -> Answer:
        answer: Future[Answer] = Future()
        answer.set_running_or_notify_cancel()

        def work() -> None:
            try:
                with self._one_at_a_time:
                    self._write(batch.lines())
                answer.set_result(Delivered())
            except OSError as error:
                answer.set_result(Unavailable(error.strerror or type(error).__name__))

        threading.Thread(target=work, daemon=True).start()
        return await asyncio.wrap_future(answer)

    async def close(self) -> None:
        """Nothing stays open between batches."""


def write_stdout(lines: bytes) -> None:
    with open(_STDOUT, "wb", closefd=False) as stream:
        stream.write(lines)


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
