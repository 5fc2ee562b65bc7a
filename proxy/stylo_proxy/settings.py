"""The settings of `stylo serve`. Flags outrank `STYLO_*` variables, which outrank the settings file."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from stylo_extract.common import (
    ConfigError,
    ConfigSection,
    LooseEnum,
    OneOrMany,
    checked_valkey_url,
    load_config,
    parse_config,
)
from stylo_proxy.detect.address import parse_address
from stylo_proxy.detect.settings import DetectionSettings
from stylo_proxy.http.headers import AUTHORITY
from stylo_proxy.http.prefixes import parse_prefix

MIB = 1 << 20
MAX_PORT = 65535
_LOOPBACK_ALIASES = {"localhost": ["127.0.0.1", "::1"], "0.0.0.0": ["127.0.0.1"], "::": ["::1"]}
DEFAULT_ADMIN = "127.0.0.1:8081"
DEFAULT_POLICIES = (Path("policies.yaml"), Path("policies.yml"))
PUBLIC_PATH_HINT = (
    "if no login or IP restriction is in front of Stylo, add --public-path '/*' to enable /llms.txt, rendering "
    "and direct .md URLs"
)


class ListenAddress(NamedTuple):
    """A host and port to listen on."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address_of(text: str) -> ListenAddress:
    """A bare port is on loopback, and `:PORT` on every interface."""
    host, colon, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) <= MAX_PORT):
        raise ValueError(f"{text!r} has no port; write HOST:PORT, such as 127.0.0.1:8080")
    return ListenAddress(host.strip("[]") or ("0.0.0.0" if colon else "127.0.0.1"), int(port))


def _listen_address(text: str) -> str:
    return str(address_of(text))


def _listen_address_or_off(value: object) -> str:
    # YAML reads a bare `off` as false.
    return "off" if str(value).lower() in ("off", "false") else _listen_address(str(value))


def _site_url(text: str) -> str:
    found = re.fullmatch(f"(?P<site>https?://{AUTHORITY})(?P<path>[/?#].*)?", text.strip(), re.IGNORECASE | re.ASCII)
    if not found or not 0 < int((found[3] or ":80")[1:]) <= MAX_PORT:
        raise ValueError(f"{text!r} is not a site's address; write one like https://example.com or http://app:8000")
    site = found["site"].lower()
    if (prefix := parse_prefix((found["path"] or "").encode(errors="replace"))) is None:
        raise ValueError(f"{text!r} does not end in a plain path; write one like {site} or {site}/docs")
    return site + prefix


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f"{text!r} is not an address or a block; write one like 127.0.0.1 or 10.0.0.0/8") from None


def _webhook_url(text: str) -> str:
    with suppress(ValueError):  # its message may repeat part of a password
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return text
    raise ValueError("this must be a URL; begin it with http:// or https://, and percent-encode any password")


def _folder(value: object) -> object:
    if "://" in str(value):
        raise ValueError("this state is a URL; give a folder here, and the URL as store (--store)")
    return value


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]{16,512}", text := text.strip()):
        raise ValueError("a token needs 16 or more characters and no spaces; make one with `openssl rand -hex 24`")
    return text


def allowed_site(text: str) -> str:
    """A bare host means https. A star may stand only for the first labels of a name."""
    site = text.strip().lower().removesuffix("/")
    site = site if "://" in site else f"https://{site}"
    if not re.fullmatch(rf"https?://(\*\.)?{AUTHORITY}", site):
        raise ValueError(f"{text!r} is not a host; write one like cdn.example.com, *.example.com or http://api:8000")
    return site


def _path_like(example: str) -> AfterValidator:
    def check(glob: str) -> str:
        if not glob.startswith(("/", "*")):
            raise ValueError(f"{glob!r} is not a path; write one like {example}")
        return glob

    return AfterValidator(check)


def _exact_path(text: str) -> str:
    if not re.fullmatch(r"(/(?!\.+(/|$))[\w.~-]+)+/?", text, re.ASCII):
        raise ValueError(f"{text!r} is not a plain path; write one like /mcp")
    return text


