"""`stylo mitmproxy`: starts mitmdump with Stylo's addon."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from stylo_proxy import mitm
from stylo_proxy.cli.shared import Config, Templates, fail
from stylo_proxy.mitm.settings import check_supported
from stylo_proxy.settings import address_of, load_settings, refuse_own_address


def mitmproxy(
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- OPTIONS]", help="Options to pass to mitmdump.")
    ] = None,
    origin: Annotated[str | None, typer.Option(metavar="URL", help="Run as a reverse proxy for this site.")] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The address to listen on. Default: 127.0.0.1:8080.")
    ] = None,
    policies: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The rules file. Forward and reverse mode have different default rules."),
    ] = None,
    templates: Templates = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save learned layouts in this folder. Default: keep them in memory."),
    ] = None,
    config: Config = None,
) -> None:
    """Run Stylo as a mitmproxy addon.

    Without an origin, it is a forward proxy that gives your own agents Markdown from any site. With an origin, it is a
    reverse proxy for that site.
    """
    if sys.version_info < (3, 12):
        fail(
            f"mitmproxy needs Python 3.12 or later, and this is {sys.version.split()[0]}; in the checkout, run:\n"
            "  python3.12 -m venv .venv/mitmproxy && .venv/mitmproxy/bin/pip install '.[mitmproxy]'\n"
            "  .venv/mitmproxy/bin/stylo mitmproxy"
        )
    if not find_spec("mitmproxy"):
        fail("this needs the mitmproxy extra; run: pip install '.[mitmproxy]'")
    from mitmproxy.tools.main import mitmdump

    settings = load_settings(config, origin=origin, listen=listen)
    check_supported(settings)
    refuse_own_address(settings)
    options = options or []
    host, port = address_of(settings.listen)
    arguments = ["-s", str(Path(mitm.__file__).with_name("addon.py")), "--flow-detail", "0"]
    arguments += ["--listen-host", host, "--listen-port", str(port)]
    if settings.origin:
        arguments += ["--mode", f"reverse:{settings.origin}", *_site_options(options)]
    for name, value in {"config": config, "policies": policies, "templates": templates, "state": state}.items():
        arguments += ["--set", f"stylo_{name}={value}"] if value else []
    mitmdump([*arguments, *options])


def _site_options(given: list[str]) -> list[str]:
    """A site is open to public addresses, and has no page for installing mitmproxy's certificate."""
    arguments = []
    for name in ("block_global", "onboarding"):
        # mitmdump refuses an option that is set twice.
        if not any(word.removeprefix("--set=").partition("=")[0] == name for word in given):
            arguments += ["--set", f"{name}=false"]
    return arguments
