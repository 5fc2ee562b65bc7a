"""The checks, each a function from Observations to results. Nothing here touches the network."""

import re
from collections.abc import Callable

import httpx

from stylo_proxy.conversion.types import FallbackReason
from stylo_proxy.doctor import fixes, marks, responses
from stylo_proxy.doctor.certificates import explain_certificate
from stylo_proxy.doctor.clients import ACCEPTS, AGENT
from stylo_proxy.doctor.forwarding import check_forwarding
from stylo_proxy.doctor.responses import describe, is_markdown, is_page
from stylo_proxy.doctor.results import CheckResult, CheckResults, Observations, Severity, fail, note, ok, stop
from stylo_proxy.doctor.safety import check_safety
from stylo_proxy.gateway.doctor_echo import PARAMETER, EchoFlag
from stylo_proxy.http.fetch import FetchResult
from stylo_proxy.settings import PUBLIC_PATH_HINT
from stylo_proxy.site.robots import RobotsFile

MAX_ROBOTS_BYTES = 500 << 10  # as much as RFC 9309 requires a crawler to read
_MARKED_URL = re.compile(rf"(https?://[^/\s]{{1,300}})(/[^\s>]{{0,2000}}){PARAMETER}=")
_LOG = "Stylo's log shows the rule and the outcome for each request"


def run_checks(observed: Observations) -> list[tuple[str, CheckResult]]:
    return [(name, result) for name, check in CHECKS.items() for result in check(observed)]


def _people(observed: Observations) -> CheckResults:
    page = observed.page
    if poisoned := next(filter(is_markdown, [page, observed.page_at_end or page]), None):
        fix = "Purge the cache in front now, and keep Markdown out of it. If there is no cache, a rule matches people: "
        yield fail("A browser gets Markdown" + _hit(poisoned), fix + "try stylo policy explain.")
    elif is_page(page):
        yield ok("A browser gets HTML")
    elif observed.bad_certificate:
        yield explain_certificate(observed.bad_certificate)
    elif page.status == 200 and not responses.challenge(page):
        yield stop(f"This is {describe(page)}, not a page", "Give the URL of an HTML page.")
    elif "location" in page.headers and 300 <= page.status < 400:
        fix = f"If that is your site's public URL, check it instead. Otherwise: {fixes.SITE_URL}"
        yield stop(f"A browser is sent elsewhere, by {describe(page)}", fix)
    elif not page.status and page.body.endswith(b"redirects"):
        yield fail("A browser is redirected in a loop", fixes.SITE_URL)
    elif responses.challenge(page) or page.status in (401, 403, 429):
        fix = "Give a public page, or let this machine's address through the firewall for the check."
        yield stop(f"Even as a browser, this command gets {describe(page)}", fix)
    else:
        fix = {
            0: "Check the URL, and that Stylo and any proxy in front of it are running.",
            421: "Stylo has no origin for this host. Add it under origins, or have the proxy in front pass Host on.",
        }.get(page.status, f"Check the URL, and that the origin is up; {_LOG}.")
        yield fail(f"A browser gets {describe(page)}", fix)
    if observed.search_engine and is_markdown(observed.search_engine):
        fix = "Search engines advise against that. Take search_engine out of the rule's types."
        yield note("Googlebot gets Markdown", fix)


