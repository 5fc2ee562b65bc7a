"""Tells apart pages that differ by their query, without storing a query that may hold a secret."""

import hashlib
import re

MAX_KEY = 300
OMITTED = "…"  # in no request's target, which is read as Latin-1
_TRACKING = re.compile(r"(?:utm_\w+|[a-z]+clid)=", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"[a-z_]{1,20}=\d{1,5}", re.IGNORECASE)
_NAMES_A_PAGE = re.compile(
    r"(?:p|t|id|page|page_id|pagename|post_type|title|cat|category|tag|topic|product|product_id|route|option|view|lang)"
    r"=[\w.:%+/-]{1,80}",
    re.IGNORECASE | re.ASCII,
)


def page_key(path: str, query: bytes | None) -> str:
    """The path with the parameters that name a page. Any others become an ellipsis and a short hash.

    The hash has 16 bits: enough to tell a few pages apart, and too few to confirm a guess at a secret.
    """
    path = path.partition(";")[0]  # Java servers put a session's id there
    parameters = [each for each in (query or b"").decode("latin-1").split("&") if each and not _TRACKING.match(each)]
    safe = [each for each in parameters if _SMALL_NUMBER.fullmatch(each) or _NAMES_A_PAGE.fullmatch(each)]
    shown = safe if safe == parameters else [*safe, ""]
    key = f"{path}?{'&'.join(shown)}" if shown else path
    if safe == parameters and len(key) <= MAX_KEY:
        return key
    return key[:MAX_KEY] + OMITTED + hashlib.blake2b(repr((path, parameters)).encode(), digest_size=2).hexdigest()


def is_whole(key: str) -> bool:
    """Whether nothing was omitted, so that the page can be fetched."""
    return OMITTED not in key


def without_hash(key: str) -> str:
    return "".join(key.partition(OMITTED)[:2])


def known_part(key: str) -> str:
    return key.partition(OMITTED)[0].rstrip("?&")


def path_of(key: str) -> str:
    return known_part(key).partition("?")[0]
