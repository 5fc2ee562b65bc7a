"""Templates and layouts through the API, on a gateway with two workers."""

import codecs
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Api, refusal, template
from tests.support.gateway import running_gateway
from tests.support.net import CRAWLER, eventually
from tests.support.origin import FOOTER, HTML, PROSE, page

FRESH = HTML | {"Cache-Control": "max-age=600"}


@pytest.fixture(scope="module")
def api(origin, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway"), origin.url, "--workers", 2) as gateway:
        yield Api(gateway)


@pytest.fixture
def folder(api):
    (folder := api.gateway.folder / "templates").mkdir(exist_ok=True)
    yield folder
    folder.chmod(0o755)
    shutil.rmtree(folder)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def crawls(api, path):
    """Enough at once to reach both workers."""
    with ThreadPoolExecutor(8) as pool:
        return {FOOTER in reply.text for reply in pool.map(api.gateway.get, [path] * 16, [CRAWLER] * 16)}


def test_a_write_is_in_force_in_every_worker_when_it_is_answered(api, origin, folder):
    folder.rmdir()
    path = origin.serving(headers=FRESH)
    assert crawls(api, path) == {False}
    created = api.put("site.test", template("site.test"))
    assert (created.status, created.headers["ETag"], crawls(api, path)) == (201, created.data["etag"], {True})
    replaced = api.put("site.test", template("site.test", "main"), created.data["etag"])
    assert (replaced.status, crawls(api, path)) == (200, {False})
    etag = api.put("site.test", template("site.test"), "*").data["etag"]
    assert api("DELETE", "/templates/site.test", headers={"If-Match": etag}).status == 204
    assert (crawls(api, path), names(folder)) == ({False}, [])
    assert refusal(api("GET", "/templates/site.test")) == (404, "not-found")


def test_comments_line_endings_name_and_mode_are_kept(api, folder):
    text = "# Über uns\r\n" + template("site.test").replace("\n", "  # why\r\n")
    (file := folder / "Our Shop.YML").write_bytes(codecs.BOM_UTF8 + text.encode())
    file.chmod(0o640)
    read = api.get("/templates/SITE.test.")
    assert (read["yaml"], read["file"]) == (text, "Our Shop.YML")
    assert read["rules"] == [{"role": "MainContent", "selectors": ["footer"], "paths": []}]
    headers = {"Content-Type": "application/yaml", "If-Match": read["etag"]}
    assert api("PUT", "/templates/site.test", text.replace("footer", "main").encode(), headers).status == 200
    assert file.read_bytes() == text.replace("footer", "main").encode()
    assert (names(folder), stat.S_IMODE(file.stat().st_mode)) == (["Our Shop.YML"], 0o640)


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (template("site.test").replace("MainContent", "MainContnet"), 3, "did you mean 'MainContent'?"),
        (template("site.test", "//div"), 4, "write CSS, not XPath"),
        ("# ours\n" + template("other.test"), 2, "write site.test"),
        ("host: site.test\n\trules: []", 2, "indent with spaces"),
        ("", 1, "is missing"),
    ],
)
def test_a_bad_template_is_refused_with_its_line_and_fix(api, folder, text, line, said):
    (file := folder / "site.test.yaml").write_text(template("site.test"))
    reply = api.put("site.test", text, "*")
    assert refusal(reply) == (422, "invalid-template") and said in reply.data["message"]
    assert (reply.data["file"], reply.data["line"], file.read_text()) == (file.name, line, template("site.test"))


def test_a_newer_edit_is_not_overwritten(api, folder):
    etag, file = api.put("site.test", template("site.test")).data["etag"], folder / "site.test.yaml"
    assert refusal(api.put("site.test", template("site.test", "a"))) == (428, "etag-required")
    assert refusal(api("DELETE", "/templates/site.test")) == (428, "etag-required")
    file.write_text(edited := template("site.test") + "# just now\n")
    assert refusal(api.put("site.test", template("site.test", "a"), etag)) == (412, "stale")
    assert refusal(api("DELETE", "/templates/site.test", headers={"If-Match": etag})) == (412, "stale")
    assert (file.read_text(), names(folder)) == (edited, [file.name])
    file.unlink()
    assert refusal(api.put("site.test", template("site.test", "a"), etag)) == (412, "stale")


