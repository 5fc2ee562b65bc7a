"""The editor of the Templates view."""

import pytest
from playwright.sync_api import expect

from tests.support.api import Api, template

FIRST, MINE, THEIRS = (template("shop.example", selector) for selector in ("main", ".mine", ".theirs"))


@pytest.fixture
def folder(console):
    folder = console.gateway.folder / "templates"
    folder.mkdir(exist_ok=True)
    yield folder
    for file in folder.iterdir():
        file.unlink()
    # A write through the API returns once the gateway has read the folder again. Until then it would take the next
    # test's file for an edit of this one's, and keep the last good version. `signed_out` deletes this file.
    assert Api(console.gateway, console.token).put("last.example", template("last.example")).status == 201


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def edit(console, text):
    """Opens the template of shop.example, and types in it."""
    console.gateway.save("templates/shop.yaml", FIRST)
    console.visit("templates", host="shop.example")
    box = console.page.locator("textarea")
    box.fill(text)
    return box


def leave_and_return(console):
    console.page.get_by_role("link", name="Traffic").click()
    expect(console.page.locator("textarea")).to_have_count(0)
    console.page.go_back()


def expect_saved(console):
    expect(console.page.get_by_role("status")).to_contain_text("Saved")


def test_deleting_a_stray_copy_leaves_the_template_in_force(console, folder):
    console.gateway.save("templates/live.yaml", FIRST)
    console.gateway.save("templates/stray #2.yaml", THEIRS)
    console.visit("templates")
    console.page.get_by_role("row", name="stray #2.yaml").get_by_role("link").click()
    console.button("Delete").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(console.page.get_by_role("status")).to_contain_text("Deleted")
    assert contents(folder) == {"live.yaml": FIRST}


def test_a_template_is_created_and_replaces_no_other(console, folder):
    console.gateway.save("templates/shop.yaml", FIRST)
    console.visit("templates")
    console.button("New template").click()
    box = console.page.get_by_label("The new template")
    starter = box.input_value()
    box.fill(MINE)
    console.button("Save").click()
    expect(console.page.get_by_role("alert")).to_contain_text("shop.yaml is the template for shop.example already")
    box.fill('host: "*.shop.example"\n' + starter.partition("\n")[2])
    console.button("Save").click()
    console.page.get_by_label("The template for *.shop.example").fill(saved := template("*.shop.example"))
    row = console.page.get_by_role("row", name="*.shop.example")
    expect(row).to_contain_text("Unsaved changes")
    console.page.keyboard.press("Control+s")
    expect(row).not_to_contain_text("Unsaved changes")
    assert contents(folder) == {"shop.yaml": FIRST, "_wildcard.shop.example.yaml": saved}


@pytest.mark.parametrize("host_line", ["", "host: https://shop.example/\n", "hots: shop.example\n"])
def test_a_missing_or_wrong_host_can_be_corrected(console, folder, host_line):
    console.gateway.save("templates/our shop.yaml", host_line + FIRST.partition("\n")[2])
    console.visit("attention")
    console.page.get_by_role("article").filter(has_text="our shop.yaml").get_by_text("Edit the template").click()
    console.page.locator("textarea").fill(FIRST)
    console.button("Save").click()
    expect_saved(console)
    assert contents(folder) == {"our shop.yaml": FIRST}


def test_a_draft_outlasts_its_file(console, folder):
    box = edit(console, MINE)
    (folder / "shop.yaml").unlink()
    leave_and_return(console)
    expect(box).to_have_value(MINE)
    expect(console.page.get_by_role("row", name="shop.yaml")).to_contain_text("Unsaved changes")
    expect(console.page.get_by_role("alert")).to_contain_text("deleted")
    console.button("Save my version").click()
    expect_saved(console)
    assert contents(folder) == {"shop.yaml": MINE}


def test_a_draft_whose_file_is_gone_can_be_discarded(console, folder):
    box = edit(console, MINE)
    (folder / "shop.yaml").unlink()
    console.button("Discard changes").click()
    expect(box).to_have_count(0)
    expect(console.page.get_by_role("row", name="shop.yaml")).to_have_count(0)


