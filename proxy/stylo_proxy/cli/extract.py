"""`stylo extract`: one page as Markdown, with no gateway running."""

import json
import re
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Option

if TYPE_CHECKING:
    from stylo_extract.pipeline import Result

_LARGEST_PAGE = 50_000_000
_FETCH_SECONDS = 30
# Markup with a stray control character is still markup, and so is UTF-16.
_BINARY = re.compile(rb"%PDF-|(?!\xff\xfe|\xfe\xff|(?:\xef\xbb\xbf)?[\s\0]*<).{0,512}?[\0-\x08]", re.S)


def extract(
    source: Annotated[str, Argument(metavar="FILE|URL|-", help="The page. A dash reads standard input.")],
    url: Annotated[str | None, Option(help="The page's address, against which links are resolved.")] = None,
    profile: Annotated[str, Option(help="rag-full, main-content-only or agent-navigation.")] = "rag-full",
    selector: Annotated[str | None, Option(metavar="CSS", help="Take the content from these elements.")] = None,
    images: Annotated[bool, Option(help="Keep images.")] = True,
    links: Annotated[bool, Option(help="Keep links. Without them their text stays.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print Markdown, text, HTML, metadata and timing as JSON.")] = False,
    explain: Annotated[bool, Option("--explain", help="Say what each step removed, and why.")] = False,
    skip: Annotated[list[str] | None, Option(metavar="STEP", help="Turn a step off. May be repeated.")] = None,
) -> None:
    """Convert a file, a URL or standard input to Markdown."""
    from stylo_extract.errors import PageTooLarge
    from stylo_extract.options import Options
    from stylo_extract.page.read import STEPS
    from stylo_extract.pipeline import convert
    from stylo_extract.roles import Profile

    steps = frozenset(_one_of(step, [*STEPS, "paywall", "embedded", "platforms"], "step") for step in skip or ())
    options = Options(
        profile=Profile(_one_of(profile, [member.value for member in Profile], "profile")),
        images=images,
        links=links,
        include_paywalled="paywall" in steps,
        selector=selector and _checked(selector),
        skip=steps - {"paywall"},
        explain=explain,
    )
    if url and not re.match(r"https?://[^/\s]", url, re.I):
        _fail(f"--url {url!r} is not a full address; begin it with https:// and the host")
    html, address, charset = load_page(source)
    started = time.perf_counter()
    try:
        result = convert(html, url or address, charset, options)
    except PageTooLarge as error:
        _fail(f"{source}: {error}")
    milliseconds = 1000 * (time.perf_counter() - started)
    output = _as_json(result, milliseconds, explain) if as_json else result.markdown
    sys.stdout.buffer.write(output.encode("utf-8", "replace"))
    sys.stdout.flush()
    for line in _remarks(result, explain and not as_json):
        print("".join(c if c.isprintable() else " " for c in line), file=sys.stderr)


def load_page(source: str) -> tuple[bytes, str | None, str | None]:
    """A page's bytes, its address if it has one, and the charset that its server named."""
    if source.lower().startswith(("http://", "https://")):
        return _fetch(source)
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            return _checked_page(file.read(_LARGEST_PAGE + 1), source), None, None
    except OSError as error:
        looks_like_host = isinstance(error, FileNotFoundError) and "." in source.partition("/")[0].strip(".")
        _fail(f"{source}: {error.strerror}" + ("; a URL starts with https://" if looks_like_host else ""))


def _fetch(url: str) -> tuple[bytes, str, str | None]:
    import httpx

    headers = {"Accept": "text/html, application/xhtml+xml", "User-Agent": "stylo-extract"}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_FETCH_SECONDS) as response:
            if not response.is_success:
                _fail(f"{url}: the server answered {response.status_code}")
            kind = response.headers.get("content-type", "text/html").partition(";")[0]
            if "html" not in kind.lower():
                _fail(f"{url}: the server sent {kind!r}, not HTML")
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _LARGEST_PAGE:
                    break
            address = response.url.copy_with(userinfo=b"")  # A password would be copied into every link.
            return _checked_page(bytes(body), url), str(address), response.charset_encoding
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        _fail(f"{url}: {error or type(error).__name__}")


def _checked_page(body: bytes, source: str) -> bytes:
    if len(body) > _LARGEST_PAGE:
        _fail(f"{source}: the page is larger than {_LARGEST_PAGE // 1_000_000} MB")
    if _BINARY.match(body):
        _fail(f"{source}: this is not HTML" + ("; unpack it with gunzip first" if body.startswith(b"\x1f\x8b") else ""))
    return body


def _one_of(value: str, known: list[str], what: str) -> str:
    from stylo_extract.names import fold

    found = next((name for name in known if fold(name) == fold(value)), None)
    return found or _fail(f"unknown {what} {value!r}; use one of {', '.join(known)}")


def _checked(selector: str) -> str:
    from stylo_extract.templates.selectors import compile_selector

    try:
        compile_selector(selector)
    except ValueError as error:
        _fail(f"--selector: {error}")
    return selector


def _as_json(result: "Result", milliseconds: float, explain: bool) -> str:
    from stylo_extract.document import count_words

    report = {
        "markdown": result.markdown,
        "text": result.text,
        "html": result.html,
        "metadata": asdict(result.metadata),
        "word_count": count_words(result.text),
        "milliseconds": round(milliseconds, 2),
        "match": result.match,
        "paywalled": result.paywalled,
    }
    removals = {"removals": [removal._asdict() for removal in result.removals]} if explain else {}
    return json.dumps(report | removals, ensure_ascii=False, indent=2) + "\n"


def _remarks(result: "Result", explain: bool) -> list[str]:
    remarks = list(result.warnings)
    if result.paywalled:
        remarks.append("the page declares a paywall, so its gated part is left out; --skip paywall keeps it")
    if result.app_shell:
        remarks.append(f"the page is an empty {result.app_shell} shell and needs rendering in a browser")
    removals = [f"{r.step}: {r.element}: {r.reason}: {r.text}" for r in result.removals] or ["nothing was removed"]
    return [f"stylo: {remark}" for remark in remarks] + (removals if explain else [])


def _fail(message: str) -> NoReturn:
    sys.exit(f"stylo: {message}")
