import random
import subprocess
import sys
from pathlib import Path

import pytest

from stylo_extract import Extractor, extract
from stylo_extract.common.options import Options
from stylo_extract.dom.parse import parse
from stylo_extract.dom.selectors import matches
from stylo_extract.layouts.fingerprint import fingerprint
from stylo_extract.layouts.frame_index import SIMILAR, FrameIndex, similarity
from stylo_extract.layouts.host_layouts import HostLayouts, open_layout_store
from stylo_extract.layouts.learner import Learner
from stylo_extract.layouts.model import MAX_PLACES, MAX_VARIANTS
from stylo_extract.pipeline import convert
from tests.support.sites import NEWSLETTER, frame, is_whole, paragraphs, post

URL = "https://blog.test/log/"
BANNER = '<div class="banner">This version is no longer maintained.</div>'


def taught(page=post):
    extractor = Extractor()
    assert [extractor.extract(page(n), f"{URL}{n}").match for n in range(4)] == ["novel"] * 3 + ["hit"]
    return extractor


class Site:
    """A learner whose classifier is a selector, so that a test decides each page's region."""

    def __init__(self, store=None):
        self.learner = Learner(store)
        self.wrong = 0  # hits with another region than the classifier's

    def visit(self, html, region="article"):
        page = parse(html, URL)
        expected = tuple(matches(page.body, region))
        found, match = self.learner.region("blog.test", page, lambda: expected, True)
        self.learner.run_deferred()
        self.wrong += found != expected
        return match


def site_of(page=post):
    site = Site()
    assert [site.visit(page(n)) for n in range(4)] == ["novel"] * 3 + ["hit"]
    return site


def with_teasers(number, extra=""):
    teasers = "".join(f'<a href="/{n}">Trip {n}</a><p>{paragraphs(n)[0][:80]}</p>' for n in (number + 50, number + 90))
    return post(number, after=f'<div class="more">{teasers}{extra}</div>')


def test_a_hit_gives_what_the_page_gives_alone_without_the_classifier(monkeypatch):
    extractor = taught()
    expected = extract(post(9), URL)
    monkeypatch.setattr("stylo_extract.selection.find_region", None)
    result = extractor.extract(post(9), URL)
    assert (result.match, result.markdown) == ("hit", expected.markdown)


@pytest.mark.parametrize("profile", ["main-content-only", "agent-navigation"])
def test_other_profiles_use_no_layout(profile):
    result = taught().extract(post(9), URL, profile=profile)
    assert (result.match, result.markdown) == ("novel", extract(post(9), URL, profile=profile).markdown)


def test_a_notice_that_every_page_repeats_stays():
    notice = f'<div class="weekly"><p>{NEWSLETTER}</p></div>'
    result = taught(lambda n: post(n, notice)).extract(post(9, notice), URL)
    assert result.match == "hit" and NEWSLETTER in result.text


def test_hosts_share_nothing_and_one_page_seen_often_is_one_page():
    extractor = taught()
    assert {extractor.extract(post(1), "https://other.test/").match for _ in range(6)} == {"novel"}


def test_ids_and_hashed_classes_do_not_change_the_fingerprint():
    one, other = (
        fingerprint(parse(post(n, wrapper=f'div id="p{n}" class="css-{name} Post_body__{name}"')).body)
        for n, name in ((1, "a8Xk2"), (2, "Zq91b"))
    )
    assert one == other


@pytest.mark.parametrize(
    "first", ["<html><body></body></html>", frame('<form class="login"><h1>Log in</h1><label>Name</label></form>')]
)
def test_an_odd_first_page_sets_no_rule(first):
    extractor = Extractor()
    extractor.extract(first, URL)
    results = [extractor.extract(post(n), URL) for n in range(8)]
    assert [result.markdown for result in results] == [extract(post(n), URL).markdown for n in range(8)]
    assert results[-1].match == "hit"


