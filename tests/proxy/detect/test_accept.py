import pytest

from stylo_proxy.detect.headers import asks_for_markdown, header_map


@pytest.mark.parametrize(
    "accept",
    [
        "text/markdown",
        "text/markdown, text/html, */*",
        "text/html,text/markdown",
        " TEXT/Markdown ; charset=utf-8 ; Q=0.9 , text/html;q=0.5",
        "text/x-markdown",
        "application/json, text/markdown;q=0.5",
        "text/markdown;q=0.5, text/html;q=0.1, */*",
        "text/markdown, text/html;q=7",
    ],
)
def test_asks(accept):
    assert asks_for_markdown(accept.encode())


@pytest.mark.parametrize(
    "accept",
    [
        "",
        "*/*",
        "text/*",
        "text/markdown;q=0",
        "text/markdown;q=0.000, text/x-markdown",
        "text/html, text/markdown;q=0.999",
        "text/markdown;q=0.5, */*",
        "text/markdown;q=0.5, text/*;q=0.6",
        "application/xhtml+xml, text/markdown;q=0.5",
        "text/markdown;q=nan",
        "text/markdown;q=high",
        "text/markdown-ish",
        "text/markdown," + "a/b," * 1000,
    ],
)
def test_does_not_ask(accept):
    assert not asks_for_markdown(accept.encode())


def test_repeated_lines_are_one_header():
    lines = [(b"Accept", b"text/html"), (b"host", b"a"), (b"accept", b"text/markdown")]
    assert header_map(lines) == {b"accept": b"text/html, text/markdown", b"host": b"a"}