def _markdown(observed: Observations) -> CheckResults:
    served = _where(observed.ai_clients, is_markdown)
    missed = _where(observed.ai_clients, is_page)
    if served:
        yield ok(f"Markdown goes to {', '.join(served)}" + _token_counts(next(iter(served.values()))))
    for reason in dict.fromkeys(filter(None, map(responses.fallback, missed.values()))):
        names = [name for name, reply in missed.items() if responses.fallback(reply) == reason]
        text = f"HTML goes to {', '.join(names)}, since Stylo did not convert the page ({reason})"
        result = note if served or reason == FallbackReason.PAYWALL else fail
        yield result(text, fixes.for_fallback(reason))
    missed = _where(missed, _is_unexplained_html)
    if not missed:
        return
    text = f"HTML goes to {', '.join(missed)}"
    if unrouted := _where(missed, lambda reply: not marks.echo_of(reply)):
        text += f"; Stylo did not answer the requests of {'any of them' if unrouted == missed else ', '.join(unrouted)}"
    if not served:
        fix = f"Keep a rule with action: extract-markdown that covers this page; {_LOG}."
        if unrouted:
            fix = "Point the proxy or DNS at Stylo, and let these clients bypass any cache."
        yield fail(text, fix)
    elif AGENT in missed:
        fix = "Have the proxy or CDN in front pass Accept on, and keep a rule with accept: markdown."
        yield fail(text, fix)
    elif unrouted:
        fix = "Have the proxy in front send these clients to Stylo, and let them bypass any cache."
        yield CheckResult(Severity.FAIL if list(served) == [AGENT] else Severity.NOTE, text, fix)
    elif list(served) == [AGENT]:
        fix = "Have the proxy or CDN in front pass User-Agent on, and keep a rule with types: [AiBot]."
        yield fail(text, fix)
    else:
        fix = f"Expected if your rules say so, or if verification finds that this is not the real crawler; {_LOG}."
        yield note(text, fix)


def _blocking(observed: Observations) -> CheckResults:
    refused = _where(observed.ai_clients, lambda reply: not is_markdown(reply) and not is_page(reply))
    by_rule = _where(refused, responses.is_stylos_refusal)
    if by_rule:
        yield note(f"A block or throttle rule seems to apply: {_outcomes(by_rule)}", f"{_LOG}.")
    if others := _where(refused, lambda reply: not responses.is_stylos_refusal(reply)):
        fix = fixes.allow_bots(next(iter(others.values())))
        yield fail(f"Something other than Stylo's rules refuses requests: {_outcomes(others)}", fix)
    if observed.ai_clients and not refused:
        yield ok("No AI client is refused")
    if observed.robots and observed.robots.status == 200:
        robots = RobotsFile(observed.robots.body[:MAX_ROBOTS_BYTES].decode(errors="replace"))
        target = httpx.URL(observed.page.url).raw_path.decode()
        disallowed = [bot for bot in observed.ai_clients if bot != AGENT and not robots.rules_for(bot).allows(target)]
        if disallowed:
            fix = "If you did not write that, look at the CMS's and the CDN's settings for crawlers."
            yield note(f"robots.txt asks {', '.join(disallowed)} not to read this page", fix)


def _vary(observed: Observations) -> CheckResults:
    served = _where(observed.ai_clients, is_markdown)
    if not served:
        return
    if not all(_varies(reply, "accept") for reply in served.values()):
        fix = "Stylo sends it, so something in front removes or replaces it. Let Vary through."
        yield fail("The Markdown has no Vary: Accept", fix)
    elif _varies(observed.page, "accept"):
        yield ok("The HTML and the Markdown both have Vary: Accept")
    else:
        fix = "Expected with vary_html: false, or when people do not go through Stylo. Agents must bypass caches."
        yield note("The Markdown has Vary: Accept, and the HTML does not", fix)
    exposed = _where(served, lambda reply: responses.is_shareable(reply) and not _varies(reply, "user-agent"))
    if names := [name for name in exposed if name != AGENT]:
        text = f"Any cache on the way may give people the Markdown for {', '.join(names)}: it is not marked private"
        yield fail(text, "Something in front rewrites Cache-Control. Have it leave Stylo's alone.")


def _weights(observed: Observations) -> CheckResults:
    judged = _where(observed.weighted, lambda reply: is_markdown(reply) or _is_unexplained_html(reply))
    if wrong := {accept: reply for accept, reply in judged.items() if is_markdown(reply) != ACCEPTS[accept]}:
        text = "; ".join(f"'{accept}' gets {describe(reply)}" for accept, reply in wrong.items())
        yield fail(text, "Something in front rewrites Accept. Have it pass the header on unchanged.")
    elif len(judged) < len(observed.weighted):
        yield note("Not checked, because a request with q-values was refused or not converted")
    elif judged:
        yield ok("The client's preference for HTML or Markdown is respected")


