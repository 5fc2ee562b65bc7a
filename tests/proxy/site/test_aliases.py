"""A page with several URLs is listed once, under its own."""

import pytest

from tests.proxy.site.sites import CONFIGURED, QUICK, crawls, titled

CANONICAL = '<link rel=canonical href="/database">'


def refresh(content):
    return f'<meta http-equiv="Refresh" content="{content}">'


@pytest.mark.parametrize("order", [("/db", "/sql", "/database"), ("/database", "/db", "/sql")])
def test_the_canonical_url_is_listed_whichever_is_linked_first(serve, site, order):
    site.files = dict.fromkeys(order, titled("Database", head=CANONICAL))
    site.files |= {"/": titled("Home", "/wrong", *order), "/wrong": titled("Another text", head=CANONICAL)}
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    assert crawls(gateway).keys() == {"/", "/wrong", "/database"}
    assert "3 public pages" in gateway.log()


def test_a_page_that_only_refreshes_to_another_is_a_redirect(serve, site):
    kept = {
        "/noscript": f"<noscript>{refresh('0; url=/en/')}</noscript>",
        "/comment": f"<!-- {refresh('0; url=/en/')} -->",
        "/later": refresh("30; url=/en/"),
        "/itself": refresh("0; url=/itself"),
        "/download": refresh("0; url=/setup.exe"),
        "/away": refresh("0; url=http://other.test/"),
    }
    site.files = {path: titled(path, head=head) for path, head in kept.items()} | {
        "/": f"<title>/en/</title><meta name=robots content=noindex>{refresh('0; url=en/')}".encode(),
        "/en/": titled("Home", "/old", *kept),
        "/old": titled("Redirecting", head=refresh("0;URL='/café#top'")),
        "/caf%C3%A9": titled("Café"),
    }
    assert crawls(serve(site.url, *CONFIGURED, env=QUICK)).keys() == {"/en/", "/caf%C3%A9", *kept}
