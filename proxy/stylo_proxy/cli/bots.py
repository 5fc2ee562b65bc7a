"""`stylo bots`: the clients known by name, and the address lists that verify them."""

import sys
from typing import Annotated

import typer

from stylo_proxy.cli.shared import Config, State
from stylo_proxy.cli.tables import print_table
from stylo_proxy.detect.identity import ClientDirectory
from stylo_proxy.detect.verify.lists import AddressLists, chosen_urls
from stylo_proxy.http.fetch import FetchError
from stylo_proxy.settings import load_settings

app = typer.Typer(help="List known bots, and download their IP address lists.", no_args_is_help=True)


@app.command("list")
def list_clients(state: State = None, config: Config = None) -> None:
    """List the built-in and custom clients, and how each can be verified."""
    settings = load_settings(config, state=state)
    lists = AddressLists((), settings.state)
    rows = [("Name", "Type", "Address list", "Reverse DNS", "Key directory")]
    for client in sorted(ClientDirectory(settings.detection.clients).clients, key=lambda c: (c.type, c.name.lower())):
        copies = " + ".join(str(lists.stored(url) or "not fetched") for url in client.address_lists)
        rows.append((client.name, client.type, copies, " ".join(client.reverse_dns), client.key_directory or ""))
    print_table(rows)


@app.command()
def update(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME...]", help="Client names. Default: those in detection.verify.address_lists, or else all."
        ),
    ] = None,
    state: State = None,
    config: Config = None,
) -> None:
    """Download the bots' IP address lists now.

    If a download fails, the last good copy is kept.
    """
    settings = load_settings(config, state=state)
    in_use = settings.detection.verify.address_lists
    urls = chosen_urls(ClientDirectory(settings.detection.clients).clients, names or in_use or True)
    lists = AddressLists(urls, settings.state)
    failed = False
    for url in urls:
        try:
            print(f"{url}: {len(lists.update(url).prefixes):,} prefixes")
        except (FetchError, OSError) as error:
            kept = lists.stored(url)
            print(f"{url}: {error}; {f'keeping {kept}' if kept else 'there is no earlier copy'}", file=sys.stderr)
            failed = True
    if not in_use:
        print("The gateway uses these lists once you set detection.verify.address_lists: true")
    raise typer.Exit(int(failed))
