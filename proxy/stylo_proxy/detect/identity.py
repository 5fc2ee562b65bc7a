"""Identifies a client by what it claims in User-Agent, Accept and Signature-Agent."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from stylo_extract.common import fold, parse_config
from stylo_proxy.detect.browser import ClaimedBrowser, is_browser_navigation, parse_browser
from stylo_proxy.detect.crawlers import CrawlerPattern, find_crawlers
from stylo_proxy.detect.headers import Headers, asks_for_markdown
from stylo_proxy.detect.settings import ClientTable, KnownClient
from stylo_proxy.detect.verdict import AI_TYPES, NAMED, SUSPECT, UNPROVEN, ClientType, Verdict, as_name

MAX_USER_AGENT = 512
GUESSED = 0.7  # the confidence for a client that is in no table

_COMPARISON = re.compile(r"\blike [\w-]+", re.IGNORECASE)  # "FreshRSS ... like Googlebot"
# The model of an Android phone, such as "CUBOT" or "Butterfly", which may look like a bot's name.
_DEVICE = re.compile(r"(?<=Android)[^;()]*;(?: ?[a-z]{2}[-_][a-zA-Z]{2};)?(?:[^;()]|\([^()]*\))*")
_CONTACT = re.compile(r"compatible; ?(?!MSIE|Konqueror|LG )\w|https?://|www\.|\w@[a-z-]+\.[a-z]", re.IGNORECASE)
_BOT_WORD = re.compile(r"(?<!cu)bot(?![a-z])|spider|crawler|scraper", re.IGNORECASE)
_BROWSER_LIKE = re.compile(r"Mozilla ?[/ ]|AppleWebKit|^Chrome/", re.IGNORECASE)
_WEBVIEW = re.compile(r"; wv\)|Version/4\.0 Chrome/|Electron/|\bMobile/\w+(?: (?!Safari/)|$)|Valve Steam")
_TEXT_BROWSER = re.compile(r"(Lynx|w3m|E?Links|Dillo|NetSurf|edbrowse|URL/Emacs|Opera|UCWEB|chawan)\b", re.IGNORECASE)
_MID_WORD = re.compile(r"(?<=[A-Za-z0-9])[A-Za-z0-9]")
_PRODUCT = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_SIGNER = re.compile(r'"(https?://[\w.:\[\]-]{1,100})[/"]', re.ASCII)
# Patterns of the package that also occur in the User-Agents of browsers and of apps that show people pages.
_AMBIGUOUS_PATTERNS = frozenset({"Sogou", "Fluid", "Sonic", "Y!J", "Qwantify", "NextCloud", "Daum\\/", "mail\\.ru"})
_TYPE_HINTS = {
    ClientType.FEED: re.compile(r"rss|feed|podcast", re.IGNORECASE),
    ClientType.MONITOR: re.compile(r"uptime|monitor|health|probe", re.IGNORECASE),
    ClientType.SOCIAL: re.compile(r"preview|unfurl", re.IGNORECASE),
}


class Identity(NamedTuple):
    """What a client says it is, when that is not an ordinary browser."""

    verdict: Verdict
    client: KnownClient | None = None  # its entry in the table, which says how to verify it
    generic: bool = False  # an HTTP library or an unknown name, so other headers may identify the client better


@cache
def built_in_clients() -> tuple[KnownClient, ...]:
    source = files(__package__).joinpath("clients.yaml").read_bytes()
    return parse_config(source, "clients.yaml", ClientTable).clients


class ClientDirectory:
    """Looks a client up in the operator's table, then the built-in one, then the crawler-user-agents package."""

    def __init__(self, custom: Sequence[KnownClient] = ()) -> None:
        # A replacement keeps its place in the table, where order matters.
        table = {fold(client.name): client for client in built_in_clients()}
        added = [client for client in custom if fold(client.name) not in table]
        table |= {fold(client.name): client for client in custom if fold(client.name) in table}
        self.clients = (*added, *table.values())
        self.by_name = {fold(client.name): client for client in self.clients[::-1]}
        self._tokens = [(word.lower(), _word_regex(word), client) for client in self.clients for word in client.tokens]
        self._custom_names = {client.name for client in custom}
        # Reversed, so that the first entry wins.
        self._by_accept = {_compact(value.encode()): client for client in self.clients[::-1] for value in client.accept}
        self._by_signer = {client.key_directory: client for client in self.clients[::-1]}
        self.read_user_agent = lru_cache(maxsize=8192)(self._read_user_agent)

    def identify(self, headers: Headers) -> Identity | ClaimedBrowser:
        claim = self.read_user_agent(headers.get(b"user-agent", b"")[:MAX_USER_AGENT])
        if isinstance(claim, Identity) and not claim.generic:
            return claim
        if b"signature-agent" in headers and (signed := self._from_signature_agent(headers[b"signature-agent"])):
            return signed
        if asks_for_markdown(accept := headers.get(b"accept", b"")):
            is_command_line_tool = isinstance(claim, Identity) and claim.verdict.name in ("curl", "Wget", "HTTPie")
            if not is_command_line_tool and (client := self._by_accept.get(_compact(accept))):
                return _identity_of(client, f"its Accept header is that of {client.name}", UNPROVEN)
            if isinstance(claim, ClaimedBrowser):
                reasons = (f"it claims to be {claim.name} but asks for Markdown, as agents do",)
                return Identity(Verdict(ClientType.AI_AGENT, "unknown agent", UNPROVEN, reasons, declared=True))
        if isinstance(claim, Identity) and claim.verdict.confidence < NAMED and is_browser_navigation(headers):
            reasons = ("its User-Agent is unknown, but its other headers are a browser's",)
            return Identity(Verdict(ClientType.HUMAN, claim.verdict.name, SUSPECT, reasons))
        return claim

    def _from_signature_agent(self, signature_agent: bytes) -> Identity | None:
        origins = _SIGNER.findall(signature_agent[:MAX_USER_AGENT].decode("latin-1").lower())
        for origin in origins:
            if client := self._by_signer.get(origin):
                return _identity_of(client, f"it signs as {origin}", declared=False)
        if not origins:
            return None
        host = origins[0].partition("//")[2]
        client = KnownClient.model_construct(name=host, type=ClientType.AI_AGENT, key_directory=origins[0])
        return _identity_of(client, f"it signs as {origins[0]}, which is not a known client", GUESSED, declared=False)

    def _read_user_agent(self, raw: bytes) -> Identity | ClaimedBrowser:
        user_agent = raw.decode(errors="replace").strip()
        if user_agent == "Amazon CloudFront":
            reasons = ("it could be anyone: have CloudFront forward the User-Agent header",)
            return Identity(Verdict(ClientType.HUMAN, "unknown", SUSPECT, reasons), generic=True)
        without_comparisons = _COMPARISON.sub("", user_agent)
        lower = without_comparisons.lower()
        for token, regex, client in self._tokens:
            if token in lower and regex.search(lower):
                # An AI product may also have an app, whose built-in browser adds the product's name for a person.
                if client.type in AI_TYPES and client.name not in self._custom_names and _is_app_browser(user_agent):
                    continue
                if client.type is ClientType.DISGUISED:
                    return _identity_of(client, f"no genuine request carries the name {client.name}", UNPROVEN)
                return _identity_of(client, f"its User-Agent names {client.name}")

        # A bot gives contact details, or has a word such as "bot" in its name. Without either, a browser-like string is
        # matched strictly, because the package's patterns also match phone models and apps with a built-in browser.
        without_device = _DEVICE.sub("", user_agent)
        has_bot_word = bool(_BOT_WORD.search(without_device))
        declares_bot = has_bot_word or _CONTACT.search(user_agent)
        if not declares_bot and _BROWSER_LIKE.search(user_agent):
            found = None if _WEBVIEW.search(user_agent) else _from_package(without_device, strict=True)
            return found or parse_browser(user_agent)
        if not declares_bot and (text_browser := _TEXT_BROWSER.match(user_agent)):
            reasons = (f"its User-Agent names the browser {text_browser[1]}",)
            return Identity(Verdict(ClientType.HUMAN, text_browser[1], UNPROVEN, reasons))
        return _from_package(without_comparisons) or _unknown(without_comparisons, has_bot_word)


