"""Parses ASGI's header list, and the Accept header's preference for Markdown."""

from collections.abc import Sequence
from functools import lru_cache

from stylo_proxy.http.headers import MARKDOWN_TYPES

RawHeaders = Sequence[tuple[bytes, bytes]]
Headers = dict[bytes, bytes]

MAX_ACCEPT_BYTES = 1024


def header_map(raw: RawHeaders | Headers) -> Headers:
    """Lower-case names to values, with repeated lines joined as RFC 9110 §5.3 allows. A map is returned as it is."""
    if isinstance(raw, dict):
        return raw
    headers = dict(raw)
    if len(headers) == len(raw) and b"".join(headers).islower():
        return headers
    lines: dict[bytes, list[bytes]] = {}
    for name, value in raw:
        lines.setdefault(name.lower(), []).append(value)
    return {name: b", ".join(values) for name, values in lines.items()}


def asks_for_markdown(accept: bytes) -> bool:
    """Whether Accept names Markdown and ranks nothing that would cover HTML above it."""
    return len(accept) <= MAX_ACCEPT_BYTES and _markdown_wins(accept)


def refuses_markdown(accept: bytes) -> bool:
    """Whether Accept names Markdown with a weight of zero."""
    return b"markdown" in accept.lower() and _markdown_weight(_weights(accept[:MAX_ACCEPT_BYTES])) == 0


def _weights(accept: bytes) -> dict[bytes, float]:
    weights: dict[bytes, float] = {}
    for entry in accept.lower().split(b","):
        kind, *parameters = entry.split(b";")
        weights.setdefault(kind.strip(), _weight(parameters))
    return weights


def _markdown_weight(weights: dict[bytes, float]) -> float | None:
    return next((weights[kind] for kind in MARKDOWN_TYPES if kind in weights), None)


@lru_cache(maxsize=512)
def _markdown_wins(accept: bytes) -> bool:
    weights = _weights(accept)
    markdown = _markdown_weight(weights) or 0
    # The most specific range gives HTML its weight (RFC 9110 §12.5.1).
    html = next((weights[kind] for kind in (b"text/html", b"text/*", b"*/*") if kind in weights), 0)
    return markdown > 0 and markdown >= max(html, weights.get(b"application/xhtml+xml", 0))


def _weight(parameters: list[bytes]) -> float:
    for parameter in parameters:
        name, _, value = parameter.partition(b"=")
        if name.strip() == b"q":
            try:
                weight = float(value)
            except ValueError:
                return 0
            return min(weight, 1) if weight > 0 else 0
    return 1
