"""Rules, templates and layouts change under a running gateway."""

import json
import subprocess

import pytest

from tests.support.gateway import STYLO
from tests.support.net import CRAWLER, eventually
from tests.support.origin import FOOTER, HTML, PROSE, page

BLOCK = "rules: [{action: block, message: %s}]"
TEMPLATE = "host: site.test\nrules: [{role: MainContent, selectors: [%s]}]"


def says(gateway, message):
    return gateway.get().text == f"{message}\n"


def test_rules_reload_however_they_are_saved_and_a_broken_file_changes_nothing(serve, origin):
    gateway = serve(origin.url, files={"policies.yaml": BLOCK % "first"})
    file = gateway.folder / "policies.yaml"
    gateway.save("policies.yaml", BLOCK % "renamed")
    eventually(lambda: says(gateway, "renamed"))
    file.write_bytes(b"\xef\xbb\xbf" + (BLOCK % "in place").encode() + b"\r\n")
    eventually(lambda: says(gateway, "in place"))
    file.write_text("")
    gateway.logged("missing, unreadable or empty")
    file.write_text("rules:\n  - action: blok")
    assert "did you mean 'block'?" in gateway.logged("policies.yaml:2:")
    file.unlink()
    eventually(lambda: gateway.metric("stylo_reload_errors_total") == 3)
    assert says(gateway, "in place")
    file.write_text(BLOCK % "back")
    eventually(lambda: says(gateway, "back"))
    assert gateway.log().count("rules loaded") <= 3, "reading the file must not set off another reload"


@pytest.mark.parametrize("name", ["policies.yaml", "policies.yml"])
def test_rules_written_after_start_up_replace_the_built_in_ones(serve, origin, name):
    gateway = serve(origin.url)
    assert gateway.get(origin.serving(), CRAWLER).is_markdown
    gateway.save(name, BLOCK % "late")
    eventually(lambda: says(gateway, "late"))


def test_a_configmap_swap_reloads_rules_and_templates(serve, origin, tmp_path):
    def publish(folder, version, name, text):
        (folder / version).mkdir(parents=True)
        (folder / version / name).write_text(text)
        (folder / "..data_tmp").symlink_to(version)
        (folder / "..data_tmp").replace(folder / "..data")
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")

    publish(tmp_path / "rules", "..1", "policies.yaml", BLOCK % "first")
    publish(tmp_path / "templates", "..1", "site.test.yaml", TEMPLATE % "article")
    gateway = serve(origin.url, "--policies", tmp_path / "rules/policies.yaml", "--templates", tmp_path / "templates")
    path = origin.serving()
    publish(tmp_path / "rules", "..2", "policies.yaml", "rules: [{action: extract-markdown}]")
    eventually(lambda: gateway.get(path).is_markdown)
    publish(tmp_path / "templates", "..2", "site.test.yaml", TEMPLATE % ".visiting")
    eventually(lambda: FOOTER in gateway.get(path).text)


def test_templates_come_break_miss_and_go(serve, origin):
    gateway, path = serve(origin.url), origin.serving()
    gateway.save("templates/site.test.yaml", TEMPLATE % ".visiting")
    eventually(lambda: gateway.get(path, CRAWLER).headers["X-Stylo-Match"] == "operator")
    gateway.save("templates/site.test.yaml", "host: site.test\nrules: [")
    gateway.logged("site.test.yaml:2:")
    assert FOOTER in gateway.get(path, CRAWLER).text
    gateway.save("templates/site.test.yaml", TEMPLATE % ".absent")
    eventually(lambda: PROSE in gateway.get(path, CRAWLER).text)
    gateway.logged(f"warning: http://site.test{path}")


def test_a_reload_reaches_every_worker(serve, origin):
    gateway = serve(origin.url, "--workers", 3, files={"policies.yaml": BLOCK % "first"})
    eventually(lambda: len(gateway.converters()) == 3)
    gateway.save("policies.yaml", BLOCK % "second")
    eventually(lambda: gateway.log().count("rules loaded") == 3)
    assert all(says(gateway, "second") for _ in range(30))


def crawl_until(gateway, origin, match, html=page, headers=CRAWLER):
    """Fetches new pages until one has this match, and returns its path."""
    fresh = HTML | {"Cache-Control": "max-age=600"}
    path = origin.script(lambda call: call.reply(html(f"This one is at {call.path}."), headers=fresh))
    for number in range(12):
        if gateway.get(f"{path}{number}", headers).headers["X-Stylo-Match"] == match:
            return f"{path}{number}"
    return None


def test_layouts_are_learned_from_anonymous_pages_and_outlast_a_restart(serve, origin):
    gateway = serve(origin.url)
    assert not crawl_until(gateway, origin, "hit", headers=CRAWLER | {"Cookie": "a=1"})
    assert crawl_until(gateway, origin, "hit")
    gateway.process.terminate()
    gateway.process.wait()
    gateway.start()
    assert crawl_until(gateway, origin, "hit").endswith("/0")


def test_a_running_gateway_stops_using_a_forgotten_layout(serve, origin):
    gateway = serve(origin.url)
    assert crawl_until(gateway, origin, "hit")
    subprocess.run([*STYLO, "layouts", "forget", "site.test"], cwd=gateway.folder, check=True)
    assert crawl_until(gateway, origin, "novel").endswith("/0")


@pytest.mark.parametrize("status", [200, 500])
def test_drift_is_logged_counted_and_posted(serve, origin, status):
    def redesigned(extra):
        return page(extra).replace(b"</main>", b"").replace(b"<main>", b"<main></main>")

    hook = origin.serving(b"", status)
    gateway = serve(origin.url, env={"STYLO_DRIFT_WEBHOOK": origin.url + hook})
    assert crawl_until(gateway, origin, "hit") and crawl_until(gateway, origin, "refit", redesigned)
    crawl_until(gateway, origin, "hit", redesigned)
    event = json.loads(eventually(lambda: origin.calls[hook])[0].body)
    assert (event["event"], event["drift"]["host"]) == ("layout-drift", "site.test")
    assert "site.test" in gateway.logged("drifted") and gateway.metric("stylo_layout_drifts_total") >= 1
    assert status == 200 or hook not in gateway.logged("drift_webhook failed")
