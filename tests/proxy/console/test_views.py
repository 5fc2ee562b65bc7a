"""Traffic, Needs attention and Templates."""

import re

from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.net import PERSON, eventually
from tests.support.orchard import story


def test_traffic_shows_who_came_and_why(console):
    page = console.page
    console.crawl("/notes/pressing", PERSON)
    console.crawl("/notes/pressing", {"User-Agent": "GPTBot/1.2"})
    console.visit("traffic", range="7d")
    console.reload_until("/notes/pressing")
    expect(page.get_by_label("Top crawlers").get_by_role("row", name="GPTBot")).to_contain_text("unverified")
    expect(page.get_by_label("Dry run").get_by_role("row", name="on-trial")).to_contain_text(
        re.compile(r"block.*GPTBot")
    )
    latest = page.get_by_label("Recent decisions").get_by_role("row", name="/notes/pressing").first
    expect(latest).to_contain_text(re.compile("its User-Agent names GPTBot.*Markdown.*on-trial would block"))

    page.locator(".plot").focus()
    page.keyboard.press("Home")
    expect(page.locator(".tip")).to_contain_text("AI clients 0 Other bots 0 People 0")
    page.locator(".plot rect.people").last.hover()
    expect(page.locator(".tip")).to_contain_text(re.compile("People [1-9]"))
    console.button("People").click()
    expect(page.locator(".plot rect.people")).to_have_count(0)


def test_each_item_leads_to_its_fix(console, origin):
    page, path = console.page, origin.serving(story("grafting").encode())
    stale = f'host: "127.0.0.1"\nrules:\n  - {{role: MainContent, selectors: .gone, paths: "{path}"}}\n'
    console.gateway.save("templates/127.0.0.1.yaml", stale)
    console.gateway.save(
        "templates/shop.example.yaml", "host: shop.example\nrules:\n  - role: Artcle\n    selectors: main\n"
    )
    console.gateway.logged("Artcle")
    console.crawl(path)
    console.visit("attention")
    console.reload_until("Template stopped matching")

    page.get_by_role("article").filter(has_text="does not load").get_by_role("link", name="Edit the template").click()
    text = page.get_by_label("The template for shop.example")
    assert text.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == "  - role: Artcle"
    console.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("did you mean 'Article'?")
    text.fill(text.input_value().replace("Artcle", "Article"))
    console.button("Save").click()
    expect(page.get_by_role("row", name="shop.example")).to_contain_text("In force")
    console.button("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("row", name="shop.example")).to_have_count(0)
    assert list(console.template.parent.glob("*.yaml")) == [console.template]

    page.get_by_role("link", name="Needs attention").click()
    page.get_by_role("article").filter(has_text="stopped matching").get_by_role(
        "link", name="Open in the reader"
    ).click()
    expect(page.get_by_text("The template matches nothing")).to_be_visible()
    console.site.locator("h1[data-stylo-block]").click()
    for name in ("Widen", "Only this"):
        console.button(name).click()
    expect(page.get_by_role("region", name="Unsaved changes")).to_contain_text("Only")
    console.button("Save template").click()
    expect(console.button("Save template")).to_be_hidden()
    page.get_by_role("link", name="Needs attention").click()
    expect(page.locator("main .card").first).to_be_visible()
    expect(page.get_by_text("Template stopped matching")).to_have_count(0)


def test_the_dry_run_notice_follows_the_rules(console):
    rules, notice = (console.gateway.folder / "policies.yaml").read_text(), "Dry run: every visitor"
    console.visit("traffic")
    console.page.locator(".decisions").wait_for()
    expect(console.page.get_by_text(notice)).to_have_count(0)
    api = Api(console.gateway, console.token)
    try:
        console.gateway.save("policies.yaml", f"dry_run: true\n{rules}")
        eventually(lambda: api.get("/status")["dry_run"])
        console.button("Hour").click()
        expect(console.page.get_by_text(notice)).to_be_visible()
    finally:
        console.gateway.save("policies.yaml", rules)
        eventually(lambda: not api.get("/status")["dry_run"])


def test_a_layout_can_be_forgotten(console):
    console.gateway.get("/notes/pruning", {"User-Agent": "GPTBot/1.2", "Host": "learned.example"})
    console.visit("templates")
    console.reload_until("learned.example")
    row = console.page.get_by_role("row", name="learned.example")
    row.get_by_role("button", name="Forget").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(row).to_have_count(0)


def test_no_view_is_wider_than_a_phone_and_signing_out_forgets_the_token(console):
    page = console.page
    page.set_viewport_size({"width": 360, "height": 740})
    console.crawl("/" + "long" * 100)
    for view, last in [
        ("traffic", ".decisions"),
        ("attention", ".card"),
        ("templates", ".card"),
        ("reader", ".subject *"),
    ]:
        console.visit(view, path="/notes/pruning")
        page.locator(f".view.{view} {last}").first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
    console.button("Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_focused()
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0
