"""Puts the signals together."""

from pathlib import Path

from stylo_proxy.detect.headers import RawHeaders, header_map
from stylo_proxy.detect.settings import DetectionSettings
from stylo_proxy.detect.verdict import NAMED, ClientType, Verdict


class Detector:
    def __init__(self, settings: DetectionSettings | None = None, state: Path | None = None) -> None:
        pass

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
        agent = header_map(headers).get(b"user-agent", b"")
        if b"GPTBot" in agent:
            return Verdict(ClientType.AI_CRAWLER, "GPTBot", NAMED, (), declared=True)
        if b"ChatGPT-User" in agent:
            return Verdict(ClientType.AI_AGENT, "ChatGPT-User", NAMED, (), declared=True, plain_text=True)
        return Verdict(ClientType.HUMAN, "", 0.5, ())

    def close(self) -> None:
        pass
