"""`stylo mitmproxy`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from stylo_proxy import mitm
from stylo_proxy.cli.shared import Config, Templates, fail


def mitmproxy(
    options: Annotated[list[str] | None, typer.Argument(metavar="[-- OPTIONS]", help="For mitmdump.")] = None,
    origin: Annotated[str | None, typer.Option(help="Stand in front of this site. Default: a forward proxy.")] = None,
    listen: Annotated[str | None, typer.Option(help="Where clients connect. Default: 127.0.0.1:8080.")] = None,
    policies: Annotated[Path | None, typer.Option(help="The rules. Each mode has its own default.")] = None,
    templates: Templates = None,
    state: Annotated[Path | None, typer.Option(help="Keep learned layouts here. Default: in memory.")] = None,
    config: Config = None,
) -> None:
    """Run mitmdump with Stylo's addon: a proxy that gives your own agents Markdown from any site, or a site's front."""
    from stylo_proxy.settings import address_of, load_settings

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
    host, port = address_of(settings.listen)
    arguments = ["-s", str(Path(mitm.__file__).with_name("addon.py")), "--flow-detail", "0"]
    arguments += ["--listen-host", host, "--listen-port", str(port)]
    arguments += ["--mode", f"reverse:{settings.origin}"] if origin else []
    for name, value in {"config": config, "policies": policies, "templates": templates, "state": state}.items():
        arguments += ["--set", f"stylo_{name}={value}"] if value else []
    mitmdump([*arguments, *(options or ())])
