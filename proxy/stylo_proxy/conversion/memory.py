"""Caps a conversion process's memory, and decides when freed memory goes back to the system."""

import ctypes
import re
import resource
from contextlib import suppress
from pathlib import Path

from stylo_proxy.conversion.types import Fallback, FallbackReason
from stylo_proxy.settings import Limits

OVER_MEMORY_LIMIT = Fallback(FallbackReason.TOO_LARGE, "its conversion needs too much memory")
# Real pages dense with markup take up to 40 times their size, and SciPy takes 130 MB when a layout needs it.
PAGE_SIZE_FACTOR = 64
MIN_GROWTH_BYTES = 512 << 20
_M_TRIM_THRESHOLD = -1  # these two are from malloc.h
_M_MMAP_THRESHOLD = -3


def allowed_growth(limits: Limits) -> int:
    """How many bytes a conversion process may take, beyond what it needs to start."""
    return max(MIN_GROWTH_BYTES, PAGE_SIZE_FACTOR * limits.page_bytes)


class MemoryLimit:
    """Makes this process's allocations fail once its address space has grown by `growth` bytes. Linux only."""

    def __init__(self, growth: int) -> None:
        inherited, hard = resource.getrlimit(resource.RLIMIT_AS)
        limit = _peak_size() + growth
        if inherited != resource.RLIM_INFINITY:
            limit = min(limit, inherited)
        self._threshold = limit - growth // 16
        with suppress(OSError, ValueError):
            if _peak_size():
                resource.setrlimit(resource.RLIMIT_AS, (limit, hard))

    @property
    def was_reached(self) -> bool:
        """Whether the process has come close to the limit. C libraries may then have dropped text without an error."""
        return _peak_size() > self._threshold


def _peak_size() -> int:
    """The largest that the address space has been, or zero if the system does not say."""
    with suppress(OSError):
        if found := re.search(rb"VmPeak:\s*(\d+) kB", Path("/proc/self/status").read_bytes()):
            return int(found[1]) << 10
    return 0


def keep_freed_buffers() -> None:
    """glibc would give the buffers of a few dozen responses back at once, and fault them in again for the next."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 8 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 20)


def release_memory() -> None:
    """glibc keeps what a burst of pages has freed until it is asked for it. Other C libraries lack the call."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
