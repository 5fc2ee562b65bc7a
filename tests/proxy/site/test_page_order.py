"""Where the index puts each page in the site's navigation."""

from contextlib import closing

from stylo_proxy.site.navigation import SiteTree
from stylo_proxy.site.page_links import PageLinks
from stylo_proxy.site.store import IndexedPage, IndexStore, PageSource


def parents(pages):
    """`pages` gives each path's listed links and its other links."""
    with closing(IndexStore(None)) as store:
        for path, (listed, others) in pages.items():
            links = PageLinks([*listed, *others], [(link, "", "", "") for link in listed])
            store.put_page(0, IndexedPage(path, path), "", PageSource(links=links.packed()))
        SiteTree(store, 0).update(["/"])
        return [(page.path, page.parent) for page in store.pages(0)]


def test_a_list_of_cross_references_does_not_adopt_another_chapters_pages():
    pages = {
        "/": (["/preface", "/admin"], []),
        "/preface": (["/logging"], ["/"]),
        "/admin": (["/no-way-back", "/logging"], ["/"]),
        "/logging": ([], ["/admin"]),
        "/no-way-back": ([], []),
    }
    assert parents(pages)[1:] == [
        ("/preface", "/"),
        ("/admin", "/"),
        ("/no-way-back", "/admin"),
        ("/logging", "/admin"),
    ]


def test_pages_outside_the_navigation_are_in_the_order_of_their_numbers():
    paths = ["/", "/caf%C3%A9-9", "/caf%C3%A9-11", "/loaf-1", "/loaf-2", "/loaf-10"]
    assert [path for path, _ in parents(dict.fromkeys(sorted(paths), ([], [])))] == paths
