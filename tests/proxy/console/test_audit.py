"""The audit's findings under Needs attention, from the index of a gateway with public paths."""

import pytest
from playwright.sync_api import expect

from tests.proxy.site.sites import CONFIGURED, QUICK, Site
from tests.support.api import Api
from tests.support.audited_sites import canal_guide
from tests.support.gateway import running_gateway
from tests.support.net import CRAWLER, eventually

DROPS = "host: site.test\nformat: 2\nedits:\n  - drop: .alert\n  - drop: table\n    paths: [/2.html]\n"


@pytest.fixture
def origin():
    with Site() as site:
        site.files = canal_guide() | {"/": canal_guide(7)["/6.html"]}
        site.held = "/5.html"
        yield site
        site.release.set()


@pytest.fixture
def gateway(origin, tmp_path, token):
    options = {"files": {"templates/site.test.yaml": DROPS}, "env": QUICK | {"STYLO_ADMIN_TOKEN": token}}
    with running_gateway(tmp_path, origin.url, "--workers", 1, *CONFIGURED, **options) as running:
        yield running


def test_losses_are_listed_as_the_crawl_goes_on_and_leave_when_they_are_fixed(console, origin, gateway, token):
    api = Api(gateway, token)
    console.visit("attention")
    expect(console.page.locator(".notice")).to_contain_text("The site index is unfinished")
    origin.release.set()
    eventually(lambda: api.get("/attention")["audit"] == {"pages": 7, "gap": None})
    console.page.reload()
    alert, table = (console.page.get_by_role("article").nth(number) for number in (0, 1))
    expect(alert).to_contain_text(".alert is dropped by the template on 7 pages.")
    expect(alert).to_contain_text("Never open both paddles at once.")
    expect(console.page.locator(".top .count")).to_have_text("2")
    edit = alert.locator("pre").text_content()

    table.get_by_role("link", name="Open in the reader").click()
    expect(console.site.get_by_role("heading", name="Reach 2")).to_be_visible()
    expect(console.site.locator("table")).to_have_attribute("data-stylo-selected", "")
    console.visit("attention")
    alert.get_by_role("listitem").nth(1).get_by_role("link").click()
    expect(console.site.locator("[data-stylo-selected]")).to_contain_text("Never open both paddles at once.")
    console.visit("attention")
    alert.get_by_role("link", name="Edit the template").click()
    expect(console.page.locator("textarea")).to_have_value(DROPS)
    console.visit("attention")
    table.get_by_role("button", name="Dismiss").click()
    expect(console.page.get_by_role("article")).to_have_count(1)
    gateway.get("/2.html", CRAWLER | {"Host": "site.test"})

    gateway.save("templates/site.test.yaml", f"{DROPS}  {edit}\n")
    eventually(lambda: (listed := api.get("/attention"))["items"] == [] and not listed["audit"]["gap"])
    console.page.reload()
    expect(console.page.locator(".attention .card")).to_contain_text("7 pages, and each was compared")
