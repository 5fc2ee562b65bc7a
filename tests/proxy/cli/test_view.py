import os
import pty
import re
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from stylo_proxy.cli.app import build
from tests.support.gateway import STYLO
from tests.support.net import PATIENCE
from tests.support.origin import FOOTER, HTML, page

MARKDOWN = {"Content-Type": "text/markdown; charset=utf-8"}
HOSTILE = """---
title: "a\\e]0;x\\a"
"\\e[2J": b
---
# One \x1b[2J &#27;[2J \x9b2J \u202e

[link\x1b[2J](<https://a.test/\x1b]8;;x>) ![\x1b[2J](x) `\x1b[2J` [bold red]kept[/]

<blockquote><p>[!NOTE] &#27;[2J<script>x</script>&#27;[2J <a href="&#27;[2J">a</a><img alt="&#27;[2J"></p></blockquote>

```python
\x1b[2J\r\x08
```
"""


def view(*arguments, given=None):
    return CliRunner().invoke(build("view"), ["view", *map(str, arguments)], given, catch_exceptions=False)


def shown(markdown):
    return view("-", given=markdown).stdout.splitlines()


def test_it_says_that_the_gateway_sent_markdown(origin, gateway):
    result = view(gateway.url + origin.serving())
    account = r"The server sent Markdown · match: novel · \d+ tokens from 150 · fetched in \d+ ms\n"
    assert re.fullmatch(account, result.stderr)
    assert "Cider notes\n━━━━━━━━━━━\n" in result.stdout
    assert result.stdout.endswith(f"Links\n   [1] {gateway.url}/pressing/\n")


def test_it_converts_html_and_says_so(origin):
    path = origin.serving()
    result = view(origin.url + path)
    assert origin.calls[path][0].headers["Accept"].startswith("text/markdown,")
    assert re.match(r"The server sent HTML, converted here · match: \w+ · \d+ tokens from 150 · fetched", result.stderr)
    assert "pressing notes[1]" in result.stdout
    assert FOOTER not in result.stdout


def test_an_empty_shell_is_explained():
    result = view("-", given='<title>App</title><div id="root"></div><script src="/app.js"></script>')
    assert re.search(r"an empty \w+ shell.*stylo extract --render", result.stderr)


def test_the_source_is_the_markdown_as_sent(origin):
    latin = {"Content-Type": "text/markdown; charset=iso-8859-1"}
    assert (
        view(origin.url + origin.serving(b"# Caf\xe9 *noir*\n", headers=latin), "--source").stdout == "# Café *noir*\n"
    )


@pytest.mark.parametrize(("name", "encoding"), [("a.md", "utf-8"), ("A.MD", "utf-8-sig"), ("notes", "utf-16")])
def test_a_markdown_file_however_it_was_saved(tmp_path, name, encoding):
    (tmp_path / name).write_text("---\ntitle: Café\n---\n\nOne\ntwo\n", encoding, newline="\r\n")
    assert view(tmp_path / name).stdout == "title  Café\n\nOne two\n"


def test_a_saved_page_with_its_address(tmp_path):
    (tmp_path / "saved").write_bytes(page())
    assert view(tmp_path / "saved", "--url", "https://a.test/b/").stdout.endswith("[1] https://a.test/pressing/\n")


@pytest.mark.parametrize(
    ("markdown", "lines"),
    [
        ("> [!WARNING]\n> Hot.", ["▌ Warning", "▌ Hot."]),
        ("> Said\n>\n> twice", ["▌ Said", "▌", "▌ twice"]),
        ("```py\nif a:\n\n\tb *c*\n```", ["│ if a:", "│", "│     b *c*"]),
        ("9. a\n   - [x] b\n10. c", [" 9. a", "    ☑ b", "10. c"]),
        ("A[^n] b\n\n[^n]: Note.", ["A⁽¹⁾ b", "", "─" * 100, "", "1. Note."]),
        ("H<sub>2</sub>O x<sup>n</sup> $a*b*c$ costs $5 or $6", ["H₂O x^(n) $a*b*c$ costs $5 or $6"]),
        ("[a](/x) [b](#y) [c](/x) ![d](/z)", ["a[1] b c[1] [image: d]", "", "Links", "   [1] /x"]),
        ("|b|\n|-:|\n|1<br>100|", ["┌─────┐", "│   b │", "├─────┤", "│   1 │", "│ 100 │", "└─────┘"]),
        ("x\n\n<table><tr><td>a</td><td>b</td></tr></table>", ["x", "", "┌───┬───┐", "│ a │ b │", "└───┴───┘"]),
        ("---\ntags: [a]\n---\nb", ["│ tags: [a]", "", "b"]),
        ("", []),
    ],
)  # fmt: skip
def test_each_construct_is_set(markdown, lines):
    assert shown(markdown) == lines


