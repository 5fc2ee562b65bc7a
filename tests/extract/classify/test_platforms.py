import pytest

from stylo_extract import extract
from stylo_extract.templates.platform import FOLDER
from tests.extract.classify.pages import PROSE, URL, rendered, texts

POST = f"<p>{PROSE[0]}</p>"
GENERATOR = '<meta name="generator" content="%s">'
# For each platform: a URL, and a page in which the model alone would keep the second paragraph too.
PAGES = {
    "dokuwiki": (URL, GENERATOR % "DokuWiki" + f'<main id="dokuwiki__content"><div class="page">{POST}</div></main>'),
    "hacker-news": (URL, f'<table id="hnmain"><tr><td><div class="commtext">{POST}</div></table>'),
    "invision": (URL, f'<div id="elPostFeed"><div data-role="commentContent">{POST}</div></div>'),
    "mastodon": (URL, f'<div id="mastodon"><div class="status__content">{POST}</div></div>'),
    "mediawiki": (URL, GENERATOR % "MediaWiki 1.39" + f'<div id="mw-content-text">{POST}</div>'),
    "phpbb": (URL, f'<div id="phpbb"><div class="postbody"><div class="content">{POST}</div></div></div>'),
    "reddit": ("https://www.reddit.com/r/a", f'<shreddit-comment><div slot="comment">{POST}</div></shreddit-comment>'),
    "stack-exchange": (URL, f'<div id="question-header"></div><div class="js-post-body">{POST}</div>'),
    "substack": (
        "https://substack.com/@a/note/1",
        f'<div class="feedPermalinkUnit-a"><div class="feedCommentBody-b">{POST}</div></div>',
    ),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.yaml")))
def test_a_platform_template_chooses_the_content(name):
    url, html = PAGES[name]
    html += f"<p>{PROSE[1]}</p>"
    assert extract(html, url).match == "platform"
    assert texts(rendered(html, url=url), "//p") == PROSE[:1]


def test_a_platform_page_without_its_usual_content_goes_to_the_model():
    result = extract(f'<div id="phpbb"><h1>Rules</h1>{POST}</div>', URL)
    assert (result.match, result.text) == ("none", f"Rules\n\n{PROSE[0]}")
