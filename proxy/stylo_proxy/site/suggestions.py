"""Finds the indexed pages whose paths are nearest to one that does not exist."""

from collections.abc import Callable
from difflib import SequenceMatcher
from posixpath import splitext
from urllib.parse import quote, unquote

from stylo_proxy.site.store import IndexedPage, IndexStore

MAX_SUGGESTIONS = 5
MAX_CANDIDATES = 100
MAX_COMPARED = 80  # characters of a folder or a name
MAX_TRIGRAMS = 12  # each is looked for in every path
MAX_ANCESTORS = 8
MIN_NAME_SIMILARITY = 0.6
FOLDER_WEIGHT = 0.3
_UNENCODED = "/:@!$&'()*+,;="
_LIKE_ESCAPES = str.maketrans({"%": "^%", "_": "^_"})


def nearest_pages(store: IndexStore, site_id: int, path: str, may_see: Callable[[str], bool]) -> list[IndexedPage]:
    """Pages with a similar name, the best first, and then the nearest page above the path."""
    folder, name = _folder_and_name(path)
    scores = {}
    for candidate in _candidates(store, site_id, folder, name):
        other_folder, other_name = _folder_and_name(candidate)
        if candidate != path and (similarity := _similarity(name, other_name)) >= MIN_NAME_SIMILARITY:
            scores[candidate] = similarity + FOLDER_WEIGHT * _similarity(folder, other_folder)
    similar = sorted(filter(may_see, scores), key=lambda each: -scores[each])[: MAX_SUGGESTIONS - 1]
    above = (each for each in _ancestors(path) if each not in similar and store.page(site_id, each) and may_see(each))
    return [page for each in [*similar, next(above, "")] if (page := store.page(site_id, each))]


def _folder_and_name(path: str) -> tuple[str, str]:
    """Decoded, in lower case, and without the endings that differ between spellings of one page."""
    path, _, query = unquote(path).lower().partition("?")
    if query and path.endswith(".php"):  # as in /doku.php?id=start
        return path[-MAX_COMPARED:], query.partition("&")[0].rpartition("=")[2][:MAX_COMPARED]
    stem = splitext(path.removesuffix(".md"))[0].removesuffix("/index").rstrip("/")
    folder, _, name = stem.rpartition("/")
    return folder[-MAX_COMPARED:], name[:MAX_COMPARED]


def _similarity(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()


def _candidates(store: IndexStore, site_id: int, folder: str, name: str) -> list[str]:
    """The paths that hold most pieces of the name. SQLite scans them without holding the interpreter's lock."""
    text = f"/{name}"
    trigrams = [text[start : start + 3] for start in range(max(1, len(text) - 2))]
    trigrams += [letter for letter in name if not letter.isascii()]  # one such letter can be a word
    chosen = [*trigrams[:: -(-len(trigrams) // MAX_TRIGRAMS)], f"{folder}/"]
    pieces = [f"%{quote(piece, safe=_UNENCODED).translate(_LIKE_ESCAPES)}%" for piece in chosen]
    score = " + ".join(["(path LIKE ? ESCAPE '^')"] * len(pieces))  # which ignores case
    query = f"SELECT path FROM pages WHERE site_id = ? ORDER BY {score} DESC, length(path) LIMIT {MAX_CANDIDATES}"
    return [path for (path,) in store.db.execute(query, (site_id, *pieces))]


def _ancestors(path: str) -> list[str]:
    """The spellings of each folder's own page, the deepest first."""
    segments = path.partition("?")[0].rstrip("/").split("/")[:-1][:MAX_ANCESTORS]
    folders = ["/".join(segments[:depth]) for depth in range(len(segments), 0, -1)]
    return [each for folder in folders for each in (f"{folder}/", folder, f"{folder}/index.html") if each]