def test_of_simultaneous_writers_one_wins(api, folder):
    etag = None
    for won, lost in ((201, 428), (200, 412)):
        texts = [template("site.test", f"#n{won}-{n}") for n in range(12)]
        with ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(api.put, ["site.test"] * 12, texts, [etag] * 12))
        statuses = [reply.status for reply in replies]
        assert sorted(statuses) == [won] + [lost] * 11
        assert (folder / "site.test.yaml").read_text() == texts[statuses.index(won)]
        etag = replies[statuses.index(won)].data["etag"]


def test_a_file_that_never_loaded_is_listed_and_can_be_fixed(api, folder):
    (folder / "shop.yml").write_text("host: Shop.test\nrules: [")
    [listed] = api.get("/templates")["templates"]
    assert (listed["host"], listed["rule_count"], listed["error"]["line"]) == ("shop.test", 0, 2)
    assert api.put("shop.test", template("shop.test"), listed["etag"]).data["error"] is None
    assert names(folder) == ["shop.yml"]


NO_HOSTS = """..%2Fout ..%5Cout %2e%2e .. . %252e%252e%252fout %2Ftmp%2Fout a%00b a%0Ab .hidden * *.* a.*.test %2A%2A.a
%EF%BC%8E%EF%BC%8E%EF%BC%8Fout a%E2%81%84..%EF%BC%8Fout %FF"""


@pytest.mark.parametrize("host", NO_HOSTS.split())
def test_only_a_host_can_name_a_file(api, folder, host):
    for method, body in (("GET", None), ("DELETE", None), ("PUT", {"yaml": template("out")})):
        assert refusal(api(method, f"/templates/{host}", body, {"If-Match": "*"})) == (422, "invalid-host")
    assert names(folder) == [] and not list(folder.parent.glob("out*"))


@pytest.mark.parametrize("name", ["..%2Fout.yaml", "..%5Cout.yaml", ".hidden.yaml", "a%00.yaml", "out.txt", "%2e%2e"])
def test_a_file_name_stays_a_template_in_the_folder(api, folder, name):
    for method, body in (("GET", None), ("DELETE", None), ("PUT", {"yaml": template("out")})):
        assert refusal(api(method, f"/template-files/{name}", body)) == (422, "invalid-name")
    assert names(folder) == [] and not list(folder.parent.glob("out*"))


def test_a_file_may_change_its_host_to_one_that_no_other_file_serves(api, folder):
    def put(name, host, etag=None):
        return api("PUT", f"/template-files/{name}", {"yaml": template(host)}, {"If-Match": etag})

    assert api("POST", "/template-files", {"yaml": template("a.test")}).data["file"] == "a.test.yaml"
    (folder / "copy.yml").write_text(template("a.test"))
    listed = [(each["file"], each["in_force"]) for each in api.get("/templates")["templates"]]
    assert listed == [("a.test.yaml", True), ("copy.yml", False)]
    assert put("a.test.yaml", "a.test", "*").status == 200
    assert refusal(put("copy.yml", "a.test", "*")) == (409, "host-taken")
    assert refusal(put("copy.yml", "b.test")) == (428, "etag-required")
    assert put("copy.yml", "b.test", api.get("/template-files/copy.yml")["etag"]).data["in_force"]
    assert api.get("/templates/b.test")["file"] == "copy.yml"


def test_each_spelling_of_a_host_has_one_file_inside_the_folder(api, folder):
    for given, host in (("%2A.Site.test", "*.site.test"), ("b%C3%BCcher.test", "bücher.test"), ("a.yml", "a.yml")):
        assert api.put(given, template(host)).status == 201
    assert names(folder) == ["_wildcard.site.test.yaml", "a.yml.yaml", "xn--bcher-kva.test.yaml"]
    assert refusal(api.put("xn--bcher-kva.test:443", template("bücher.test"))) == (428, "etag-required")
    assert refusal(api.put("_wildcard.site.test", template("_wildcard.site.test"), "*")) == (409, "name-taken")
    long = ".".join(["a" * 63] * 4)
    assert refusal(api.put(long, template(long))) == (409, "not-written")


