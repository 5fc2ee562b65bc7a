"""From choices on a page to a template."""

import pytest

from stylo_extract.common import ConfigError, Options, Profile, Role, parse_config
from stylo_extract.dom.parse import parse as parse_page
from stylo_extract.dom.selectors import matches
from stylo_extract.editor import PageOutline
from stylo_extract.editor.corrections import Correction, Corrector
from stylo_extract.editor.selector_generator import generate_selector
from stylo_extract.editor.template_text import with_edit, with_rule, without_edit, without_selector
from stylo_extract.layouts.learner import Learner
from stylo_extract.pipeline import convert
from stylo_extract.templates.format import Edit, Template
from tests.support.orchard import HOURS, OFFER, STORIES, story

PAGE = "/notes/pruning"
BOX = f"## For members\n\n{OFFER}\n\n"
BY_HAND = """# Ours.
host: example.com
rules:
  # The article, without the footer.
  - role: MainContent
    selectors: [article.post]
"""


class Site:
    """The orchard's notes with a template, which `choose` edits as the reader does on one of the pages."""

    def __init__(self, template="", extra="", profile=Profile.RAG_FULL, learner=None):
        self.pages = {f"/notes/{name}": story(name, extra) for name in STORIES}
        self.template = template
        self.options = Options(profile, front_matter=False)
        self.learner = learner

    def convert(self, path, template):
        return convert(self.pages[path], f"https://example.com{path}", None, self.options, template, self.learner)

    def markdown(self):
        template = parse_config(self.template, "t", Template) if self.template else None
        return {path: self.convert(path, template).markdown for path in self.pages}

    def choose(self, choices, section="/notes/*"):
        root = parse_page(self.pages[PAGE]).root
        others = [parse_page(html).root for path, html in self.pages.items() if path != PAGE]
        made = []
        for css, action in choices.items():
            element = matches(root, css)[0]
            made.append(Correction(element, action, generate_selector(element, action, False, others)))
        corrector = Corrector("example.com", PAGE, self.options.profile, lambda each: self.convert(PAGE, each))
        self.template = corrector.apply(self.template, made, section).text
        return self.markdown()

    def edits(self):
        return [(edit.action, edit.selector, *edit.paths) for edit in parse_config(self.template, "t", Template).edits]


def test_keeping_and_dropping_change_nothing_else_on_any_page_of_the_section():
    site = Site()
    site.pages["/shop/"] = story("pressing")
    before = site.markdown()
    after = site.choose({".hours p": "keep", ".box": "drop"})
    assert after.pop("/shop/") == before.pop("/shop/")
    assert after == {path: markdown.replace(BOX, "") + f"\n{HOURS}\n" for path, markdown in before.items()}
    assert site.template == (
        'host: "example.com"\nformat: 2\nedits:\n'
        '  - keep: "div.hours"\n    paths: ["/notes/*"]\n'
        '  - drop: "div.box"\n    paths: ["/notes/*"]\n'
    )


def test_dropping_a_paragraph_on_a_learned_site_leaves_other_pages_and_an_earlier_fix():
    site = Site(extra="<aside class=social-share><a href=/share>Share on a network</a></aside>", learner=Learner())
    for _ in range(3):
        site.markdown()
        site.learner.run_deferred()
    assert site.convert(PAGE, None).match == "hit"
    before = site.choose({".hours p": "keep"})
    after = site.choose({"h1 + p": "drop"})
    assert after == before | {PAGE: before[PAGE].replace(f"{STORIES['pruning'][0]}\n\n", "")} != before
    assert all(HOURS in markdown for markdown in after.values()) and len(site.edits()) == 2


def test_only_this_on_one_page_leaves_the_other_pages_of_a_hand_written_rule():
    site = Site(BY_HAND)
    before = site.markdown()
    assert site.choose({".box": "only"}, PAGE) == before | {PAGE: f"# Pruning\n\n{BOX.strip()}\n"}
    assert site.template == f'{BY_HAND}format: 2\nedits:\n  - only: "div.box"\n    paths: ["{PAGE}"]\n'


