"""One line for each request and each warning, as text or JSON."""

import json
import logging
import os
import select
import threading
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache

from stylo_proxy.http.listener import RefusedRequest
from stylo_proxy.settings import LogFormat
from stylo_proxy.stats.log_format import as_fields, as_text, escape_controls, refusal_as_fields, refusal_as_text
from stylo_proxy.stats.record import RequestRecord

MAX_WAITING_LINES = 20_000
MAX_MESSAGE = 8000  # characters, enough for a traceback
FLUSH_SECONDS = 0.05
FILE_WRITE_BYTES = 64 << 10


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


class AccessLog(logging.Handler):
    """Writes to standard output from a thread, so it never blocks: if the reader stalls, the oldest lines are lost."""

    def __init__(self, style: LogFormat) -> None:
        super().__init__()
        self.set_format(style)
        self._lines: deque[str] = deque(maxlen=MAX_WAITING_LINES)
        # Except in a file, a longer write than PIPE_BUF can mix with another worker's.
        self._max_write = FILE_WRITE_BYTES if os.path.isfile("/dev/stdout") else select.PIPE_BUF

    def set_format(self, style: LogFormat) -> None:
        self._json = style is LogFormat.JSON

    def start(self) -> None:
        """Call this in each process. The thread takes no lock, so the process can still fork safely."""

        def keep_writing() -> None:
            while True:
                time.sleep(FLUSH_SECONDS)
                self._write()

        self._lines.clear()  # after a fork, these are the parent's to write
        threading.Thread(target=keep_writing, name="stylo-log", daemon=True).start()

    def add_request(self, request: RequestRecord) -> None:
        now = _timestamp(int(time.time()))
        self._lines.append(
            json.dumps({"time": now, **as_fields(request)}) if self._json else f"{now} {as_text(request)}"
        )

    def add_refusal(self, refused: RefusedRequest) -> None:
        now = _timestamp(int(time.time()))
        if self._json:
            self._lines.append(json.dumps({"time": now, **refusal_as_fields(refused)}))
        else:
            self._lines.append(f"{now} {refusal_as_text(refused)}")

    def emit(self, record: logging.LogRecord) -> None:
        now = _timestamp(int(record.created))
        level = record.levelname.lower()
        message = self.format(record)
        if len(message) > MAX_MESSAGE:  # a traceback has its cause at the end
            message = f"{message[: MAX_MESSAGE // 2]} [...] {message[-MAX_MESSAGE // 2 :]}"
        if self._json:
            self._lines.append(json.dumps({"time": now, "level": level, "message": message}))
        else:
            text = "\n    ".join(map(escape_controls, message.split("\n")))
            self._lines.append(f"{now} {text}" if level == "info" else f"{now} {level}: {text}")

    def finish(self) -> None:
        """Waits a moment for the last lines to be written."""
        for _ in range(20):
            if self._lines:
                time.sleep(FLUSH_SECONDS)
        time.sleep(FLUSH_SECONDS)

    def _write(self) -> None:
        batch = bytearray()
        for _ in range(len(self._lines)):
            line = self._lines.popleft().encode(errors="replace") + b"\n"
            if batch and len(batch) + len(line) > self._max_write:
                _flush(batch)
            batch += line
        _flush(batch)


def _flush(batch: bytearray) -> None:
    with suppress(OSError):  # a full disk must not stop the site
        while batch:
            del batch[: os.write(1, batch)]
    batch.clear()
