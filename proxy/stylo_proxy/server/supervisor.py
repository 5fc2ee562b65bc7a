"""Holds the ports, keeps the workers running, and replaces them when the settings are reloaded."""

import atexit
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from stylo_extract.common import ConfigError
from stylo_proxy.admin.metrics import Metrics
from stylo_proxy.conversion.memory import keep_freed_buffers
from stylo_proxy.server.access_log import AccessLog
from stylo_proxy.server.generation import Generation
from stylo_proxy.server.sockets import Sockets
from stylo_proxy.server.worker import RETIRE_SIGNAL, STOP_SIGNALS
from stylo_proxy.settings import Settings

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
FILE_POLL_SECONDS = 1
START_SECONDS = 30  # for the workers of a reload to be ready
MAX_DRAINING = 3  # generations; a further reload waits, so that memory is bounded and no request is cut for it
COLLECT_AFTER = 10_000  # new objects. A few dozen open requests pass Python's 700, and make hardly any cycles
SWITCH_SECONDS = 0.0005  # how long a busy thread may keep the event loop waiting, at each step of a request


class Supervisor:
    """The first process of `stylo serve`. Because it forks, it must start no thread but the log's."""

    def __init__(self, read_settings: Callable[[], Settings]) -> None:
        """Raises ConfigError."""
        self._read_settings = read_settings
        self._stop_signals: list[int] = []
        self._wants_reload = self._reload_is_waiting = False
        self._has_terminal = os.isatty(1)
        for each in STOP_SIGNALS:
            signal.signal(each, lambda number, _: self._stop_signals.append(number))
        signal.signal(signal.SIGHUP, self._on_hangup)
        settings = read_settings()
        self._output = _start_log(settings)
        self._metrics = Metrics()
        self.sockets = Sockets(settings)
        self.current = self._new_generation(settings)
        self.sockets.open()  # last, so that a start which is going to fail takes no connection
        self._starting: Generation | None = None  # takes the place of `current` once all its workers are ready
        self._draining: list[Generation] = []

    def run(self) -> None:
        gc.set_threshold(COLLECT_AFTER)
        sys.setswitchinterval(SWITCH_SECONDS)
        keep_freed_buffers()
        polled_at = time.monotonic()
        while not self._stop_signals:
            if self._wants_reload and not self._starting:
                self._begin_reload()
            for generation in filter(None, (self.current, self._starting)):
                generation.start_missing(self._metrics_rows())
            time.sleep(TICK_SECONDS)
            self._collect_exits()
            if self._starting:
                self._continue_reload(self._starting)
            if time.monotonic() > polled_at + FILE_POLL_SECONDS:
                polled_at = time.monotonic()
                with _quietly():
                    self.current.worker.reload_files()
        self._stop()

    def _on_hangup(self, number: int, frame: object) -> None:
        if self._has_terminal and not os.isatty(1):  # the terminal was closed
            self._stop_signals.append(number)
        else:
            self._wants_reload = True

    def _new_generation(self, settings: Settings) -> Generation:
        generation = Generation(self.sockets.fit(settings), self.sockets, self._output, self._metrics)
        gc.unfreeze()
        gc.collect()  # what earlier generations left
        gc.freeze()  # collections would touch every object, and copy the pages that the forks share
        return generation

    def _begin_reload(self) -> None:
        if len(self._draining) >= MAX_DRAINING:
            if not self._reload_is_waiting:
                log.info("the reload is waiting for the workers of %d earlier ones to drain", MAX_DRAINING)
            self._reload_is_waiting = True
            return
        self._wants_reload = self._reload_is_waiting = False
        try:
            self._starting = self._new_generation(self._read_settings())
        except ConfigError as error:
            self._fail_reload(str(error))
        except Exception as error:  # a bug of ours must not stop the workers that are serving
            self._fail_reload(repr(error))

    def _continue_reload(self, starting: Generation) -> None:
        if starting.is_ready:
            self._retire(self.current)
            self.current = starting
            self._starting = None
            self._output.set_format(starting.settings.log_format)
            log.info("the settings were reloaded; the old workers are finishing their requests")
        elif time.monotonic() > starting.created_at + START_SECONDS:
            self._fail_reload(f"the new workers were not ready after {START_SECONDS} s")

    def _fail_reload(self, reason: str) -> None:
        if self._starting:
            self._retire(self._starting)
            self._starting = None
        self._metrics.add("reload_errors")
        log.error("the reload failed, and the old settings stay in force: %s", reason)

    def _retire(self, generation: Generation) -> None:
        generation.end(RETIRE_SIGNAL)
        self._draining.append(generation)

    def _generations(self) -> list[Generation]:
        return [*filter(None, (self.current, self._starting)), *self._draining]

    def _metrics_rows(self) -> set[int]:
        return {process.metrics_row for each in self._generations() for process in each.processes.values()}

    def _collect_exits(self) -> None:
        """Waits for any child, because as a container's first process we also inherit orphans."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._on_exit(ended[0], os.waitstatus_to_exitcode(ended[1]))
        self._draining = [generation for generation in self._draining if generation.processes]
        for generation in self._generations():
            if time.monotonic() > generation.kill_at:
                generation.end(signal.SIGKILL)

    def _on_exit(self, pid: int, code: int) -> None:
        for generation in self._generations():
            if not (process := generation.processes.pop(pid, None)) or self._stop_signals:
                continue
            if generation is self.current:
                log.error("worker %d ended with status %d; another takes its place", process.number, code)
            elif generation is self._starting:
                self._fail_reload(f"a new worker ended with status {code}")
            elif code:
                log.error("old worker %d ended with status %d", process.number, code)

    def _stop(self) -> None:
        self.sockets.site.close()
        for generation in self._generations():
            generation.end(signal.SIGTERM)
        log.info("stopping once open requests have finished")
        while any(each.processes for each in self._generations()) and not self._is_out_of_time():
            time.sleep(TICK_SECONDS)
            self._collect_exits()
        for generation in self._generations():
            generation.end(signal.SIGKILL)

    def _is_out_of_time(self) -> bool:
        is_late = all(time.monotonic() > each.kill_at for each in self._generations())
        return is_late or signal.SIGINT in self._stop_signals[1:]


def _start_log(settings: Settings) -> AccessLog:
    output = AccessLog(settings.log_format)
    output.start()
    atexit.register(output.finish)
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[output])
    logging.captureWarnings(True)  # standard error is often the same pipe, and would block too
    for package in ("stylo_proxy", "stylo_extract"):
        logging.getLogger(package).setLevel(logging.INFO)
    return output


@contextmanager
def _quietly() -> Iterator[None]:
    """The workers report on the same files."""
    logging.disable()
    try:
        with suppress(Exception):
            yield
    finally:
        logging.disable(logging.NOTSET)
