"""The data folder, which belongs to one server at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gateway.documents.problems import Problem, Unusable

LOCK = "lock"
RESTORING = "restoring"  # exists until a restore is complete


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create and lock `folder`. The lock dies with the process, however that ends."""
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = stack.enter_context((folder / LOCK).open("a+"))
        except OSError as error:
            cause = f"the data folder cannot be written: {error.strerror}"
            fix = 'correct its permissions, or change "data_dir"'
            raise Unusable(Problem(str(folder), cause, fix)) from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            cause = f"the data folder is in use by another gateway (process {lock.read(20)})"
            fix = 'stop that one, or give this one its own "data_dir"'
            raise Unusable(Problem(str(folder), cause, fix)) from None
        if (folder / RESTORING).exists():
            fix = 'empty the folder, and run "gateway restore" again'
            raise Unusable(Problem(str(folder), "a restore into it did not finish", fix))
        lock.truncate(0)
        with suppress(OSError):  # a full disk must not keep the server from starting and draining
            os.write(lock.fileno(), str(os.getpid()).encode())
        yield
