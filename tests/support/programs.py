"""Real programs that tests run."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.net import PATIENCE, eventually, free_port, is_listening


def missing(reason):
    """Skips on a developer's machine, and fails under CI, where everything must be installed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(*names):
    """The path of the first of these programs that is installed."""
    search = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    return next(filter(None, (shutil.which(name, path=search) for name in names)), None) or missing(
        f"{' or '.join(names)} is not installed"
    )


class Server:
    """A process group that listens on `port`, run in `folder` with its output in a file there."""

    def __init__(self, command, port, folder, env=None):
        self.command, self.port, self.folder, self._env = command, port, Path(folder), os.environ | (env or {})
        self._log = self.folder / f"{port}.log"

    def start(self):
        with self._log.open("a") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self._env, stdout=output, stderr=output, start_new_session=True
            )
        eventually(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, self.log()

    def stop(self):
        self._signal(signal.SIGKILL)
        self.process.wait(PATIENCE)
        eventually(lambda: not is_listening(self.port))

    def pause(self):
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)

    def log(self):
        return self._log.read_text(errors="replace")

    def _signal(self, number):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Valkey(Server):
    def __init__(self, folder):
        port, program = free_port(), need("valkey-server", "redis-server")
        super().__init__([program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port, folder)
        self.url = f"redis://127.0.0.1:{port}"


@contextmanager
def nginx(folder, port, http):
    """nginx as one unprivileged process, with `http` as the body of its http block."""
    paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = Path(folder) / f"{port}.conf"
    config.write_text(
        f"daemon off; master_process off; pid {folder}/{port}.pid; error_log stderr; events {{}}\n"
        f"http {{ access_log off; {paths}\n{http}\n}}"
    )
    with Server([need("nginx"), "-e", "stderr", "-c", str(config)], port, folder) as server:
        yield server


def children_of(pid):
    """Linux only, as are the two below."""
    if not Path(f"/proc/{os.getpid()}/task/{os.getpid()}/children").exists():
        missing("this system has no /proc that lists children")
    with suppress(OSError):
        return [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
    return []


def memory_of(pid, field="VmRSS", file="status"):
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"{field}:")[1].split()[0]) * 1024


def open_files_of(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))
