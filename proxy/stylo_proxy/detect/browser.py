"""Does a request fit the browser and version that it claims?

Each check returns evidence with a reason. No header that is merely missing reaches SUSPECT alone.
"""

import re
import time
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import user_agents

from stylo_proxy.detect.headers import Headers
from stylo_proxy.detect.verdict import Evidence, as_name

NAMING_SHARE = 0.05  # of the process's time


class Engine(StrEnum):
    CHROMIUM = "Chrome"
    GECKO = "Firefox"
    WEBKIT = "Safari"
    OTHER = "a browser"


Version = tuple[int, int]
# Edge and Samsung Internet send what their Chromium sends, and every browser on iOS what its WebKit does.
_ENGINES = (
    (Engine.WEBKIT, re.compile(r"\b(?:iPhone|CPU) OS (\d{1,3})_(\d{1,3})")),
    (Engine.CHROMIUM, re.compile(r"Chrome/(\d{1,4})\.?(\d?)")),
    (Engine.GECKO, re.compile(r"Firefox/(\d{1,4})\.?(\d?)")),
    (Engine.WEBKIT, re.compile(r"Version/(\d{1,3})\.?(\d{0,3})")),
)
_PLATFORMS = {"Android": b"Android", "Windows NT": b"Windows", "Macintosh": b"macOS"}

# The version from which each engine can be relied on to send something.
_FETCH_METADATA = {Engine.CHROMIUM: (80, 0), Engine.GECKO: (90, 0), Engine.WEBKIT: (16, 4)}
_BROTLI = {Engine.CHROMIUM: (56, 0), Engine.GECKO: (44, 0), Engine.WEBKIT: (12, 0)}
_UPGRADE_REQUESTS = {Engine.CHROMIUM: (48, 0), Engine.GECKO: (48, 0)}
_CLIENT_HINTS = {Engine.CHROMIUM: (90, 0)}
_APNG = {Engine.CHROMIUM: (60, 0)}

_CHROMIUM_BRAND = re.compile(rb'"Chromium";\s?v="(\d{1,4})')
_NAVIGATION_ACCEPT = b"text/html,application/xhtml+xml,application/xml"
_SCRAPY_DEFAULTS = (_NAVIGATION_ACCEPT + b";q=0.9,*/*;q=0.8", b"en")
_SCRIPT_CONTEXT = frozenset({b"referer", b"origin", b"x-requested-with"})


class Browser(NamedTuple):
    name: str
    engine: Engine
    version: Version
    platform: bytes | None
    embedded: bool  # in an app, which chooses the User-Agent and what else is sent

    def sends(self, since: dict[Engine, Version]) -> bool:
        return not self.embedded and self.engine in since and self.version >= since[self.engine]


def claimed_browser(user_agent: str) -> Browser:
    engine, version = Engine.OTHER, (0, 0)
    for candidate, pattern in _ENGINES:
        if match := pattern.search(user_agent):
            engine, version = candidate, (int(match[1]), int(match[2] or 0))
            break
    platform = next((hint for word, hint in _PLATFORMS.items() if word in user_agent), None)
    embedded = any(mark in user_agent for mark in ("; wv)", "Version/4.0 ", "Electron/"))
    return Browser(_family(user_agent) or engine.value, engine, version, platform, embedded)


class _Families:
    """user-agents takes 2 ms for each new string, so a flood of them is named by engine and costs a bounded share."""

    def __init__(self) -> None:
        self._paid_until = 0.0

    def __call__(self, user_agent: str) -> str | None:
        start = time.monotonic()
        if self._paid_until > start + 10:
            return None
        family = user_agents.parse(user_agent).browser.family
        self._paid_until = max(self._paid_until, start) + (time.monotonic() - start) / NAMING_SHARE
        return None if family == "Other" else as_name(family)


_family = _Families()


def is_whole_navigation(headers: Headers) -> bool:
    return headers.get(b"sec-fetch-mode") == b"navigate" and b"accept-language" in headers


def _has_fetch_metadata(headers: Headers) -> bool:
    return b"sec-fetch-site" in headers or b"sec-fetch-dest" in headers


def header_evidence(browser: Browser, headers: Headers, https: bool, page: bool) -> tuple[Evidence, ...]:
    """`page` is false for assets, whose requests carry less."""
    evidence = [*_script_habits(browser, headers, page), *_contradicting_hints(browser, headers)]
    if b"sec-websocket-key" in headers:  # browsers leave nearly everything out of a handshake
        return tuple(evidence)
    # One filter in front explains any number of these, so only the weightiest counts. A proxy that owns up in Via
    # may have removed anything.
    filtered = list(_missing_if_filtered(browser, headers, https))
    (filtered if b"via" in headers else evidence).extend(_missing_basics(browser, headers))
    return (*evidence, max(filtered)) if filtered else tuple(evidence)


