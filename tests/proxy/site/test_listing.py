"""The text of llms.txt and sitemap.md."""

import pytest
from llms_txt import parse_llms_file

from stylo_proxy.site.listing import MAX_CHARACTERS, ListedPage, SiteListing
from stylo_proxy.site.store import IndexedPage
from tests.support.markdown import links_in, parsed

SITE = "http://site.test"


def listing(pages, **state):
    pages = [IndexedPage(each, each) if isinstance(each, str) else each for each in pages]
    return SiteListing(SITE, [ListedPage(page, SITE + page.path) for page in pages], **state)


def sections(pages):
    """The paths under each heading, as the llms-txt package reads them."""
    found = parse_llms_file(listing(pages).lists["/llms.txt"]).sections
    return {heading: [link.url.removeprefix(SITE) for link in links] for heading, links in found.items()}


def reachable(lists, path="/llms.txt"):
    """The pages that a reader finds by following the lists, in order."""
    for section in parse_llms_file(lists[path]).sections.values():
        for target in (link.url.removeprefix(SITE) for link in section):
            yield from reachable(lists, target) if target in lists else [target]


@pytest.mark.parametrize("home", ["/", "/index.html", "/en/", "/en/index.html"])
def test_the_home_page_names_the_site_wherever_it_is(home):
    file = parse_llms_file(listing(["/en/about", IndexedPage(home, "Orchard", "Cider")]).lists["/llms.txt"])
    assert (file.title, file.summary) == ("Orchard", "Cider")


def test_a_site_with_no_description_has_a_summary_too():
    file = parse_llms_file(listing(["/", "/b"]).lists["/llms.txt"])
    assert (file.title, file.summary) == ("site.test", "The pages of site.test, as Markdown.")


def test_brackets_survive_both_parsers():
    text = listing([IndexedPage("/a_(b)", r"operator[] \] (x)", "## *no* [y](z)")]).lists["/llms.txt"]
    assert parsed(text).find(".//li").text_content() == r"operator[] \] (x): ## *no* [y](z)"
    assert parse_llms_file(text).sections["Pages"][0].url == f"{SITE}/a_%28b%29"


def test_without_navigation_top_folders_are_the_sections():
    assert sections(["/en/how-to/a", "/en/about", "/en/how-to/b"]) == {
        "How to": ["/en/how-to/a", "/en/how-to/b"],
        "Pages": ["/en/about"],
    }


def test_the_order_of_the_navigation_outranks_folders():
    labels = {"/": "", "/z/1": "Start", "/a/1": "Start", "/m/1": "", "/about": "", "/m/2": "", "/b/1": "", "/b/2": ""}
    pages = [IndexedPage(path, path, place=str(n), section=label) for n, (path, label) in enumerate(labels.items())]
    assert list(sections([*pages, "/orphan"]).items()) == [
        ("Pages", ["/"]),
        ("Start", ["/z/1", "/a/1"]),
        ("/m/1 … /m/2", ["/m/1", "/about", "/m/2"]),
        ("B", ["/b/1", "/b/2"]),
        ("More pages", ["/orphan"]),
    ]


@pytest.mark.parametrize(
    ("folders", "others"),
    [
        (["/v1", "/v10", "/v2"], ["v1", "v2"]),
        (["/docs/1.x", "/docs", "/docs/next"], ["1.x", "next"]),
        (["/en/latest", "/en/4.2", "/en/stable"], ["latest", "4.2"]),
        (["/3.12", "/3", "/2.7"], ["3.12", "2.7"]),
        (["/docs/14", "/docs/15"], ["14"]),
        (["/docs/2.0"], []),
    ],
)
def test_other_versions_come_last(folders, others):
    found = sections([f"{folder}/{name}" for folder in folders for name in "abcde"])
    assert [heading for heading in found if "version" in heading] == [f"Other version: {name}" for name in others]
    assert [len(paths) for paths in found.values()] == [5] * len(folders) and "version" not in next(iter(found))


def test_years_items_and_release_notes_are_not_versions():
    paths = [
        "/2023/a",
        "/2024/b",
        "/item/1/",
        "/item/1/reviews",
        "/item/2/",
        "/item/2/reviews",
        "/news/1.0/",
        "/news/1.1/",
    ]
    assert not [heading for heading in sections(paths) if "version" in heading]


def test_other_languages_than_the_home_pages_come_last():
    languages = {"/de/a": "de", "/de/b": "de-AT", "/de/c": "DE", "/": "en", "/a": "en-US", "/b": ""}
    found = sections([IndexedPage(path, path, language=language) for path, language in languages.items()])
    assert list(found.items()) == [("Pages", ["/", "/a", "/b"]), ("Other language: de", ["/de/a", "/de/b", "/de/c"])]


@pytest.mark.parametrize(("count", "description"), [(1200, ""), (700, "long " * 6000)], ids=["two levels", "three"])
def test_a_large_site_is_split_into_linked_lists_that_hold_every_page_in_order(count, description):
    pages = [IndexedPage(f"/part{n // 100}/{n}", "é" * 100, description.strip()) for n in range(count)]
    pages.append(IndexedPage("/fr/a", "Bonjour", language="fr"))
    lists = listing([page._replace(language=page.language or "en") for page in pages], is_cut=True).lists
    assert max(map(len, lists.values())) <= MAX_CHARACTERS
    assert list(reachable(lists)) == [page.path for page in pages]
    assert all("was cut" in text for text in lists.values())
    assert [text.count("\n- ") for text in lists.values() if "/fr/a" in text] == [1]


def test_each_list_says_what_it_lacks():
    assert "unfinished" in listing(["/"], is_unfinished=True).sitemap
    assert not {"unfinished", "cut"} & set(listing(["/"]).lists["/llms.txt"].replace(",", " ").split())


def test_the_sitemap_nests_pages_under_the_parents_that_it_shows():
    parents = {"/": "", "/a": "/", "/b": "/a", "/c": "/", "/d": "/hidden"}
    text = listing([IndexedPage(path, path, place="0", parent=parent) for path, parent in parents.items()]).sitemap
    assert links_in(text) == [SITE + path for path in parents]
    assert [len(link.xpath("ancestor::ul")) for link in parsed(text).iter("a")] == [1, 2, 3, 2, 1]
