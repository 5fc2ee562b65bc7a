"""`stylo doctor`: runs the checks on one page, and prints the report."""

import shutil
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from stylo_proxy.cli.shared import fail, sanitize, say

_COLOURS = {"ok": "green", "note": "yellow", "STOP": "magenta", "FAIL": "red"}
_INDENT = " " * 21  # the columns of the severity and the check's name
_EXIT_UNCHECKED = 3
_MIN_TEXT_COLUMNS = 30
_MAX_COLUMNS = 120
_MAX_CHARACTERS = 1000  # of one message, which may quote the site


def doctor(
    url: Annotated[str, typer.Argument(metavar="URL", help="The public URL of a typical page on your site.")],
    risk_cache: Annotated[
        bool,
        typer.Option(
            "--risk-cache", help="Run the crawler checks even if a cache might then serve Markdown to people."
        ),
    ] = False,
    ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Trust the CA certificates in this PEM file instead of the public ones."),
    ] = None,
) -> None:
    """Check a live deployment from outside, as a browser and as several crawlers.

    Exits with 0 if no check failed, 1 if one did, and 3 if the site could not be checked.
    """
    import ssl

    import httpx

    from stylo_proxy.doctor.checks import run_checks
    from stylo_proxy.doctor.probe import probe_site
    from stylo_proxy.doctor.responses import asks_for_markdown
    from stylo_proxy.doctor.results import Severity
    from stylo_proxy.doctor.site_client import DoctorTimeout

    try:
        address = httpx.URL(url.strip())
    except (httpx.InvalidURL, UnicodeError) as error:
        fail(f"this is not a URL: {error}")
    if address.scheme not in ("http", "https") or not address.raw_host:
        fail(f"{url} is not a URL; begin it with https://")
    if asks_for_markdown(address):
        fail("this URL returns Markdown; remove its stylo query parameter")
    try:
        trust = ssl.create_default_context(cafile=ca) if ca else None
    except OSError as error:
        problem = "the file contains no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        fail(f"--ca {ca}: {problem}; give the authority's certificate as a PEM file")
    say(f"Checking {address.copy_with(userinfo=b'')}")
    try:
        observed = probe_site(address, risk_cache, trust)
    except DoctorTimeout as error:
        say(f"stylo: {error}", err=True)
        raise typer.Exit(_EXIT_UNCHECKED) from None
    if httpx.URL(observed.page.url).raw_path != address.raw_path or not observed.page.url.startswith(
        f"{address.scheme}:"
    ):
        say(f"It redirects to {observed.page.url}")
    say("")
    results = run_checks(observed)
    for name, (severity, text, fix) in results:
        label = typer.style(severity.ljust(4), fg=_COLOURS[severity], bold=True)
        typer.echo(f"{label}  {name:<15}{_wrapped(text)}")
        if fix:
            typer.echo(_INDENT + _wrapped(fix if severity is Severity.NOTE else f"Fix: {fix}"))
    counts = Counter(result.severity for _, result in results)
    if counts[Severity.STOP] and not counts[Severity.FAIL]:
        say("\nThe site could not be checked.")
        raise typer.Exit(_EXIT_UNCHECKED)
    say(f"\n{counts[Severity.OK]} passed, {counts[Severity.FAIL]} failed, {counts[Severity.NOTE]} to note.")
    raise typer.Exit(1 if counts[Severity.FAIL] else 0)


def _wrapped(text: str) -> str:
    columns = min(_MAX_COLUMNS, shutil.get_terminal_size((_MAX_COLUMNS, 0)).columns)
    width = max(_MIN_TEXT_COLUMNS, columns - len(_INDENT))
    lines = textwrap.wrap(sanitize(text)[:_MAX_CHARACTERS], width, break_long_words=False, break_on_hyphens=False)
    return f"\n{_INDENT}".join(lines)