def _crawler_first(observed: Observations) -> CheckResults:
    if leaks := {name: reply for name, reply in observed.browser_after_crawler if is_markdown(reply)}:
        name, reply = next(iter(leaks.items()))
        text = f"A browser gets the Markdown that was cached for {', '.join(leaks)}{_hit(reply)}"
        yield fail(text, fixes.keep_markdown_out(observed.ai_clients[name]))
    elif refused := next((reply for _, reply in observed.browser_after_crawler if not is_page(reply)), None):
        fix = "If a rate limit answered, let this machine's address through it and check again."
        yield fail(f"A browser that follows a crawler gets {describe(refused)}", fix)
    elif observed.browser_after_crawler:
        yield ok("A browser that follows a crawler gets HTML")


def _person_first(observed: Observations) -> CheckResults:
    if stale := _where(observed.crawler_after_browser, _is_unexplained_html):
        reply = next(iter(stale.values()))
        text = f"The HTML that was cached for a browser goes to {', '.join(stale)}, without reaching Stylo{_hit(reply)}"
        yield fail(text, fixes.bypass_cache(reply))
    elif refused := _where(observed.crawler_after_browser, lambda reply: not is_markdown(reply)):
        yield note(f"Not checked, because a later request was refused or not converted: {_outcomes(refused)}")
    elif observed.crawler_after_browser:
        yield ok("A crawler that follows a browser gets Markdown")


def _links(observed: Observations) -> CheckResults:
    if is_page(observed.page) and (site := responses.wrong_asset_site(observed.page)):
        yield note(f"The HTML sends browsers to {site}, not {responses.site_of(observed.page)}", fixes.SITE_URL)
    # Only an address with the doctor's query is surely Stylo's work, and not the page's own.
    replies = filter(is_markdown, [*observed.ai_clients.values(), *filter(None, [observed.announced])])
    if not (found := _MARKED_URL.search(" ".join(map(responses.self_references, replies)))):
        return
    written = found[1]
    public = responses.site_of(observed.page)
    text = f"The Markdown's links begin with {written}, not {public}"
    prefix = _lost_prefix(observed.page, found[2])
    if prefix:
        yield fail(f"The Markdown's links lack the prefix {prefix}", fixes.link_prefix(prefix))
    if written == public and not prefix:
        yield ok(f"The Markdown's links begin with {public}")
    elif written.startswith("http:") and public.startswith("https:"):
        yield fail(text, fixes.LINK_SCHEME)
    elif written != public:
        yield note(text, fixes.LINK_HOST)


def _lost_prefix(page: FetchResult, written_target: str) -> str:
    """The start of the page's path that is missing where Stylo writes its URL."""
    path = httpx.URL(page.url).raw_path.decode().partition("?")[0]
    written = written_target.partition("?")[0]
    return path.removesuffix(written) if path.endswith(written) else ""


def _alternate(observed: Observations) -> CheckResults:
    link = responses.alternate(observed.page)
    if not observed.ai_clients:
        return
    if observed.announced:
        yield _markdown_at(f"The announced {link}", observed.announced, Severity.FAIL)
    elif link:
        yield note(f"The HTML announces {link}, which was not tried")
    elif httpx.URL(observed.page.url).query:
        yield note("Not checked, because Stylo announces no Markdown URL on a page with a query")
    else:
        fix = "Expected with markdown_urls: false, or when people do not go through Stylo."
        yield note("The HTML announces no Markdown URL", fix)


def _md_url(observed: Observations) -> CheckResults:
    if reply := observed.md_url:
        subject = "The page's .md URL"
        if responses.asks_for_markdown(httpx.URL(reply.url)):
            subject += " redirects to ?stylo=markdown, which"
        # The origin may have a page of its own at this URL.
        yield _markdown_at(subject, reply, Severity.NOTE)


