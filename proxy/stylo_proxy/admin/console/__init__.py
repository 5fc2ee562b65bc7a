"""The console's files. They hold no secret, so they need no token."""

from pathlib import Path

from stylo_proxy.admin.routing import Routes

# The frame shares the console's origin so that the console can draw on it. It must therefore never allow scripts.
_FRAME = {
    "content-security-policy": "sandbox allow-same-origin; default-src 'none'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
    "x-frame-options": "SAMEORIGIN",
    "x-dns-prefetch-control": "off",
}

ROUTES = Routes()
ROUTES.files("/console/", Path(__file__).with_name("static"))
ROUTES.files("/console/frame/", Path(__file__).with_name("frame"), _FRAME)
