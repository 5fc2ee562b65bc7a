"""Unsaved changes in the reader: keeping them, listing them, and saving them from the keyboard."""

import pytest
from playwright.sync_api import expect

from tests.support.net import eventually
from tests.support.orchard import HOURS, OFFER, story

TEMPLATE = "templates/127.0.0.1.yaml"
VALID = "host: 127.0.0.1\nrules:\n  - {role: CookieBanner, selectors: .cookies}\n"
BROKEN = "host: 127.0.0.1\nrules: [\n"
# It loads, but the reader cannot add an edit to it, because `edits` is not written as a list.
NOT_EDITABLE = "host: 127.0.0.1\nformat: 2\nedits: {drop: .cookies}\n"
READ = "**/console/api/read"


def keep_hours(console, path="/notes/pruning"):
    console.read(path)
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()


def hold(page, pattern):
    """Holds the matching requests until the returned function is called."""
    held = []
    page.route(pattern, lambda route: route.continue_() if None in held else held.append(route))

    def release():
        eventually(lambda: page.wait_for_timeout(10) or held)
        held.append(None)
        for route in held[:-1]:
            route.continue_()

    return release


def unsaved_pages(console):
    return console.page.get_by_role("navigation", name="Other pages with unsaved changes")


@pytest.mark.parametrize("text", [BROKEN, NOT_EDITABLE])
@pytest.mark.parametrize("noticed_by", ["Save template", "Open"])
def test_changes_outlast_a_template_that_cannot_take_them(console, text, noticed_by):
    keep_hours(console)
    console.gateway.save(TEMPLATE, text)
    console.button(noticed_by).click()
    expect(console.page.get_by_text("1 unsaved change is kept")).to_be_visible()
    console.page.keyboard.press("Control+s")
    expect(console.page.get_by_text("Not saved")).to_be_visible()
    assert console.template.read_text() == text

    console.gateway.save(TEMPLATE, VALID)
    console.button("Try again").click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    assert console.template.read_text().startswith(VALID) and HOURS in console.crawl("/notes/pruning")


def test_every_page_with_unsaved_changes_is_kept_and_listed(console, origin):
    folder = origin.serving(story("pruning").encode())
    for number in range(22):
        console.visit("reader", path=f"{folder}{number}")
        expect(console.page).to_have_title(f"{folder}{number} · Stylo")
        console.site.get_by_text(HOURS).dispatch_event("click")
        console.button("Save template").wait_for()
    console.visit("traffic")
    console.visit("reader", path=f"{folder}0")
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    expect(unsaved_pages(console).get_by_role("link")).to_have_count(21)
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    console.visit("reader")
    expect(unsaved_pages(console).get_by_role("link")).to_have_count(21)


def test_a_listed_page_opens_while_the_origin_fails_and_can_be_discarded(console, origin):
    status = [200]
    path = origin.script(lambda call: call.reply(story("pruning").encode(), status[0]))
    keep_hours(console, path)
    status[0] = 500
    console.visit("reader")
    unsaved_pages(console).get_by_role("link", name=path).click()
    expect(console.button("Save template")).to_be_visible()
    console.visit("reader")
    unsaved_pages(console).get_by_role("button", name="Discard").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    expect(unsaved_pages(console)).to_be_hidden()


def test_a_change_made_during_a_save_stays_unsaved(console):
    keep_hours(console)
    release = hold(console.page, "**/api/v1/templates/127.0.0.1")
    console.button("Save template").click()
    console.site.get_by_text(OFFER).click()
    release()
    expect(console.page.get_by_text("Saved to the template")).to_be_visible()
    expect(console.page.get_by_role("button", name="Take back")).to_have_accessible_name(f"Take back: {OFFER[:100]}")
    markdown = console.crawl("/notes/pruning")
    assert HOURS in markdown and OFFER in markdown and OFFER not in console.source()


def test_ctrl_s_right_after_an_edit_saves_that_edit_once(console):
    console.read("/notes/pruning")
    puts = []
    console.page.on("request", lambda request: request.method == "PUT" and puts.append(request))
    release = hold(console.page, READ)
    console.site.get_by_text(HOURS).click()
    console.page.keyboard.press("Control+s")
    console.page.keyboard.press("Control+s")
    release()
    expect(console.page.get_by_text("Saved to the template")).to_be_visible()
    assert HOURS in console.crawl("/notes/pruning") and len(puts) == 1


def test_ctrl_s_saves_nothing_if_the_edit_before_it_fails(console):
    keep_hours(console)
    held = []
    console.page.route(READ, lambda route: held.append(route))
    console.site.get_by_text(OFFER).click()
    console.page.keyboard.press("Control+s")
    eventually(lambda: console.page.wait_for_timeout(10) or held)[0].abort()
    expect(console.page.get_by_text("Not saved")).to_be_visible()
    assert not console.template.exists()


@pytest.mark.parametrize("focus", ["Apply to", "Path", "Follow links", "the Markdown", "nothing"])
def test_ctrl_s_saves_wherever_the_focus_is(console, focus):
    keep_hours(console)
    if focus == "the Markdown":
        console.rendered.locator("body").click(position={"x": 2, "y": 2})
    elif focus == "nothing":
        console.page.evaluate("document.activeElement.blur()")
    else:
        console.page.get_by_label(focus, exact=focus == "Path").focus()
    console.page.keyboard.press("Control+s")
    expect(console.page.get_by_text("Saved to the template")).to_be_visible()


def test_apply_to_is_near_by_keyboard_however_many_links_and_changes_there_are(console, origin):
    links = "".join(f'<p>Note {number} is <a href="/{number}">here</a>, with a picture.</p>' for number in range(40))
    keep_hours(console, origin.serving(story("pruning", links).encode()))
    console.site.get_by_text(OFFER).click()
    expect(console.rendered.get_by_text(OFFER)).to_have_count(0)
    for _ in range(7):
        console.page.keyboard.press("Tab")
    expect(console.page.get_by_label("Apply to")).to_be_focused()
    console.page.get_by_role("application").press("a")
    expect(console.page.get_by_label("Apply to")).to_be_focused()
