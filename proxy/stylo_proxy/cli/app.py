"""The `stylo` command."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

# Each command lives in the module of its name, as a function of that name or as a Typer group called `app`.
COMMANDS = {
    "serve": "Run the gateway in front of a site.",
    "extract": "Convert a file, a URL or standard input to Markdown.",
    "view": "Show a page in the terminal as an agent would get it.",
    "doctor": "Check a live deployment from outside.",
    "template": "Create and test templates, which say where a site's content is.",
    "policy": "Check your rules, and try them on a request or an access log.",
    "bots": "List known bots, and download their IP address lists.",
    "layouts": "List, delete, export and import learned layouts.",
    "warm": "Crawl a site to learn its layouts in advance.",
    "export": "Save a site as .md files, with llms.txt and llms-full.txt.",
    "audit": "Compare each page with its Markdown, and report what is lost.",
    "mitmproxy": "Run Stylo as a mitmproxy addon.",
}


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"stylo {version('stylo-proxy')}")
        raise typer.Exit


def root(
    version: Annotated[bool, typer.Option("--version", callback=show_version, help="Show the version.")] = False,
) -> None:
    """Serve your site's pages to AI crawlers as Markdown, and to people unchanged."""


def build(chosen: str | None) -> typer.Typer:
    """Import the chosen command alone, so that none waits for the others' libraries."""
    # Plain help: drawing it with rich would take three times as long as all the rest.
    app = typer.Typer(
        callback=root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for name, summary in COMMANDS.items():
        if name != chosen:
            app.command(name, help=summary)(lambda: None)
            continue
        module = import_module(f"stylo_proxy.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, name))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII locale must not end in a traceback
    try:
        build(next((word for word in sys.argv[1:] if not word.startswith("-")), None))(prog_name="stylo")
    except Exception as error:
        from stylo_extract.common import ConfigError, PageTooLarge
        from stylo_proxy.cli.shared import sanitize

        if not isinstance(error, ConfigError | PageTooLarge):
            raise
        sys.exit(sanitize(f"stylo: {error}"))
