"""`stylo audit`."""

import asyncio
from contextlib import ExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from stylo_extract.api import Learner, Template, TemplateFolder
from stylo_extract.common import write_atomically
from stylo_proxy.cli.crawling import MAX_LISTED, crawl, report
from stylo_proxy.cli.shared import Config, Delay, Policies, Templates, fail, say
from stylo_proxy.http.prefixes import split_prefix
from stylo_proxy.policy.rules import load_policy
from stylo_proxy.settings import Settings, load_settings
from stylo_proxy.site.audit.baseline import baseline_of, read_baseline, write_baseline
from stylo_proxy.site.audit.collector import ComparisonCollector
from stylo_proxy.site.audit.grouping import audit_site, counted
from stylo_proxy.site.audit.html_report import as_html
from stylo_proxy.site.audit.report import AuditReport, as_json, as_text
from stylo_proxy.site.build_folder import folder_pages, serving
from stylo_proxy.site.converter import CrawlThread
from stylo_proxy.site.crawler import Crawler, CrawlOptions
from stylo_proxy.site.fetcher import CrawlError, SiteFetcher
from stylo_proxy.site.page_reader import PageReader
from stylo_proxy.site.scope import CrawlScope


def audit(
    source: Annotated[
        str,
        typer.Argument(
            metavar="URL|FOLDER", help="The URL of a start page or sitemap, or a static site's build folder."
        ),
    ],
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The site's public URL. Its host name selects the template.")
    ] = None,
    templates: Templates = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A file of accepted findings; only new ones fail. It is created if it is missing."
        ),
    ] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Replace the baseline with this run's findings.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as one HTML file.")] = None,
    max_pages: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop after this many pages. Default: index.max_pages (50,000)."),
    ] = None,
    delay: Delay = 0.1,
    policies: Policies = None,
    config: Config = None,
) -> None:
    """Compare each page of a site with its Markdown, and report what is lost. Exits 1 on a loss."""
    if "://" not in source and not _is_folder(source):
        fail(f"{source} is not a folder or a URL; give the site's build folder, or a URL that begins with https://")
    if update_baseline and not baseline:
        fail("--update-baseline needs --baseline FILE")
    if templates and not templates.is_dir():
        fail(f"{templates} is not a folder; give --templates the folder that holds HOST.yaml")
    settings = load_settings(config, public_url=public_url, policies=policies, templates=templates)
    if templates and _is_folder(source) and not settings.public_url:
        settings = settings.model_copy(update={"public_url": _site_of_only_template(templates)})
    accepted = read_baseline(baseline) if baseline else None
    options = CrawlOptions(max_pages or settings.index.max_pages, follows_unlisted=True)
    with TemporaryFile("w+", encoding="utf-8") as file:
        collector = ComparisonCollector(file)
        site, is_cut = _crawl(source, settings, options, delay, collector)
        result = audit_site(collector.pages, frozenset(accepted.boilerplate if accepted else ()))
    if not result.page_count:
        fail("\n".join([f"{source} gave no HTML page to compare", *collector.unchecked[:MAX_LISTED]]))
    if accepted and update_baseline and is_cut:
        fail(f"{baseline} was not changed, because this audit missed some pages; raise --max-pages")
    try:
        if baseline and (update_baseline or not accepted) and not collector.site_failed:
            accepted = baseline_of(result)
            write_baseline(baseline, accepted)
            say(f"stylo: wrote {baseline}, which accepts {counted(len(result.findings), 'finding')}", err=True)
        new = accepted.new_findings(result.findings) if accepted else result.findings
        is_complete = not (is_cut or collector.site_failed)
        outcome = AuditReport(
            site, result.page_count, new, len(result.findings) - len(new), collector.unchecked, is_complete
        )
        if html:
            write_atomically(html, as_html(outcome).encode())
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}")
    say(as_json(outcome) if json else as_text(outcome))
    if not json:
        report("Not compared", collector.unchecked)
    if is_cut:
        say("stylo: the site has more pages; raise --max-pages", err=True)
    if collector.site_failed:
        fail("the site failed to give some pages, so they may have losses; run the audit again")
    raise typer.Exit(1 if outcome.losses else 0)


def _crawl(
    source: str, settings: Settings, options: CrawlOptions, delay: float, collector: ComparisonCollector
) -> tuple[str, bool]:
    """Returns the site's URL, if it has one, and whether a limit cut the crawl short."""
    is_folder = _is_folder(source)
    folder = TemplateFolder(settings.templates) if settings.templates else None
    site = settings.public_url
    url = source
    with ExitStack() as stack:
        if is_folder:
            url = stack.enter_context(serving(Path(source), split_prefix(site or "")[1]))
            options = replace(options, last_paths=folder_pages(Path(source)))
        scope = CrawlScope.for_command(load_policy(settings.policies), settings, site, url)
        try:
            fetcher = SiteFetcher(url, scope, None if is_folder else delay, aliases=filter(None, [site]))
            converter = CrawlThread(Learner(None), compares=True)
            reader = PageReader(scope, settings, converter, scope.decision_for, _template_for(scope.host, folder))
            is_cut = asyncio.run(_run(Crawler(fetcher, reader, options), collector, options.max_pages))
        except CrawlError as error:
            fail("\n".join([str(error), *collector.unchecked[:MAX_LISTED]]))
    if is_folder:  # It is served at an address that means nothing to the operator.
        lines = (line.removeprefix(url.rstrip("/")) for line in collector.unchecked)
        collector.unchecked = [line for line in lines if line != "/: answered 404"]  # it needs no home page
        return site or "", is_cut
    return site or f"{fetcher.start.scheme}://{fetcher.start.netloc.decode()}", is_cut


async def _run(crawler: Crawler, collector: ComparisonCollector, max_pages: int) -> bool:
    async with aclosing(crawler):
        return await crawl(crawler, collector.add, "Auditing", max_pages)


def _is_folder(source: str) -> bool:
    return "://" not in source and Path(source).is_dir()


def _site_of_only_template(templates: Path) -> str | None:
    """A build folder has no host, so it is taken to be the site of the one template."""
    hosts = list(TemplateFolder(templates).entries())
    if len(hosts) > 1:
        fail("there are templates for several hosts; say which site this is with --public-url https://example.com")
    return f"https://{hosts[0].replace('*', 'www')}" if hosts else None


def _template_for(host: str, folder: TemplateFolder | None) -> Template | None:
    template = folder.for_host(host) if folder else None
    if folder and folder.entries() and not template:
        say(f"stylo: no template in {folder.path} is for this site; name its host with --public-url", err=True)
    return template
