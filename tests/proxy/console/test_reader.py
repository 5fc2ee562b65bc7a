"""Fixing a page in the reader."""

import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from stylo_extract.common.config_file import parse_config
from stylo_extract.templates.format import Template
from tests.support.listing import POSTS, listing, summary
from tests.support.net import eventually
from tests.support.orchard import HOURS, OFFER, STORIES, story

MINE = '# Written by hand.\nhost: "127.0.0.1"\nrules:\n  - {role: CookieBanner, selectors: .cookies} # legal asked\n'


def test_a_badly_extracted_page_is_fixed_by_clicking_and_crawlers_get_the_fix(signed_out):
    console, page = signed_out, signed_out.page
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
    expect(console.site.get_by_text(HOURS)).to_have_attribute("data-stylo-block", "clutter dropped")
    console.site.get_by_text(HOURS).hover()
    expect(page.locator(".tag")).to_contain_text(re.compile(r"(footer|region)\. Click to keep"))
    assert console.source() == before["pruning"]

    console.site.get_by_text(OFFER).click()
    expect(console.rendered.get_by_text(OFFER)).to_have_count(0)
    expect(console.rendered.get_by_text("For members")).to_be_visible()
    console.button("Widen").click()
    expect(console.rendered.get_by_text("For members")).to_have_count(0)
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    expect(page.get_by_text("tried on 2 linked pages, found on 2")).to_have_count(2)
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
    assert [edit.paths for edit in parse_config(console.template.read_text(), "t", Template).edits] == [
        ("/notes/*",)
    ] * 2


def test_a_saved_drop_is_taken_back_for_one_page(console):
    before = console.crawl("/notes/pruning")
    console.gateway.save("templates/127.0.0.1.yaml", saved := MINE.replace(".cookies", "[.cookies, .box]"))
    eventually(lambda: OFFER not in console.crawl("/notes/pruning"))
    console.read("/notes/pruning")
    console.site.get_by_text(OFFER).click()
    expect(console.rendered.get_by_text(OFFER)).to_be_visible()
    console.button("Widen").click()
    expect(console.page.get_by_text("takes back")).to_be_visible()
    with console.page.expect_response("**/console/api/read"):
        console.page.get_by_label("Apply to").select_option(label="This page only")
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    assert console.crawl("/notes/pruning") == before and OFFER not in console.crawl("/notes/grafting")
    assert console.template.read_text().startswith(saved)


def test_embedded_content_and_choices_that_have_no_effect_are_announced(console, origin):
    data = json.dumps({"@type": "Article", "articleBody": " ".join(STORIES["pruning"])})
    html = f"<script type=application/ld+json>{data}</script><h1>Pruning</h1><footer><p>{HOURS}</p></footer>"
    console.read(origin.serving(html.encode()))
    expect(console.page.get_by_text("cannot be kept or dropped")).to_be_visible()
    console.page.get_by_role("application").press("ArrowDown")
    console.button("Only this").click()
    expect(console.page.get_by_text("Headings alone cannot be the content")).to_be_visible()
    console.page.get_by_role("application").press("ArrowDown")
    console.button("Only this").click()
    expect(console.page.get_by_text("Saving would lose")).to_be_visible()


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
    console.read("/notes/pressing")  # the folder changes after the operator has signed in
    (folder := console.template.parent).mkdir(exist_ok=True)
    folder.chmod(0o555)
    try:
        console.read("/notes/pruning")
        expect(console.rendered.locator("h1")).to_have_text("Pruning")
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


def test_a_path_in_another_script_is_shown_and_saved_in_its_own_letters(console, origin):
    prefix = origin.serving(story("pruning").encode())
    console.read(path := quote(f"{prefix}/статьи/чай"))
    expect(console.page.get_by_label("Path")).to_have_value(f"{prefix}/статьи/чай")
    console.site.get_by_text(HOURS).click()
    expect(console.page.get_by_label("Apply to").locator(":checked")).to_have_text(f"{prefix}/статьи/*")
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    assert f'"{prefix}/статьи/*"' in console.template.read_text("utf-8") and HOURS in console.crawl(path)


def test_pages_that_differ_only_by_query_lose_nothing_to_a_click_on_one_of_them(console, origin):
    def wiki(call):
        links = "".join(f'<a href="?id={name}">{name}</a> ' for name in STORIES) + '<a href="?do=purge">purge</a>'
        name = call.path.rpartition("=")[2]
        extra = "<p>Week 12.</p>" if name == "pruning" else "<p>Week 30: thin the fruit.</p>"
        call.reply(re.sub("<nav>.*</nav>", f"<nav>{links}</nav>", story(name, extra)).encode())

    page, path = console.page, origin.script(wiki)
    console.read(f"{path}?id=pruning")
    console.site.get_by_text("Week 12.").click()
    expect(console.rendered.get_by_text("Week 12.")).to_have_count(0)
    console.site.get_by_text(OFFER).click()
    expect(page.get_by_text("tried on 2 linked pages, found on 2")).to_be_visible()
    expect(page.get_by_label("Apply to").get_by_role("option").last).to_have_text(f"Every page at {path}")
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    other = console.crawl(f"{path}?id=grafting")
    assert OFFER not in other and all(words in other for words in [*STORIES["grafting"], "thin the fruit"])
    assert "Week 12." not in console.crawl(f"{path}?id=pruning")
    assert not [target for target in origin.targets() if "purge" in target]


