"""How the Traffic screen shows given statistics. Tests of the counting are in tests/proxy/stats."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

LONG_NAME = "W" * 60
PAGE = {"host": "site.test", "path": f"/{'w' * 299}", "requests": 123_456}
CLIENTS = [{"name": LONG_NAME, "requests": 123_456}]
BOT = {"name": LONG_NAME, "type": "tool", "requests": 123_456}
LISTS = {
    "crawlers": [BOT | {"verified": 100_000, "unverified": 0, "impostors": 23_456, "markdown": 9999, "refused": 0}],
    "paths": [PAGE | {"markdown": 9999, "tokens_saved": -9999}],
    "dry_run": [{"rule": LONG_NAME, "action": "extract-markdown", "requests": 123_456, "clients": CLIENTS}],
    "referrals": [{"assistant": "ChatGPT", "visits": 12, "not_found": 2}],
    "not_found": [PAGE | {"clients": CLIENTS}],
    "robots_violations": [BOT | {"served": 7, "paths": [PAGE]}],
}
OVERFLOWING = """() => [...document.querySelectorAll(".traffic .card")]
  .filter((card) => [...card.querySelectorAll("td, td *")].some(
    (each) => each.getBoundingClientRect().right > card.getBoundingClientRect().right - 10))
  .map((card) => card.ariaLabel)"""


def show(console, period="24h", totals=None, **changes):
    def change(route):
        figures = route.fetch().json()
        route.fulfill(json=figures | changes | {"totals": figures["totals"] | (totals or {})})

    console.page.route("**/api/v1/statistics*", change)
    console.visit("traffic", range=period)
    console.page.locator(".decisions").wait_for()


def show_chart(console, zone, period, step, first_day, steps):
    session = console.page.context.new_cdp_session(console.page)
    session.send("Emulation.setTimezoneOverride", {"timezoneId": zone})
    start = int(datetime(*first_day, tzinfo=UTC).timestamp())
    counts = {"people": 1, "ai": 0, "other_bots": 0, "markdown": 0}
    show(console, period, series=[counts | {"time": start + index * step} for index in range(steps)])


def tile(console, name):
    return console.page.locator(".tiles .card").filter(has=console.page.get_by_text(name, exact=True))


def test_growth_and_refused_people_are_called_what_they_are(console):
    savings = {"html_tokens": 1000, "tokens_saved": -255, "bytes_saved": -1200}
    show(console, totals=savings | {"blocked": 4, "throttled": 1, "people_refused": 3, "bots_refused": 2})
    expect(tile(console, "Tokens saved")).to_contain_text(re.compile("-255.*25% more"))
    expect(tile(console, "Bytes saved")).to_contain_text("-1.2 kB")
    expect(tile(console, "Refused")).to_contain_text(re.compile("5.*2 from bots.*3 from people"))


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Auckland"])
def test_the_month_chart_names_each_day_as_it_was_counted(console, zone):
    show_chart(console, zone, "30d", 86400, (2026, 6, 1), 30)
    console.page.locator(".plot").focus()
    expect(console.page.locator(".tip strong")).to_have_text("Jun 30 (UTC)")
    label = console.page.locator(".plot text", has_text="Jun").first
    middle = label.bounding_box()["x"] + label.bounding_box()["width"] / 2
    bar = console.page.locator(".plot rect.people").nth(int(label.text_content().split()[1]) - 1).bounding_box()
    assert middle == pytest.approx(bar["x"] + bar["width"] / 2, abs=2)


def test_the_week_chart_keeps_its_days_when_the_clocks_go_back(console):
    console.page.set_viewport_size({"width": 900, "height": 800})
    show_chart(console, "America/New_York", "7d", 21600, (2026, 10, 29), 28)
    days = console.page.locator(".plot text", has_text=re.compile("Oct|Nov"))
    expect(days).to_have_text(["Oct 29", "Oct 30", "Oct 31", "Nov 1", "Nov 2", "Nov 3", "Nov 4"])


def test_long_names_and_paths_stay_inside_their_cards(console):
    console.crawl(PAGE["path"], {"User-Agent": LONG_NAME})
    show(console, **LISTS)
    for width in (320, 390, 730, 1020, 1280):
        console.page.set_viewport_size({"width": width, "height": 800})
        assert (width, console.page.evaluate(OVERFLOWING)) == (width, [])


def test_what_the_site_gets_back_is_listed(console):
    show(console, **LISTS)
    page = console.page
    expect(page.get_by_label("Visits from AI assistants")).to_contain_text(re.compile("ChatGPT.*2.*12"))
    expect(page.get_by_label("Not found by agents")).to_contain_text(f"{PAGE['path']}{LONG_NAME} (123.5K)")
    expect(page.get_by_label("Disallowed by robots.txt")).to_contain_text(re.compile(f"{LONG_NAME}.*/w+.*7.*123.5K"))
