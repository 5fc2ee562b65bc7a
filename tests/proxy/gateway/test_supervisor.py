"""Starting and stopping."""

import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from stylo_proxy.settings import DEFAULT_ADMIN, address_of
from tests.support.gateway import STYLO, limits
from tests.support.net import CRAWLER, PATIENCE, connect, eventually, fetch, free_port, is_listening, read_reply
from tests.support.origin import page
from tests.support.programs import Server

ORIGIN = "--origin", "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("flags", "files", "message"),
    [
        ((), {}, "no origin is set; add --origin URL"),
        (("--origin", "localhost:8000"), {}, "--origin: 'localhost:8000' is not a site's address"),
        ((*ORIGIN, "--policies", "none.yaml"), {}, "none.yaml: No such file"),
        (ORIGIN, {"policies.yaml": "rules:\n  - acton: pass"}, "policies.yaml:2: unknown key 'acton'; did you mean"),
        (ORIGIN, {"templates/a.test.yaml": "host: a.test\nrules: ["}, "a.test.yaml:2: "),
        ((*ORIGIN, "--tls-cert", "a.pem"), {"a.pem": "nonsense"}, "give a PEM certificate chain"),
        (("--origin", "https://localhost:9", "--origin-ca", "none.pem"), {}, "none.pem: No such file"),
        ((*ORIGIN, "--listen", "BUSY"), {}, "Address already in use; choose another address with --listen"),
        ((*ORIGIN, "--admin", "BUSY"), {}, "Address already in use; choose another address with --admin"),
    ],
)
def test_a_fault_stops_start_up_with_its_fix(tmp_path, flags, files, message):
    (tmp_path / "templates").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags = [flag.replace("BUSY", str(busy.getsockname()[1])) for flag in flags]
        command = [*STYLO, "serve", "--listen", str(free_port()), *flags]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert run.returncode == 1 and message in run.stderr and "Traceback" not in run.stderr


def test_a_busy_default_admin_port_and_an_unusable_state_folder_are_only_warnings(origin, tmp_path):
    port = free_port()
    (tmp_path / ".stylo").write_text("a file in the folder's place")
    with ExitStack() as stack:
        with suppress(OSError):  # or something else holds it, which serves as well
            stack.enter_context(socket.create_server(address_of(DEFAULT_ADMIN)))
        server = stack.enter_context(
            Server([*STYLO, "serve", "--origin", origin.url, "--listen", str(port)], port, tmp_path)
        )
        assert fetch(port, origin.serving(), CRAWLER).is_markdown
        assert "no admin listener" in server.log() and "give a writable folder with --state" in server.log()


@pytest.mark.parametrize("signal_them", [os.kill, os.killpg])
def test_sigterm_finishes_what_is_open_and_takes_no_more(serve, origin, signal_them):
    gateway, go_on = serve(origin.url, "--workers", 2), threading.Event()
    slow = origin.script(lambda call: go_on.wait(PATIENCE) and call.reply(page()))
    eventually(lambda: len(gateway.converters()) == 2)
    family = gateway.workers() + gateway.converters()
    with ThreadPoolExecutor() as pool, connect(gateway.port) as half_sent:
        half_sent.sendall(f"GET {origin.serving()} HTTP/1.1\r\nHo".encode())
        crawl = pool.submit(gateway.get, slow, CRAWLER)
        eventually(lambda: origin.calls[slow])
        signal_them(gateway.process.pid, signal.SIGTERM)
        eventually(lambda: not is_listening(gateway.port))
        assert [fetch(gateway.admin_port, path).status for path in ("/healthz", "/readyz")] == [200, 503]
        half_sent.sendall(b"st: site.test\r\n\r\n")
        assert read_reply(half_sent).body == page()
        go_on.set()
    assert crawl.result().is_markdown and crawl.result().headers["Connection"] == "close"
    assert gateway.process.wait(PATIENCE) == 0 and slow in gateway.log()
    assert [pid for pid in family if os.path.exists(f"/proc/{pid}")] == []


def test_an_endless_stream_cannot_hold_up_a_stop(serve, origin):
    gateway, endless = serve(origin.url, env=limits(drain_seconds=0.5)), origin.script(lambda call: call.rfile.read(1))
    with ThreadPoolExecutor() as pool:
        visit = pool.submit(gateway.get, endless)
        eventually(lambda: origin.calls[endless])
        gateway.process.terminate()
    assert isinstance(visit.exception(), ConnectionResetError)
    assert gateway.process.wait(PATIENCE) == 0 and "1 requests were cut" in gateway.log()


def test_workers_do_not_outlive_a_killed_supervisor(serve, origin):
    gateway = serve(origin.url)
    gateway.get()
    gateway.process.kill()
    eventually(lambda: not is_listening(gateway.port) and not is_listening(gateway.admin_port))
