"""Resolves URLs as browsers do, and rejects those that run a script or embed data."""

import re
from urllib.parse import unquote, urljoin

from ada_url import idna_to_unicode, join_url, normalize_url

from stylo_extract.dom.tree import printable

_IGNORED = re.compile(r"[\x00-\x1f\x7f]")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.I)
_RUNS_OR_EMBEDS = frozenset({"javascript", "vbscript", "data", "blob", "about", "file", "filesystem"})
_ENCODED_CHARACTER = re.compile(r"%[C-F][0-9A-F](?:%[89AB][0-9A-F])+")
_HOST = re.compile(r"(?<=://)[^/:?#@]+")


def absolute_url(url: str, base: str | None) -> str | None:
    """The URL resolved against `base`, or None when it is malformed, runs a script or embeds data.

    Without an absolute base, a relative URL stays relative.
    """
    url = _IGNORED.sub("", url).strip()
    try:
        resolved = _resolve(url, base or "")
    except ValueError:
        return None
    scheme = _SCHEME.match(printable(resolved))
    if not resolved or (scheme and scheme[1].lower() in _RUNS_OR_EMBEDS):
        return None
    if scheme and resolved == url + "/":
        return url  # a bare host, which is often the link's text too
    written = url + (base or "")
    return resolved if written.isascii() else _readable(resolved, written)


def _resolve(url: str, base: str) -> str:
    if _SCHEME.match(base):
        try:
            return join_url(base, url)
        except ValueError:
            if not _SCHEME.match(url):
                raise
    return normalize_url(url) if _SCHEME.match(url) else urljoin(base, url)


def _readable(url: str, written: str) -> str:
    """Decodes the characters outside ASCII that the author wrote as they are. The URL means the same either way."""
    literal = {character for character in set(written) if character.isprintable() and character != "\ufffd"}

    def decode_character(found: re.Match[str]) -> str:
        character = unquote(found[0])
        return character if character in literal else found[0]

    def decode_host(found: re.Match[str]) -> str:
        host = idna_to_unicode(found[0]) if "xn--" in found[0] else found[0]
        return host if host in written else found[0]

    return _ENCODED_CHARACTER.sub(decode_character, _HOST.sub(decode_host, url, count=1))
