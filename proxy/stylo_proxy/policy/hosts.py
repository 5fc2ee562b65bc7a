"""Finds the entry of `origins` that serves a visitor's host."""

from collections.abc import Callable
from typing import Generic, TypeVar

from stylo_extract.common import compile_globs
from stylo_proxy.policy.request import normal_host
from stylo_proxy.settings import OriginSettings, Settings

Value = TypeVar("Value")


class ByHost(Generic[Value]):
    """A value made from each origin's settings. The first match in `origins` wins, and then the top level."""

    def __init__(self, settings: Settings, make: Callable[[OriginSettings], Value]) -> None:
        self._routes = [(compile_globs(origin.host), make(origin)) for origin in settings.origins]
        self._default = make(settings)
        self.values = [*(value for _, value in self._routes), self._default]

    def for_host(self, host: str) -> Value:
        for hosts, value in self._routes:
            if hosts.fullmatch(normal_host(host)):
                return value
        return self._default
