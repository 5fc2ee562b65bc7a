"""What changes in a request on its way to the origin, and in a redirect on its way back."""

import re

from stylo_proxy.detect.address import ANONYMOUS_ADDRESS, ClientInfo, is_internal
from stylo_proxy.http.connection import WEBSOCKET
from stylo_proxy.http.headers import Headers

_NAMELESS = re.compile(rb"(localhost\.?|[\d.]*|\[.*\])(:\d+)?", re.IGNORECASE)
# CGI-style origins read `_` as `-`.
_FORWARDING = re.compile(rb"x[-_](?:forwarded[-_]|real[-_]ip$)|forwarded$")
_ABSOLUTE = rb"(?P<scheme>https?:)?//(?P<authority>[^/?#'\"\s]*)"
_REDIRECTS = {
    b"location": re.compile(rb"(?P<lead>)" + _ABSOLUTE, re.IGNORECASE),
    b"refresh": re.compile(rb"(?P<lead>[\d.]+[\s;,]+(?:url\s*=\s*)?['\"]?)" + _ABSOLUTE, re.IGNORECASE),
}


def host_for_origin(host: bytes, own_name: bytes) -> bytes:
    """No site answers to `localhost` or an address, so a first try on a laptop uses the origin's own name."""
    return own_name if _NAMELESS.fullmatch(host) else host


def request_headers(headers: Headers, host: bytes, visitor: ClientInfo, site: str) -> Headers:
    """The headers for the origin. A believed proxy's X-Forwarded-For goes on as it came, with no hop added, so an
    origin that reads the last entry sees the address that it saw before Stylo was put in.
    """
    kept = [(b"host", host)]
    hops: list[bytes] = []
    added = {b"x-forwarded-proto": site.partition(":")[0].encode(), b"x-forwarded-host": visitor.host.encode()}
    for header in headers:
        name, value = header
        if name == b"host":
            continue
        if name == b"x-forwarded-for":
            if visitor.forwarded and value:
                hops.append(value)
            continue
        if name.startswith((b"x", b"f")) and _FORWARDING.match(name):  # the first test only saves time
            if not visitor.trusted or b"_" in name:
                if name == b"x-real-ip":  # an origin that reads it would otherwise fall back to Stylo's own address
                    added[name] = _presented_address(visitor)
                continue
            added.pop(name, None)
        elif header == WEBSOCKET:
            kept.append((b"connection", b"upgrade"))
        kept.append(header)
    added[b"x-forwarded-for"] = b", ".join(hops) or _presented_address(visitor)
    return kept + [header for header in added.items() if header[1]]


def _presented_address(visitor: ClientInfo) -> bytes:
    """A proxy's internal address would open the origin's local-only pages to everyone behind that proxy."""
    if visitor.client_ip is None and is_internal(visitor.address):
        return ANONYMOUS_ADDRESS.encode()
    return visitor.address.encode()


def response_headers(headers: Headers, origin_url: str, host: bytes, site: str) -> Headers:
    """Points redirects that name the origin at the site, so that no visitor is sent round the gateway."""
    if _REDIRECTS.keys().isdisjoint(dict(headers)):
        return headers
    return [
        (name, _relocated(_REDIRECTS[name], value, origin_url, host, site) if name in _REDIRECTS else value)
        for name, value in headers
    ]


def _relocated(pattern: re.Pattern[bytes], value: bytes, origin_url: str, host: bytes, site: str) -> bytes:
    if not (found := pattern.match(value)):
        return value
    scheme, _, authority = origin_url.encode().partition(b"//")
    named = _endpoint(found["scheme"] or scheme, found["authority"])
    public_scheme, _, public = site.encode().partition(b"//")
    # A redirect within the visitor's own host, such as from http to https, is already right.
    if named not in (_endpoint(scheme, authority), _endpoint(scheme, host)) or found["authority"].lower() == public:
        return value
    return found["lead"] + public_scheme + b"//" + public + value[found.end() :]


def _endpoint(scheme: bytes, authority: bytes) -> bytes:
    if re.search(rb":\d+$", authority):
        return authority.lower()
    return authority.lower() + (b":443" if scheme.lower() == b"https:" else b":80")
