"""Splitting Markdown into sections."""

import cmarkgfm
import lxml.html
import pytest

from stylo_proxy.site.sections import plain_text, section_text, split_sections

PAGE = """---
title: Cider
---

Opening words.

# Cider

````markdown
```
# in a fence
```
````

- ```sh
  # in a list
  ```

> # in a quote

$$
# in a formula
$$

## The `max_bins` [setting](http://site.test/a_(b) "A title")

### Notes

## Notes

## Notes 1

## りんご、梨

## ?
"""


def test_headings_outside_code_start_sections_with_unique_anchors():
    sections = split_sections(PAGE)
    assert [section[:3] for section in sections] == [
        ("", 0, ""),
        ("Cider", 1, "cider"),
        ("The max_bins setting", 2, "the-max_bins-setting"),
        ("Notes", 3, "notes"),
        ("Notes", 2, "notes-1"),
        ("Notes 1", 2, "notes-1-1"),
        ("りんご、梨", 2, "りんご梨"),
        ("?", 2, "section"),
    ]
    assert "".join(section.text for section in sections) == PAGE[PAGE.index("Opening") :]


def test_a_section_comes_with_its_subsections():
    sections = split_sections(PAGE)
    assert section_text(sections, "the-max_bins-setting").endswith('"A title")\n\n### Notes\n')
    assert section_text(sections, "notes") == section_text(sections, "#Notes") == "### Notes\n"
    assert section_text(sections, "The max_bins setting") == section_text(sections, "the-max_bins-setting")
    assert section_text(sections, "") is section_text(sections, "in-a-fence") is None


@pytest.mark.parametrize(
    "markdown",
    [
        r"**Bold**, *slanted*, ~~gone~~ and 2 * 3",
        r"a\_b \[c\](d) \<e> &amp;amp; list[0]",
        "`*args` and `` `a` | [b](c) ``",
        r'[a **b**](http://c.test/d\) "e \" f") <http://g.test/> [`h[0]`](i)',
        "> - one\n>   1. two",
        "| a | b |\n| --- | --- |\n| c | d |",
    ],
)
def test_plain_text_is_what_a_reader_sees(markdown):
    rendered = lxml.html.fromstring(cmarkgfm.github_flavored_markdown_to_html(markdown))
    assert plain_text(markdown) == " ".join(rendered.text_content().split())
