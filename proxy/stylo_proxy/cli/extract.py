"""`stylo extract`: one page as Markdown, with no gateway running."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stylo_extract.api import SKIPPABLE_STEPS, Result, check_selector, convert
from stylo_extract.common import Options, PageTooLarge, Profile, fold
from stylo_proxy.cli.pages import check_address, is_url, load_page_and_headers
from stylo_proxy.cli.shared import PageUrl, fail, say

if TYPE_CHECKING:
    from stylo_proxy.http.headers import Headers
    from stylo_proxy.render.job import Rendered


def extract(
    source: Annotated[str, Argument(metavar="FILE|URL|-", help="The HTML page. Use - for standard input.")],
    url: PageUrl = None,
    profile: Annotated[
        str, Option(metavar="NAME", help="What to keep: rag-full, main-content-only or agent-navigation.")
    ] = "rag-full",
    selector: Annotated[str | None, Option(metavar="CSS", help="Take the content from these elements.")] = None,
    images: Annotated[bool, Option(help="Keep images.")] = True,
    links: Annotated[bool, Option(help="Keep links. With --no-links, only their text is kept.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print Markdown, text, HTML, metadata and timing as JSON.")] = False,
    explain: Annotated[bool, Option("--explain", help="List what was removed and why, on standard error.")] = False,
    skip: Annotated[
        list[str] | None,
        Option(metavar="STEP", help=f"Turn off a step. Repeatable. Steps: {', '.join(SKIPPABLE_STEPS)}."),
    ] = None,
    render: Annotated[bool, Option("--render", help="Run the page's scripts in headless Chromium first.")] = False,
    allow: Annotated[
        list[str] | None, Option(metavar="HOST", help="With --render, let the page load from this host. Repeatable.")
    ] = None,
) -> None:
    """Convert a file, a URL or standard input to Markdown."""
    steps = frozenset(_one_of(step, [*SKIPPABLE_STEPS], "step") for step in skip or ())
    options = Options(
        profile=Profile(_one_of(profile, [member.value for member in Profile], "profile")),
        images=images,
        links=links,
        include_paywalled="paywall" in steps,
        selector=selector and _checked(selector),
        skip=steps - {"paywall"},
        explain=explain,
    )
    check_address(url)
    if allow and not render:
        fail("--allow does nothing without --render")
    html, address, charset, headers = load_page_and_headers(source)
    if render:
        rendered = _rendered(html, source, address or url, charset, headers, allow or [])
        html = rendered.html
        charset = "utf-8"
        # The page's router may have changed the URL that it was rendered at.
        if address:
            address = rendered.url
        elif url:
            url = rendered.url
    started = time.perf_counter()
    try:
        result = convert(html, url or address, charset, options)
    except PageTooLarge as error:
        fail(f"{source}: {error}")
    milliseconds = 1000 * (time.perf_counter() - started)
    output = _as_json(result, milliseconds, explain) if as_json else result.markdown
    sys.stdout.buffer.write(output.encode("utf-8", "replace"))
    sys.stdout.flush()
    for line in _remarks(result, explain and not as_json, render):
        say(line, err=True)


def _rendered(
    html: bytes, source: str, url: str | None, charset: str | None, headers: "Headers", allow: list[str]
) -> "Rendered":
    import asyncio
    from urllib.parse import quote

    from stylo_proxy.render.job import NOWHERE, RenderError, RenderJob
    from stylo_proxy.render.renderer import Renderer
    from stylo_proxy.settings import allowed_site, load_settings

    settings = load_settings()
    try:
        allowed = (*settings.render.allow, *map(allowed_site, allow))
    except ValueError as error:
        fail(f"--allow: {error}")
    file = None if is_url(source) or source == "-" else Path(source).resolve()
    name = quote(file.name, errors="replace") if file and file.stem != "index" else ""  # routers know / by that name
    url = url or f"https://{NOWHERE}/{name}"
    job = RenderJob(
        html, url, charset, settings.limits.page_bytes, folder=file and file.parent, response_headers=headers
    )

    async def render() -> "Rendered":
        renderer = Renderer(settings.render.model_copy(update={"allow": allowed}))
        try:
            return await renderer.render(job)
        finally:
            await renderer.close()

    try:
        rendered = asyncio.run(render())
    except RenderError as error:
        fail(f"{source} could not be rendered: {error}")
    for remark in rendered.remarks:
        say(f"stylo: {remark}", err=True)
    return rendered


def _one_of(value: str, known: list[str], what: str) -> str:
    found = next((name for name in known if fold(name) == fold(value)), None)
    return found or fail(f"unknown {what} {value!r}; use one of {', '.join(known)}")


def _checked(selector: str) -> str:
    try:
        check_selector(selector)
    except ValueError as error:
        fail(f"--selector: {error}")
    return selector


def _as_json(result: Result, milliseconds: float, explain: bool) -> str:
    report = {
        "markdown": result.markdown,
        "text": result.text,
        "html": result.html,
        "metadata": asdict(result.metadata),
        "word_count": result.word_count,
        "milliseconds": round(milliseconds, 2),
        "match": result.match,
        "paywalled": result.paywalled,
        "paywall_unmarked": result.paywall_unmarked,
    }
    removals = {"removals": [removal._asdict() for removal in result.removals]} if explain else {}
    return json.dumps(report | removals, ensure_ascii=False, indent=2) + "\n"


def _remarks(result: Result, explain: bool, rendered: bool) -> list[str]:
    remarks = list(result.warnings)
    if result.paywalled:
        remarks.append("part of the page is behind a paywall or login, and is left out; --skip paywall keeps it")
    if result.app_shell:
        advice = "even once rendered" if rendered else "and needs rendering in a browser; add --render"
        remarks.append(f"the page is an empty {result.app_shell} shell {advice}")
    elif not (result.text.strip() or result.paywalled or "<img " in result.html):
        remarks.append("no content was found; --explain says what was removed, and why")
    removals = [f"{r.step}: {r.element}: {r.reason}: {r.text}" for r in result.removals] or ["nothing was removed"]
    return [f"stylo: {remark}" for remark in remarks] + (removals if explain else [])
