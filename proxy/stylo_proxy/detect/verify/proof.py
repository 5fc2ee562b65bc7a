"""What each way of verifying takes and gives."""

from typing import NamedTuple

from stylo_proxy.detect.headers import Headers


class Incoming(NamedTuple):
    headers: Headers
    method: str
    scheme: str
    host: str | None
    target: str
    client_ip: str | None


class Proof(NamedTuple):
    holds: bool | None
    reason: str
    pending: bool = False  # an answer is on its way, and may overturn another method's "no"
