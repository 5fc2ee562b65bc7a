"""`stylo layouts`."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from stylo_extract.api import (
    HostLayouts,
    LayoutStore,
    StoreError,
    Variant,
    export_layouts,
    open_layout_store,
    parse_layout_export,
)
from stylo_proxy.cli.shared import Config, State, StoreUrl, checked_host, fail, say
from stylo_proxy.settings import load_settings

app = typer.Typer(help="List, delete, export and import learned layouts.", no_args_is_help=True)
Host = Annotated[str, typer.Argument(metavar="HOST", help="The site's host name.")]
AnyHost = Annotated[str | None, typer.Argument(metavar="[HOST]", help="A host name. Default: all hosts.")]
ExportFile = Annotated[
    typer.FileBinaryRead, typer.Argument(metavar="FILE", help="The JSON file. Use - for standard input.")
]
Id = Annotated[
    str | None, typer.Argument(metavar="[LAYOUT]", help="A layout's id. Default: all of the host's layouts.")
]
_ATTEMPTS = 20


@contextmanager
def layout_store(
    config: Path | None, state: Path | None, url: str | None, create: bool = False
) -> Iterator[LayoutStore]:
    location = load_settings(config, state=state, store=url).layout_store
    if is_missing := isinstance(location, Path) and not create and not location.exists():
        say(f"There is no store at {location}; give the gateway's state folder with --state.", err=True)
    try:
        with closing(open_layout_store(None if is_missing else location)) as store:
            yield store
    except StoreError as error:
        fail(str(error))


def _hosts(store: LayoutStore, host: str | None) -> list[HostLayouts]:
    return [HostLayouts(store, name) for name in ([checked_host(host)] if host else store.hosts())]


def _chosen(known: HostLayouts, name: str | None) -> list[str]:
    chosen = [each for each in known.layouts if name in (None, each)]
    return chosen or fail(f"{known.host} has no layout {name or 'yet'}; see `stylo layouts list`")


def _line(known: HostLayouts, name: str, hits: int) -> str:
    layout = known.layouts[name]
    notes = {"fitted": [], "gathering": ["(needs more pages)"], "unfit": ["(not used: no selectors fit)"]}
    status = " ".join([", ".join(layout.selectors), *notes[layout.state]]).strip()
    return f"{known.host:28} {layout.id:8} {layout.version:7} {hits:8}  {status}"


def _variant_state(variant: Variant) -> str:
    return "in use" if variant.is_trusted else "unreliable" if variant.score < 0 else "unconfirmed"


def print_layouts(store: LayoutStore, host: str | None) -> None:
    rows = [
        _line(known, name, store.hits(known.host).get(name, 0))
        for known in _hosts(store, host)
        for name in known.layouts
    ]
    say("\n".join([f"{'HOST':28} LAYOUT   VERSION     HITS  CONTENT", *rows]) if rows else "No layouts yet.")


@app.command("list")
def list_(host: AnyHost = None, state: State = None, store: StoreUrl = None, config: Config = None) -> None:
    """List the layouts, and how many pages each has served."""
    with layout_store(config, state, store) as opened:
        print_layouts(opened, host)


@app.command()
def show(host: Host, layout: Id = None, state: State = None, store: StoreUrl = None, config: Config = None) -> None:
    """Show a host's selectors and version history."""
    with layout_store(config, state, store) as opened:
        [known] = _hosts(opened, host)
        for each in map(known.layouts.__getitem__, _chosen(known, layout)):
            say(f"{known.host} {each.id}: version {each.version}, {opened.hits(known.host).get(each.id, 0)} hits")
            for variant in reversed(each.variants):
                say(f"  {_variant_state(variant):12} {', '.join(variant.selectors)}")
            for version in each.history:
                when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(version.time))
                say(f"  version {version.number}, {when}: {version.reason}")


@app.command()
def forget(host: Host, layout: Id = None, state: State = None, store: StoreUrl = None, config: Config = None) -> None:
    """Delete a host's layouts. A running gateway learns them again."""
    with layout_store(config, state, store) as opened:
        for _ in range(_ATTEMPTS):  # until no gateway writes in between
            [known] = _hosts(opened, host)
            names = _chosen(known, layout)
            if known.forget(names):
                say(f"Forgot {', '.join(names)} of {known.host}")
                return
    fail(f"the layouts of {host} keep changing; try again")


@app.command()
def export(host: AnyHost = None, state: State = None, store: StoreUrl = None, config: Config = None) -> None:
    """Print the learned layouts as JSON."""
    with layout_store(config, state, store) as opened:
        typer.echo(export_layouts(_hosts(opened, host)))


@app.command("import")
def import_(file: ExportFile, state: State = None, store: StoreUrl = None, config: Config = None) -> None:
    """Import a file written by `stylo layouts export`."""
    try:
        hosts = parse_layout_export(file.read())
    except ValidationError as error:
        fault = error.errors()[0]
        fail(f"{Path(file.name)}: {'.'.join(map(str, fault['loc']))} {fault['msg']}; use `stylo layouts export`")
    hosts = {checked_host(host): layouts for host, layouts in hosts.items() if layouts}
    with layout_store(config, state, store, create=True) as opened:
        for host, layouts in hosts.items():
            if not any(_hosts(opened, host)[0].save(layouts) for _ in range(_ATTEMPTS)):
                fail(f"the store has no room for {host}; forget another host")
            say(f"Imported {len(layouts)} layouts of {host}")