@pytest.mark.parametrize(
    "addition",
    [
        "<p>£39</p>",
        "已售完",
        "<p hidden>Sold</p>",
        '<ul><li><a href="/a">Part one</a></ul>',
        '<img src="/map.png">',
    ],
)
def test_anything_in_a_new_place_refuses_the_hit(addition):
    assert site_of().visit(post(9, after=addition)) == "refit"


def test_new_words_in_a_place_that_never_changed_refuse_the_hit_once():
    site = site_of()
    assert [site.visit(post(n, footer="<p>Closed today</p>")) for n in (8, 9)] == ["refit", "hit"]
    assert site.learner.drain_events() == []


def test_a_date_outside_the_region_may_change():
    assert site_of().visit(post(9).replace("2026", "2027")) == "hit"


def test_teasers_may_change_but_not_grow_much():
    site = site_of(with_teasers)
    assert site.visit(with_teasers(10)) == "hit"
    assert site.visit(with_teasers(11, f"<p>{paragraphs(99)[0]}</p>")) == "refit"
    assert site.visit(with_teasers(12, '<a href="/part">A part</a>' * 30)) == "refit"


def test_hidden_text_beside_a_gate_refuses_the_hit_even_among_teasers():
    site = site_of(with_teasers)
    assert site.visit(with_teasers(10, "<p hidden>Tide</p>")) == "hit"
    assert site.visit(with_teasers(11, '<p hidden class="premium">Tide</p>')) == "refit"


def test_nothing_is_learned_from_a_page_on_which_the_classifier_met_gated_text():
    learner = Learner()
    for n in range(6):
        page = parse(post(n), URL)

        def find(page=page):
            page.withheld.append("The paid part.")
            return (page.body.find("main"),)

        assert learner.region("blog.test", page, find, True)[1] == "novel"
        learner.run_deferred()


def test_a_hit_needs_more_than_headings():
    page = frame(f'<article class="post"><h1>Voyage</h1>{"<h2>The northern harbour in winter</h2>" * 20}</article>')
    assert site_of().visit(page) == "refit"


def test_a_banner_on_some_pages_is_learned_and_is_no_drift():
    site = site_of()
    visits = [site.visit(post(n, after=BANNER * (n % 2)), "article, .banner") for n in range(10, 20)]
    assert visits == ["hit", "refit"] * 3 + ["hit"] * 4
    assert (site.wrong, site.learner.drain_events()) == (0, [])


def test_pages_of_one_frame_may_have_different_containers():
    site = Site()
    pages = [post(n, wrapper=f'article class="{"post" if n % 2 else "recipe"}"') for n in range(10)]
    assert [site.visit(page) for page in pages][6:] == ["hit"] * 4
    assert (site.wrong, site.learner.drain_events()) == (0, [])


def test_regions_that_differ_only_by_boilerplate_confirm_each_other():
    menu = '<nav><a href="/a">Tides</a> <a href="/b">Charts</a></nav>'
    site = Site()
    assert [site.visit(post(n, after=menu), "main" if n % 2 else "article") for n in range(30)][3:] == ["hit"] * 27


@pytest.mark.parametrize("first", [0, 1])
def test_a_layout_on_which_the_classifier_wavers_serves_no_page(first):
    site = Site()
    visits = {site.visit(with_teasers(n), "main" if n % 2 else "article") for n in range(first, 30)}
    assert (visits, site.wrong) == ({"novel"}, 0)


def test_a_recheck_withdraws_selectors_that_validation_cannot_fault():
    site = site_of(with_teasers)
    visits = [site.visit(with_teasers(n), "main") for n in range(10, 40)]
    assert "refit" in visits and visits[-1] == "hit"
    wrong = site.wrong
    assert (site.visit(with_teasers(41), "main"), site.wrong) == ("hit", wrong)
    assert wrong < 10


