"""Before a save, the reader says what the change does to the site's other indexed pages."""

import re
import threading
import time
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.support.gateway import ALL_PUBLIC, running_gateway
from tests.support.net import PATIENCE, eventually
from tests.support.orchard import HOURS, OFFER, STORIES, story
from tests.support.origin import ScriptedOrigin

WARNING = "Do not drink <img src=x onerror=alert(1)> from a barrel that has been left open over the winter."
PAGES = {
    **{f"/notes/{name}": story(name) for name in STORIES},
    "/notes/plain": re.sub('<div class="box">.*?</div>', "", story("pressing")),
    "/notes/safety": story("pressing").replace(OFFER, WARNING.replace("<", "&lt;")),
    "/shop/cider": story("grafting"),
    **{f"/diary/{day}": story("pruning", f"<p>This is the entry for day {day}.</p>") for day in range(54)},
}
DELAY = 0.02


class Site(ScriptedOrigin):
    """`previews` are the reader's requests, and `interfere` may answer one in place of the site."""

    def __init__(self, prefix):
        super().__init__()
        self.previews = []
        self.interfere = None
        home = "".join(f'<p><a href="{path}">{path}</a></p>' for path in PAGES)
        self.pages = {path: html.replace('href="/', f'href="{prefix}/') for path, html in (PAGES | {"/": home}).items()}
        self.site({}, self._answer)

    def _answer(self, call):
        if "preview" in call.headers["User-Agent"]:
            self.previews.append((call.path, time.monotonic()))
            if self.interfere and self.interfere(call):
                return
        call.reply(self.pages.get(call.path, "").encode(), 200 if call.path in self.pages else 404)


@pytest.fixture(scope="module")
def origin():
    with Site("/orchard") as site:
        yield site


@pytest.fixture(scope="module")
def gateway(origin, tmp_path_factory):
    """The site is under a path prefix, which templates see and the index does not."""
    env = {"STYLO_ADMIN_TOKEN": "a-token-for-the-tests", "STYLO_INDEX_DELAY": str(DELAY)}
    flags = "--workers", 1, "--public-url", "http://127.0.0.1/orchard", *ALL_PUBLIC
    with running_gateway(tmp_path_factory.mktemp("impact"), origin.url, *flags, env=env) as running:
        yield running


@pytest.fixture
def impact(console, origin):
    """The panel, once the index is whole. Saving or deleting a template makes it crawl again."""

    def is_whole():
        listed = console.crawl("/llms-full.txt")
        return listed.count(OFFER) == len(PAGES) - 2 and HOURS not in listed and "unfinished" not in listed

    eventually(is_whole, 3 * PATIENCE)
    origin.previews.clear()
    yield console.page.get_by_role("region", name="Other pages")
    origin.interfere = None


def drop_the_box(console, path):
    console.read(path)
    console.site.get_by_text(OFFER).click()
    console.button("Widen").click()
    expect(console.rendered.get_by_text("For members")).to_have_count(0)


def test_a_large_section_is_checked_in_paced_batches_and_counted_honestly(console, origin, impact):
    drop_the_box(console, "/diary/0")
    batch = "This changes all 50 checked so far, out of 53 other indexed pages"
    expect(impact).to_contain_text(batch, timeout=3 * PATIENCE * 1000)
    expect(console.button("Check 3 more")).to_be_visible()
    times = [when for path, when in origin.previews if path.startswith("/diary/")][1:]
    assert len(times) == 50 and min(later - earlier for earlier, later in pairwise(times)) > DELAY / 2

    console.site.get_by_text(HOURS).click()  # a further edit fetches none of them again
    expect(impact.locator("ins")).to_have_text([HOURS])
    console.button("Check 3 more").click(timeout=3 * PATIENCE * 1000)
    expect(impact).to_contain_text("This changes all 53 other indexed pages")
    assert sorted(path for path, _ in origin.previews) == sorted(f"/diary/{day}" for day in range(54))

    console.page.get_by_label("Apply to").select_option(label="This page only")
    expect(impact).to_have_text(re.compile(r"^This covers no other indexed page\."))


def test_pages_that_fail_are_not_counted_as_checked(console, origin, impact):
    origin.interfere = lambda call: call.path == "/notes/safety" and not call.reply(b"", 503)
    drop_the_box(console, "/notes/pruning")
    expect(impact).to_contain_text("This changes 2 of the 3 checked so far, out of 4")
    expect(impact).to_contain_text("1 page could not be checked. /notes/safety: the origin answered 503")
    origin.interfere = None
    console.button("Check again").click()
    expect(impact).to_contain_text("This changes 3 of the 4 other indexed pages")


def test_a_failing_origin_is_left_alone(console, origin, impact):
    origin.interfere = lambda call: call.path != "/diary/0" and not call.reply(b"", 503)
    drop_the_box(console, "/diary/0")
    expect(console.button("Check again")).to_be_visible()
    expect(impact).to_contain_text("No page checked so far, out of 53")
    assert len(origin.previews) <= 1 + 2 * 3  # each of the two edits may have begun a check


def test_links_lead_to_the_right_page_under_the_prefix(console):
    console.read("/notes/pruning")
    console.site.get_by_text("Grafting").click()
    expect(console.rendered.locator("h1")).to_have_text("Grafting")
    expect(console.page.get_by_label("Path")).to_have_value("/notes/grafting")


def test_a_save_does_not_wait_for_the_check(console, origin, impact):
    released = threading.Event()
    origin.interfere = lambda call: call.path != "/diary/0" and not released.wait(3 * PATIENCE)
    try:
        drop_the_box(console, "/diary/0")
        eventually(lambda: console.page.wait_for_timeout(10) or len(origin.previews) > 1)
        console.page.keyboard.press("Control+s")
        expect(console.page.get_by_text("Saved to the template")).to_be_visible()
        assert OFFER not in console.crawl("/diary/1") and len(origin.previews) == 2
    finally:
        released.set()


def test_the_sections_other_pages_change_on_saving_just_as_the_reader_said(console, impact):
    others = [path for path in PAGES if path != "/notes/pruning" and not re.match(r"/diary/(?!0)", path)]
    before = {path: console.crawl(path) for path in others}
    drop_the_box(console, "/notes/pruning")
    expect(impact).to_contain_text("This changes 3 of the 4 other indexed pages that it covers.")
    common = impact.get_by_role("figure").filter(has_text="and 1 more page with the same difference")
    unusual = impact.get_by_role("figure").filter(has_text="/notes/safety")
    expect(common.locator("del")).to_have_text(["## For members", OFFER])
    expect(unusual).to_contain_text("onerror=alert(1)")
    announced = {
        "/notes/grafting": common.locator("del").all_text_contents(),
        "/notes/pressing": common.locator("del").all_text_contents(),
        "/notes/safety": unusual.locator("del").all_text_contents(),
    }
    assert impact.locator("ins, img").count() == 0

    console.button("Save template").click()
    expect(console.page.get_by_text("Saved to the template")).to_be_visible()
    for path, markdown in before.items():
        removed = "".join(f"{line}\n\n" for line in announced.get(path, []))
        assert removed in markdown and console.crawl(path) == markdown.replace(removed, ""), path
