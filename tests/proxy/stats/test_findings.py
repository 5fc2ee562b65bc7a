"""How findings name their pages, and what the store keeps of them."""

import json

import pytest

from stylo_proxy.stats.finding_entries import MAX_PAGES, StoredFindings
from stylo_proxy.stats.finding_tally import FindingTally
from stylo_proxy.stats.findings import Diagnosis
from stylo_proxy.stats.page_keys import is_whole, page_key, without_hash


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("/?p=7", "/?p=7"),
        ("/doku.php?id=wiki:syntax&rev=12", "/doku.php?id=wiki:syntax&rev=12"),
        ("/a?utm_source=chatgpt.com&fbclid=x", "/a"),
        ("/a;jsessionid=hunter2?", "/a"),
        ("/a?page=2&token=hunter2", "/a?page=2&…"),
        ("/a?code=123456", "/a?…"),
        ("/a?id=someone@example.com", "/a?…"),
        ("/" + "a" * 400, "/" + "a" * 299 + "…"),
    ],
)
def test_only_parameters_that_name_a_page_are_kept(target, shown):
    path, _, query = target.partition("?")
    key = page_key(path, query.encode())
    assert (without_hash(key), is_whole(key)) == (shown, "…" not in shown)


def test_a_finding_keeps_its_latest_pages_and_counts_them_all():
    stored = StoredFindings()
    for batch in range(3):
        tally = FindingTally(lambda host: None, lambda record: None)
        for number in range(batch * 40, batch * 40 + 40):
            tally.add_page("site.test", f"/{number}", [Diagnosis("template", "Broken.", "", sitewide=True)], number + 1)
        stored = stored.merged(tally.change())
    [finding] = stored.open.values()
    assert (finding.count, set(finding.affected)) == (120, {f"/{n}" for n in range(120 - MAX_PAGES, 120)})


def test_a_finding_that_was_stored_with_one_path_opens_and_can_be_resolved():
    old = {"id": "a", "kind": "fallback", "host": "site.test", "path": "/app", "message": "Empty.", "fix": "Fix it."}
    old |= {"count": 4, "first_seen": 1, "last_seen": 2, "rules": "abc", "dismissed": False, "lifetime": 604800}
    stored = StoredFindings.model_validate_json(json.dumps({"open": {"a": old}}))
    assert stored.open["a"].model_dump().items() >= old.items()
    assert list(stored.merged(StoredFindings(resolved={"site.test/other": 3})).open["a"].affected) == ["/app"]
    assert stored.merged(StoredFindings(resolved={"site.test/app": 3})).open == {}


def test_stored_findings_open_without_those_of_pages_that_were_called_thin():
    old = {"host": "site.test", "path": "/a", "message": "Wrong.", "fix": "Fix it.", "first_seen": 1, "last_seen": 2}
    found = {kind: old | {"id": kind, "kind": kind} for kind in ("thin", "fallback")}
    assert list(StoredFindings.model_validate_json(json.dumps({"open": found})).open) == ["fallback"]
