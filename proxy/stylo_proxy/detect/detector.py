"""The entry point of detection: identifies a client, then verifies a bot or weighs the signals against a browser."""

import time
from pathlib import Path

from stylo_proxy.detect.behaviour import BehaviourTracker, ResourceKind, resource_of
from stylo_proxy.detect.browser import ClaimedBrowser, header_signals
from stylo_proxy.detect.headers import Headers, RawHeaders, header_map
from stylo_proxy.detect.identity import ClientDirectory
from stylo_proxy.detect.settings import DetectionSettings
from stylo_proxy.detect.verdict import Verdict, combine
from stylo_proxy.detect.verify.types import RequestToVerify
from stylo_proxy.detect.verify.verifier import BotVerifier


class Detector:
    """Classifies the sender of a request. Keep one for the life of a process: it remembers clients' behaviour."""

    def __init__(self, settings: DetectionSettings | None = None, state: Path | None = None) -> None:
        settings = settings or DetectionSettings()
        self.directory = ClientDirectory(settings.clients)
        self._behaviour = BehaviourTracker() if settings.behaviour else None
        self.verifier = BotVerifier(settings.verify, self.directory.clients, state)

    def classify(
        self,
        headers: RawHeaders | Headers,
        *,
        scheme: str = "https",
        client_ip: str | None = None,
        path: str = "/",
        method: str = "GET",
        host: str | None = None,
    ) -> Verdict:
        """Never waits on the network.

        `headers` is ASGI's list of byte pairs. `scheme` and `host` are those that the client used, and `path` is as it
        was sent, query included. Leave out `client_ip` when it may be a proxy's address.
        """
        fields = header_map(headers)
        self.verifier.refresh_if_due()
        claim = self.directory.identify(fields)
        if not isinstance(claim, ClaimedBrowser):
            if claim.client is None or not self.verifier.is_on:
                return claim.verdict
            request = RequestToVerify(fields, method, scheme, host, path, client_ip)
            return self.verifier.verify(claim.verdict, claim.client, request)
        resource = resource_of(method, path, fields)
        from_headers = header_signals(claim, fields, scheme == "https", resource is not ResourceKind.ASSET)
        if not (self._behaviour and client_ip):
            return combine(claim.name, from_headers, ())
        history = self._behaviour.observe(client_ip, fields, path, resource, time.monotonic())
        return combine(claim.name, from_headers, tuple(history.signals()))
