"""A keep or a drop changes only the text in what it names, and the opposite choice takes it back exactly.

Every word on these generated pages is different, so the words of the Markdown tell which elements it came from.
"""

import json
import random
import re
from itertools import islice, product
from string import ascii_lowercase

import pytest

from stylo_extract.common import Options, Profile, parse_config
from stylo_extract.dom.parse import parse
from stylo_extract.dom.selectors import matches
from stylo_extract.editor import Correction, Corrector, generate_selector
from stylo_extract.pipeline import convert
from stylo_extract.templates.format import Template

SEED = 0
CHOICES = 4  # for each profile, kind of page and template
PATHS = ("/docs/a", "/docs/b", "/shop/c")
WORD = re.compile(r"\bq[a-z]{3}o\b")
PARTS = (
    "<p>{20} <em>{2}</em> {9} <a href=/more>{2}</a> {8}.</p>",
    "<p>{25}<sup><a class=footnote-ref href=#fn1>1</a></sup> <code>{1} <i>{1}</i></code> {6}.</p>",
    "<h2>{3}</h2><p>{30}.</p>",
    "<ol><li>{6}</li><li>{5}<ul><li>{4}</li><li><b>{1}</b> {3}</li></ul></li><li>{7}</li></ol>",
    "<table><thead><tr><th>{1}</th><th>{1}</th></tr></thead><tbody><tr><td>{2}</td><td>{1} <b>{1}</b></td></tr>"
    "<tr><td>{1}</td><td><p>{3}</p><p>{2}</p></td></tr></tbody></table>",
    "<pre><code><span class=line>{3}</span>\n<span class=line><span>{1}</span> {2}</span></code></pre>",
    "<div class=text>{18}.<br><br><a href=/buy>{2}</a><p>{12}.</p>{15} <span>{2}</span>.</div>",
    "<blockquote><p>{14}.</p><p>{12}.</p></blockquote>",
    "<div class='admonition warning'><p class=admonition-title>{1}</p><p>{16}.</p></div>",
    "<div class=promo><h3>{2}</h3><p>{9} <span class=price>{1}</span></p></div>",
    "<a class=card href=/card><h3>{2}</h3><p>{10}</p></a>",
    "<nav class=share><a href=/x>{1}</a> <a href=/y>{1}</a></nav>",
)
FRAME = (
    "<header><a href=/>{2}</a><nav><ul><li><a href=/a>{1}</a></li><li><a href=/b>{1}</a></li></ul></nav></header>"
    "<nav class=breadcrumb aria-label=Breadcrumb><a href=/>{1}</a> <a href=/docs>{1}</a></nav>"
    "<main><div class=body id=mw-content-text><h1>TITLE</h1>CONTENT</div></main>"
    "<aside class=side><h2>{2}</h2><p>{8} <a href=/c>{2}</a></p>"
    "<table><tbody><tr><td>{1}</td><td>{1}</td></tr><tr><td>{1}</td><td>{1}</td></tr></tbody></table></aside>"
    "<footer><p>{6}</p><div class=legal>{4} <a href=/terms>{1}</a></div></footer>"
)
NOTES = "<section class=footnotes><ol><li id=fn1><p>{6} <em>{1}</em></p><p>{5}</p></li></ol></section>"
HEAD = "host: example.com\nrules:\n"
TEMPLATES = {
    "none": "",
    "adjusting": HEAD + "- {role: Boilerplate, selectors: [.promo, em]}\n- {role: Summary, selectors: .legal}\n",
    "content": HEAD + "- {role: MainContent, selectors: .body}\n- {role: Title, selectors: h1}\n"
    "- {role: Boilerplate, selectors: [.promo, td b]}\n- {role: PrimaryNavigation, selectors: header nav}\n",
}


def make_page(rng, kind):
    unused = (f"q{''.join(letters)}o" for letters in product(ascii_lowercase, repeat=3))

    def words(count):
        return " ".join(islice(unused, count))

    head = "<meta name=generator content='MediaWiki 1.43'>" if kind == "platform" else ""
    content = "".join(rng.sample(PARTS, 8))
    content += NOTES if "#fn1" in content else ""
    if kind == "thin":
        data = {"@type": "Article", "articleBody": "\n".join(f"{words(30)}." for _ in range(3))}
        head = f"<script type=application/ld+json>{json.dumps(data)}</script>"
        content = rng.choice(["<div class=promo>{3}</div>", "<ul><li>{22}</li><li>{22}</li><li>{22}</li></ul>"])
    body = re.sub(r"\{(\d+)\}", lambda found: words(int(found[1])), FRAME.replace("CONTENT", content))
    return f"<!doctype html><html><head><title>The title</title>{head}</head><body>{body.replace('TITLE', 'The title')}"