SiteUrl = Annotated[str, AfterValidator(_site_url)]
PagePath = Annotated[str, _path_like("/docs/* or /*")]
ApiPath = Annotated[str, _path_like("/graphql or /api/search/*")]
HostName = Annotated[str, Field(pattern=f"^{AUTHORITY}$")]


class LogFormat(LooseEnum):
    """The format of the log's lines."""

    TEXT = "text"
    JSON = "json"


class Limits(ConfigSection):
    """Limits on size, concurrency and time."""

    page_bytes: ByteSize = Field(
        default=ByteSize(8 * MIB), gt=0, description="The largest page converted, once decoded."
    )
    buffer_bytes: ByteSize = Field(default=ByteSize(128 * MIB), gt=0, description="Pages that a worker holds at once.")
    cache_bytes: ByteSize = Field(default=ByteSize(64 * MIB), description="Each worker's Markdown cache.")
    header_bytes: ByteSize = Field(default=ByteSize(64 << 10), ge=1024, description="A request's line and headers.")
    connections: PositiveInt = Field(default=4096, description="Visitors' connections to each worker.")
    origin_connections: PositiveInt = Field(default=4096, description="Each worker's connections to each origin.")
    conversion_processes: PositiveInt | None = Field(default=None, description="For each worker; by default, its CPUs.")
    conversion_queue: PositiveInt | None = Field(
        default=None, description="Pages that may wait; by default, as many as can begin in time."
    )
    conversion_seconds: PositiveFloat = Field(
        default=7, description="How long a client waits for Markdown before it gets the HTML."
    )
    crawler_wait_seconds: NonNegativeFloat = Field(
        default=15, description="How much longer a crawler may wait, when other pages are ahead of its own."
    )
    client_seconds: PositiveFloat = Field(
        default=30, description="To send a request's headers, or to move more of a body."
    )
    connect_seconds: PositiveFloat = Field(default=5, description="To connect to the origin.")
    origin_seconds: PositiveFloat = Field(default=120, description="The origin's longest silence.")
    origin_reuse_seconds: PositiveFloat = Field(
        default=60, description="The age after which a connection to the origin is replaced, so that DNS is read again."
    )
    drain_seconds: PositiveFloat = Field(
        default=25, description="For open requests to finish after SIGTERM or a reload."
    )


class ContentSignal(ConfigSection):
    """The uses of the content that the Content-Signal response header permits."""

    search: bool | None = Field(default=None, description="Whether the content may be indexed for search.")
    ai_input: bool | None = Field(default=None, description="Whether it may be given to a model to answer from.")
    ai_train: bool | None = Field(default=None, description="Whether it may be used to train models.")

    @cached_property
    def header(self) -> bytes:
        stated = self.model_dump(exclude_none=True).items()
        return ", ".join(f"{name.replace('_', '-')}={'yes' if value else 'no'}" for name, value in stated).encode()


class RenderSettings(ConfigSection):
    """How pages are rendered in Chromium."""

    chromium: Path | None = Field(default=None, description="The browser's program. By default it is found on PATH.")
    sandbox: bool = Field(default=True, description="Run Chromium in its sandbox, which root cannot.")
    allow: OneOrMany[Annotated[str, AfterValidator(allowed_site)]] = Field(
        default=(), description="Other hosts from which pages may load scripts and data."
    )
    post: OneOrMany[ApiPath] = Field(default=(), description="Paths to which scripts may POST, as globs.")
    cache_seconds: NonNegativeInt = Field(default=300, description="How long a rendered page's Markdown is reused.")
    pages: PositiveInt = Field(default=2, description="Pages that each worker renders at once.")
    queue: NonNegativeInt = Field(default=16, description="Pages that may wait their turn.")
    seconds: PositiveFloat = Field(default=10, description="For one page to settle.")
    requests: PositiveInt = Field(default=300, description="Requests that one page may make.")
    download_bytes: ByteSize = Field(default=ByteSize(32 * MIB), gt=0, description="All that one page loads, decoded.")
    idle_seconds: PositiveFloat = Field(default=300, description="How long an unused browser stays open.")


