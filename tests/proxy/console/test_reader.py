"""Fixing a page in the reader."""

import pytest
from playwright.sync_api import expect

from stylo_extract.config_file import parse
from stylo_extract.templates.format import Template
from tests.support.net import eventually
from tests.support.orchard import HOURS, OFFER, STORIES, story

MINE = '# Written by hand.\nhost: "127.0.0.1"\nrules:\n  - {role: CookieBanner, selectors: .cookies} # legal asked\n'


def test_a_badly_extracted_page_is_fixed_by_clicking_and_crawlers_get_the_fix(stranger):
    console, page = stranger, stranger.page
    console.gateway.save("templates/127.0.0.1.yaml", MINE)
    before = {name: console.crawl(f"/notes/{name}") for name in STORIES}
    assert all(OFFER in markdown and HOURS not in markdown for markdown in before.values())

    page.goto(console.url)
    console.sign_in("not the token ✗")
    expect(page.get_by_role("alert")).to_have_text("That is not this gateway's token.")
    console.sign_in()
    page.get_by_role("link", name="Reader").click()
    page.get_by_label("Path").fill("notes/pruning")
    console.button("Open").click()
    expect(console.site.get_by_text(HOURS)).to_have_attribute("data-stylo-block", "frame dropped")
    assert console.source() == before["pruning"]

    console.site.get_by_text(OFFER).click()
    expect(console.rendered.get_by_text(OFFER)).to_have_count(0)
    expect(console.rendered.get_by_text("For members")).to_be_visible()
    console.button("Widen").click()
    expect(console.rendered.get_by_text("For members")).to_have_count(0)
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    expect(page.get_by_text("found on 2 of 2 other pages")).to_have_count(2)
    preview = console.source()
    assert console.template.read_text() == MINE

    console.button("Save template").click()
    expect(page.get_by_text("Crawlers get this Markdown now")).to_be_visible()
    assert console.crawl("/notes/pruning") == preview
    for name, markdown in before.items():
        assert (
            console.crawl(f"/notes/{name}") == markdown.replace(f"## For members\n\n{OFFER}\n\n", "") + f"\n{HOURS}\n"
        )
    assert console.template.read_text().startswith(MINE)
    assert [rule.paths for rule in parse(console.template.read_text(), "t", Template).rules[1:]] == [("/notes/*",)] * 2


def test_the_keyboard_alone_is_enough(console):
    page, keys = console.page, console.page.keyboard

    def tab_to(target):
        for _ in range(30):
            keys.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    console.visit("reader")
    expect(page.get_by_label("Path")).to_be_focused()
    keys.type("/notes/grafting\n")
    console.site.locator("[data-stylo-block]").first.wait_for()
    tab_to(page.get_by_role("application"))
    for key in ["ArrowDown"] * 4 + ["Enter"]:
        keys.press(key)
    expect(console.rendered.get_by_text("For members")).to_have_count(0)
    keys.press("ArrowLeft")
    expect(console.rendered.get_by_text(OFFER)).to_have_count(0)
    expect(page.locator(".subject")).to_contain_text("dropped 2 blocks div.box")
    keys.press("Control+z")
    expect(console.rendered.get_by_text(OFFER)).to_be_visible()
    keys.press("w")
    expect(console.rendered.get_by_text(OFFER)).to_have_count(0)
    tab_to(console.button("Save template"))
    keys.press("Enter")
    expect(page.get_by_role("application")).to_be_focused()
    assert OFFER not in console.crawl("/notes/grafting")


def test_links_stay_in_the_reader_and_going_back_finds_the_unsaved_changes(console, origin):
    links = '<p>Read about <a href="/notes/pressing">the press</a> or <a href="http://localhost:1/">elsewhere</a>.</p>'
    page, path = console.page, origin.serving(story("pruning", links).encode())
    console.read(path)
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    console.site.get_by_text("elsewhere").click()
    expect(page.get_by_text("That link leaves the site")).to_be_visible()
    console.rendered.get_by_text("the press", exact=True).click()
    expect(console.site.locator("h1")).to_have_text("Pressing")
    console.site.get_by_text("Grafting").click()
    expect(page.get_by_label("Path")).to_have_value("/notes/grafting")
    expect(console.rendered.locator("h1")).to_have_text("Grafting")
    page.go_back()
    expect(console.rendered.locator("h1")).to_have_text("Pressing")
    console.button("Back").click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    expect(console.button("Save template")).to_be_visible()
    console.button("Forward").click()
    expect(console.site.locator("h1")).to_have_text("Pressing")
    expect(console.button("Save template")).to_be_hidden()


def test_a_page_opens_at_its_content(console, origin):
    console.read(origin.serving(story("pruning", head="<style>nav { height: 3000px }</style>").encode()))
    expect(console.site.locator("h1")).to_be_in_viewport()


def test_a_newer_edit_is_built_on_and_not_overwritten(console):
    console.read("/notes/pruning")
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    console.gateway.save("templates/127.0.0.1.yaml", MINE)
    console.button("Save template").click()
    expect(console.page.get_by_role("alert")).to_contain_text("Someone changed the template")
    assert console.template.read_text() == MINE
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    assert console.template.read_text().startswith(MINE) and HOURS in console.crawl("/notes/pruning")


def test_a_read_only_folder_gives_a_download(console):
    (folder := console.template.parent).mkdir(exist_ok=True)
    folder.chmod(0o555)
    try:
        console.read("/notes/pruning")
        console.site.get_by_text(HOURS).click()
        expect(console.rendered.get_by_text(HOURS)).to_be_visible()
        with console.page.expect_download() as download:
            console.button("Download YAML").click()
    finally:
        folder.chmod(0o755)
    assert not console.template.exists()
    assert download.value.suggested_filename == "127.0.0.1.yaml"
    console.gateway.save("templates/127.0.0.1.yaml", download.value.path().read_text())
    eventually(lambda: HOURS in console.crawl("/notes/pruning"))


def test_a_page_that_cannot_be_read_or_served_says_why(console, origin):
    console.visit("reader", path="/missing")
    expect(console.page.get_by_role("alert")).to_contain_text("404")
    console.visit("reader", path=origin.serving(b"<div id=root></div><script src=app.js></script>"))
    expect(console.page.get_by_text("The page is empty until its scripts run")).to_be_visible()
    headers = {"Content-Type": "text/html", "Cache-Control": "no-transform"}
    console.visit("reader", path=origin.serving(headers=headers))
    expect(console.page.get_by_text("The origin forbids changing the page")).to_be_visible()