@pytest.mark.parametrize("earlier", [{".box": "only"}, {".box": "only", "nav": "keep"}, {"footer": "drop"}])
def test_only_this_replaces_an_earlier_choice(earlier):
    site = Site()
    site.choose(earlier)
    assert site.choose({".hours": "only"}) == {f"/notes/{name}": f"# {name.title()}\n\n{HOURS}\n" for name in STORIES}
    assert [edit for edit in site.edits() if edit[0] == "only"] == [("only", "div.hours", "/notes/*")]


def test_only_this_leaves_earlier_drops_inside_it_and_pages_that_lack_the_element():
    site = Site(BY_HAND.replace("article.post", "body"))
    site.pages["/notes/plain"] = story("pressing").replace("main>", "div>").replace("article", "div")
    before = site.choose({".box": "drop"})
    after = site.choose({"h1 + p": "keep", "article": "only"})
    assert after["/notes/plain"] == before["/notes/plain"] and HOURS in before[PAGE]
    assert HOURS not in after[PAGE] and OFFER not in after[PAGE]


@pytest.mark.parametrize("template", ["", BY_HAND])
@pytest.mark.parametrize(("first", "second"), [("drop", "keep"), ("keep", "drop")])
@pytest.mark.parametrize("section", ["/*", "/notes/*", PAGE])
def test_the_opposite_choice_restores_a_box_that_was_partly_kept(template, first, second, section):
    site = Site(template, "<nav><a href=/a>Previous note</a> <a href=/b>All notes</a></nav>")
    css = "body" if template else "article"
    before = site.markdown()
    changed = site.choose({css: first})
    assert changed[PAGE] != before[PAGE]
    assert site.choose({css: second}, section) == (changed | {PAGE: before[PAGE]} if section == PAGE else before)
    if template and section != PAGE:
        assert site.template == template


@pytest.mark.parametrize("role", ["Boilerplate", "Footer", "Unknown"])
def test_keeping_what_a_rule_drops_on_all_its_paths_takes_the_selector_out(role):
    saved = f"host: example.com # ours\nrules:\n  - role: {role}\n    selectors: [.box, .cookies] # both\n"
    site = Site(saved)
    assert site.choose({".box": "keep"}, "/*") == Site().markdown()
    assert site.template == saved.replace(".box, ", "")


def test_an_exception_for_one_page_leaves_a_site_wide_rule_and_its_comments():
    saved = "host: example.com\nrules:\n  # Legal asked.\n  - role: Boilerplate\n    selectors: [.box, h1 + p] # both\n"
    site = Site(saved)
    before = site.markdown()
    assert site.choose({".box": "keep"}, PAGE) == before | {PAGE: before[PAGE].replace("\n\n", f"\n\n{BOX}", 1)}
    assert site.template == f'{saved}format: 2\nedits:\n  - undo: ".box"\n    paths: ["{PAGE}"]\n'
    assert site.choose({".box": "drop"}, PAGE) == before and site.template == saved


def test_one_block_can_be_kept_inside_a_box_that_a_rule_removes():
    saved = "host: example.com\nrules:\n  - {role: Boilerplate, selectors: .box}\n"
    site = Site(saved)
    wanted = {path: markdown.replace("## For members\n\n", "") for path, markdown in Site().markdown().items()}
    assert site.choose({".box p": "keep"}) == wanted and site.template.startswith(saved)


def test_keeping_what_would_be_dropped_without_its_rule_too_adds_an_edit():
    site = Site("host: example.com\nrules:\n  - {role: Boilerplate, selectors: .hours}\n")
    assert all(HOURS in markdown for markdown in site.choose({".hours": "keep"}, "/*").values())
    assert site.edits() == [("keep", "div.hours")]


def test_what_is_kept_as_navigation_adds_to_it_and_stays_in_that_profile():
    site = Site(profile=Profile.AGENT_NAVIGATION)
    before = site.markdown()
    assert site.choose({".hours": "keep"}) == {path: f"{markdown}\n{HOURS}\n" for path, markdown in before.items()}
    assert Site(site.template).markdown() == Site().markdown()


