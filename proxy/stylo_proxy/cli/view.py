"""`stylo view`."""

import sys
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from stylo_proxy.cli.pages import check_address, is_url
from stylo_proxy.cli.shared import PageUrl, say

if TYPE_CHECKING:
    from stylo_proxy.cli.reading import ViewedPage

_HISTORY = 50
_KEYS = "l links · s source · p page · b back · q quit"


def view(
    place: Annotated[
        str, typer.Argument(metavar="URL|FILE|-", help="An HTML or Markdown page. Use - for standard input.")
    ],
    source: Annotated[bool, typer.Option("--source", help="Show the Markdown source.")] = False,
    url: PageUrl = None,
    pager: Annotated[bool, typer.Option(help="In a terminal, use a pager and let you follow links.")] = True,
) -> None:
    """Show a page in the terminal as an agent would get it.

    Asks the server for Markdown. If the server sends HTML, converts it locally.
    """
    from stylo_proxy.cli.reading import read
    from stylo_proxy.cli.screen import Screen

    check_address(url)
    reading = read(place, url)
    if pager and sys.stdout.isatty():
        _browse(reading, source)
        return
    screen = Screen(reading)
    if sys.stdout.isatty():
        print(screen.heading(), end="")
    else:
        say("\n".join([reading.account, *reading.remarks]), err=True)
    print(screen.source() if source else screen.page(), end="")
    if screen.links:
        print(f"\nLinks\n{screen.list_of_links()}", end="")


def _browse(first: "ViewedPage", source: bool) -> None:
    from stylo_proxy.cli.reading import read
    from stylo_proxy.cli.screen import Screen, page_through

    history = deque([Screen(first)], _HISTORY)
    key = "s" if source else "p"
    while key != "q":
        screen = history[-1]
        if key == "b":
            history.pop()
        # A link that fails has said why, and leaves the reader where it was.
        with suppress(typer.Exit):
            if key.isdecimal() or is_url(key):
                history.append(Screen(read(key if is_url(key) else screen.reading.follow(screen.links[int(key) - 1]))))
            screen = history[-1]
            page_through(screen.heading() + {"s": screen.source, "l": screen.list_of_links}.get(key, screen.page)())
        key = _ask(len(screen.links), len(history) > 1)


def _ask(links: int, can_go_back: bool) -> str:
    """One of the keys, a link's number or a URL."""
    keys = [each for each in _KEYS.split(" · ") if (can_go_back or each[0] != "b") and (links or each[0] != "l")]
    prompt = " · ".join([f"1-{links} follow"] * bool(links) + keys)
    with suppress(EOFError, KeyboardInterrupt):
        while sys.stdin.isatty():
            answer = input(f"\n{prompt} > ").strip() or "q"
            if is_url(answer) or (answer.isdecimal() and len(answer) < 9 and 1 <= int(answer) <= links):
                return answer
            if key := next((each[0] for each in keys if answer.lower() in each.split()), ""):
                return key
    return "q"
