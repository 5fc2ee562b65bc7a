"""Estimates how long a new conversion would wait, so that a hopeless wait can be refused at once."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from stylo_proxy.conversion.types import ConversionJob, Fallback, FallbackReason, Job
from stylo_proxy.settings import Limits

QUEUE_FULL = Fallback(FallbackReason.BUSY, "too many pages are waiting")
JOB_OVERHEAD_BYTES = 10_000  # the fixed cost of a job is about that of so much HTML
RECENT_JOBS = 31
# The estimate starts out hopeful, and a few slow first jobs do not change it.
INITIAL_SECONDS_A_BYTE = 1e-7
INITIAL_JOBS = 4


class Backlog:
    """The bytes of the jobs that are waiting or running, and the median speed of recent jobs."""

    def __init__(self, processes: int, limits: Limits) -> None:
        self._processes = processes
        self._max_seconds = limits.conversion_seconds
        self._max_jobs = processes + (limits.conversion_queue or math.inf)
        self._jobs = 0
        self._bytes = 0
        self._urgent_bytes = 0  # of the jobs with no extra wait, which go first
        self._seconds_a_byte = deque([INITIAL_SECONDS_A_BYTE] * INITIAL_JOBS, maxlen=RECENT_JOBS)

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        """Counts the job until it ends. Raises asyncio.QueueFull if its turn would come too late."""
        ahead = self._bytes if job.extra_wait else self._urgent_bytes
        expected_wait = ahead * median(self._seconds_a_byte) / self._processes
        is_hopeless = self._jobs >= self._processes and expected_wait > self._max_seconds + job.extra_wait
        if is_hopeless or self._jobs >= self._max_jobs:
            raise asyncio.QueueFull
        self._count(job, 1)
        try:
            yield
        finally:
            self._count(job, -1)

    def _count(self, job: Job, change: int) -> None:
        self._jobs += change
        self._bytes += change * _size_of(job)
        if not job.extra_wait:
            self._urgent_bytes += change * _size_of(job)

    @contextmanager
    def timing(self, job: Job) -> Iterator[None]:
        """Measures the job while it runs."""
        began = time.monotonic()
        yield
        self._seconds_a_byte.append((time.monotonic() - began) / _size_of(job))


def _size_of(job: Job) -> int:
    size = len(job.html) if isinstance(job, ConversionJob) else len(job.first.body) + len(job.second.body)
    return size + JOB_OVERHEAD_BYTES
