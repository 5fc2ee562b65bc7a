"""`stylo export`."""

import asyncio
import signal
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from stylo_extract.api import Learner
from stylo_proxy.cli.crawling import MAX_LISTED, crawl, make_crawler, report
from stylo_proxy.cli.shared import Config, Delay, Policies, Templates, fail, say
from stylo_proxy.http.prefixes import split_prefix
from stylo_proxy.policy.rules import load_policy
from stylo_proxy.settings import Settings, load_settings
from stylo_proxy.site.build_folder import folder_pages, serving
from stylo_proxy.site.crawler import Crawler, CrawlOptions
from stylo_proxy.site.exporter import Exporter
from stylo_proxy.site.fetcher import CrawlError, SiteFetcher
from stylo_proxy.site.manifest import ManifestError
from stylo_proxy.site.scope import CrawlScope


def export(
    source: Annotated[
        str, typer.Argument(metavar="URL", help="The URL of a start page or sitemap, or a static site's build folder.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder. It is created if needed.")],
    max_pages: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop after this many pages. Default: index.max_pages (50,000)."),
    ] = None,
    delay: Delay = 0.1,
    public_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The site's public URL, used in links. Required for a build folder."),
    ] = None,
    public_path: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Export only these paths. Repeatable.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace files that Stylo did not write, or that you have edited.")
    ] = False,
    policies: Policies = None,
    templates: Templates = None,
    config: Config = None,
) -> None:
    """Save a site's public pages as .md files, with llms.txt, llms-full.txt and sitemap.md.

    Run it again to update DIR. It replaces its own files, and deletes those whose pages are gone.
    """
    settings = load_settings(
        config, public_url=public_url, public_paths=public_path or None, policies=policies, templates=templates
    )
    options = CrawlOptions(max_pages or settings.index.max_pages)
    if "://" in source or not Path(source).is_dir():
        _run(source, source, folder, settings, options, delay, overwrite)
    elif not settings.public_url:
        fail(f"{source} is a folder, so links need the site's URL; add --public-url https://example.com")
    else:
        with serving(Path(source), split_prefix(settings.public_url)[1]) as url:
            options = replace(options, last_paths=folder_pages(Path(source)))
            _run(source, url, folder, settings, options, None, overwrite)


def _run(
    source: str, url: str, folder: Path, settings: Settings, options: CrawlOptions, delay: float | None, overwrite: bool
) -> None:
    scope = CrawlScope.for_command(load_policy(settings.policies), settings, settings.public_url, url)
    try:
        fetcher = SiteFetcher(url, scope, delay, aliases=filter(None, [settings.public_url]))
        crawler = make_crawler(fetcher, settings, options, scope.decision_for, Learner(None))
        exporter = Exporter(folder, crawler, overwrite)
    except (CrawlError, ManifestError) as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename or folder}: {error.strerror}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled job saves its manifest too
    try:
        with exporter:
            problem = asyncio.run(_export(crawler, exporter, options.max_pages))
    except KeyboardInterrupt:
        _report_files(exporter)
        say(
            f"stylo: interrupted after {_pages_written(exporter)}. Deleted pages may remain in {folder}, "
            "and its lists may be out of date; run the export again.",
            err=True,
        )
        raise typer.Exit(130) from None
    except OSError as error:
        _report_files(exporter)
        fail(f"{error.filename or folder}: {error.strerror}")
    if problem or not exporter.found_pages:
        _report_files(exporter)
        why = [*exporter.skipped, *exporter.failures][:MAX_LISTED]
        fail("\n".join([problem or f"{source} has no public page that the rules would serve as Markdown", *why]))
    if source != url:  # A build folder is served at an address that means nothing to the operator.
        exporter.failures = [failure.removeprefix(url.rstrip("/")) for failure in exporter.failures]
    _report_export(folder, exporter, crawler)


async def _export(crawler: Crawler, exporter: Exporter, max_pages: int) -> str:
    """Returns what stopped the crawl, if anything."""
    problem = ""
    is_cut = False
    async with aclosing(crawler):
        try:
            is_cut = await crawl(crawler, exporter.add, "Exporting", max_pages)
        except CrawlError as error:  # an empty sitemap or a new robots.txt may mean that every page was withdrawn
            problem = str(error)
        await exporter.finish(is_cut, bool(crawler.fetcher.robots) and not is_cut, max_pages)
    return problem


def _report_export(folder: Path, exporter: Exporter, crawler: Crawler) -> None:
    lists = ", ".join(name for name in ("llms.txt", "llms-full.txt", "sitemap.md") if name in exporter.written)
    say(f"{_pages_written(exporter)} exported to {folder}" + (f", with {lists}" if lists else ""))
    if crawler.waiting:
        say(f"{crawler.waiting} more URLs were not visited; raise --max-pages")
    _report_files(exporter)
    report("Not written", exporter.skipped)
    report("Not fetched or not rendered", exporter.failures)


def _pages_written(exporter: Exporter) -> str:
    pages = exporter.pages_written
    return f"{pages} page{'s' * (pages != 1)}"


def _report_files(exporter: Exporter) -> None:
    report("Removed", exporter.removed)
    report("Kept from an earlier export, and possibly out of date", exporter.not_refreshed)
    report("Kept as they were; --overwrite replaces them", exporter.kept)
    report("Not removed; delete them yourself if they should not be published", exporter.left_over, limit=None)
