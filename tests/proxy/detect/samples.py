"""Requests to classify. clients.json is model-labelled."""

import json
from pathlib import Path

from stylo_proxy import Detector

CASES = {case["name"]: case for case in json.loads(Path(__file__).with_name("clients.json").read_text())}
PUBLIC = "203.0.113.9"


def sent_by(case, **changes):
    """A case's headers as a dict. `accept_language=None` removes that header."""
    headers = dict(CASES[case]["headers"]) | {name.replace("_", "-"): value for name, value in changes.items()}
    return {name: value for name, value in headers.items() if value is not None}


def raw(headers):
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def classify(headers, detector=None, **request):
    return (detector or Detector()).classify(raw(headers), **{"client_ip": PUBLIC, "path": "/docs/"} | request)
