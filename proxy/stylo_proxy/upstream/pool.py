"""The pool of connections to an origin server."""

import asyncio
import ssl
from collections import deque
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from stylo_extract.common import ConfigError
from stylo_proxy.http.connection import Message
from stylo_proxy.settings import Limits, OriginSettings
from stylo_proxy.upstream.connection import OriginConnection

IDLE_SECONDS = 30
MIN_CLOSE_INTERVAL = 0.02  # seconds


class PoolFull(ConnectionError):
    """Every connection that `limits.origin_connections` allows is in use."""


class ConnectionPool:
    """The connections to one origin server, of which idle ones are reused."""

    def __init__(self, settings: OriginSettings, limits: Limits) -> None:
        self.settings = OriginSettings(
            **settings.model_dump(include=set(OriginSettings.model_fields), exclude_none=True)
        )
        self.url = settings.origin or ""
        url = urlsplit(self.url)
        self.authority = url.netloc.encode()
        self.prefix = url.path
        self.host_override = settings.origin_host.encode() if settings.origin_host else None
        self._address = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
        self._tls = origin_trust(settings.origin_ca) if url.scheme == "https" else None
        self._tls_name = (settings.origin_tls_name or url.hostname) if self._tls else None
        self.limits = limits
        self._idle: deque[OriginConnection] = deque()
        self._busy = 0
        self._closed_at = 0.0

    async def acquire(self, max_idle: float) -> OriginConnection:
        """With a `max_idle` of zero, the connection is a new one."""
        if self._busy >= self.limits.origin_connections:
            raise PoolFull(f"all {self._busy} connections are in use")
        self._busy += 1
        while self._idle and max_idle:
            connection = self._idle.pop()
            now = connection.loop.time()
            is_too_old = now - connection.opened_at > self.limits.origin_reuse_seconds
            if connection.is_quiet and now - connection.idle_since < max_idle and not is_too_old:
                return connection
            connection.transport.abort()
        loop = asyncio.get_running_loop()
        if self._idle:
            self._replace_oldest(loop.time())
        try:
            async with asyncio.timeout(self.limits.connect_seconds):
                _, connection = await loop.create_connection(OriginConnection, *self._address)
                if self._tls:
                    await connection.secure(self._tls, self._tls_name)
                return connection
        except BaseException:
            self._busy -= 1
            raise

    def _replace_oldest(self, now: float) -> None:
        """An orderly close keeps its port for a minute, so hundreds a second would use up all ports.

        A reset frees the port at once, but some origins log it as an error.
        """
        connection = self._idle.popleft()
        if now - self._closed_at < MIN_CLOSE_INTERVAL:
            connection.reset()
        else:
            self._closed_at = now
            connection.transport.abort()

    def release(self, connection: OriginConnection, response: Message | None = None) -> None:
        """The connection is kept only when given the whole response that it last carried."""
        self._busy -= 1
        now = connection.idle_since = connection.loop.time()
        if response and response.keep_alive and connection.is_quiet:
            self._idle.append(connection)
        else:
            connection.transport.abort()
        while self._idle and now - self._idle[0].idle_since > IDLE_SECONDS:
            self._idle.popleft().transport.abort()

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().transport.abort()


@lru_cache(maxsize=64)
def origin_trust(authorities: Path | None) -> ssl.SSLContext:
    """What an https origin's certificate is checked against. Raises ConfigError."""
    try:
        return ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise ConfigError(f"{authorities}: {error.strerror}; origin_ca must be a PEM certificate file") from None
