"""Settings of the whole process, which only commands make."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for them
_MB = 1 << 20


def tune() -> None:
    """Load MONAI, and set the garbage collector and the allocator up for networks."""
    # The collector would search MONAI's million objects again and again: while they load, later, and at exit.
    gc.disable()
    import monai  # noqa: F401

    gc.freeze()
    gc.enable()
    if platform.libc_ver()[0] == "glibc":
        # Left alone, glibc hands a window's tensors back to the system, and every pass pays for their pages anew.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 1024 * _MB)
        for megabytes in (32, 64):  # Older versions refuse the second.
            mallopt(_MMAP_THRESHOLD, megabytes * _MB)
