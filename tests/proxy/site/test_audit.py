"""The audit of a whole site: planted losses, repetition as evidence, and the baseline."""

import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from bench.audit import PlantedSite, measure
from stylo_extract.audit import Difference, DifferenceKind, Evidence, PageComparison
from stylo_proxy.site.audit.baseline import baseline_of
from stylo_proxy.site.audit.grouping import MAX_GROUPS, audit_site
from stylo_proxy.site.store import FILE_NAME
from tests.proxy.site.sites import CONFIGURED, QUICK, Site, crawls, stored, titled
from tests.support.audited_sites import SITES, canal_guide
from tests.support.gateway import running_gateway
from tests.support.net import eventually


def drop(css):
    return {"edits": [{"drop": css}]}


def audited(*differences, known=()):
    pages = [(f"/{number}", PageComparison((each,) if each else ())) for number, each in enumerate(differences)]
    return audit_site(lambda: pages, frozenset(known))


def dropped(checksum, evidence, selector="div.box"):
    return Difference(DifferenceKind.PASSAGE, selector, evidence, "text", False, ((checksum, 80),))


@pytest.mark.parametrize("name", SITES)
def test_planted_losses_are_found_and_the_suggested_edits_fix_them(name):
    pages, content = SITES[name]
    tally = measure(PlantedSite(pages(), content), count=3, seed=1)
    assert tally["planted"] >= 12
    assert (tally["found"], tally["fixed"], tally["false_groups"]) == (tally["planted"], tally["planted"], 0)


@pytest.mark.parametrize(("css", "kind"), [(".alert", "alert"), (".cost", "price"), (".licence", "passage")])
def test_content_that_every_page_repeats_is_still_a_loss(css, kind):
    [finding] = PlantedSite(canal_guide(), "article").findings(drop(css))
    assert (finding.kind, finding.summary) == (kind, f"`{css}` is dropped by the template on 6 pages")


def test_a_template_that_drops_boilerplate_loses_nothing():
    site = PlantedSite(canal_guide(), "article")
    assert site.findings(drop(".share, .newsletter, .cookie-banner, footer, header")) == []
    assert site.findings({"rules": [{"role": "MainContent", "selectors": ["article"]}], "edits": []}) == []


@pytest.mark.parametrize("name", SITES)
def test_what_a_content_rule_leaves_out_is_found_and_can_be_kept(name):
    pages, content = SITES[name]
    site = PlantedSite(pages(), content)
    rules = [{"role": "MainContent", "selectors": [f"{content} {tag}" for tag in ("h1", "h2", "p", "ul")]}]
    findings = site.findings({"rules": rules, "edits": []})
    assert {(finding.kind, len(finding.paths)) for finding in findings} == {
        ("table", len(site.pages)),
        ("alert", len(site.pages)),
    }
    assert site.findings({"rules": rules, "edits": [{"keep": finding.selector} for finding in findings]}) == []


@pytest.mark.parametrize("tag", ["nav", "footer"])
def test_a_sentence_of_one_page_is_a_loss_even_among_boilerplate(tag):
    pages = canal_guide()
    pages["/2.html"] += (
        f"<{tag} class=times><p>The lock is staffed from nine until dusk, and never on Sundays.".encode()
    )
    [finding] = PlantedSite(pages, "article").findings()
    assert (finding.edit, finding.paths) == (f'- keep: "{tag}.times"', ["/2.html"])
    assert PlantedSite(pages, "article").findings({"edits": [{"keep": finding.selector}]}) == []


def test_kept_boilerplate_is_a_note_and_its_edit_removes_it():
    site = PlantedSite(canal_guide(), "article")
    rules = [{"role": "MainContent", "selectors": ["article", "footer"]}]
    [finding] = site.findings({"rules": rules, "edits": []})
    assert (finding.kind, finding.is_loss, finding.edit) == ("boilerplate", False, '- drop: "footer"')
    assert site.findings({"rules": rules, **drop(finding.selector)}) == []


@pytest.mark.parametrize(
    ("evidence", "pages_with_it", "is_reported"),
    [
        (Evidence.UNIQUE, 1, True),
        (Evidence.UNIQUE, 4, False),
        (Evidence.NOT_COMMON, 4, True),
        (Evidence.NOT_COMMON, 6, False),
        (Evidence.NONE, 10, True),
    ],
)
def test_repetition_decides_doubtful_text(evidence, pages_with_it, is_reported):
    audit = audited(*[dropped(7, evidence)] * pages_with_it, *[None] * (10 - pages_with_it))
    assert bool(audit.findings) == is_reported


def test_a_baseline_holds_when_pages_are_added():
    pages = [*[dropped(7, Evidence.NOT_COMMON, "div.banner")] * 3, dropped(8, Evidence.NONE)]
    baseline = baseline_of(audited(*pages))
    grown = [*pages, *[dropped(9, Evidence.NONE)] * 10]
    assert [finding.selector for finding in baseline.new_findings(audited(*grown).findings)] == ["div.banner"]
    assert baseline.new_findings(audited(*grown, known=baseline.boilerplate).findings) == []


def test_a_baseline_accepts_rendering_only_on_its_pages():
    shell = Difference(DifferenceKind.RENDERING)
    [finding] = baseline_of(audited(shell)).new_findings(audited(shell, shell).findings)
    assert finding.paths == ["/1"]


def test_memory_is_bounded_when_every_page_has_its_own_causes():
    def pages():
        for number in range(5000):
            own = (dropped(number * 4 + part, Evidence.UNIQUE, f"#box-{number}-{part}") for part in range(4))
            yield f"/{number}", PageComparison(tuple(own))

    tracemalloc.start()
    audit = audit_site(pages)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(audit.findings) == MAX_GROUPS + 1 and peak < 20 << 20
    assert len({path for finding in audit.findings for path in finding.paths}) == 5000


def test_pages_from_an_index_of_format_1_are_fetched_in_full_and_compared(tmp_path):
    with Site() as site:
        site.files = {"/": titled("Home", "/a"), "/a": titled("Apples")}
        with running_gateway(tmp_path, site.url, *CONFIGURED, env=QUICK) as gateway:
            crawls(gateway)
        with closing(sqlite3.connect(tmp_path / ".stylo" / FILE_NAME)) as db:
            db.executescript(
                """DROP TABLE rechecks; DROP TABLE comparisons; ALTER TABLE sites DROP removals;
                ALTER TABLE sources DROP conversion_key; ALTER TABLE sources DROP facts; PRAGMA user_version = 1"""
            )
        with running_gateway(tmp_path, site.url, *CONFIGURED, env=QUICK) as gateway:
            eventually(
                lambda: stored(gateway, lambda store, at: dict(store.comparisons(at.id))) == {"/": "[]", "/a": "[]"}
            )