class IndexSettings(ConfigSection):
    """How the public paths are crawled for the lists, search and MCP."""

    delay: NonNegativeFloat = Field(default=0.1, description="Seconds between requests; robots.txt may ask for more.")
    max_pages: PositiveInt = Field(default=50_000, description="The most pages indexed for one site.")
    max_bytes: ByteSize = Field(
        default=ByteSize(4096 * MIB), gt=0, description="The size of the index at which no more pages are added."
    )
    refresh_seconds: PositiveFloat = Field(default=3600, description="The pause between crawls, for each 5,000 pages.")


class OriginSettings(ConfigSection):
    """How to reach one origin, and which of its paths are public."""

    origin: SiteUrl | None = Field(default=None, description="The site to stand in front of. It may have a path.")
    origin_host: HostName | None = Field(
        default=None, description="The Host header for the origin, in place of the visitor's."
    )
    origin_tls_name: HostName | None = Field(default=None, description="The name on the origin's certificate.")
    origin_ca: Path | None = Field(default=None, description="A PEM file of authorities to trust for the origin.")
    public_paths: OneOrMany[PagePath] = Field(
        default=(), description="Paths that no login or address check in front of Stylo guards, as globs."
    )


class HostOrigin(OriginSettings):
    """An origin for some hosts only."""

    host: OneOrMany[str] = Field(min_length=1, description="The visitors' hosts that go to this origin, as globs.")
    origin: SiteUrl


class Settings(OriginSettings):
    """All settings. The origin given at the top level serves every host that `origins` does not list."""

    version: Literal[1] = 1
    origins: tuple[HostOrigin, ...] = Field(
        default=(), description="Origins by host. The first match wins, then `origin`."
    )
    listen: Annotated[str, AfterValidator(_listen_address)] = "127.0.0.1:8080"
    admin: Annotated[str, BeforeValidator(_listen_address_or_off)] = DEFAULT_ADMIN
    admin_token: Annotated[str, AfterValidator(_token)] | None = Field(
        default=None, repr=False, description="For the API and console. By default one is made in the state folder."
    )
    admin_hosts: OneOrMany[HostName] = Field(
        default=(), description="Names, besides localhost and addresses, at which the API and console answer."
    )
    tls_cert: Path | None = None
    tls_key: Path | None = None
    public_url: SiteUrl | None = Field(
        default=None, description="The scheme, host and any path prefix for links, in place of the request's."
    )
    trusted_proxies: OneOrMany[Annotated[str, AfterValidator(_network)]] = ()
    policies: Path | None = Field(default=None, description="By default ./policies.yaml, or else the built-in rules.")
    templates: Path = Path("templates")
    state: Annotated[Path, BeforeValidator(_folder)] = Path(".stylo")
    store: Annotated[str, AfterValidator(checked_valkey_url)] | None = Field(
        default=None, repr=False, description="Shared by all replicas."
    )
    drift_webhook: Annotated[str, AfterValidator(_webhook_url)] | None = None
    markdown_urls: bool = Field(default=True, description="Answer /page.md, and announce it in a Link header.")
    llms_txt: bool = Field(default=True, description="Answer /llms.txt when the origin has none.")
    check_robots: bool = Field(default=True, description="Read robots.txt, and count the crawlers that disobey it.")
    mcp: Annotated[str, AfterValidator(_exact_path)] | None = Field(
        default=None, description="The path of an MCP server for the site, such as /mcp. It needs the mcp extra."
    )
    index: IndexSettings = IndexSettings()
    content_signal: ContentSignal = ContentSignal()
    vary_html: bool = Field(default=True, description="Add Vary: Accept to HTML that could be Markdown.")
    workers: PositiveInt = 1
    log_format: LogFormat = LogFormat.TEXT
    limits: Limits = Limits()
    render: RenderSettings = RenderSettings()
    detection: DetectionSettings = DetectionSettings()

    @property
    def has_public_paths(self) -> bool:
        return any(origin.public_paths for origin in (self, *self.origins))

    @property
    def trusts_loopback(self) -> bool:
        """Only this machine can reach a loopback listener, so whatever forwards to it is the operator's own proxy."""
        host = address_of(self.listen).host
        address = parse_address(host)
        is_loopback = address.is_loopback if address else host.lower() == "localhost"
        return is_loopback and "trusted_proxies" not in self.model_fields_set

    @property
    def layout_store(self) -> str | Path:
        return self.store or self.state / "layouts.sqlite3"


