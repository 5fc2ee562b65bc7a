"""The `safety` check: whether the preflight passed, and if not, why."""

from stylo_proxy.doctor import marks, responses
from stylo_proxy.doctor.results import CheckResults, Observations, fail, note, ok, stop
from stylo_proxy.gateway.doctor_echo import HEADER, PARAMETER
from stylo_proxy.http.fetch import FetchResult

_PASS_QUERY = (
    f"Forward the whole query string, include it in the cache's key, and let the {HEADER} response header through."
)
_RISK = "Or add --risk-cache, on a page that you can purge."


def check_safety(observed: Observations) -> CheckResults:
    if not observed.risk:
        if observed.preflight:
            yield ok("Test requests reach Stylo, and no cache mixes them up")
    elif observed.risks_cache:
        yield note(f"Crawlers were tried because of --risk-cache, although {_failure_reason(observed.risk)}")
    elif _shows_no_stylo(observed):
        fix = (
            "Start Stylo, and point the proxy or DNS at it. If it is there already, send it requests whose Accept "
            f"mentions markdown. {_PASS_QUERY}"
        )
        yield fail("Stylo is not serving this page: none of the responses came from it", fix)
    else:
        outcome = "The checks ended early, because" if observed.ai_clients else "No crawler was tried, because"
        text = f"{outcome} Markdown might be stored for people: {_failure_reason(observed.risk)}"
        yield stop(text, f"{_PASS_QUERY} {_RISK}")


def _shows_no_stylo(observed: Observations) -> bool:
    """A refusal, or a response from a cache, leaves open what is behind it."""
    if responses.announces_stylo_url(observed.page):
        return False
    return all(
        reply.status == 200 and HEADER not in reply.headers and not responses.cache_hit(reply)
        for reply in observed.preflight
    )


def _failure_reason(reply: FetchResult) -> str:
    if marks.is_for_another_request(reply):
        return "a cache ignores the query string, and answered one request with the response to another"
    if not responses.is_page(reply):
        return f"with ?{PARAMETER}=… added, a request for HTML gets {responses.describe(reply)}"
    if hit := responses.cache_hit(reply):
        return f"Stylo did not answer a request with a new query string, and a cache seems to have done so ({hit})"
    return "Stylo did not confirm a test request, so a cache or proxy in front may ignore or remove the query string"
