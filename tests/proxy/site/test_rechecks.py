"""A visitor's response makes the crawler ask for a page again, and the crawler's response decides."""

import sqlite3
from contextlib import closing

import pytest

from stylo_proxy.site.rechecks import MAX_WITHDRAWN, Doubt, RecheckQueue
from stylo_proxy.site.store import IndexedPage, IndexStore, PageSource, SiteKey
from tests.proxy.site.sites import CONFIGURED, QUICK, crawls, stored, texts, titled
from tests.support.net import AGENT, PATIENCE, PERSON, eventually
from tests.support.origin import HTML

KEY = SiteKey("http://site.test", "origin")
PAID = """<script type="application/ld+json">{"@type": "Article", "isAccessibleForFree": false,
    "hasPart": {"isAccessibleForFree": false, "cssSelector": ".paid"}}</script>"""
BLEND = "<div class=paid><p>The secret of the blend is a tenth of crab apples.</p></div>"


def refuse_visitors(site):
    """The site goes on answering the crawler."""
    answer = site.fallback
    site.fallback = lambda call: answer(call) if call.headers["User-Agent"] == "stylo-warm" else call.reply(b"", 403)


def test_a_page_that_only_the_visitor_is_refused_returns_to_its_place_and_then_stays(serve, site):
    site.files = {"/": titled("Home", "/b", "/a"), "/a": titled("Apples"), "/b": titled("Barrels")}
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    before = [page._replace(id=0) for page in crawls(gateway).values()]
    refuse_visitors(site)
    site.held = "/b"
    assert gateway.get("/b", PERSON).status == 403
    assert site.reached.wait(PATIENCE) and "/b" not in stored(gateway)
    site.release.set()
    eventually(lambda: [page._replace(id=0) for page in stored(gateway).values()] == before)
    for _ in range(20):
        gateway.get("/b", PERSON)
    gateway.get("/llms.txt", AGENT)  # which waits until the refusals are recorded
    assert stored(gateway, lambda _, site: site.removals) == 1
    assert site.sent.count("/a") == 1


def test_a_page_that_is_restricted_in_any_way_leaves_without_a_new_crawl(serve, site):
    changes = {
        "/cookie": ((b"", 403), "", PERSON | {"Cookie": "user=7"}),
        "/header": ((b"", 404), "", AGENT | {"X-Client": "7"}),
        "/query": ((b"", 410), "?page=2", PERSON),
        "/wiki?id=a": ((b"", 401), "&utm_source=feed", PERSON),
        "/redirect": ((b"", 302, {"Location": "/subscribe"}), "", PERSON),
        "/permanent": ((b"", 301, {"Location": "/"}), "", PERSON),
        "/meta": (titled("Meta", head="<meta name=robots content=noindex>"), "", AGENT),
        "/tagged": ((titled("Tagged"), 200, HTML | {"X-Robots-Tag": "noindex"}), "", PERSON),
        "/paid": (titled("Paid", body=BLEND, head=PAID), "", AGENT),
        "/live": (titled("Live"), "?page=2", PERSON),
    }
    site.files = {path: titled(path, body=BLEND) for path in changes} | {"/": titled("Home", *changes)}
    gateway = serve(site.url, *CONFIGURED, env=QUICK)
    assert "crab apples" in (crawls(gateway) and texts(gateway))["/paid"]
    for path, (file, query, client) in changes.items():
        site.files[path] = file
        gateway.get(path + query, client)
    eventually(lambda: stored(gateway).keys() == {"/", "/paid", "/live"} and "crab" not in texts(gateway)["/paid"])
    assert site.sent.count("/") == 1


@pytest.fixture
def store():
    with closing(IndexStore(None)) as opened:
        yield opened


def test_visitors_can_withdraw_few_pages_at_once_and_queue_only_indexed_ones(store):
    site = store.add_site(KEY, "site.test")
    paths = [f"/{number}" for number in range(MAX_WITHDRAWN + 5)]
    for path in paths:
        store.put_page(site.id, IndexedPage(path, "Page"), "Text", PageSource())
    for path in [*reversed(paths), *paths, "/unknown"]:
        store.doubt_page(site.id, path, Doubt.GONE)
    assert list(store.paths(site.id)) == paths[:5]
    queue = RecheckQueue(store.db, site.id)
    done = []
    while recheck := queue.next_due():
        queue.finish(recheck, is_restored=False)
        done.append(recheck.path)
    assert sorted(done) == sorted(paths) and sorted(done[-5:]) == paths[:5]
    store.doubt_page(site.id, paths[0], Doubt.RESTRICTED)
    assert queue.next_due() is None  # it was checked a moment ago


@pytest.mark.parametrize(
    ("markdown", "is_queued"), [("---\npaywalled: true\n---\n\nA", False), ("", False), ("A", True)]
)
def test_a_page_that_is_known_to_be_paywalled_is_not_rechecked(store, markdown, is_queued):
    site = store.add_site(KEY, "site.test")
    store.put_page(site.id, IndexedPage("/a", "A"), markdown, PageSource())
    store.doubt_page(site.id, "/a", Doubt.PAYWALLED)
    assert bool(RecheckQueue(store.db, site.id).next_due()) == is_queued


def test_an_index_of_format_1_opens_whole_and_takes_rechecks(tmp_path):
    with closing(IndexStore(tmp_path / "index")) as store:
        site = store.add_site(KEY, "site.test")
        store.put_page(site.id, IndexedPage("/a", "A"), "Apples", PageSource(etag="1"))
    with closing(sqlite3.connect(tmp_path / "index")) as db:
        db.executescript(
            """DROP TABLE rechecks; ALTER TABLE sites DROP removals; ALTER TABLE sources DROP conversion_key;
            ALTER TABLE sources DROP facts; DROP TABLE comparisons; PRAGMA user_version = 1"""
        )
    with closing(IndexStore(tmp_path / "index")) as store:
        assert (store.markdown(site.id, "/a"), store.source(site.id, "/a")) == ("Apples", PageSource(etag="1"))
        store.doubt_page(site.id, "/a", Doubt.GONE)
        assert store.site(KEY).removals == 1 and RecheckQueue(store.db, site.id).next_due().path == "/a"