def test_outlines_say_what_is_kept_and_why_the_rest_is_not():
    site = Site()
    site.pages[PAGE] = story("pruning").replace("<body>", "<body><a class=top href=/fair>Tickets for the fair</a>")
    site.choose({".box p": "drop", ".hours": "keep"})
    outline = PageOutline(site.pages[PAGE], None, None, site.options)
    outcomes = outline.outcomes(site.convert(PAGE, parse_config(site.template, "t", Template)))
    shown = {
        css: outcomes[matches(outline.index.root, css)[0]][1:] for css in ("footer > p", "h2", ".box p", ".hours p")
    }
    is_kept, reason = shown.pop("footer > p")
    assert not is_kept and ("footer" in reason or "region" in reason)
    assert shown == {
        "h2": (True, ""),
        ".box p": (False, f"the template drops {site.edits()[1][1]}"),
        ".hours p": (True, "the template keeps div.hours"),
    }
    # A loose line is a block of its own, and not the box that it lies in.
    assert {element.tag for element in outcomes} & {"a", "body"} == {"a"}


SIGN_UP = "Sign up for our weekly letter"


@pytest.mark.parametrize(
    ("here", "there", "action", "css", "portable"),
    [
        ("<div class='post-123 mt-4 promo'><p id=x>a</p></div>", "<div class=promo>b</div>", "drop", "div.promo", True),
        ("<div class=Ad_box__a8Xk2><p id=x>a</p></div>", "", "drop", 'div[class*="Ad_box__"]', True),
        ("<p>a</p><div class=css-1x9zq8k id=x>1</div>", "<div class=css-1x9zq8k>1</div>", "drop", "main > div", False),
        ("<div data-testid=share><p id=x>a</p></div>", "", "drop", 'div[data-testid="share"]', True),
        (f"<p>a</p><p id=x>{SIGN_UP} 2031</p>", "<p>a</p><p>b</p>", "drop", f'main > p:contains("{SIGN_UP}")', True),
        (
            f"<div id=a><p id=x>{SIGN_UP}</p>b</div>",
            f"<div id=b><p>{SIGN_UP}</p></div>",
            "drop",
            f'div > p:contains("{SIGN_UP}")',
            True,
        ),
        ("<p>a</p><pre class=shell id=x>ls</pre>", "<pre class=shell>make</pre>", "drop", "pre.shell", False),
        ("<p>a</p><p class=tip id=x>1</p>", "<p class=tip>2</p><p class=tip>3</p>", "drop", "p.tip", False),
        (
            "<p>a</p><p id=x>Buy <b>one</b> and get one free</p>",
            "",
            "drop",
            'main > p:contains("Buy one and get one free")',
            True,
        ),
        # The only list here may be an article's own list there.
        ("<p>a</p><ul id=x><li>1</li></ul>", "<ul><li>Flour</li></ul>", "drop", "main > ul", False),
        ("<p>a</p><h2 id=x>Related</h2>", "<h2>Related work</h2>", "drop", "main > h2", False),
        ("<p>a</p><h2 id=x>Related</h2>", "<h2>Related</h2>", "drop", 'main > h2:contains("Related")', True),
        ("<p>a</p><div class=box id=x>1</div>", f"<div class=box>{'word ' * 200}</div>", "drop", "div.box", False),
        ("<p>Apples</p><p id=x>Pears</p>", "<p>Plums</p><p>Figs</p>", "keep", 'main > p:contains("Pears")', False),
        ("<p>a</p><o:p id=x>1</o:p><o:p>2</o:p>", "", "keep", "main > *:nth-child(2)", False),
    ],
)
def test_selectors_are_sturdy_and_never_risk_other_pages_content(here, there, action, css, portable):
    root, other = (parse_page(f"<main>{body}<h1>T</h1></main>").root for body in (here, there))
    [element] = matches(root, "#x")
    del element.attrib["id"]
    selector = generate_selector(element, action, False, [other])
    assert (selector.css, selector.portable) == (css, portable)


def test_a_drop_without_a_safe_selector_is_for_its_own_page_alone():
    site = Site(extra="<ol><li>1984</li><li>1990</li></ol>")
    site.choose({"ol": "drop"})
    assert site.edits() == [("drop", "article.post > ol", PAGE)]


@pytest.mark.parametrize("shape", ["<ul class=x1>{}</ul>", "<div class=x1><ol>{}</ol></div>"])
def test_a_list_is_not_identified_by_the_text_of_one_item(shape):
    shared = "<li>Sharpen the saw before you begin</li>"
    site = Site(extra=shape.format(f"{shared}<li>Keep the graft damp</li>"))
    site.pages[PAGE] = story("pruning", shape.format(f"{shared}<li>Burn the cuttings</li>"))
    before = site.markdown()
    after = site.choose({".x1": "drop"})
    assert "Sharpen" not in site.template and "Sharpen" not in after.pop(PAGE)
    assert after.items() < before.items()