@pytest.fixture
def news(origin):
    return origin.script(lambda call: call.reply(listing(int(call.path.partition("=")[2] or 1)).encode()))


@pytest.mark.parametrize("query", ["", "?page=1"])
def test_one_item_or_all_like_it_can_be_dropped_from_a_paginated_listing(console, origin, news, query):
    console.read(news + query)
    console.site.get_by_text("Bees", exact=True).click(modifiers=["Shift"])
    expect(console.rendered.get_by_text("Bees", exact=True)).to_have_count(0)
    console.site.get_by_text("1 May").click()
    console.page.get_by_label("all 3 like it").last.check()
    expect(console.rendered.get_by_text("3 May")).to_have_count(0)
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    for number, titles in POSTS.items():
        markdown = console.crawl(f"{news}?page={number}")
        assert " May" not in markdown and all(summary(title) in markdown for title in titles)
        assert [title for title in titles if f"[{title}]" not in markdown] == ["Bees"] * (number == 1)
    assert not [target for target in origin.targets() if "clear" in target]


def test_only_this_on_a_paginated_listing_applies_to_each_of_its_pages(console, news):
    console.read(news)
    console.site.get_by_text(summary("Bees")).click()
    console.button("Widen").click()
    console.button("Widen").click()
    expect(console.page.locator(".subject code")).to_have_text("ul")
    console.button("Only this").click()
    console.page.keyboard.press("Control+s")
    expect(console.page.get_by_text("Saved to the template")).to_be_visible()
    for number, titles in POSTS.items():
        markdown = console.crawl(f"{news}?page={number}")
        assert "All the news" not in markdown and all(summary(title) in markdown for title in titles)


def test_without_an_index_the_linked_pages_are_compared(console):
    console.read("/notes/pruning")
    console.site.get_by_text(HOURS).click()
    impact = console.page.get_by_role("region", name="Other pages")
    expect(impact).to_contain_text("This changes both linked pages checked.")
    expect(impact).to_contain_text("Set public_paths")
    expect(impact.locator("ins")).to_have_text([HOURS])


def long_manual(target):
    """Every chapter has a heading of the same words, and the third holds the target."""
    chapters = [f"<h2>Example</h2><p>Chapter {number}.</p>" + f"<p>{OFFER}</p>" * 12 for number in range(5)]
    chapters[2] = target + chapters[2].removeprefix("<h2>Example</h2>")
    return story("pruning", "".join(chapters)).encode()


@pytest.mark.parametrize(
    ("way", "fragment", "target"),
    [
        ("address", "usage", "<h2 id=usage>Example</h2>"),
        ("another page", "usage", "<h2 id=usage>Example</h2>"),
        ("another page", "c++&%C3%A9", "<span id='c++&é'></span><h2>Example</h2>"),
        ("the same page", "old", "<h2><a id=new name=old href=#old></a>Example</h2>"),
        ("address", "unseen", "<span id=unseen hidden></span><h2>Example</h2>"),
    ],
)
def test_a_link_to_a_section_opens_both_panes_there(console, origin, fragment, target, way):
    link = '<p>See the <a href="manual#{}">third chapter</a> first.</p>'.format(fragment.replace("&", "&amp;"))
    folder = origin.serving(long_manual(target).replace(b"</h1>", f"</h1>{link}".encode()))
    console.read(folder + {"address": f"manual#{fragment}", "another page": "intro", "the same page": "manual"}[way])
    if way != "address":
        console.site.get_by_text("third chapter").click()
    for pane in (console.site, console.rendered):
        expect(pane.get_by_text("Chapter 2.")).to_be_in_viewport()


def test_a_shift_click_selects_no_text(console):
    console.read("/notes/pruning")
    console.site.get_by_text(OFFER).click()
    console.site.get_by_text(HOURS).click(modifiers=["Shift"])
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    assert console.site.locator("body").evaluate("() => String(getSelection())") == ""


def test_a_long_reason_stays_inside_the_pane(console):
    selector = f".box:not(.{'long' * 50})"
    console.gateway.save("templates/127.0.0.1.yaml", MINE.replace(".cookies", f'"{selector}"'))
    eventually(lambda: OFFER not in console.crawl("/notes/pruning"))
    console.read("/notes/pruning")
    console.site.get_by_text(OFFER).hover()
    expect(console.page.locator(".tag")).to_contain_text(selector)
    expect(console.page.get_by_text("Click to keep")).to_be_in_viewport(ratio=1)


def test_a_dropped_heading_says_that_the_title_takes_its_place(console):
    console.read("/notes/pruning")
    console.site.get_by_role("heading", name="Pruning").click()
    expect(console.page.locator(".subject")).to_contain_text("the Markdown still starts with these words")
    expect(console.rendered.locator("h1")).to_have_text("Pruning")


@pytest.mark.parametrize(("footer", "said"), [(HOURS, "changes"), ("", "does not change")])
def test_a_single_other_page_is_counted_in_the_singular(console, origin, footer, said):
    def pair(call):
        html = story("pruning") if call.path.endswith("/a") else story("grafting").replace(HOURS, footer)
        call.reply(re.sub("<nav>.*</nav>", '<nav><a href="b">Next</a></nav>', html).encode())

    console.read(f"{origin.script(pair)}/a")
    console.site.get_by_text(HOURS).click()
    expect(console.page.get_by_role("region", name="Other pages")).to_contain_text(f"This {said} the 1 linked page")
