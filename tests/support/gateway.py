"""`stylo serve` as a separate process."""

import signal
import sys
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from tests.support.net import eventually, fetch, follow, free_port
from tests.support.programs import Server, children_of

STYLO = [sys.executable, "-m", "stylo_proxy"]
ALL_PUBLIC = ("--public-path", "/*")


class Gateway(Server):
    def __init__(self, folder, origin_url, flags, env):
        port, self.admin_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{port}"
        ports = "--listen", f"127.0.0.1:{port}", "--admin", f"127.0.0.1:{self.admin_port}"
        origin = ("--origin", origin_url) if origin_url else ()
        super().__init__([*STYLO, "serve", *origin, *ports, *map(str, flags)], port, folder, env)

    def get(self, target="/", headers=None, method="GET", body=None):
        return fetch(self.port, target, headers, method, body)

    def follow(self, target, headers=None):
        return follow(self.port, target, headers)

    def save(self, name, text):
        """As editors do: beside the file, then renamed over it."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / "draft").write_text(text)
        (self.folder / "draft").replace(self.folder / name)

    def logged(self, text):
        """Waits for a line of the log that holds `text`, and returns the last such."""
        return eventually(lambda: [line for line in self.log().splitlines() if text in line])[-1]

    def reload(self):
        """Sends SIGHUP, and returns the line of the log that says how the reload went."""

        def results():
            return [line for line in self.log().splitlines() if "were reloaded" in line or "reload failed" in line]

        before = len(results())
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: results()[before:])[0]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        families = text_string_to_metric_families(fetch(self.admin_port, "/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        assert samples, f"there is no metric {name}"
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def workers(self):
        return children_of(self.process.pid)

    def converters(self):
        return [child for worker in self.workers() for child in children_of(worker)]


def limits(**values):
    """Environment variables that set these limits."""
    return {f"STYLO_LIMITS_{name.upper()}": str(value) for name, value in values.items()}


@contextmanager
def running_gateway(folder, origin_url, *flags, files=None, env=None):
    # No test's outcome may hang on how busy the machine is.
    # The robots.txt check is off, since its request reaches the origin at a time that no test expects.
    usual = limits(conversion_seconds=25) | {"STYLO_CHECK_ROBOTS": "false"}
    gateway = Gateway(folder, origin_url, flags, usual | (env or {}))
    for name, text in (files or {}).items():
        gateway.save(name, text)
    with gateway:
        yield gateway
