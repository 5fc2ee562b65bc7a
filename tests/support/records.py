"""Request records, for tests of the statistics that need no gateway."""

from stylo_proxy.detect.address import ClientInfo
from stylo_proxy.detect.verdict import ClientType, Verdict
from stylo_proxy.policy.decide import Decision
from stylo_proxy.policy.format import Action
from stylo_proxy.stats.record import Outcome, RequestRecord


def visit(target="/", name="GPTBot", kind=ClientType.AI_CRAWLER, verified=None, host="site.test", **fields):
    """`fields` are those of RequestRecord, with `headers` as a mapping."""
    path, _, query = target.partition("?")
    headers = [(key.lower().encode(), value.encode()) for key, value in fields.pop("headers", {}).items()]
    usual = {
        "method": "GET",
        "client": ClientInfo("", "http", host, None),
        "site": f"http://{host}",
        "verdict": Verdict(kind, name, 0.9, (), verified),
        "decision": Decision(Action.PASS, None, ""),
        "outcome": Outcome.FALLBACK if fields.get("fallback") else Outcome.PASS,
        "status": 200,
    }
    return RequestRecord(path=path, query=query.encode() or None, headers=headers, **usual | fields)
