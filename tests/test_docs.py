"""The manual's examples work, and its links lead somewhere."""

import asyncio
import re
import shutil
from pathlib import Path

import httpx
import pytest
import typer
import yaml
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

import stylo_extract
import stylo_proxy
from stylo_extract.common.config_file import parse_config
from stylo_extract.templates.format import Template
from stylo_proxy.cli.app import COMMANDS, build
from stylo_proxy.policy.format import PolicyFile
from stylo_proxy.settings import Settings

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
ARTICLE = (ROOT / "proxy/stylo_proxy/demo/site/index.html").read_text()


def examples(*languages):
    return [
        pytest.param(found[2], id=f"{page.name}:{found.string.count(chr(10), 0, found.start()) + 1}")
        for page in PAGES
        for found in FENCE.finditer(page.read_text())
        if found[1] in languages
    ]


@pytest.mark.parametrize("source", examples("yaml"))
def test_a_yaml_example_loads(source):
    data = yaml.safe_load(source)
    if data is None:  # only the comment that names a schema for editors
        assert (ROOT / source.partition("$schema=")[2].strip()).is_file()
    elif isinstance(data, list):
        assert len(parse_config(f"version: 1\nrules:\n{source}", "example", PolicyFile).rules) == len(data)
    else:
        model = Template if "host" in data else PolicyFile if "rules" in data else Settings
        assert parse_config(source, "example", model).model_fields_set == set(data)


def site():
    app = FastAPI()
    app.get("/")(lambda: HTMLResponse(ARTICLE))
    return app


async def crawl(app):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://example.com") as client:
        return await client.get("/", headers={"user-agent": "GPTBot"})


@pytest.mark.parametrize("source", examples("python"))
def test_a_python_example_runs(source, tmp_path, monkeypatch, capsys):
    shutil.copy(ROOT / "policies.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    # What the text round the examples takes for granted.
    names = {"app": site(), "get_asgi_application": site, "scope": {"headers": [(b"user-agent", b"GPTBot")]}}
    names["MarkdownMiddleware"] = stylo_proxy.MarkdownMiddleware
    exec(source, names)
    if "MarkdownMiddleware" in source:
        response = asyncio.run(crawl(names.get("application", names["app"])))
        assert response.headers["content-type"].startswith("text/markdown")
    elif "Detector" in source:
        assert (names["verdict"].type, names["verdict"].name) == ("ai_crawler", "GPTBot")
    else:
        assert "\n# " in capsys.readouterr().out


def commands():
    """Each `stylo` command line in a code block or a code span."""
    names = "|".join(COMMANDS)
    for page in PAGES:
        for line in re.findall(rf"(?:^|[`/ ])stylo ((?:{names})\b[^`\n|#>]*)", page.read_text().replace("\\\n", "")):
            yield pytest.param(line, id=f"{page.name}:{line[:40]}")


@pytest.mark.parametrize("line", list(commands()))
def test_a_command_has_the_flags_that_the_manual_gives_it(line):
    words = line.partition(" -- ")[0].split()
    command = typer.main.get_command(build(words[0]))
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)} | {"--help"}
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", " ".join(words))) <= known


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_and_argument_has_help(name):
    command = typer.main.get_command(build(name)).commands[name]
    leaves = getattr(command, "commands", {name: command}).values()
    assert [f"{leaf.name} {option.name}" for leaf in leaves for option in leaf.params if not option.help] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"`[^`\n]*`", "code", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_every_export_and_command_is_documented():
    reference = (ROOT / "docs/cli.md").read_text()
    names = [*stylo_extract.__all__, *stylo_proxy.__all__, *(f"stylo {name}" for name in COMMANDS)]
    assert [name for name in names if name not in reference] == []