def _markdown_at(subject: str, reply: FetchResult, severity_if_stylo_answered: Severity) -> CheckResult:
    if reply.status == 200 and not is_page(reply) and not responses.challenge(reply):
        return ok(f"{subject} gives Markdown")
    text = f"{subject} gives {describe(reply)}"
    if reason := responses.fallback(reply):
        return note(f"{text} ({reason})", fixes.for_fallback(reason))
    if responses.is_stylos_refusal(reply):
        return note(text, f"A block or throttle rule seems to apply; {_LOG}.")
    if marks.echo_of(reply):
        fix = f"The request reached Stylo, so a rule or the origin decided this; {_LOG}."
        return CheckResult(severity_if_stylo_answered, text, fix)
    fix = (
        "Have the proxy in front send .md paths and requests with a stylo query parameter to Stylo, "
        "and include the query string in any cache's key. Or set markdown_urls: false."
    )
    return fail(f"{text}, and not from Stylo", fix)


def _public_paths(observed: Observations) -> CheckResults:
    if _has_no_public_paths(observed):
        yield note(f"No path is public: {PUBLIC_PATH_HINT}")
    elif observed.echo:
        yield ok("This host has public paths")


def _llms_txt(observed: Observations) -> CheckResults:
    if not (reply := observed.llms_txt):
        return
    if reply.status == 503 and "retry-after" in reply.headers:
        yield note("The site is still being crawled", "Check again in a minute.")
    elif not reply.status or reply.status >= 500:
        yield fail(f"/llms.txt gives {describe(reply)}", f"Send /llms.txt to Stylo; {_LOG}.")
    elif (reply.status != 200 or is_page(reply)) and _has_no_public_paths(observed):
        yield note("There is none, since Stylo writes one only when some paths are public")
    elif reply.status != 200 or is_page(reply):
        fix = "Expected with llms_txt: false, inside an app, or if robots.txt or noindex excludes every page."
        yield note(f"There is none: /llms.txt gives {describe(reply)}", fix)
    elif not re.search(rb"^(?:\xef\xbb\xbf)?# ", reply.body, re.M):
        yield note("It has no '# Title' line", "Add one, or remove the file and Stylo writes its own.")
    elif observed.llms_txt_link and observed.llms_txt_link.status != 200:
        text = f"Its first link, {responses.first_link(reply)}, gives {describe(observed.llms_txt_link)}"
        fix = "Have the proxy in front send that path to Stylo. If the file is the origin's own, correct the link."
        yield CheckResult(Severity.FAIL if responses.is_stylos_text(reply) else Severity.NOTE, text, fix)
    else:
        yield ok(f"/llms.txt is served. Number of links: {reply.body.count(b'](')}")


def _has_no_public_paths(observed: Observations) -> bool:
    return observed.echo is not None and EchoFlag.PUBLIC_PATHS not in observed.echo.flags


def _is_unexplained_html(reply: FetchResult) -> bool:
    return is_page(reply) and not responses.fallback(reply)


def _where(replies: dict[str, FetchResult], test: Callable[[FetchResult], bool]) -> dict[str, FetchResult]:
    return {name: reply for name, reply in replies.items() if test(reply)}


def _outcomes(replies: dict[str, FetchResult]) -> str:
    names: dict[str, list[str]] = {}
    for name, reply in replies.items():
        names.setdefault(describe(reply), []).append(name)
    return "; ".join(f"{outcome} for {', '.join(those)}" for outcome, those in names.items())


def _varies(reply: FetchResult, header: str) -> bool:
    return not responses.words(reply, "vary").isdisjoint({header, "*"})


def _hit(reply: FetchResult) -> str:
    return f" ({hit})" if (hit := responses.cache_hit(reply)) else ""


def _token_counts(reply: FetchResult) -> str:
    counts = [reply.headers.get(f"x-{form}-tokens", "") for form in ("markdown", "original")]
    return " ({} tokens, from {})".format(*counts) if all(map(str.isdigit, counts)) else ""


CHECKS: dict[str, Callable[[Observations], CheckResults]] = {
    "people": _people,
    "safety": check_safety,
    "forwarding": check_forwarding,
    "markdown": _markdown,
    "blocking": _blocking,
    "vary": _vary,
    "q-values": _weights,
    "crawler first": _crawler_first,
    "person first": _person_first,
    "links": _links,
    "alternate": _alternate,
    ".md URL": _md_url,
    "public paths": _public_paths,
    "llms.txt": _llms_txt,
}