def test_a_redesign_is_a_new_version_and_is_reported_once(tmp_path):
    site = Site(tmp_path / "layouts")
    visits = [site.visit(post(n) if n < 8 else post(n, wrapper='article class="story"')) for n in range(16)]
    assert visits[8:] == ["refit"] * 3 + ["hit"] * 5
    [drift] = site.learner.drain_events()
    assert (drift.host, drift.version, drift.reason) == ("blog.test", 2, "the content moved to article.story")
    [layout] = HostLayouts(open_layout_store(tmp_path / "layouts"), "blog.test").layouts.values()
    assert [version.reason for version in layout.history] == ["learned article.post", drift.reason]


def test_a_redesign_that_workers_share_between_them_is_reported_once(tmp_path):
    workers = [Site(tmp_path / "layouts") for _ in range(2)]
    for n in range(16):
        workers[n % 2].visit(post(n) if n < 8 else post(n, wrapper='article class="story"'))
    assert [drift.version for worker in workers for drift in worker.learner.drain_events()] == [2]


def test_a_layout_stays_bounded(tmp_path):
    site = Site(tmp_path / "layouts")
    for n in range(26):
        name = "box-" + chr(ord("a") + n)
        labels = "".join(f'<p class="{name}-{letter}">Label</p>' for letter in "abcdefghij")
        site.visit(post(n, wrapper=f'article class="{name}"', after=labels))
    [layout] = HostLayouts(open_layout_store(tmp_path / "layouts"), "blog.test").layouts.values()
    assert (len(layout.variants), len(layout.places)) == (MAX_VARIANTS, MAX_PLACES)


def test_a_redesign_in_mid_crawl_loses_nothing():
    extractor = taught()
    for n in range(10, 16):
        result = extractor.extract(post(n).replace("main>", "section>").replace('"post"', '"story"'), URL)
        assert is_whole(result, n)
    assert result.match == "hit"


def test_pages_that_may_be_private_teach_nothing():
    learner = Learner()
    for n in range(6):
        assert convert(post(n), URL, None, Options(), None, learner, learn=False).match == "novel"
        learner.run_deferred()


def test_a_bad_profile_names_the_good_one():
    with pytest.raises(ValueError, match="did you mean 'rag-full'"):
        extract("<p>a", profile="rag-ful")


def test_a_layout_hits_though_leaving_its_menu_unread_uncovers_the_copy_for_phones():
    def page(number):
        return post(number).replace("<main>", '<div class="md:hidden"><a href="/tide">Tide section</a></div><main>')

    result = taught(page).extract(page(9), URL)
    assert (result.match, result.markdown) == ("hit", extract(page(9), URL).markdown)


def test_the_index_finds_just_the_frames_that_comparing_with_each_would():
    chance, found = random.Random(5), 0
    for _ in range(100):
        pool = [chance.getrandbits(32) for _ in range(chance.randint(8, 120))]
        frame, *others = (frozenset(chance.sample(pool, len(pool) * 3 // 4)) for _ in range(17))
        frames = {f"{number:08x}": other for number, other in enumerate(others)}
        alike = [name for name in frames if similarity(frame, frames[name]) >= SIMILAR]
        assert list(FrameIndex(frames).like(frame)) == sorted(alike, key=lambda name: -similarity(frame, frames[name]))
        found += len(alike)
    assert 200 < found < 1400


def test_datasketch_is_loaded_only_when_no_frame_matches_exactly():
    script = """
import sys
from stylo_extract.api import Learner, convert
from stylo_extract.common import Options
from tests.support.sites import post

learner = Learner()
print({"datasketch", "scipy"} & sys.modules.keys())
for html in [*map(post, range(6)), post(6, wrapper='section class="story"')]:
    match = convert(html, "https://blog.test/", None, Options(), None, learner).match
    learner.run_deferred()
    print(match, "datasketch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[3], text=True)
    assert printed.splitlines() == ["set()", *["novel False"] * 3, *["hit False"] * 3, "hit True"]
