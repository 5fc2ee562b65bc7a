"""The facts of a request that rules match on, each in one spelling."""

from typing import NamedTuple, Self
from urllib.parse import unquote_to_bytes

from stylo_proxy.detect.address import Visitor
from stylo_proxy.detect.headers import RawHeaders, asks_for_markdown


class Request(NamedTuple):
    host: str = ""  # as normal_host gives it
    path: str = "/"  # as normal_path gives it
    asks_for_markdown: bool = False
    method: str = "GET"
    client_ip: str | None = None

    @classmethod
    def of(cls, method: str, raw_path: bytes, headers: RawHeaders, visitor: Visitor) -> Self:
        accept = b",".join([value for name, value in headers if name == b"accept"])
        return cls(
            normal_host(visitor.host), normal_path(raw_path), asks_for_markdown(accept), method, visitor.client_ip
        )


def normal_host(host: str) -> str:
    """Lower case, without port or final dot."""
    name = host[: host.find("]") + 1] if host.startswith("[") else host.partition(":")[0]
    return name.lower().rstrip(".")


def normal_path(raw_path: bytes) -> str:
    """The path as an origin may read it, so that no other spelling of it slips past a rule.

    Decoded, with dot segments resolved and slashes merged. IIS takes `\\` for `/`, and Tomcat drops `;parameters`.
    """
    path = unquote_to_bytes(raw_path.partition(b"?")[0]).decode("utf-8", "replace")
    if path.startswith("/") and not ("/." in path or "//" in path or "\\" in path or ";" in path):
        return path
    kept: list[str] = []
    for part in path.replace("\\", "/").split("/"):
        segment = part.partition(";")[0]
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "/" + "/".join([*kept, ""] if segment in ("", ".", "..") else kept)