def test_another_edit_is_replaced_only_while_it_is_shown(console, folder):
    box = edit(console, MINE)
    shown = console.page.get_by_label("The saved template")
    console.gateway.save("templates/shop.yaml", THEIRS)
    console.button("Save").click()
    expect(shown).to_have_text(THEIRS)
    expect(console.page.get_by_role("alert")).to_be_in_viewport()
    leave_and_return(console)
    expect(box).to_have_value(MINE)
    expect(shown).to_have_text(THEIRS)
    console.button("Save").click()
    expect(shown).to_be_focused()
    assert contents(folder) == {"shop.yaml": THEIRS}

    console.gateway.save("templates/shop.yaml", newer := THEIRS + "# and more\n")
    console.button("Save my version").click()
    expect(shown).to_have_text(newer)
    console.button("Save my version").click()
    expect_saved(console)
    assert contents(folder) == {"shop.yaml": MINE}
    box.fill(FIRST)
    console.button("Discard changes").click()
    expect(box).to_have_value(MINE)


def test_a_file_that_changed_is_shown_and_not_deleted(console, folder):
    box = edit(console, FIRST)
    console.gateway.save("templates/shop.yaml", THEIRS)
    console.button("Delete").click()
    console.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(console.page.get_by_role("status")).to_contain_text("Not deleted")
    expect(box).to_have_value(THEIRS)
    assert contents(folder) == {"shop.yaml": THEIRS}


def test_a_double_click_on_save_writes_once(console, folder):
    edit(console, MINE)
    methods = []
    console.page.on("request", lambda request: methods.append(request.method))
    console.button("Save").dblclick()
    expect_saved(console)
    expect(console.page.get_by_role("alert")).to_have_count(0)
    assert (methods.count("PUT"), contents(folder)) == (1, {"shop.yaml": MINE})


def test_leaving_during_a_save_causes_no_conflict_and_loses_no_typing(console, folder):
    box = edit(console, MINE)
    held = []
    console.page.route(
        "**/api/v1/template*/*", lambda route: held.append(route) if route.request.method == "PUT" else route.fallback()
    )
    console.button("Save").click()
    box.fill(THEIRS)
    leave_and_return(console)
    console.page.get_by_label("Your templates").wait_for()
    held[0].continue_()
    expect_saved(console)
    console.page.unroute("**/api/v1/template*/*")
    expect(box).to_have_value(THEIRS)
    with console.page.expect_response(lambda response: response.request.method == "PUT") as second:
        console.button("Save").click()
    assert (second.value.status, contents(folder)) == (200, {"shop.yaml": THEIRS})


def test_a_file_without_a_host_is_not_given_one_and_its_error_names_the_line(console, folder):
    console.gateway.save("templates/shop.yaml", FIRST.partition("\n")[2])
    console.visit("templates", file="shop.yaml")
    expect(console.page.get_by_role("alert")).to_have_text("Line 1: 'host' is missing; add it")
    expect(console.page.get_by_role("row", name="shop.yaml").locator("[data-label=Host]")).to_be_empty()


@pytest.mark.parametrize("width", [390, 900, 1400])
def test_a_message_covers_no_tab(console, folder, width):
    console.page.set_viewport_size({"width": width, "height": 800})
    edit(console, MINE)
    (folder / "shop.yaml").unlink()
    console.button("Save").click()
    expect(console.page.get_by_role("status")).to_have_text("Not saved, because shop.yaml has changed.")
    expect(console.button("Delete")).to_have_count(0)
    console.page.evaluate("scrollTo(0, 0)")
    toast = console.page.get_by_role("status").bounding_box()
    tab = console.page.get_by_role("link", name="Templates", exact=True).bounding_box()
    assert toast["x"] > tab["x"] + tab["width"] or toast["y"] > tab["y"] + tab["height"]
