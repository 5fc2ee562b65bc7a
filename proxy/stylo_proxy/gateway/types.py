"""The two values of the request path: a classified request goes into a handler, and a reply comes out."""

from dataclasses import dataclass
from typing import NamedTuple

from stylo_proxy.conversion.types import Converted, Fallback
from stylo_proxy.conversion.urls import with_marker
from stylo_proxy.detect.address import ClientInfo
from stylo_proxy.detect.verdict import Verdict
from stylo_proxy.http.messages import RequestHead, Response, text_response
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.public_paths import PublicPaths
from stylo_proxy.policy.request import RequestFacts
from stylo_proxy.stats.record import Outcome


@dataclass(slots=True)  # its fields are read often, and those of a NamedTuple are slower
class ClassifiedRequest:
    """A request, with who sent it and what the rules give them."""

    head: RequestHead  # without Stylo's query marker, which the origin must never see
    client: ClientInfo
    verdict: Verdict
    facts: RequestFacts
    decision: Decision
    site: str  # what the visitor sees before `head.path`: the scheme, the host and `client.prefix`
    public_paths: PublicPaths  # of the visitor's host
    marker: str  # the value of Stylo's query marker, if the URL had one
    received_at: float  # by time.perf_counter
    part: str = ""  # "outline" or "section:ANCHOR", if the URL asked for one

    @property
    def redirect_query(self) -> str:
        """The query that a redirect to another URL of the same Markdown must keep."""
        return with_marker((self.head.query or b"").decode("latin-1"), self.part)


class Reply(NamedTuple):
    """A handler's answer, and how it came about."""

    response: Response | None  # None passes the visitor's own request to the origin
    decision: Decision
    outcome: Outcome = Outcome.PASS
    converted: Converted | None = None
    fallback: Fallback | None = None
    page: str = ""  # the path that a .md URL stands for
    error: str = ""


def error_reply(request: ClassifiedRequest, status: int, message: str, *headers: tuple[bytes, bytes]) -> Reply:
    """An error of Stylo's own, which the origin has no part in."""
    return Reply(text_response(status, message, *headers), request.decision, Outcome.ERROR, error=message)
