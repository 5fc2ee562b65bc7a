"""An ASGI app on a real server."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.support.net import eventually


@contextmanager
def on_uvicorn(app, **options):
    """Yields the port. An app whose lifespan fails does not start."""
    with socket.create_server(("127.0.0.1", 0)) as bound:
        server = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_config=None, **options))
        thread = threading.Thread(target=server.run, args=([bound],))
        thread.start()
        try:
            eventually(lambda: server.started or not thread.is_alive())
            assert server.started
            yield bound.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