def test_a_link_out_of_the_folder_is_never_written_through_or_shown(api, folder, tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    (tmp_path / "real").write_text(template("real.test"))
    for host, target in (("secret.test", "secret"), ("real.test", "real"), ("dangling.test", "absent")):
        (folder / f"{host}.yaml").symlink_to(tmp_path / target)
        for etag in (None, "*"):
            assert refusal(api.put(host, template(host, "main"), etag)) == (409, "read-only")
    tested = api("POST", "/templates/secret.test/test", {"html": ""})
    shown = [api("GET", path) for path in ("/templates", "/templates/secret.test", "/attention")]
    assert [reply.status for reply in (*shown, tested) if "hunter2" not in reply.text] == [200, 409, 200, 422]
    assert api("DELETE", "/templates/real.test", headers={"If-Match": "*"}).status == 204
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "secret": "hunter2",
        "real": template("real.test"),
    }


def test_a_link_within_the_folder_stays_a_link(api, folder):
    (folder / "..data").mkdir()
    (folder / "..data/t").write_text(template("site.test"))
    (folder / "site.test.yaml").symlink_to("..data/t")
    assert api.put("site.test", template("site.test", "main"), "*").status == 200
    assert (folder / "..data/t").read_text() == template("site.test", "main")


def test_a_read_only_folder_or_file_says_so(api, folder):
    (file := folder / "site.test.yaml").write_text(template("site.test"))
    file.chmod(0o444)
    assert refusal(api.put("site.test", template("site.test", "a"), "*")) == (409, "read-only")
    assert api.get("/templates")["writable"]
    folder.chmod(0o555)
    assert refusal(api.put("new.test", template("new.test"))) == (409, "read-only")
    assert refusal(api("DELETE", "/templates/site.test", headers={"If-Match": "*"})) == (409, "read-only")
    assert not api.get("/status")["templates_writable"] and names(folder) == [file.name]


def test_a_folder_whose_volume_is_missing_is_not_made_up(serve, origin):
    api = Api(serve(origin.url, "--templates", "unmounted/templates"))
    assert refusal(api.put("site.test", template("site.test"))) == (409, "no-folder")
    assert api.get("/templates") | {"folder": ""} == {"folder": "", "writable": False, "templates": []}


def test_a_template_is_tested_on_a_page_or_on_given_html(api, origin, folder):
    api.put("%2A.site.test", template("*.site.test", ".visiting"))
    tried = api.post("/templates/www.site.test/test", path=origin.serving())
    assert tried["selectors"] == [{"role": "MainContent", "selector": ".visiting", "matches": 1, "sample": FOOTER}]
    assert tried["ok"] and {f"+{FOOTER}", f"-{PROSE}"} <= set(tried["diff"].splitlines())
    draft = api.post("/templates/new.test/test", yaml=template("new.test", ".gone"), html=page().decode())
    assert (draft["ok"], draft["selectors"][0]["matches"], draft["preview"]["url"]) == (False, 0, "https://new.test/")
    assert refusal(api("POST", "/templates/new.test/test", {})) == (404, "not-found")


def test_layouts_are_listed_and_forgotten(api, origin):
    path = origin.script(lambda call: call.reply(page(f"This one is at {call.path}."), headers=FRESH))

    def match(number):
        return api.gateway.get(f"{path}{number}", CRAWLER | {"Host": "learn.test"}).headers["X-Stylo-Match"]

    assert any(match(number) == "hit" for number in range(30))
    [layout] = eventually(lambda: [it for it in api.get("/layouts?host=learn.test")["layouts"] if it["hits"]])
    assert (layout["state"], layout["version"]) == ("fitted", 1)
    assert "MainContent" in [each["role"] for each in layout["selectors"]]
    assert api.post("/preview", path=f"{path}x", host="learn.test")["match"] == "hit"
    assert refusal(api("DELETE", "/layouts/learn.test/00000000")) == (404, "not-found")
    assert api("DELETE", f"/layouts/learn.test/{layout['id']}").status == 204
    assert "learn.test" not in [each["host"] for each in api.get("/layouts")["layouts"]]
    assert match(30) == "novel"
    eventually(lambda: api("DELETE", "/layouts/learn.test").status == 204)
