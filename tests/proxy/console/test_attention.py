"""Needs attention, on a gateway of its own, so that the list holds only what each test causes."""

import pytest
from playwright.sync_api import expect

from tests.support.api import Api, template
from tests.support.gateway import running_gateway
from tests.support.net import PERSON, eventually, free_port
from tests.support.origin import ScriptedOrigin, page

RULES = "rules:\n  - {name: ai, types: [AiBot], action: extract-markdown}\n"
SHELL = b'<title>App</title><div id="root"></div><script src="/static/js/main.js"></script>'
MATCHING = page().replace(b"<article>", b'<article class="story">')
TEMPLATE = template("127.0.0.1", ".story")
ALL_CLEAR = "Nothing needs attention"


@pytest.fixture(scope="module")
def origin_port():
    return free_port()


@pytest.fixture(scope="module")
def gateway(origin_port, tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention")
    options = {"files": {"policies.yaml": RULES}, "env": {"STYLO_ADMIN_TOKEN": "a-token-for-the-tests"}}
    with running_gateway(folder, f"http://127.0.0.1:{origin_port}", "--workers", 1, **options) as running:
        yield running


@pytest.fixture
def origin(origin_port):
    with ScriptedOrigin(origin_port) as server:
        yield server


@pytest.fixture(autouse=True)
def api(gateway, token):
    api = Api(gateway, token)
    yield api
    gateway.save("policies.yaml", RULES)
    eventually(lambda: not any(item["file"] for item in api.get("/attention")["items"]))
    (gateway.folder / ".stylo/statistics.sqlite3").unlink()


def items(console):
    """Opens the list afresh."""
    console.visit("attention")
    console.page.reload()
    console.page.locator(".attention .card").first.wait_for()
    return console.page.get_by_role("article")


def break_template(console, api, origin, paths):
    """Returns the origin's pages, none of which the template matches."""
    site = dict.fromkeys(paths, page())
    origin.site(site)
    api.put("127.0.0.1", TEMPLATE)
    for path in paths:
        console.crawl(path)
    return site


def test_a_template_is_listed_until_all_its_broken_pages_are_fixed(console, api, origin):
    site = break_template(console, api, origin, ["/a", "/b", "/c", "/d"])
    site["/d"] = MATCHING
    console.crawl("/d")
    expect(items(console).get_by_role("listitem")).to_have_text(["/c", "/b", "/a"])
    site["/c"] = MATCHING
    del site["/a"]
    console.button("Check again").click()
    expect(console.page.get_by_role("status")).to_contain_text("1 of 3 pages")
    expect(console.page.get_by_role("heading", name="Template stopped matching")).to_contain_text("127.0.0.1/b")
    site["/b"] = MATCHING
    console.button("Check again").click()
    expect(console.page.get_by_text(ALL_CLEAR)).to_be_visible()


def test_only_an_edit_that_fixes_the_template_clears_it(console, api, origin):
    break_template(console, api, origin, ["/a", "/b"])
    for text, selector in [
        (TEMPLATE + "  - {role: Boilerplate, selectors: aside}\n", ".story"),
        (TEMPLATE + "format: 2\nedits:\n  - drop: .banner\n", ".story"),
        (template("127.0.0.1", ".still-wrong"), ".still-wrong"),
    ]:
        assert api.put("127.0.0.1", text, "*").status == 200
        expect(items(console)).to_contain_text([selector])
        expect(console.page.get_by_role("listitem")).to_have_count(2)
    api.put("127.0.0.1", template("127.0.0.1", "main"), "*")
    expect(items(console)).to_have_count(0)


def test_a_page_is_checked_and_opened_with_its_query(console, origin):
    broken = {"/?p=7"}
    origin.site({}, lambda call: call.reply(SHELL if call.path in broken else page()))
    for target in ("/?p=7", "/", "/?p=8"):
        console.crawl(target)
    item = items(console)
    expect(item.get_by_role("heading")).to_contain_text("127.0.0.1/?p=7")
    assert "%2F%3Fp%3D7" in item.get_by_role("link", name="Open in the reader").get_attribute("href")
    console.button("Check again").click()
    expect(console.page.get_by_role("status")).to_contain_text("Not fixed")
    broken.clear()
    console.button("Check again").click()
    expect(console.page.get_by_text(ALL_CLEAR)).to_be_visible()


def test_a_query_that_may_be_secret_is_not_stored_and_no_other_page_is_checked_in_its_place(console, api, origin):
    broken = {"/view?key=hunter2"}
    origin.site({}, lambda call: call.reply(SHELL if call.path in broken else page()))
    for target in ("/view?key=hunter2", "/view", "/view?key=other"):
        console.crawl(target)
    expect(items(console)).to_contain_text("/view?…")
    expect(console.button("Check again")).to_have_count(0)
    [item] = api.get("/attention")["items"]
    assert not api.post(f"/attention/{item['id']}/check")["mended"]
    assert b"hunter2" not in (console.gateway.folder / ".stylo/statistics.sqlite3").read_bytes()
    broken.clear()
    console.crawl("/view?key=hunter2")
    expect(items(console)).to_have_count(0)


def test_the_list_and_its_badge_refresh(console, origin):
    badge = console.page.locator(".top .count")
    site = {"/one": SHELL, "/two": SHELL}
    origin.site(site)
    console.crawl("/one")
    expect(items(console)).to_have_count(1)
    console.button("Dismiss").focus()
    console.crawl("/two")
    expect(console.page.get_by_role("article")).to_have_count(2)
    expect(console.page.get_by_role("article").filter(has_text="/one").get_by_text("Dismiss")).to_be_focused()
    console.visit("templates")
    console.page.get_by_label("Your templates").wait_for()
    expect(badge).to_have_text("2")
    site["/one"] = page()
    console.crawl("/one")
    expect(badge).to_have_text("1")


def test_an_origin_that_is_down_is_one_item_until_it_answers(console, origin_port):
    for host in ("127.0.0.1", "scanner.test", "other.test"):
        assert console.gateway.get("/read-by-a-person", PERSON | {"Host": host}).status == 502
    item = items(console)
    expect(item).to_contain_text(["Origin is failing"])
    expect(item).to_contain_text("3 times")
    assert b"read-by-a-person" not in (console.gateway.folder / ".stylo/statistics.sqlite3").read_bytes()
    console.button("Check again").click()
    expect(console.page.get_by_role("status")).to_contain_text("Not fixed")
    with ScriptedOrigin(origin_port):
        console.button("Check again").click()
        expect(console.page.get_by_text(ALL_CLEAR)).to_be_visible()


def test_an_origin_that_answers_with_errors_is_listed_until_a_request_succeeds(console, origin):
    origin.site({"/up": page(), "/down": (b"Bad gateway", 502)})
    for path in ("/down", "/down", "/up", "/down"):
        console.crawl(path, PERSON)
    expect(items(console)).to_contain_text("answered 502")
    expect(console.page.get_by_role("article")).to_contain_text("1 time")
    console.crawl("/up", PERSON)
    expect(items(console)).to_have_count(0)


def test_broken_rules_are_shown_with_their_lines_and_what_is_served(console):
    console.gateway.save("policies.yaml", RULES + "  - name: <b>scrapers</b>\n    action: blok\n")
    console.gateway.logged("blok")
    item = items(console)
    assert item.locator("mark").inner_text() == "    action: blok"
    expect(item.locator("pre")).to_contain_text("name: <b>scrapers</b>")
    expect(item).to_contain_text("The last good version is still in force")


def test_a_template_that_never_loaded_is_not_said_to_be_in_force(console):
    console.gateway.save("templates/new.test.yaml", "host: new.test\nrulez: []\n")
    expect(items(console)).to_contain_text("This file is ignored")
    (console.gateway.folder / "templates/new.test.yaml").unlink()


def test_the_warnings_of_policy_check_are_listed_and_can_be_dismissed(console, api):
    console.gateway.save("policies.yaml", RULES + "  - {name: late, names: [GPTBot], action: block}\n")
    eventually(lambda: api.get("/attention")["items"])
    item = items(console)
    expect(item).to_contain_text("Rule 'late' is shadowed")
    expect(item.get_by_role("heading")).to_contain_text("policies.yaml:3")
    console.button("Dismiss").click()
    expect(console.page.get_by_text(ALL_CLEAR)).to_be_visible()
    expect(items(console)).to_have_count(0)


def test_without_public_paths_it_says_that_no_page_is_checked_for_losses(console, origin):
    items(console)
    expect(console.page.locator(".notice")).to_contain_text("there is no site index. Set public_paths")