def _is_app_browser(user_agent: str) -> bool:
    """Whether this is a webview or an Electron window that does not give a bot's contact details."""
    return bool(_BROWSER_LIKE.search(user_agent) and _WEBVIEW.search(user_agent) and not _CONTACT.search(user_agent))


def _identity_of(client: KnownClient, reason: str, confidence: float = NAMED, declared: bool = True) -> Identity:
    verdict = Verdict(client.type, client.name, confidence, (reason,), declared=declared, plain_text=client.plain_text)
    return Identity(verdict, client)


def _from_package(user_agent: str, strict: bool = False) -> Identity | None:
    matches = [
        (crawler, match)
        for crawler, match in find_crawlers(user_agent)
        if not (strict and (crawler.pattern in _AMBIGUOUS_PATTERNS or _MID_WORD.match(user_agent, match.start())))
    ]
    if not matches:
        return None
    crawler, match = min(matches, key=lambda found: _rank(*found))
    name = as_name(match[0].strip(" /;()"))
    verdict = Verdict(crawler.type, name, NAMED, (f"its User-Agent names {name}",), declared=True)
    return Identity(verdict, generic=crawler.is_library or name == "HeadlessChrome")


def _rank(crawler: CrawlerPattern, match: re.Match[str]) -> tuple[int, ...]:
    """A product outranks the library or headless browser that it is built on. Then the first and longest name wins."""
    return crawler.is_library, crawler.type is ClientType.TOOL, match.start(), -match.end()


def _unknown(user_agent: str, is_bot: bool) -> Identity:
    products = _PRODUCT.findall(user_agent.partition("compatible")[2] or user_agent)
    name = next((word for word in products if _BOT_WORD.search(word)), products[0] if products else "unknown")
    kind = next((kind for kind, hint in _TYPE_HINTS.items() if hint.search(user_agent)), ClientType.TOOL)
    reason = "its User-Agent is neither a browser's nor a known client's" if user_agent else "it sends no User-Agent"
    # Unless it calls itself a bot, a person may send the same User-Agent, so no cache may vary on that alone.
    return Identity(Verdict(kind, as_name(name), GUESSED, (reason,), declared=is_bot), generic=not is_bot)


def _word_regex(token: str) -> re.Pattern[str]:
    end = "(?![a-z])" if token[-1].isalpha() else ""
    return re.compile(f"(?<![a-z]){re.escape(token.lower())}{end}")


def _compact(accept: bytes) -> bytes:
    return accept.lower().replace(b" ", b"")
