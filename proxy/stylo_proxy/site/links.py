"""Points the links in Stylo's Markdown at other URLs of the same site."""

import re
from collections.abc import Callable
from functools import cache

from stylo_extract.api import escape_link_target
from stylo_proxy.site.sections import split_front_matter

# Stylo's writer escapes each of these in text, so wherever one stands unescaped, it is markup.
_MARKUP = re.compile(
    r"""\\.
      | (?P<ticks>`++)
      | (?P<image>!\[)
      | \]\( (?P<target>(?:\\.|[^\s()\\]|\([^\s()]*+\))*+) (?:\ "(?:\\.|[^"\\\n])*+")? \)""",
    re.VERBOSE,
)
_ESCAPED = re.compile(r"\\([()])|(&)amp;")


def rewrite_links(markdown: str, site: str, new_target: Callable[[str, str], str | None]) -> str:
    """`new_target` takes a path after `site` and a query, and returns both anew, or None to leave the link alone.

    A link keeps its fragment. Images, code, front matter and URLs that are shown as text stay as they are.
    """

    @cache
    def rewritten(written: str) -> str:
        url, hash_sign, fragment = _ESCAPED.sub(r"\1\2", written).partition("#")
        path, _, query = url.removeprefix(site).partition("?")
        target = new_target(path, query)
        return escape_link_target(site + target + hash_sign + fragment) if target else written

    return _replace_targets(markdown, site, rewritten, with_images=False)


def move_links(markdown: str, site: str, new_site: str) -> str:
    """Moves links, images and the front matter's `url` from one scheme, port and prefix of a site to another."""
    if site == new_site:
        return markdown
    new_start = escape_link_target(new_site)
    front_matter, body = split_front_matter(markdown)
    body = _replace_targets(body, site, lambda target: new_start + target.removeprefix(site), with_images=True)
    return re.sub(f'(?m)^(url: "?){re.escape(site)}/', lambda found: f"{found[1]}{new_start}/", front_matter) + body


def _replace_targets(markdown: str, site: str, rewritten: Callable[[str], str], with_images: bool) -> str:
    pieces = []
    copied = 0
    position = len(split_front_matter(markdown)[0])
    in_image = False
    while found := _MARKUP.search(markdown, position):
        position = found.end()
        if ticks := found["ticks"]:
            # A span or a fence, at any depth. The writer makes its delimiter longer than any run of backticks inside.
            if (end := markdown.find(ticks, position)) < 0:
                break
            position = end + len(ticks)
        elif found["image"]:
            in_image = True
        elif found["target"] is not None:
            if (with_images or not in_image) and found["target"].startswith(f"{site}/"):
                pieces += [markdown[copied : found.start("target")], rewritten(found["target"])]
                copied = found.end("target")
            in_image = False
    return "".join([*pieces, markdown[copied:]])
