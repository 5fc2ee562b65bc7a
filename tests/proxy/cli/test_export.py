"""`stylo export`."""

import subprocess

import cmarkgfm
import lxml.html
import pytest

from tests.support.gateway import STYLO
from tests.support.net import AGENT
from tests.support.origin import HTML, page

LINKED = {
    "/notes/": page("One."),
    "/notes/caf%C3%A9.html": page("Two."),
    "/a%2F..%2F..%2Fout": page("Three."),
    "/nul%00": page("Four."),
    "/login": page("Five."),
    "/private": (page("Six."), 200, HTML | {"Cache-Control": "private"}),
    "/noindex": page(head="<meta name=robots content=noindex>"),
}
FILES = LINKED | {"/": page(" ".join(f'<a href="{path}">on</a>' for path in [*LINKED, "/gone"]))}


def export(folder, *arguments):
    command = [*STYLO, "export", *arguments, "--delay", "0"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def exported(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*.md")} - {"sitemap.md"}


def links_in(file):
    return lxml.html.fromstring(cmarkgfm.github_flavored_markdown_to_html(file.read_text())).xpath("//a/@href")


def test_public_pages_become_the_files_that_the_gateway_would_serve(origin, gateway, tmp_path):
    origin.site(FILES)
    done = export(tmp_path, origin.url, "site", "--public-url", "http://site.test")
    assert done.returncode == 0, done.stderr
    names = ["index.md", "notes/index.md", "notes/café.html.md"]
    written = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*") if file.is_file()}
    assert written == {
        f"site/{name}" for name in [*names, "llms.txt", "llms-full.txt", "sitemap.md", ".stylo-export.json"]
    }
    site = tmp_path / "site"
    assert (site / "notes/index.md").read_bytes() == gateway.get("/notes/", AGENT).body
    assert (site / "llms-full.txt").read_bytes().endswith(b"\n".join((site / name).read_bytes() for name in names))
    assert "- [Cider notes](http://site.test/notes/caf%C3%A9.html.md)" in (site / "llms.txt").read_text().splitlines()
    assert all(said in done.stdout for said in ("3 pages", "/nul%00", "/gone: answered 404"))
    assert "/login" not in origin.targets()


def test_only_public_paths_are_exported_and_the_origin_does_not_see_a_local_visitor(origin, tmp_path):
    origin.site(FILES)
    origin.calls.clear()
    export(tmp_path, origin.url, ".", "--public-path", "/notes/*")
    assert exported(tmp_path) == {"notes/index.md"}
    assert sorted(origin.targets()) == ["/notes/", "/robots.txt", "/sitemap.xml"]
    assert origin.calls["/notes/"][0].headers["X-Forwarded-For"] == "192.88.99.1"


@pytest.mark.parametrize("root", ["", "/garden"])
def test_a_site_under_a_prefix_is_exported_from_a_copy_with_the_prefix_or_without(origin, tmp_path, root):
    home = page(
        '<a href="notes/">on</a> <a href="https://site.test/garden/a">on</a> <a href="https://site.test/b">on</a>'
    )
    origin.site({f"{root}/": home, **{root + path: page(path) for path in ("/notes/", "/a", "/b")}})
    export(tmp_path, f"{origin.url}{root}/", ".", "--public-url", "https://site.test/garden")
    assert exported(tmp_path) == {"index.md", "notes/index.md", "a.md"}
    assert "(https://site.test/garden/pressing/)" in (tmp_path / "notes/index.md").read_text()
    assert "(https://site.test/garden/notes/index.md)" in (tmp_path / "llms.txt").read_text()


def test_files_that_are_there_stay_unless_asked(origin, tmp_path):
    origin.site(FILES)
    (tmp_path / "index.md").write_text("Mine")
    done = export(tmp_path, origin.url, ".", "--max-pages", "1")
    assert (tmp_path / "index.md").read_text() == "Mine"
    assert done.stdout.startswith("0 pages exported to ., with llms.txt, llms-full.txt, sitemap.md")
    assert "--overwrite" in done.stdout and "--max-pages" in done.stdout
    export(tmp_path, origin.url, ".", "--max-pages", "1", "--overwrite")
    assert "# Cider notes" in (tmp_path / "index.md").read_text().splitlines()


def test_bad_input_is_named(origin, tmp_path):
    origin.site({})
    (tmp_path / "file").touch()
    for url, folder, said in (("site.test", "a", "not a URL"), (origin.url, "file", "file:"), (origin.url, "a", "404")):
        done = export(tmp_path, url, folder)
        assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    assert not (tmp_path / "a").exists()


def test_a_local_copy_is_crawled_by_a_sitemap_and_links_that_name_the_public_site(origin, tmp_path):
    sitemap = b"<urlset><url><loc>https://cider.test/mapped</loc></url></urlset>"
    home = page('<a href="https://cider.test/linked">on</a>')
    origin.site({"/": home, "/sitemap.xml": sitemap, "/mapped": page("One."), "/linked": page("Two.")})
    export(tmp_path, origin.url, "site", "--public-url", "https://cider.test")
    assert exported(tmp_path / "site") == {"index.md", "mapped.md", "linked.md"}


def test_it_says_why_no_page_is_public(origin, tmp_path):
    origin.site({"/": (page(), 200, HTML | {"Set-Cookie": "session=1"})})
    assert "/: it sets a cookie" in export(tmp_path, origin.url, "site").stderr


def test_a_limited_crawl_is_not_used_up_by_index_pages_or_by_one_section(origin, tmp_path):
    def linking(*paths):
        return page(" ".join(f'<a href="{path}">on</a>' for path in paths))

    indexes = [f"/tag/{n}/" for n in range(40)] + [f"/{year}/05/" for year in range(1990, 2025)] + ["/blog/page/2/"]
    sitemap = "".join(f"<url><loc>/api/{n}</loc></url>" for n in range(100))
    files = {
        "/": (b"", 302, {"Location": "/home"}),
        "/home": linking(*indexes, "/guide/"),
        "/guide/": linking("/guide/deep"),
        "/sitemap.xml": f"<urlset>{sitemap}</urlset>".encode(),
    }
    origin.site(files, lambda call: call.reply(page(call.path)))
    export(tmp_path, origin.url, "site", "--max-pages", "30")
    written = exported(tmp_path / "site")
    linked = {"home.md", "shop.md", "pressing/index.md", "guide/index.md", "guide/deep.md"}
    assert written == linked | {f"api/{n}.md" for n in range(25)}


@pytest.mark.parametrize("site", ["https://cider.test", "https://cider.test/garden"])
def test_a_build_folder_is_exported_into_itself_with_links_between_its_files(tmp_path, site):
    links = ["guide", "about#us", "guide/index.html", "photo.png", "../secret.html", "gone.html"]
    files = {
        "index.html": page(" ".join(f'<a href="{link}">on</a>' for link in links)),
        "guide/index.html": page("One."),
        "about.html": page("Two."),
        "not linked.html": page("Three."),
        "404.html": page("No such page."),
        ".cache/draft.html": page("Draft."),
        "../secret.html": page("Secret."),
    }
    build = tmp_path / "build"
    for name, content in files.items():
        (build / name).parent.mkdir(exist_ok=True)
        (build / name).write_bytes(content)
    (build / "link.html").symlink_to(tmp_path / "secret.html")
    assert "add --public-url" in export(tmp_path, "build", "build").stderr
    done = export(tmp_path, "build", "build", "--public-url", site)
    assert done.returncode == 0, done.stderr
    assert exported(build) == {"index.md", "guide/index.md", "about.md", "not linked.html.md"}
    assert links_in(build / "index.md")[-6:-2] == [
        f"{site}/{path}" for path in ("guide/index.md", "about.md#us", "guide/index.md", "photo.png")
    ]
    assert "127.0.0.1" not in (build / "llms-full.txt").read_text()


def test_a_link_leads_to_its_pages_file_by_any_url_of_the_page(origin, tmp_path):
    links = ["/café", "/caf%c3%a9", "/caf%C3%A9.html", "/old", "/older", "/alias", "/new", "/loop"]
    canonical = page("Two.", '<link rel=canonical href="/new">')
    files = {
        "/": page(" ".join(f'<a href="{link}">on</a>' for link in links), "<meta charset=utf-8>"),
        "/caf%C3%A9": page("One."),
        "/caf%C3%A9.html": page("One."),
        "/old": (b"", 301, {"Location": "/new"}),
        "/older": (b"", 308, {"Location": "/old"}),
        "/alias": canonical,
        "/new": canonical,
        "/loop": (b"", 301, {"Location": "/loop"}),
    }
    origin.site(files)
    done = export(tmp_path, origin.url, ".", "--public-url", "http://site.test")
    assert exported(tmp_path) == {"index.md", "café.md", "new.md"}
    assert "/alias: it is the same page as /new" in done.stdout
    found = [link.removeprefix("http://site.test") for link in links_in(tmp_path / "index.md")]
    assert found[-8:] == 3 * ["/caf%C3%A9.md"] + 4 * ["/new.md"] + ["/loop"]


def test_a_large_export_gets_further_lists_which_go_when_it_shrinks(tmp_path):
    (tmp_path / "build").mkdir()
    files = [tmp_path / f"build/{number}{'x' * 200}.html" for number in range(130)]
    for file in files:
        file.write_bytes(page(file.name, f'<meta name=description content="{file.name}">'))
    export(tmp_path, "build", "site", "--public-url", "https://cider.test")
    assert links_in(tmp_path / "site/llms.txt") == ["https://cider.test/llms-1.txt", "https://cider.test/llms-2.txt"]
    for file in files[1:]:
        file.unlink()
    export(tmp_path, "build", "site", "--public-url", "https://cider.test")
    assert {file.name for file in tmp_path.glob("site/*.txt")} == {"llms.txt", "llms-full.txt"}
