import pytest

from stylo_extract.dom.urls import absolute_url

BASE = "https://site.test/docs/guide/page?v=1"


@pytest.mark.parametrize(
    ("href", "url"),
    [
        (r"..\notes\a.html", "https://site.test/docs/notes/a.html"),
        (r"/\other.test\a", "https://other.test/a"),
        ("web/https://other.test/x", "https://site.test/docs/guide/web/https://other.test/x"),
        ("/a//b/%2e%2e/c", "https://site.test/a//c"),
        ("HTTPS://Other.test:443/a/../b", "https://other.test/b"),
        ("https:next", "https://site.test/docs/guide/next"),
        (" /a\n/b c ", "https://site.test/a/b%20c"),
        ("#top", f"{BASE}#top"),
        ("?v=2", "https://site.test/docs/guide/page?v=2"),
        ("/größe?q=日本#ü", "https://site.test/größe?q=日本#ü"),
        ("/a\u202eb", "https://site.test/a%E2%80%AEb"),
        ("https://two words.test/", None),
        ("https://[::1/", None),
    ],
)
def test_a_url_is_resolved_as_in_a_browser(href, url):
    assert absolute_url(href, BASE) == url


@pytest.mark.parametrize("base", [BASE, None, "https://not a host/"])
@pytest.mark.parametrize(
    "url",
    [
        "https://other.test",
        "https://bücher.test/größe",
        "https://xn--bcher-kva.test/gr%C3%B6%C3%9Fe/é",
        "https://other.test/a%2Fb?c=d+e&f=%26#:~:text=g",
        "mailto:Jörg@site.test?subject=Two%20words",
        "tel:+44-20-7946-0000",
    ],
)
def test_an_absolute_url_stays_as_it_was_written(url, base):
    assert absolute_url(url, base) == url


def test_without_an_absolute_base_a_url_stays_relative():
    assert absolute_url("../a?b#c", None) == "../a?b#c"
    assert absolute_url("a", "/docs/") == "/docs/a"
    assert absolute_url("", None) is None


@pytest.mark.parametrize("base", [BASE, None, "/docs/"])
@pytest.mark.parametrize(
    "href",
    ["javascript:x", " \x01JavaScript:x", "java\tscr\nipt:x", "javascript://site.test/%0Ax", "data:,x", "file:///a"],
)
def test_a_url_that_runs_or_embeds_is_rejected(href, base):
    assert absolute_url(href, base) is None


@pytest.mark.parametrize(("href", "base"), [("x", "javascript://a/"), ("./javascript:x", "a"), ("\ufeffdata:,x", None)])
def test_a_rejected_scheme_cannot_come_about_indirectly(href, base):
    assert absolute_url(href, base) is None
