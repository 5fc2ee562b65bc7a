"""Options and output helpers, shared by the commands."""

import re
from pathlib import Path
from typing import Annotated, NoReturn

import typer

Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="The settings file.")]
Policies = Annotated[
    Path | None,
    typer.Option("--policies", metavar="FILE", help="The rules file. Default: ./policies.yaml, or the built-in rules."),
]
Templates = Annotated[
    Path | None, typer.Option("--templates", metavar="DIR", help="The templates folder. Default: ./templates.")
]
State = Annotated[
    Path | None,
    typer.Option("--state", metavar="DIR", help="The folder where Stylo keeps its data. Default: ./.stylo."),
]
StoreUrl = Annotated[
    str | None,
    typer.Option("--store", metavar="URL", help="The redis:// URL of the shared store, if the gateway uses one."),
]
PageUrl = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="The page's URL, used to resolve relative links.")
]
Delay = Annotated[
    float,
    typer.Option(
        "--delay", min=0, metavar="SECONDS", help="The pause between requests. robots.txt may make it longer."
    ),
]
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def sanitize(text: str) -> str:
    """Replaces control and text-direction characters, so that text from a page cannot manipulate the terminal."""
    return _CONTROLS.sub(" ", text)


def say(text: str, err: bool = False) -> None:
    typer.echo(sanitize(text), err=err)


def fail(message: str) -> NoReturn:
    say(f"stylo: {message}", err=True)
    raise typer.Exit(1)


def checked_host(host: str) -> str:
    from stylo_extract.api import host_pattern

    try:
        return host_pattern(host)
    except ValueError as error:
        fail(str(error))