def test_a_link_within_the_page_has_no_number():
    assert view("-", "--url", "https://a.test/b", given="[Top](https://a.test/b#top)").stdout == "Top\n"


def test_a_table_too_wide_for_the_screen_loses_nothing():
    columns = range(12)
    rows = ["|".join(f"h{n}" for n in columns), "|".join("-" for _ in columns), "|".join(f"v{n}" for n in columns)]
    assert shown("\n".join(rows)) == [f"│ h{n}: v{n}" for n in columns]


@pytest.mark.parametrize("opening", ["> ", "- ", "<blockquote>", "<b>", "<table><tr><td>"])
def test_deep_nesting_is_shown(opening):
    assert "end" in "".join(shown(f"x\n\n{opening * 40}end"))
    assert shown(f"x\n\n{opening * 2000}end")[0] == "x"


def test_a_long_paragraph_keeps_every_word():
    assert " ".join(shown("*a* bb " * 3000)).split() == ["a", "bb"] * 3000


@pytest.mark.parametrize(
    ("reply", "message"),
    [((b"", 404), "the server answered 404"), ((b"%PDF-", 200, {"Content-Type": "application/pdf"}), "not HTML")],
)
def test_what_cannot_be_read_is_explained_without_the_password(origin, reply, message):
    result = view(origin.url.replace("//", "//ann:secret@") + origin.serving(*reply))
    assert (result.exit_code, message in result.stderr, "secret" in result.stderr) == (1, True, False)


@contextmanager
def terminal(*arguments, pager="cat"):
    """Gives a function that types a line, and returns what is written up to the next prompt."""
    ours, theirs = pty.openpty()
    env = os.environ | {"PAGER": pager, "TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1", "NO_COLOR": ""}
    process = subprocess.Popen([*STYLO, "view", *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def answer(line=None):
        os.write(ours, b"" if line is None else f"{line}\n".encode())
        written = b""
        while not written.endswith(b"q quit > "):
            assert select.select([ours], [], [], PATIENCE)[0], written
            written += os.read(ours, 65536)
        return written.decode().replace("\r\n", "\n")

    try:
        yield answer
        os.write(ours, b"q\n")
        assert process.wait(PATIENCE) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_links_are_followed_on_a_terminal(origin, tmp_path):
    (secret := tmp_path / "secret.md").write_text("Not for pages")
    second = origin.serving(b"# Second", headers=MARKDOWN)
    first = f'**First** [a]({second}) [b](/absent) <a href="{secret.as_uri()}">c</a>'
    with terminal(origin.url + origin.serving(first.encode(), headers=MARKDOWN), pager="sed s/^/paged:/") as answer:
        assert "paged:\x1b[1mFirst" in answer()
        assert "Second" in answer(1)
        assert "First" in answer("b")
        assert "answered 404" in answer(2)
        assert "is not a web page" in answer(3)
        assert "paged" not in answer(4)
        assert "**First**" in answer("s")
        assert f"[1] {second}" in answer("l")


def test_a_file_leads_to_its_neighbour_even_with_no_pager(tmp_path):
    (tmp_path / "a.md").write_text("[next](b%20c.md#top)")
    (tmp_path / "b c.md").write_text("Neighbour")
    with terminal(str(tmp_path / "a.md"), pager="no-such-pager") as answer:
        assert "next" in answer()
        assert "Neighbour" in answer(1)


def test_no_escape_from_a_page_reaches_the_terminal(origin):
    url = origin.url + origin.serving(HOSTILE.encode(), headers=MARKDOWN | {"X-Stylo-Match": "\x1b[2J"})
    converted = origin.url + origin.serving(
        page("&#27;[2J \x1b[2J", "<meta name=author content='&#27;[2J'>"), 200, HTML
    )
    with terminal(url) as answer:
        written = answer() + answer("s") + answer("l") + answer(2) + answer(converted)
    assert "[bold red]kept[/]" in written
    for output in re.sub(r"\x1b\[[\d;]*m", "", written), view(url).output, view(url, "--source").output:
        assert not re.search(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", output)


@pytest.mark.parametrize("command", [[], ["view"], ["doctor"]])
def test_help_loads_no_heavy_library(command):
    run = subprocess.run([sys.executable, "-X", "importtime", *STYLO[1:], *command, "--help"], capture_output=True)
    assert run.returncode == 0
    assert not re.findall(rb"\| +(rich|httpx|lxml|yaml|markdown_it)\n", run.stderr)
