"""Conversion processes behind a queue. One that overruns is killed, and one that ends is replaced."""

import asyncio
import math
import os
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from stylo_extract.api import Drift
from stylo_proxy.conversion.backlog import QUEUE_FULL, Backlog
from stylo_proxy.conversion.memory import OVER_MEMORY_LIMIT, allowed_growth, release_memory
from stylo_proxy.conversion.overruns import RecentOverruns
from stylo_proxy.conversion.types import (
    ComparisonJob,
    ConversionJob,
    Fallback,
    FallbackReason,
    Job,
    MarkdownPage,
    past_deadline,
)
from stylo_proxy.http.budget import JobQueue
from stylo_proxy.process import ChildProcess, RequestNotStarted
from stylo_proxy.settings import Settings

_NOT_STARTED = Fallback(FallbackReason.CRASHED, "the process ended before it began the page")
MAX_DEFAULT_PROCESSES = 8
NICENESS = 5
IDLE_SECONDS = 30
LARGE_PAGE_BYTES = 2 << 20  # a process does not give back all the memory that a larger page took
Value = TypeVar("Value")


def usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; "max" when there is none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cpus, math.ceil(quota / period))
    return cpus


def _leave_one_core_free(pid: int) -> None:
    """A low priority alone would still make a person's request wait for its turn."""
    with suppress(AttributeError, OSError):
        if cores := sorted(os.sched_getaffinity(0))[1:]:
            os.sched_setaffinity(pid, cores)
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))  # being handed a page preempts no worker


@dataclass
class _PooledProcess:
    child: ChildProcess
    used_at: float = field(default_factory=time.monotonic)
    had_large_page: bool = False


class ProcessPool:
    """A `Converter` that starts processes as pages overlap, and keeps only one while there is nothing to do."""

    def __init__(self, settings: Settings, on_drift: Callable[[Drift], None]) -> None:
        limits = settings.limits
        size = limits.conversion_processes or min(usable_cpus() // settings.workers, MAX_DEFAULT_PROCESSES) or 1
        self._store = settings.layout_store
        self._seconds = limits.conversion_seconds
        self._allowed_growth = allowed_growth(limits)
        self._overruns = RecentOverruns()
        self._on_drift = on_drift
        self._backlog = Backlog(size, limits)
        self._queue = JobQueue(size, waiting=sys.maxsize)  # the backlog decides how many may wait
        # Crawlers' pages wait here before they join the queue, which stays short for everyone else.
        self._crawler_queue = JobQueue(size, waiting=sys.maxsize)
        self._idle: list[_PooledProcess] = []  # the last one used is taken first
        self._shrinking: asyncio.Task[None] | None = None

    async def warm_up(self) -> None:
        self._shrinking = self._shrinking or asyncio.create_task(self._shrink_when_idle())
        with suppress(OSError):  # the site must start regardless; the first conversion will say why
            self._idle.append(await self._start())

    async def convert(self, job: ConversionJob) -> MarkdownPage | Fallback:
        return self._overruns.find(job) or await self._in_turn(job, lambda: self._convert(job))

    async def compare(self, job: ComparisonJob) -> bool | Fallback:
        return await self._in_turn(job, lambda: self._run(job))

    async def close(self) -> None:
        if self._shrinking:
            self._shrinking.cancel()
        await asyncio.gather(*(process.child.close() for process in self._idle))

    async def _in_turn(self, job: Job, work: Callable[[], Awaitable[Value]]) -> Value | Fallback:
        outer_turn = self._crawler_queue.turn(self._seconds + job.extra_wait) if job.extra_wait else nullcontext()
        try:
            with self._backlog.holding(job):
                async with outer_turn, self._queue.turn(self._seconds):
                    with self._backlog.timing(job):
                        return await work()
        except asyncio.QueueFull:
            return QUEUE_FULL
        except TimeoutError:
            return Fallback(FallbackReason.BUSY, "no conversion process came free")
        except OSError as error:
            return Fallback(FallbackReason.CRASHED, f"no conversion process would start: {error}")

    async def _convert(self, job: ConversionJob) -> MarkdownPage | Fallback:
        if fallback := self._overruns.find(job):  # again, since the page may have overrun while this job waited
            return fallback
        with self._overruns.watching(job, self._seconds):
            result: MarkdownPage | Fallback = await self._run(job)
        if result in (past_deadline(self._seconds), OVER_MEMORY_LIMIT):
            self._overruns.add(job, result)
        return result

    async def _run(self, job: Job) -> Any:
        """The job's result, or a Fallback."""
        self._idle = [process for process in self._idle if process.child.alive]
        if self._idle:
            result = await self._run_in(self._idle.pop(), job)
            # What earlier pages left in a process's memory must not count against this one.
            if result not in (_NOT_STARTED, OVER_MEMORY_LIMIT):
                return result
        return await self._run_in(await self._start(), job)

    async def _run_in(self, process: _PooledProcess, job: Job) -> Any:
        process.had_large_page |= isinstance(job, ConversionJob) and len(job.html) > LARGE_PAGE_BYTES
        try:
            result = await process.child.call(job, self._seconds)
        except TimeoutError:
            return past_deadline(self._seconds)
        except RequestNotStarted:
            return _NOT_STARTED
        except EOFError:
            return Fallback(FallbackReason.CRASHED)
        if result == OVER_MEMORY_LIMIT:
            await process.child.close()
        else:
            process.used_at = time.monotonic()
            self._idle.append(process)
        return result

    async def _start(self) -> _PooledProcess:
        child = await ChildProcess.start("stylo_proxy.conversion.converter", "conversion", NICENESS, self._take_drift)
        _leave_one_core_free(child.pid)
        child.send((self._store, self._allowed_growth))  # not as arguments, since the store's URL may hold a password
        return _PooledProcess(child)

    def _take_drift(self, message: object) -> bool:
        if isinstance(message, Drift):
            self._on_drift(message)
        return isinstance(message, Drift)

    async def _shrink_when_idle(self) -> None:
        released_at = time.monotonic()
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            unused = [process for process in self._idle if time.monotonic() > process.used_at + IDLE_SECONDS]
            if spare := [process for process in unused if process.had_large_page or process is not self._idle[-1]]:
                self._idle = [process for process in self._idle if process not in spare]
                await asyncio.gather(*(process.child.close() for process in spare))
                if not self._idle:
                    await self.warm_up()
            if any(process.used_at > released_at for process in unused):
                released_at = time.monotonic() - IDLE_SECONDS
                for process in self._idle:
                    process.child.send("free memory")
                await asyncio.to_thread(release_memory)
