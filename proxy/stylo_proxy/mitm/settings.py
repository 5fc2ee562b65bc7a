"""Which of the settings of `stylo serve` apply under mitmproxy. This module does not import mitmproxy."""

from collections.abc import Sequence
from pathlib import Path

from stylo_extract.common import ConfigError
from stylo_proxy.http.prefixes import split_prefix
from stylo_proxy.settings import ListenAddress, Settings
from stylo_proxy.upstream.pool import origin_trust

FORWARD_RULES = Path(__file__).with_name("forward.yaml")
_REVERSE_ONLY = ("origin", "origin_host", "origin_ca", "origin_tls_name")
# Ignoring these costs a feature, and exposes nothing.
_UNUSED = ("admin", "admin_token", "admin_hosts", "public_paths", "drift_webhook", "workers", "log_format", "render")


def check_supported(settings: Settings) -> None:
    """Raises ConfigError for a setting that the addon can neither honour nor safely ignore."""
    if settings.origins:
        raise ConfigError("mitmproxy serves one origin, but `origins` is set; set only `origin`, or use `stylo serve`")
    if split_prefix(settings.origin or "")[1]:
        raise ConfigError("mitmproxy forwards paths as they come, but `origin` has a path; use `stylo serve`")
    if settings.tls_cert or settings.tls_key:
        raise ConfigError(
            "mitmproxy does not read tls_cert or tls_key; unset them and give it one PEM file with the key and the "
            "certificate (-- --certs FILE), or use `stylo serve`"
        )
    if settings.origin_ca:
        origin_trust(settings.origin_ca)


def unused_settings(settings: Settings) -> list[str]:
    """The names of the settings that were given and have no effect."""
    names = [*_UNUSED, *(name for name in ("markdown_urls", "llms_txt", "check_robots") if getattr(settings, name))]
    return [name for name in names if name in settings.model_fields_set]


def for_reverse_mode(settings: Settings, listeners: Sequence[ListenAddress]) -> Settings:
    """A loopback peer is believed by default only if every address that mitmproxy listens on is a loopback one."""
    at_each = [settings.model_copy(update={"listen": str(address)}) for address in listeners]
    if at_each and all(each.trusts_loopback for each in at_each):
        return _without_markdown_urls(at_each[0])
    return _without_markdown_urls(_without_default_trust(settings))


def for_forward_mode(settings: Settings, policies: Path | None) -> Settings:
    """Raises ConfigError if the settings are meant for a site, whose operator does not expect a forward proxy."""
    for name in _REVERSE_ONLY:
        if getattr(settings, name):
            raise ConfigError(
                f"`{name}` is set, but mitmproxy would run as a forward proxy; unset it, or name the site with "
                "`stylo mitmproxy --origin URL` or `mitmdump --mode reverse:URL`"
            )
    changes = {"policies": policies or FORWARD_RULES, "public_url": None, "vary_html": False}
    return _without_markdown_urls(_without_default_trust(settings.model_copy(update=changes)))


def _without_default_trust(settings: Settings) -> Settings:
    """Setting `trusted_proxies`, even to nothing, turns off the default trust in a loopback peer."""
    return settings.model_copy(update={"trusted_proxies": settings.trusted_proxies})


def _without_markdown_urls(settings: Settings) -> Settings:
    """A `.md` URL takes several requests to the origin, and mitmproxy makes one."""
    return settings.model_copy(update={"markdown_urls": False})