def refuse_own_address(settings: Settings) -> None:
    """Raises ConfigError if an origin is Stylo's own listener, which would forward each request to itself for ever."""
    listen = address_of(settings.listen)
    for origin in filter(None, (each.origin for each in (settings, *settings.origins))):
        url = urlsplit(origin)
        port = url.port or (443 if url.scheme == "https" else 80)
        if port == listen.port and _reaches(url.hostname or "", listen.host.lower()):
            raise ConfigError(
                f"the origin {origin} is Stylo's own address ({listen}), so requests would loop; "
                "give --origin the address of your site's server, or choose another port with --listen"
            )


def _reaches(host: str, listen_host: str) -> bool:
    """Whether a connection to `host` arrives at a listener on `listen_host`. No name but localhost is resolved."""
    bound = parse_address("127.0.0.1" if listen_host == "localhost" else listen_host)
    if not bound:
        return host == listen_host
    for target in filter(None, map(parse_address, _LOOPBACK_ALIASES.get(host, [host]))):
        on_every_interface = bound.is_unspecified and bound.version >= target.version  # [::] takes IPv4 too
        if target == bound or (target.is_loopback and on_every_interface):
            return True
    return False


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """Flags are named as the settings are; one that is None was not given. Raises ConfigError."""
    settings = Settings()
    if path := config or os.environ.get("STYLO_CONFIG"):
        settings = _with_paths_under(load_config(Path(path), Settings), Path(path).parent)
    for source, change in (*_variables(os.environ), *_flags(flags)):
        try:
            given = parse_config(json.dumps(change, default=str, ensure_ascii=False), "", Settings)
        except ConfigError as error:
            raise ConfigError(f"{source}: {str(error).partition(' ')[2]}") from None
        settings = _merged(settings, given)
    if not settings.policies:
        found = (file for file in DEFAULT_POLICIES if file.exists())
        settings = settings.model_copy(update={"policies": next(found, None)})
    return settings


Change = tuple[str, Mapping[str, object]]
AnySection = TypeVar("AnySection", bound=ConfigSection)


def _variables(
    environment: Mapping[str, str], model: type[ConfigSection] = Settings, prefix: str = "STYLO_"
) -> Iterator[Change]:
    for name, field in model.model_fields.items():
        variable = prefix + name.upper()
        if isinstance(field.default, ConfigSection):
            nested = _variables(environment, type(field.default), f"{variable}_")
            yield from ((source, {name: change}) for source, change in nested)
        # Container images often set STYLO_VERSION to the release, which is not the file format's version.
        elif name != "version" and (value := environment.get(variable)):
            yield variable, {name: value.replace(",", " ").split() if isinstance(field.default, tuple) else value}


def _flags(flags: Mapping[str, object]) -> Iterator[Change]:
    for name, value in flags.items():
        if value is not None:
            yield "--" + name.replace("_", "-").replace("proxies", "proxy").replace("paths", "path"), {name: value}


def _merged(base: AnySection, given: AnySection) -> AnySection:
    values = {name: getattr(given, name) for name in given.model_fields_set}
    sections = {
        name: _merged(getattr(base, name), new) for name, new in values.items() if isinstance(new, ConfigSection)
    }
    return base.model_copy(update=values | sections)


def _with_paths_under(value: Any, folder: Path) -> Any:
    """Resolves the relative paths in a settings file against its folder."""
    if isinstance(value, ConfigSection):
        return value.model_copy(
            update={key: _with_paths_under(getattr(value, key), folder) for key in value.model_fields_set}
        )
    if isinstance(value, tuple):
        return tuple(_with_paths_under(item, folder) for item in value)
    return folder / value.expanduser() if isinstance(value, Path) else value