def _script_habits(browser: Browser, headers: Headers, page: bool) -> Iterator[Evidence]:
    accept, language = headers.get(b"accept", b""), headers.get(b"accept-language")
    if language == b"*":
        yield Evidence(0.5, "Accept-Language is *, as from Node's fetch")
    if browser.sends(_APNG) and accept.startswith(_NAVIGATION_ACCEPT) and b"image/apng" not in accept:
        yield Evidence(0.3, "its Accept header is not Chrome's")
    if _has_fetch_metadata(headers):
        return
    if b"sec-fetch-mode" in headers:
        yield Evidence(0.4, "it sends Sec-Fetch-Mode without the other Sec-Fetch headers")
    # A page's own script also asks for */*, but says where it runs.
    if page and accept == b"*/*" and _SCRIPT_CONTEXT.isdisjoint(headers):
        yield Evidence(0.35, "it asks for a page with Accept: */*")
    if (accept, language) == _SCRAPY_DEFAULTS and b"upgrade-insecure-requests" not in headers:
        old_safari = browser.engine is Engine.WEBKIT and not browser.sends(_FETCH_METADATA)
        yield Evidence(0.2 if old_safari else 0.5, "Accept and Accept-Language are Scrapy's defaults")


def _contradicting_hints(browser: Browser, headers: Headers) -> Iterator[Evidence]:
    brands = headers.get(b"sec-ch-ua")
    if not brands:
        return
    if b"HeadlessChrome" in brands:
        yield Evidence(0.7, "its client hints name HeadlessChrome")
    platform = headers.get(b"sec-ch-ua-platform", b"").strip(b'"')
    # Desktop mode and webviews on Android send any User-Agent over the phone's own hints.
    if browser.embedded or platform == b"Android" or b"WebView" in brands:
        return
    if browser.engine in (Engine.GECKO, Engine.WEBKIT):
        yield Evidence(0.6, f"it claims to be {browser.engine} but sends Chromium's client hints")
    elif browser.engine is Engine.CHROMIUM:
        if (brand := _CHROMIUM_BRAND.search(brands)) and int(brand[1]) != browser.version[0]:
            yield Evidence(0.55, f"it claims Chrome {browser.version[0]} but its client hints say {int(brand[1])}")
        elif platform and browser.platform and platform != browser.platform:
            yield Evidence(0.55, "its client hints name another operating system than its User-Agent")


def _missing_basics(browser: Browser, headers: Headers) -> Iterator[Evidence]:
    if b"accept-language" not in headers:
        yield Evidence(0.45, "it sends no Accept-Language")
    if b"accept" not in headers:
        yield Evidence(0.45, "it sends no Accept")
    elif (
        b"upgrade-insecure-requests" not in headers
        and not _has_fetch_metadata(headers)
        and headers[b"accept"].startswith(_NAVIGATION_ACCEPT)
        and browser.sends(_UPGRADE_REQUESTS)
    ):
        yield Evidence(0.2, "it opens a page without Upgrade-Insecure-Requests")


def _missing_if_filtered(browser: Browser, headers: Headers, https: bool) -> Iterator[Evidence]:
    """Headers that corporate proxies and virus scanners remove. Browsers send most of them over HTTPS only."""
    if b"range" in headers:  # media players send little, and ask for their ranges uncompressed
        return
    encodings = headers.get(b"accept-encoding", b"")
    if b"gzip" not in encodings:
        yield Evidence(0.3, "it accepts no compression")
    if not https:
        return
    if not _has_fetch_metadata(headers) and browser.sends(_FETCH_METADATA):
        yield Evidence(
            0.4, f"{browser.engine} {browser.version[0]} sends Sec-Fetch headers over HTTPS, and it does not"
        )
    if b"sec-ch-ua" not in headers and headers.get(b"sec-fetch-dest") == b"document" and browser.sends(_CLIENT_HINTS):
        yield Evidence(0.3, f"Chrome {browser.version[0]} sends client hints over HTTPS, and it does not")
    if b"br" not in encodings and browser.sends(_BROTLI):
        yield Evidence(0.15, "it does not accept Brotli over HTTPS")
