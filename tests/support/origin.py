"""An origin that does what each test scripts, and remembers what it was sent."""

import socket
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

HTML = {"Content-Type": "text/html; charset=utf-8"}
PROSE = "The orchard's apples are picked in September, pressed within a week, and left to ferment until the spring."
FOOTER = "Parking is behind the barn, and dogs are welcome in the yard on a short lead."


def page(extra="", head=""):
    return (
        f'<!doctype html><html lang="en"><head><title>Cider notes</title>{head}</head><body>'
        '<nav><a href="/">Home</a> <a href="/shop">Farm shop</a></nav><main><article><h1>Cider notes</h1>'
        f'<p>{PROSE}</p><p>Anyone who means to visit should read the <a href="../pressing/">pressing notes</a> first,'
        f" because the barn is closed while the mill is running. {extra}</p></article></main>"
        f'<footer><div class="visiting"><p>{FOOTER}</p></div></footer></body></html>'
    ).encode()


def slow_page(mark=""):
    """One that takes a conversion process a second or more."""
    return page(f"{mark}</p>" + f"<p><b>{PROSE[:30]}</b> <a href=x>on</a></p>" * 60_000 + "<p>")


class Call(BaseHTTPRequestHandler):
    """One request, as a script sees it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, body=b"", status=200, headers=HTML):
        """`headers` is a mapping or a list of pairs."""
        self.send_response_only(status)
        for header in headers.items() if isinstance(headers, dict) else headers:
            self.send_header(*header)
        if "Content-Length" not in dict(headers) and status not in (204, 304):
            self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def raw(self, data):
        """Sends these bytes, and closes the connection when the script ends."""
        self.close_connection = True
        self.wfile.write(data)

    def parts(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            left = int(self.headers["Content-Length"] or 0)
            while left and (part := self.rfile.read(min(left, 1 << 20))):
                left -= len(part)
                yield part

    def do_GET(self):
        target = self.requestline.split(" ")[1]
        path = "/" + target.partition("?")[0].split("/")[1] + "/"
        script, streams = self.server.scripts.get(path, (self.server.fallback, False))
        seen = Seen(
            self.command, target, self.headers, None if streams else b"".join(self.parts()), self.client_address
        )
        self.server.calls[path].append(seen)
        script(self)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_GET

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError, ValueError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass


class Seen:
    def __init__(self, method, target, headers, body, peer):
        self.method, self.target, self.headers, self.body, self.peer = method, target, headers, body, peer


class ScriptedOrigin(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Call)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        # By name, because some HTTP clients treat addresses differently.
        self.url = f"{'https' if tls else 'http'}://localhost:{self.server_port}"
        self.scripts, self.calls, self.connections, self._numbers = {}, defaultdict(list), set(), count()
        self.site({})

    def script(self, script, streams=False):
        """Runs `script(call)` for every request under a new path, which it returns. `streams` leaves bodies unread."""
        path = f"/s{next(self._numbers)}/"
        self.scripts[path] = script, streams
        return path

    def serving(self, body=None, status=200, headers=HTML):
        return self.script(lambda call: call.reply(page() if body is None else body, status, headers))

    def site(self, files, otherwise=lambda call: call.reply(b"no such page", 404)):
        """Answers every path outside the scripts. A file is a page's bytes, or the arguments of `reply`."""

        def script(call):
            file = files.get(call.path.partition("?")[0])
            return otherwise(call) if file is None else call.reply(*(file if isinstance(file, tuple) else [file]))

        self.fallback = script

    def targets(self):
        return [seen.target for calls in list(self.calls.values()) for seen in calls]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
