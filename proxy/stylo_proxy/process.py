"""The one way to start a child process and talk to it.

A child is a module with a `main(parent: ParentChannel)` function. The two sides exchange pickled values over a socket
pair, the child's log goes to the parent's, and the child ends when the socket closes. If the parent dies, the kernel
kills the child, even one that is too busy to read its socket.
"""

import asyncio
import ctypes
import importlib
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

log = logging.getLogger(__name__)

READY_SECONDS = 30  # for a child to start up, or to finish what it does between two requests
EXIT_SECONDS = 2
_LENGTH_BYTES = 8
_CLOSED = object()
_PR_SET_PDEATHSIG = 1


def _frame(value: object) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(_LENGTH_BYTES) + data


def _spawn(module: str, niceness: int, new_session: bool) -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs, ExitStack() as on_failure:
        on_failure.enter_context(ours)
        # A new interpreter, never a fork: it must hold none of our connections. -P keeps the working folder's
        # files from shadowing modules, and numerical libraries would otherwise start a thread for every CPU.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, module, str(os.getpid())],
            stdin=theirs.fileno(),
            stdout=sys.__stderr__ or subprocess.DEVNULL,  # a stray print must not land in the access log
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            start_new_session=new_session,
        )
        on_failure.pop_all()
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, child.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)
    return child, ours


class RequestNotStarted(EOFError):
    """A child ended, or had to be killed, before it began a request. Another child can be given the request."""


class ChildProcess:
    """The parent's end. `intercept` sees each message first, and returns True for one that it has handled."""

    def __init__(
        self,
        name: str,
        child: subprocess.Popen[bytes],
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        intercept: Callable[[object], bool],
    ) -> None:
        self.pid = child.pid
        self.alive = True  # False once it has ended, or been told to
        self._child = child
        self._reader, self._writer = streams
        self._messages: asyncio.Queue[object] = asyncio.Queue()
        self._listening = asyncio.create_task(self._listen(name, intercept))

    @classmethod
    async def start(
        cls,
        module: str,
        name: str,
        niceness: int,
        intercept: Callable[[object], bool] = lambda _: False,
        new_session: bool = False,
    ) -> Self:
        """Raises OSError. It forks in a thread, since the event loop's own way holds up every request meanwhile."""
        child, channel = await asyncio.to_thread(_spawn, module, niceness, new_session)
        return cls(name, child, await asyncio.open_connection(sock=channel), intercept)

    def send(self, value: object) -> None:
        if self.alive and not self._writer.is_closing():
            self._writer.write(_frame(value))

    async def receive(self, seconds: float | None = None) -> Any:
        """Raises EOFError if the child has ended. After `seconds`, it kills the child and raises TimeoutError."""
        try:
            message = await asyncio.wait_for(self._messages.get(), seconds)
        except TimeoutError:
            self.kill()
            raise
        if message is _CLOSED:
            self._messages.put_nowait(message)
            raise EOFError("the process has ended")
        return message

    async def call(self, request: object, seconds: float, start_seconds: float | None = None) -> Any:
        """Sends a request and receives its reply. `seconds` count from the child's `acknowledge`."""
        self.send(request)
        try:
            await self.receive(start_seconds or READY_SECONDS)
        except (EOFError, TimeoutError):
            raise RequestNotStarted from None
        return await self.receive(seconds)

    def kill(self) -> None:
        self.alive = False
        self._child.kill()

    async def close(self) -> None:
        """Gives the child a moment to finish, then kills it."""
        self.alive = False
        with suppress(OSError, RuntimeError):  # the socket may have closed already
            self._writer.write_eof()
        await asyncio.wait([self._listening], timeout=EXIT_SECONDS)
        self.kill()
        await self._listening

    async def _listen(self, name: str, intercept: Callable[[object], bool]) -> None:
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                message = pickle.loads(await self._reader.readexactly(length))
                if isinstance(message, logging.LogRecord):
                    logging.getLogger(message.name).log(message.levelno, "%s", message.msg)
                elif not intercept(message):
                    self._messages.put_nowait(message)
        was_expected = not self.alive
        self.alive = False
        self._messages.put_nowait(_CLOSED)
        self._writer.close()
        if (status := await asyncio.to_thread(self._child.wait)) and not was_expected:
            log.warning("the %s process %d died with status %d; another takes its place", name, self.pid, status)


class ParentChannel(logging.Handler):
    """The child's end, which is also its log handler."""

    def __init__(self, channel: socket.socket) -> None:
        super().__init__()
        self._socket = channel
        self._input = channel.makefile("rb")

    def receive(self) -> Any:
        """Blocks. Raises EOFError once the parent has closed its end."""
        length = int.from_bytes(self._input.read(_LENGTH_BYTES))
        if len(data := self._input.read(length)) < length:
            raise EOFError
        return pickle.loads(data)

    def stop_receiving(self) -> None:
        """Makes `receive` raise EOFError, even if another thread is waiting in it."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)

    def send(self, value: object) -> None:
        data = _frame(value)
        self.acquire()
        try:
            self._socket.sendall(data)
        finally:
            self.release()

    def acknowledge(self) -> None:
        """Says that work on a request has begun."""
        self.send(None)

    def emit(self, record: logging.LogRecord) -> None:
        self.send(logging.makeLogRecord({"name": record.name, "levelno": record.levelno, "msg": self.format(record)}))


def _die_with_parent(parent_pid: int) -> None:
    """Linux signals us when the thread that started us ends, and that lasts as long as the parent's event loop."""
    with suppress(AttributeError):  # other systems have no prctl
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent_pid:  # it died before we asked
        sys.exit()


def _run_child(module: str, parent_pid: int) -> None:
    _die_with_parent(parent_pid)
    # Terminals and systemd signal the whole group, but a child must finish the requests that its parent is draining.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)
    with socket.socket(fileno=sys.stdin.fileno()) as channel, suppress(EOFError, ConnectionError):
        parent = ParentChannel(channel)
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[parent])
        importlib.import_module(module).main(parent)


if __name__ == "__main__":
    _run_child(sys.argv[1], int(sys.argv[2]))
