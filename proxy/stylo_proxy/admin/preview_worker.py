"""A child process for the API's heavy work. In a thread it would take the interpreter from people's requests."""

import asyncio
import traceback
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache
from typing import Any, TypeVar

from stylo_extract.api import Learner, convert
from stylo_extract.common import ConfigError, Options, PageTooLarge
from stylo_proxy.admin.errors import RETRY_SOON, Problem
from stylo_proxy.http.budget import JobQueue
from stylo_proxy.process import ChildProcess, ParentChannel
from stylo_proxy.settings import Settings

MAX_WAITING = 16
IDLE_SECONDS = 600
NICENESS = 10  # after people, and after crawlers
Value = TypeVar("Value")
_layout_store: list[str] = []  # in the child, once the parent has sent it


@cache
def learner() -> Learner:
    """For functions that run in the child. Nothing flushes or closes it, so not even its hits are counted."""
    return Learner(*_layout_store)


class PreviewWorker:
    """Runs jobs one at a time in a child process, which starts on demand and ends when idle or overrun."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._child: ChildProcess | None = None
        self._queue = JobQueue(1, MAX_WAITING)
        self._idle_timer: asyncio.TimerHandle | None = None

    async def run(self, function: Callable[..., Value], *arguments: object, conversions: int = 1) -> Value:
        """Calls the function in the child, for as long as this many conversions may take. All values are pickled."""
        turn = AsyncExitStack()
        try:
            await turn.enter_async_context(self._queue.turn())
        except asyncio.QueueFull:
            raise Problem(503, "busy", "too many previews are waiting; try again shortly", RETRY_SOON) from None
        # The job goes on and keeps the turn if its caller leaves, or the next caller would get its reply.
        seconds = conversions * self._settings.limits.conversion_seconds
        self._job = asyncio.create_task(self._call((function, arguments), seconds, turn))
        reply: Value | Exception = await asyncio.shield(self._job)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        if self._child:
            self._child.kill()

    async def _call(self, request: object, seconds: float, turn: AsyncExitStack) -> Any:
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            if not (self._child and self._child.alive):
                self._child = await ChildProcess.start(__name__, "preview", NICENESS)
                self._child.send(str(self._settings.layout_store))
            return await self._child.call(request, seconds)
        except TimeoutError:
            fix = "raise limits.conversion_seconds, or simplify the page"
            return Problem(504, "deadline", f"the page took over {seconds:g} s; {fix}")
        except (OSError, EOFError):
            return Problem(503, "crashed", "the preview's process died; try again")
        finally:
            self._idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close)
            await turn.aclose()


def main(parent: ParentChannel) -> None:
    _layout_store.append(parent.receive())
    convert("<p>A first conversion loads the model, which is no part of a job's time.</p>", None, None, Options())
    while True:
        function, arguments = parent.receive()
        parent.acknowledge()
        try:
            parent.send(function(*arguments))
        except Problem as problem:
            parent.send(problem)
        except (ConfigError, PageTooLarge) as error:
            parent.send(Problem(422, "invalid", str(error)))
        except Exception:
            parent.send(RuntimeError(traceback.format_exc()))
