"""Puts the signals together."""

import time
from pathlib import Path

from stylo_proxy.detect.behaviour import Behaviour, Resource, resource_of
from stylo_proxy.detect.browser import Browser, header_evidence
from stylo_proxy.detect.headers import RawHeaders, header_map
from stylo_proxy.detect.identity import Directory
from stylo_proxy.detect.settings import DetectionSettings
from stylo_proxy.detect.verdict import Verdict, combine
from stylo_proxy.detect.verify.proof import Incoming
from stylo_proxy.detect.verify.verifier import Verifier


class Detector:
    """Says who sent a request. Keep one for the life of a process: it remembers how each client has behaved."""

    def __init__(self, settings: DetectionSettings | None = None, state: Path | None = None) -> None:
        settings = settings or DetectionSettings()
        self.directory = Directory(settings.clients)
        self._behaviour = Behaviour() if settings.behaviour else None
        self.verifier = Verifier(settings.verify, self.directory.clients, state)

    def classify(
        self,
        headers: RawHeaders,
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
        self.verifier.keep_fresh()
        claim = self.directory.identify(fields)
        if not isinstance(claim, Browser):
            if claim.client is None or not self.verifier.is_on:
                return claim.verdict
            incoming = Incoming(fields, method, scheme, host, path, client_ip)
            return self.verifier.judge(claim.verdict, claim.client, incoming)
        resource = resource_of(path, fields) if method in ("GET", "HEAD") else Resource.ASSET
        from_headers = header_evidence(claim, fields, scheme == "https", resource is not Resource.ASSET)
        if not (self._behaviour and client_ip):
            return combine(claim.name, from_headers, ())
        visit = self._behaviour.observe(client_ip, fields, path, resource, time.monotonic())
        return combine(claim.name, from_headers, tuple(visit.evidence()))
