"""`stylo template`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urljoin

import typer

from stylo_extract.api import HostLayouts, Template, TemplateFolder, check_selector, convert
from stylo_extract.common import ConfigError, Options, Role, load_config, suggest, write_atomically
from stylo_extract.editor import (
    add_rule,
    check_path_glob,
    markdown_diff,
    match_selectors,
    suggest_from_layouts,
    suggest_from_pages,
)
from stylo_proxy.cli.layouts import layout_store
from stylo_proxy.cli.pages import load_page
from stylo_proxy.cli.shared import Config, State, StoreUrl, Templates, checked_host, fail, say
from stylo_proxy.settings import load_settings

app = typer.Typer(help="Create and test templates, which say where a site's content is.", no_args_is_help=True)
Host = Annotated[
    str, typer.Argument(metavar="HOST", help="The site's host name, such as example.com or '*.example.com'.")
]
_PAGES = typer.Argument(metavar="FILE|URL...", help="Sample pages, as files or URLs.")


def _folder(config: Path | None, templates: Path | None) -> TemplateFolder:
    return TemplateFolder(load_settings(config, templates=templates).templates, strict=False)


def _path(folder: TemplateFolder, host: str) -> Path:
    try:
        return folder.path_for(host)
    except ConfigError as error:
        fail(str(error))


def _existing(folder: TemplateFolder, host: str) -> Path:
    path = _path(folder, checked_host(host))
    if path.exists():
        return path
    # A file that does not load may be the one that is meant, or a wildcard that covers the host.
    return fail("\n".join(folder.faults) or f"{folder.path} has no template for {host}; see `stylo template list`")


@app.command()
def add(
    host: Host,
    selector: Annotated[list[str], typer.Option(metavar="CSS", help="A CSS selector. Repeatable.")],
    role: Annotated[
        str, typer.Option(metavar="NAME", help="What the matched elements are, such as MainContent or Boilerplate.")
    ] = "MainContent",
    path: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Apply the rule only on these paths. Repeatable.")
    ] = None,
    templates: Templates = None,
    config: Config = None,
) -> None:
    """Add a rule to a host's template.

    Creates the template if needed, and keeps its comments.
    """
    host = checked_host(host)
    for flag, check, values in (("--selector", check_selector, selector), ("--path", check_path_glob, path or [])):
        try:
            list(map(check, values))
        except ValueError as error:
            fail(f"{flag}: {error}")
    try:
        chosen = Role(role)
    except ValueError:
        fail(f"there is no role {role!r}; {suggest(role, map(str, Role))}")
    file = _path(_folder(config, templates), host)
    try:
        add_rule(file, host, chosen, selector, path or ())
    except OSError as error:
        fail(f"{file}: {error.strerror}")
    say(f"{file}: {chosen} is {', '.join(selector)}")


@app.command("list")
def list_(templates: Templates = None, config: Config = None) -> None:
    """List the templates, and report any that do not load."""
    folder = _folder(config, templates)
    for host, (path, template) in folder.entries().items():
        say(f"{host:32} {template.size:3} rules  {path}")
    if folder.faults:
        fail("\n".join(folder.faults))
    if not folder.entries():
        say(f"No templates in {folder.path}.")


@app.command()
def show(host: Host, templates: Templates = None, config: Config = None) -> None:
    """Print a host's template."""
    typer.echo(_existing(_folder(config, templates), host).read_bytes(), nl=False)


@app.command()
def remove(host: Host, templates: Templates = None, config: Config = None) -> None:
    """Delete a host's template."""
    path = _existing(_folder(config, templates), host)
    try:
        path.unlink()
    except OSError as error:
        fail(f"{path}: {error.strerror}")
    say(f"Removed {path}")


@app.command("suggest")
def suggest_template(
    host: Host,
    pages: Annotated[list[str] | None, _PAGES] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Save the template. A running gateway starts to use it.")
    ] = False,
    templates: Templates = None,
    state: State = None,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Suggest a template from sample pages.

    Three or four pages of the same kind work best. Without pages, uses the host's learned layouts.
    """
    host = checked_host(host)
    if pages:
        text = suggest_from_pages(host, [load_page(page) for page in pages])
    else:
        with layout_store(config, state, store) as opened:
            text = suggest_from_layouts(HostLayouts(opened, host))
    if not text:
        fail(f"no selectors were found for {host}; give a few pages of one kind as FILE or URL")
    if not write:
        return typer.echo(text, nl=False)
    if (path := _path(_folder(config, templates), host)).exists():
        fail(f"{path} exists; remove it, or leave out --write")
    try:
        write_atomically(path.resolve(), text.encode())
    except OSError as error:
        fail(f"{path}: {error.strerror}")
    return say(f"Wrote {path}")


@app.command()
def test(
    host: Host,
    pages: Annotated[list[str], _PAGES],
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="The URL or path of the sample files, for rules with `paths`."),
    ] = None,
    templates: Templates = None,
    config: Config = None,
) -> None:
    """Try a template on sample pages.

    Shows what each selector matches, the Markdown, and how it differs from automatic extraction. Exits with 1 if a
    selector matches nothing, or if a page falls back to automatic extraction.
    """
    folder = _folder(config, templates)
    host = checked_host(host)
    own = _path(folder, host).exists()
    template = (not own and folder.for_host(host)) or load_config(_existing(folder, host), Template)
    counts: dict[str, int] = {}
    faults = []
    for source in pages:
        html, page_url, charset = load_page(source)
        say(f"== {source}")
        # With no URL to judge `paths` by, every rule is tried.
        rules = tuple(rule if page_url or url else rule.model_copy(update={"paths": ()}) for rule in template.rules)
        edits = tuple(edit if page_url or url else edit.model_copy(update={"paths": ()}) for edit in template.edits)
        tried = template.model_copy(update={"rules": rules, "edits": edits})
        page_url = page_url or urljoin(f"https://{host.replace('*', 'www')}/", url or "")
        warnings = _report(tried, html, page_url, charset, counts)
        faults += [f"{source}: {warning}" for warning in warnings]
    faults += [f"{css} matches nothing" for css, count in counts.items() if not count]
    if faults or not counts:
        fail("\n".join(faults) or "no rule's `paths` cover these pages")


def _report(template: Template, html: bytes, url: str, charset: str | None, counts: dict[str, int]) -> tuple[str, ...]:
    for role, css, matches, sample in match_selectors(template, html, url, charset):
        counts[css] = counts.get(css, 0) + matches
        say(f"{role:14} {css}: {matches} matched  {sample:.60}".rstrip())
    result, automatic = (convert(html, url, charset, Options(front_matter=False), each) for each in (template, None))
    changes = markdown_diff(automatic.markdown, result.markdown) or "None."
    say(f"\n-- Markdown\n{result.markdown}\n-- Difference from automatic extraction\n{changes}\n")
    return result.warnings
