"""Limits that several requests share: on bytes, and on jobs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass
class ByteBudget:
    """Counts down the bytes that may still be held."""

    left: int

    def take(self, size: int) -> bool:
        """False if that much is not left, and then nothing is taken."""
        if size > self.left:
            return False
        self.left -= size
        return True

    def give_back(self, size: int) -> None:
        self.left += size


class JobQueue:
    """Lets so many jobs run at once, and so many more wait."""

    def __init__(self, running: int, waiting: int) -> None:
        self.jobs = 0  # running or waiting
        self._max_jobs = running + waiting
        self._running = asyncio.Semaphore(running)

    @asynccontextmanager
    async def turn(self, seconds: float | None = None) -> AsyncIterator[None]:
        """Waits for a turn to run. Raises asyncio.QueueFull, or TimeoutError if none comes in `seconds`."""
        if self.jobs >= self._max_jobs:
            raise asyncio.QueueFull
        self.jobs += 1
        try:
            async with asyncio.timeout(seconds) as timeout, self._running:
                timeout.reschedule(None)
                yield
        finally:
            self.jobs -= 1
