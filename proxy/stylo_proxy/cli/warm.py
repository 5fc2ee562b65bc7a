"""`stylo warm`."""

import asyncio
from collections import Counter
from contextlib import aclosing
from typing import Annotated

import typer

from stylo_extract.api import Learner
from stylo_proxy.cli.crawling import MAX_LISTED, crawl, make_crawler, report
from stylo_proxy.cli.layouts import layout_store, print_layouts
from stylo_proxy.cli.shared import Config, Delay, Policies, State, StoreUrl, Templates, checked_host, fail, say
from stylo_proxy.conversion.types import Fallback, MarkdownPage
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.rules import load_policy
from stylo_proxy.settings import load_settings
from stylo_proxy.site.crawler import Crawler, CrawlOptions, Visit
from stylo_proxy.site.fetcher import CrawlError, SiteFetcher
from stylo_proxy.site.scope import CrawlScope


def warm(
    url: Annotated[str, typer.Argument(metavar="URL", help="The URL of a start page or sitemap.")],
    max_pages: Annotated[int, typer.Option(min=1, metavar="N", help="Stop after this many pages.")] = 200,
    delay: Delay = 0.1,
    queries: Annotated[bool, typer.Option("--queries", help="Follow links that have a query string.")] = False,
    host: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The site's public host name, if URL points straight at the origin."),
    ] = None,
    policies: Policies = None,
    templates: Templates = None,
    state: State = None,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Crawl a site to learn its layouts in advance.

    Makes one request at a time, and obeys robots.txt.
    """
    settings = load_settings(config, policies=policies, templates=templates, state=state, store=store)
    site = host and f"{url.partition(':')[0].lower()}://{checked_host(host)}"
    scope = CrawlScope.for_command(load_policy(settings.policies), settings, site, url)
    decision = Decision(Action.MARKDOWN, None, "stylo warm")
    matches = Counter[str]()
    tokens = Counter[str]()
    unconverted = []
    failures = []

    def count(visit: Visit) -> bool:
        if visit.failure:
            failures.append(visit.failure)
        if not visit.content:
            return False
        result = visit.content.markdown
        matches[result.reason if isinstance(result, Fallback) else result.match] += 1
        if isinstance(result, MarkdownPage):
            tokens.update(html=result.html_tokens, markdown=result.tokens)
        else:
            unconverted.append(str(fetcher.url_of(visit.path)))
        return True

    async def learn(crawler: Crawler) -> None:
        async with aclosing(crawler):
            await crawl(crawler, count, "Crawling", max_pages)

    try:
        fetcher = SiteFetcher(url, scope, delay, aliases=filter(None, [site]))
        host = checked_host(scope.host)
        options = CrawlOptions(max_pages, any_query=queries, follows_unlisted=True)
        asyncio.run(learn(make_crawler(fetcher, settings, options, lambda _: decision, Learner(settings.layout_store))))
    except CrawlError as error:
        fail("\n".join([*failures[:MAX_LISTED], str(error)]))
    if not matches:
        fail("\n".join([f"{url} gave no HTML page", *failures[:MAX_LISTED]]))
    say(f"{matches.total()} pages: " + ", ".join(f"{count} {match}" for match, count in matches.most_common()))
    saved = tokens["html"] - tokens["markdown"]
    say(f"About {saved:,} tokens saved ({tokens['html']:,} as HTML, {tokens['markdown']:,} as Markdown)\n")
    with layout_store(config, state, store, create=True) as opened:
        print_layouts(opened, host)
    report("Pages without Markdown", unconverted)
    report("Not fetched or not rendered", failures)
