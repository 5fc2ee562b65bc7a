"""Network work that no request waits for."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

FETCH_SECONDS = 20


class Background:
    """Runs jobs in daemon threads. A job that is running already, or finds no room, is dropped until asked again."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._running: dict[str, threading.Thread] = {}

    def start(self, name: str, job: Callable[[], None]) -> None:
        if name in self._running or len(self._running) >= self._limit:
            return
        thread = threading.Thread(target=self._run, args=(name, job), name="stylo-verify", daemon=True)
        if self._running.setdefault(name, thread) is thread:
            try:
                thread.start()
            except RuntimeError:  # the process is out of threads
                del self._running[name]

    def _run(self, name: str, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception:
            log.exception("verification failed")
        finally:
            del self._running[name]

    def wait(self) -> None:
        for thread in list(self._running.values()):
            thread.join()


class FetchError(Exception):
    pass


def fetch(url: str, max_bytes: int, redirects: bool) -> bytes:
    import httpx  # slow to import, and needed only once verification is on

    body, deadline = bytearray(), time.monotonic() + FETCH_SECONDS
    headers = {"user-agent": "Stylo", "accept-encoding": "identity"}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=redirects, timeout=10) as response:
            if response.status_code != 200:
                raise FetchError(f"the server answered {response.status_code}")
            if url.startswith("https:") and response.url.scheme != "https":
                raise FetchError("it redirects to plain HTTP")
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > max_bytes or time.monotonic() > deadline:
                    raise FetchError(f"it is over {max_bytes // 1024} KiB or takes over {FETCH_SECONDS} s")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise FetchError(str(error) or type(error).__name__) from error
    return bytes(body)
