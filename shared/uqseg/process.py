"""The process's memory and caches."""

import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for them
_MB = 1 << 20


def tune() -> None:
    """Load MONAI, and set oneDNN, the garbage collector and the allocator up for networks. Only commands do."""
    # oneDNN compiles kernels for each size of input, and the parts of a volume's slices come in hundreds of sizes.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "8192")
    # The collector would search MONAI's many objects again and again: while they load, later, and at exit.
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


def release_memory() -> None:
    """Hand freed memory back, or what sampling used would add to the peak of what follows."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
