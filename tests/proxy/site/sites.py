"""A mock site, and the index that a gateway makes of it."""

import threading
import zlib
from contextlib import closing

from stylo_proxy.site.store import FILE_NAME, IndexStore
from tests.support.gateway import ALL_PUBLIC
from tests.support.net import PATIENCE, eventually
from tests.support.origin import HTML, PROSE, ScriptedOrigin

CONFIGURED = (*ALL_PUBLIC, "--public-url", "http://site.test")
QUICK = {"STYLO_INDEX_DELAY": "0"}


def titled(title, *links, body="", head="", menu=""):
    anchors = " ".join(f'<a href="{link}">on</a>' for link in links)
    main = f"<main><h1>{title}</h1><p>{PROSE} {anchors}</p>{body}</main>"
    return f"<html lang=en-GB><head><title>{title}</title>{head}</head><body>{menu}{main}".encode()


class Site(ScriptedOrigin):
    """Pages by path and query, with ETags. A request for `held` waits for `release`."""

    def __init__(self):
        super().__init__()
        self.files, self.sent, self.held = {}, [], None
        self.reached, self.release = threading.Event(), threading.Event()
        self.fallback = self._answer

    def _answer(self, call):
        file = self.files.get(call.path, (b"", 404))
        if call.path == self.held and call.headers["User-Agent"] == "stylo-warm":
            self.reached.set()
            self.release.wait(PATIENCE)
        if isinstance(file, tuple):
            return call.reply(*file)
        etag = f'"{zlib.crc32(file)}"'
        if call.headers["If-None-Match"] == etag:
            return call.reply(b"", 304, {"ETag": etag})
        self.sent.append(call.path)
        return call.reply(file, 200, HTML | {"ETag": etag})


def stored(gateway, read=lambda store, site: {page.path: page for page in store.pages(site.id)}):
    with closing(IndexStore(gateway.folder / ".stylo" / FILE_NAME)) as store:
        sites = [site for site in store.sites() if site.origin]
        return read(store, sites[0]) if sites else {}


def texts(gateway):
    return stored(gateway, lambda store, site: {path: store.markdown(site.id, path) for path in store.paths(site.id)})


def crawls(gateway, count=1):
    eventually(lambda: gateway.log().count("public pages found") >= count)
    return stored(gateway)
