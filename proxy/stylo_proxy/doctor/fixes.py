"""Advice for failed checks, in the terms of the cache's or firewall's vendor where the response names one."""

from stylo_proxy.conversion.types import FallbackReason
from stylo_proxy.doctor import responses
from stylo_proxy.http.fetch import FetchResult


def set_header(name: str, nginx_variable: str) -> str:
    in_nginx = f"add proxy_set_header {name} {nginx_variable}; beside the other proxy_set_header lines"
    return f"Have the proxy set {name} itself. In nginx, {in_nginx}."


_OR_TRUST = "Unless the proxy and Stylo are both on loopback, also name it with --trusted-proxy. Or set --public-url."
LINK_SCHEME = f"{set_header('X-Forwarded-Proto', '$scheme')} {_OR_TRUST}"
LINK_HOST = "Name the proxy with --trusted-proxy and have it send X-Forwarded-Host and -Proto, or set --public-url."
SITE_URL = (
    "Set the site URL in your CMS to the public URL. If a proxy terminates TLS, name it with --trusted-proxy, "
    "and have the CMS trust X-Forwarded-Proto."
)
_BYPASS = {
    "Cloudflare": "add a Cache Rule, after the others, that sets Cache eligibility to Bypass cache for them",
    "Varnish": "return (pass) for them in vcl_recv",
    "Fastly": "return (pass) for them in vcl_recv",
    "nginx": "name them in both proxy_cache_bypass and proxy_no_cache",
}
_OBEY = {
    "Cloudflare": "remove the Edge TTL that ignores Cache-Control",
    "CloudFront": "set the cache policy's minimum TTL to 0",
    "Akamai": "honour the origin's Cache-Control",
    "Varnish": "do not force beresp.ttl, or return (deliver) early, in vcl_backend_response",
    "nginx": "take Cache-Control out of proxy_ignore_headers",
}
_ALLOW = {"Cloudflare": "see Block AI bots, AI Crawl Control, Bot Fight Mode and the WAF's custom rules"}
_CRASHED = "The conversion failed, and Stylo's log has the error. Check again, and report it if it persists."
_FALLBACKS: dict[str, str] = {
    FallbackReason.NO_TRANSFORM: (
        "The origin sends Cache-Control: no-transform. Remove that, or give the rule no_transform: ignore."
    ),
    FallbackReason.ENCODING: "Stylo cannot decode the page. Have the origin send valid gzip, deflate, br or zstd.",
    FallbackReason.TOO_LARGE: "The page is too large to convert. Raise limits.page_bytes, or check a smaller page.",
    FallbackReason.TOO_SLOW: "The origin sent the page too slowly. Speed it up, or raise limits.conversion_seconds.",
    FallbackReason.DEADLINE: "The conversion took too long. Check again, or raise limits.conversion_seconds.",
    FallbackReason.BUSY: "Stylo's conversion queue was full. Check again, or give it more CPU cores.",
    FallbackReason.CRASHED: _CRASHED,
    FallbackReason.FAILED: _CRASHED,
    FallbackReason.APP_SHELL: "The page is empty until its scripts run. Switch on rendering (docs/rendering.md).",
    FallbackReason.EMPTY: "Stylo found no content. Run stylo view on the page, and add a template if it has some.",
    FallbackReason.RENDER: "The page could not be rendered. Stylo's log says why.",
    FallbackReason.PAYWALL: "The page is declared not free, so Stylo leaves it as HTML. Check a free page as well.",
}


def link_prefix(prefix: str) -> str:
    header = set_header("X-Forwarded-Prefix", prefix)
    return f"{header} Name the proxy with --trusted-proxy. Or end --public-url with {prefix}."


def for_fallback(reason: str) -> str:
    return _FALLBACKS.get(reason, "Stylo's log says why the page was not converted.")


def _for_vendor(advice: dict[str, str], reply: FetchResult) -> str:
    return f" In {vendor}, {advice[vendor]}." if (vendor := responses.vendor(reply)) in advice else ""


def bypass_cache(reply: FetchResult) -> str:
    general = "Let AI User-Agents and requests that accept text/markdown bypass the cache; docs/deploying.md has rules."
    return general + _for_vendor(_BYPASS, reply)


def keep_markdown_out(markdown: FetchResult) -> str:
    if responses.is_shareable(markdown):
        return (
            "The Markdown is not marked private, and the cache ignores the Vary header. Use "
            "cache: {mode: private} in the rule, and let nothing in front rewrite Cache-Control. Then purge the cache."
        )
    general = "The cache stores responses that are marked private. Make it obey Cache-Control, then purge it."
    return general + _for_vendor(_OBEY, markdown)


def allow_bots(reply: FetchResult) -> str:
    return (
        "Allow these clients in the CDN, the firewall or the origin, and block with Stylo's rules instead."
        f"{_for_vendor(_ALLOW, reply)} A firewall that checks IP addresses may be refusing only this "
        "command; Stylo's log shows whether the real crawlers get through."
    )
