"""Queues pages for a browser in another process, which starts when needed and ends when idle. Needs no Playwright."""

import asyncio
import logging
import math
import shutil
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import count

from stylo_proxy.http.budget import JobQueue
from stylo_proxy.process import READY_SECONDS, ChildProcess
from stylo_proxy.render.job import BrowserCrashed, Rendered, RendererBusy, RenderError, RenderJob
from stylo_proxy.settings import RenderSettings

log = logging.getLogger(__name__)

STUCK_SECONDS = 20  # beyond a page's own time, for its tab to open and close
RETRY_START_SECONDS = 60
NICENESS = 10  # the browser inherits it, so people's requests and plain conversions get the CPU first
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_chromium(settings: RenderSettings) -> str | None:
    return next(filter(None, map(shutil.which, [str(settings.chromium)] if settings.chromium else _PROGRAMS)), None)


def what_is_missing(settings: RenderSettings) -> str:
    needs = [] if find_spec("playwright") else ["the render extra (run: pip install '.[render]')"]
    if not find_chromium(settings):
        wrong = f"render.chromium is {settings.chromium}, which is not a program; correct it, or unset it and run"
        needs.append(
            f"Chromium ({wrong if settings.chromium else 'set render.chromium, or run'}: apt install chromium)"
        )
    return f"rendering needs {' and '.join(needs)}" if needs else ""


class BrowserProcess:
    """A running browser process. It renders several pages at once, so jobs and results carry a number."""

    def __init__(self, child: ChildProcess) -> None:
        self.child = child
        self._numbers = count()
        self._pending: dict[int, asyncio.Future[Rendered | RenderError | None]] = {}
        self._closing: asyncio.Task[None] | None = None
        self._receiving = asyncio.create_task(self._receive_results())

    async def render(self, job: RenderJob, seconds: float) -> Rendered:
        number = next(self._numbers)
        pending = self._pending[number] = asyncio.get_running_loop().create_future()
        self.child.send((number, job))
        if self.child.alive and not (await asyncio.wait([pending], timeout=seconds))[0]:
            log.warning("the browser does not answer; another takes its place")
            self.stop()
        if isinstance(result := pending.result() if pending.done() else None, Rendered):
            return result
        raise result or BrowserCrashed("the browser was lost")

    def stop(self) -> asyncio.Task[None]:
        """Even if we kill the process, Playwright's driver sees its own input close, and takes the browser down."""
        self._closing = self._closing or asyncio.create_task(self.child.close())
        return self._closing

    @property
    def is_usable(self) -> bool:
        return self.child.alive and not self._closing

    async def _receive_results(self) -> None:
        with suppress(EOFError):
            while True:
                number, result = await self.child.receive()
                self._pending.pop(number).set_result(result)
        if not self._closing:
            log.warning("the browser crashed; another takes its place")
        for pending in self._pending.values():
            pending.set_result(None)


class Renderer:
    """A bounded queue in front of one browser. It starts nothing until used, so it can be made before a fork."""

    def __init__(self, settings: RenderSettings) -> None:
        self.settings = settings
        self._queue = JobQueue(settings.pages, settings.queue)
        self._starting = asyncio.Lock()
        self._process: BrowserProcess | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._problem = ""
        self._recheck_at = 0.0

    @property
    def problem(self) -> str:
        """Why nothing can be rendered for now, with the fix."""
        if time.monotonic() >= self._recheck_at:
            self._set_problem(what_is_missing(self.settings))
        return self._problem

    async def render(self, job: RenderJob) -> Rendered:
        """Raises RenderError."""
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            async with self._queue.turn(self.settings.seconds):
                process = await self._running_process()
                return await process.render(job, self.settings.seconds + STUCK_SECONDS)
        except asyncio.QueueFull:
            raise RendererBusy("the queue for the browser is full") from None
        except TimeoutError:
            raise RendererBusy("no page of the browser came free") from None
        finally:
            if not self._queue.jobs and self._process:
                self._idle_timer = asyncio.get_running_loop().call_later(self.settings.idle_seconds, self._process.stop)

    async def close(self) -> None:
        self._set_problem("the gateway is stopping", math.inf)
        if self._process:
            await self._process.stop()

    def _set_problem(self, problem: str, seconds: float = RETRY_START_SECONDS) -> None:
        self._problem = problem
        self._recheck_at = time.monotonic() + seconds

    async def _running_process(self) -> BrowserProcess:
        async with self._starting:
            if not (self.problem or (self._process and self._process.is_usable)):
                try:
                    self._set_problem(await self._start())
                except (OSError, EOFError) as error:
                    self._set_problem(f"the browser would not start: {str(error) or 'timed out'}")
            if self._problem or not self._process:
                raise RenderError(self._problem)
            return self._process

    async def _start(self) -> str:
        """Returns what keeps the browser from starting, if anything."""
        # In a session of its own, so that Ctrl-C leaves Chromium to finish the pages that the worker is draining.
        child = await ChildProcess.start("stylo_proxy.render.browser", "browser", NICENESS, new_session=True)
        child.send((find_chromium(self.settings), self.settings))
        problem: str = await child.receive(READY_SECONDS)
        if problem:
            await child.close()
        else:
            self._process = BrowserProcess(child)
        return problem
