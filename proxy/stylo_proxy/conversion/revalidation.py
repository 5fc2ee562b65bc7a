"""Lets the origin answer 304 in place of sending a page again. It is still asked on every request."""

from dataclasses import dataclass
from datetime import date

from stylo_proxy.conversion.dates import timestamp
from stylo_proxy.conversion.privacy import is_public
from stylo_proxy.http.headers import Headers, tokens, value_of, without

_ABOUT_THE_MOMENT = frozenset({b"age", b"date"})
_ABOUT_THE_BODY = frozenset({b"content-type", b"content-encoding"})


@dataclass(frozen=True, slots=True)
class StoredResponse:
    """The origin's last response to an anonymous request for a URL, with its Markdown's key in place of its body."""

    headers: Headers  # as `lasting` gives them
    last_modified: date | None  # the day that the Markdown may state
    markdown_key: str
    recipe: object  # the rules and template that the Markdown was made with
    address: str
    request: Headers  # without those for tracing

    @property
    def conditions(self) -> Headers:
        """The header that asks whether the page has changed."""
        return [(b"if-none-match", value_of(self.headers, b"etag"))]


def can_be_revalidated(response: Headers, now: float) -> bool:
    """Whether a later 304 for this response could be trusted."""
    held = dict(response)
    if not held.get(b"etag") or not is_public(response) or b"*" in tokens(value_of(response, b"vary")):
        return False
    # A file changed again within the second keeps its date, and on many servers its ETag (RFC 9110 §8.8.2.2).
    return timestamp(held.get(b"last-modified", b"")) < (timestamp(held.get(b"date", b"")) or now - 1)


def lasting(response: Headers) -> Headers:
    """Without the headers that are new in every response."""
    return without(response, _ABOUT_THE_MOMENT)


def refreshed(stored: Headers, not_modified: Headers) -> Headers:
    """A 304 updates the stored headers, but says nothing of the body."""
    updates = without(not_modified, _ABOUT_THE_BODY)
    return without(stored, dict(updates)) + updates
