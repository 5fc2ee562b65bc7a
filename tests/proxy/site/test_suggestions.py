"""The pages that a Markdown 404 suggests."""

from contextlib import closing
from urllib.parse import quote

import pytest

from stylo_proxy.site.store import IndexedPage, IndexStore, PageSource, SiteKey
from stylo_proxy.site.suggestions import MAX_CANDIDATES, nearest_pages

NAMES = ["数据库备份", "用户手册", "常见问题", "Установка", "Настройка", "CREATE_TABLE"]


@pytest.mark.parametrize("others", [0, 2 * MAX_CANDIDATES])
@pytest.mark.parametrize("start", ["/wiki/", "/doku.php?id="])
@pytest.mark.parametrize(
    ("asked", "suggested"),
    [("数据备份", ["数据库备份"]), ("установки", ["Установка"]), ("create-table", ["CREATE_TABLE"]), ("天气预报", [])],
)
def test_names_are_compared_by_their_letters_in_any_script_and_case(others, start, asked, suggested):
    with closing(IndexStore(None)) as store:
        site = store.add_site(SiteKey("http://site.test", "origin"), "site.test")
        for name in [*map(str, range(others)), *NAMES]:
            store.put_page(site.id, IndexedPage(start + quote(name), name), "", PageSource())
        assert [page.title for page in nearest_pages(store, site.id, start + quote(asked), bool)] == suggested
