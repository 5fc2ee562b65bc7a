"""`stylo serve`: reads the flags into settings, and starts the supervisor."""

import logging
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stylo_proxy.cli.shared import Policies, State, Templates
from stylo_proxy.settings import DEFAULT_ADMIN, PUBLIC_PATH_HINT, ListenAddress, Settings, load_settings

if TYPE_CHECKING:
    from stylo_proxy.server.supervisor import Supervisor

log = logging.getLogger(__name__)


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def serve(
    context: typer.Context,
    origin: Annotated[str | None, _option("URL", "The URL of your own web server.")] = None,
    listen: Annotated[str | None, _option("HOST:PORT", "The address to listen on. Default: 127.0.0.1:8080.")] = None,
    policies: Policies = None,
    templates: Templates = None,
    state: State = None,
    store: Annotated[str | None, _option("URL", "A redis:// URL, to share data between several Stylo servers.")] = None,
    workers: Annotated[int | None, _option("N", "The number of worker processes. Default: 1.")] = None,
    trusted_proxy: Annotated[
        list[str] | None, _option("CIDR", "Trust X-Forwarded-* headers from this proxy. Repeatable.")
    ] = None,
    public_path: Annotated[
        list[str] | None,
        _option(
            "GLOB",
            "Paths that no login or IP restriction in front of Stylo protects, such as '/docs/*'. "
            "Only these are crawled, listed in /llms.txt and loaded when rendering. Repeatable.",
        ),
    ] = None,
    public_url: Annotated[
        str | None, _option("URL", "The site's public URL, used in links. It may include a path prefix.")
    ] = None,
    admin: Annotated[
        str | None, _option("HOST:PORT|off", f"The address for the console, API and metrics. Default: {DEFAULT_ADMIN}.")
    ] = None,
    origin_host: Annotated[
        str | None, _option("HOST", "The Host header for the origin. Default: the visitor's.")
    ] = None,
    origin_ca: Annotated[Path | None, _option("FILE", "CA certificates (PEM) to trust for an https origin.")] = None,
    tls_cert: Annotated[Path | None, _option("FILE", "Serve HTTPS with this certificate chain (PEM).")] = None,
    tls_key: Annotated[Path | None, _option("FILE", "The certificate's private key (PEM).")] = None,
    log_format: Annotated[str | None, _option("text|json", "The format of the request log. Default: text.")] = None,
    config: Annotated[Path | None, _option("FILE", "A settings file. Flags and STYLO_* variables override it.")] = None,
) -> None:
    """Run the gateway in front of a site."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload that comes during start-up has nothing to do
    from stylo_proxy.server.supervisor import Supervisor

    flags = dict(context.params)
    del flags["config"], flags["trusted_proxy"], flags["public_path"]
    flags |= {"trusted_proxies": trusted_proxy or None, "public_paths": public_path or None}
    supervisor = Supervisor(lambda: load_settings(config, **flags))
    _log_startup(supervisor)
    supervisor.run()


def _log_startup(supervisor: "Supervisor") -> None:
    from stylo_proxy.admin.auth import TOKEN_FILE
    from stylo_proxy.server.sockets import local_url

    settings = supervisor.current.settings
    site = supervisor.sockets.site
    admin = supervisor.sockets.admin
    origins = [f"{route.origin} ({', '.join(route.host)})" for route in settings.origins] + [settings.origin or ""]
    url = f"{'https' if settings.tls_cert else 'http'}://{ListenAddress(*site.getsockname()[:2])}"
    log.info("Stylo is at %s, in front of %s", url, ", ".join(filter(None, origins)))
    log.info("rules: %s; templates: %s; state: %s", settings.policies or "built-in", settings.templates, settings.state)
    _report_public_paths(settings)
    if "templates" in settings.model_fields_set and not settings.templates.exists():
        log.warning("%s does not exist; templates will be read from it once it does", settings.templates)
    if admin:
        log.info("health and metrics: http://%s/healthz, /readyz, /metrics", ListenAddress(*admin.getsockname()[:2]))
    if admin and supervisor.current.token:
        token = "admin_token" if settings.admin_token else f"the token in {settings.state / TOKEN_FILE}"
        log.info("console: %s/console/ (log in with %s)", local_url(admin), token)
    local = local_url(site, settings)
    log.info("as a person:  curl -i %s/", local)
    log.info("as a crawler: curl -i -A GPTBot %s/", local)


def _report_public_paths(settings: Settings) -> None:
    if settings.public_paths and not settings.origin:
        log.warning("public_paths is for `origin`, which is not set; give each entry of `origins` its own")
    elif not settings.has_public_paths:
        log.info("no path is public: %s", PUBLIC_PATH_HINT)
    for origin in (*settings.origins, settings):
        if origin.origin and origin.public_paths:
            log.info("public paths of %s: %s", origin.origin, ", ".join(origin.public_paths))