def test_alike_covers_every_element_of_the_name():
    root = parse_page("<div class=ad>One</div><p>Text</p><div class=ad>Two</div>").root
    one, every = (generate_selector(matches(root, ".ad")[1], "drop", alike, []) for alike in (False, True))
    assert (one.alike, len(matches(root, one.css)), every.css) == (2, 1, "div.ad")


def test_a_pages_words_stay_text_in_the_template():
    words = 'An offer for all our members"), body, p:contains("\\\n  - role: MainContent\u2028#'
    site = Site(extra=f"<p>{words}</p>")
    site.choose({"article > p:last-child": "drop"})
    assert site.edits() == [("drop", 'article.post > p:contains("An offer for all our members")', "/notes/*")]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- role: Form\n  selectors: [a, b] # c\n", "- role: Form\n  selectors: [b] # c\n"),
        ("- role: Form\n  selectors: [b, 'a']\n", "- role: Form\n  selectors: [b]\n"),
        ("- role: Form\n  selectors:\n  - a\n  # c\n  - b\n", "- role: Form\n  selectors:\n  # c\n  - b\n"),
        ("- role: Form\n  selectors: a\n# c\n- {role: Form, selectors: b}\n", "# c\n- {role: Form, selectors: b}\n"),
        ("  [{role: Form, selectors: a}, {role: Form, selectors: b}]\n", "  [{role: Form, selectors: b}]\n"),
        ("- role: Form\n  selectors: [a]\nversion: 2\n", "  []\nversion: 2\n"),
    ],
)
def test_taking_a_selector_out_leaves_the_rest_as_written(before, after, ending):
    before, after = (f"host: a.example\nrules:\n{text}".replace("\n", ending) for text in (before, after))
    assert without_selector(before, "t", 0, "a") == after


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("host: a.test\nrules: []\n# c\n", 'host: a.test\nrules: []\n# c\nformat: 2\nedits:\n  - drop: "a"\n'),
        ("format: 1 # c\nhost: a.test\nrules: []\n", 'format: 2 # c\nhost: a.test\nrules: []\nedits:\n  - drop: "a"\n'),
        ("format: 2\nedits: [] # c\nhost: a.test\n", 'format: 2\nedits: # c\n  - drop: "a"\nhost: a.test\n'),
        ("format: 2\nedits:\n- keep: b\nhost: a.test\n", 'format: 2\nedits:\n- keep: b\n- drop: "a"\nhost: a.test\n'),
        ("{host: a.test, rules: []}\n", '{host: a.test, rules: [], format: 2, edits: [{drop: "a"}]}\n'),
    ],
)
def test_adding_an_edit_leaves_the_rest_as_written(before, after, ending):
    before, after = (text.replace("\n", ending) for text in (before, after))
    assert with_edit(before, "t", "a.test", Edit(drop="a")) == after
    earlier = parse_config(before, "t", Template).edits
    assert parse_config(without_edit(after, "t", len(earlier)), "t", Template).edits == earlier


def test_a_path_is_written_in_its_own_letters_and_keeps_its_escaped_percent_sign():
    text = with_edit("", "t", "a.test", Edit(drop="a", paths="/%D1%87%D0%B0%D0%B9/100%2525"))
    assert '["/чай/100%2525"]' in text


def test_an_edit_that_would_change_more_is_refused():
    shared = "host: a.example\nrules:\n- {role: Form, selectors: &s [a, b]}\n- {role: Footer, selectors: *s}\n"
    with pytest.raises(ConfigError, match="edit the template by hand"):
        without_selector(shared, "t", 0, "a")
    with pytest.raises(ConfigError, match="cannot be added safely"):
        with_rule("host: a.example\nrules: {role: Form, selectors: a}\n", "t", "a.example", Role.FORM, ["b"], ())


@pytest.mark.parametrize("choices", [{".box": "drop"}, {".box": "drop", ".hours p": "keep"}, {".box": "only"}])
def test_choices_that_were_saved_from_another_page_are_not_written_twice(choices):
    site = Site(BY_HAND)
    markdown = site.choose(choices)
    template = site.template
    assert site.choose(choices) == markdown and site.template == template
