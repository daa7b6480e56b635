"""Let the process use freed memory again.

glibc gives each large block back to the system when it is freed. So on a CPU every step faults its activations and
gradients in afresh, page by page, which takes about a quarter of its time.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """For the whole process, from now on."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
