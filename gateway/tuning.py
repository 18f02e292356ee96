"""Settings of the process that are worth a tenth of its speed."""

import ctypes
import gc
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def settle() -> None:
    """Call once the long-lived objects exist."""
    sys.setswitchinterval(0.001)  # work on a thread, such as a diff, must not hold up the loop
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)  # events hold no cycles, so collections can be rare
    if platform.libc_ver()[0] == "glibc":
        # By default it hands each batch's buffers back to the kernel, and faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