def markdown_of(html, path, options, text):
    template = parse_config(text, "t", Template) if text else None
    return convert(html, f"https://example.com{path}", None, options, template).markdown


def words_in(elements):
    return {word for element in elements for word in WORD.findall(" ".join(element.itertext()))}


def words_named(root, css):
    """The words in what a selector names, and in the footnote that they cite."""
    named = matches(root, css)
    cites = any(link.get("href") == "#fn1" for element in named for link in element.iter("a"))
    return words_in(named + (matches(root, "#fn1") if cites else []))


def words_kept_along(root, css):
    """Rows that are kept bring their table's header, and a part of a listing brings the listing."""
    around = "self::*[self::tr or self::tbody]/ancestor::table[1]/thead | ancestor::pre"
    return words_in(found for element in matches(root, css) for found in element.xpath(around))


def check_choice(pages, options, saved, before, element, action):
    def draft(text, action, section):
        return corrector.apply(text, [Correction(element, action, selector)], section).text

    def site(text):
        return {path: markdown_of(html, path, options, text) for path, html in pages.items()}

    def converted(template):
        return convert(pages[here], f"https://example.com{here}", None, options, template)

    here, there, outside = PATHS
    roots = {path: parse(html).root for path, html in pages.items()}
    corrector = Corrector("example.com", here, options.profile, converted)
    selector = generate_selector(element, action, False, [roots[there]])
    result = corrector.apply(saved, [Correction(element, action, selector)], "/docs/*")
    css = result.taken_back.get(element, selector.css)
    after = site(result.text)
    assert after[outside] == before[outside]
    for path in (here, there):
        named = words_named(roots[path], css) if path == here or selector.portable or result.taken_back else set()
        named |= words_kept_along(roots[path], css) if named and action == "keep" else set()
        old, new = WORD.findall(before[path]), WORD.findall(after[path])
        assert [word for word in new if word not in named] == [word for word in old if word not in named], result.text
        assert set(new) <= set(old) if action == "drop" else set(new) >= set(old), result.text
        assert after[path] == before[path] or matches(roots[path], css), result.text
        assert after[path].partition("\n")[0] == "# The title", result.text
    if not result.taken_back:
        shown = set(WORD.findall(after[here]))
        # What a rule drops inside a box that is kept stays dropped, and a footnote needs its reference.
        exempt = words_in(matches(roots[here], "#fn1, .promo, em, td b" if saved else "#fn1"))
        own = words_in([element])
        assert shown.isdisjoint(own) if action == "drop" else shown >= own - exempt, result.text
    if after[here] != before[here]:
        opposite = "keep" if action == "drop" else "drop"
        assert site(draft(result.text, opposite, "/docs/*")) == before, result.text
        assert site(draft(result.text, opposite, here)) == after | {here: before[here]}, result.text


@pytest.mark.parametrize("profile", Profile)
@pytest.mark.parametrize("kind", ["plain", "platform", "thin"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_a_choice_changes_only_what_it_names_and_can_be_taken_back(profile, kind, template):
    rng = random.Random(f"{profile} {kind} {template} {SEED}")
    options = Options(profile, front_matter=False)
    saved = TEMPLATES[template]
    pages = {path: make_page(rng, kind) for path in PATHS}
    before = {path: markdown_of(html, path, options, saved) for path, html in pages.items()}
    elements = [element for element in parse(pages[PATHS[0]]).body.iterdescendants() if element.tag != "br"]
    shown = set(WORD.findall(before[PATHS[0]]))
    for element in rng.sample(elements, CHOICES):
        own = words_in([element])
        possible = ["drop"] * bool(own & shown) + ["keep"] * bool(own - shown)
        check_choice(pages, options, saved, before, element, rng.choice(possible or ["drop"]))
