"""Prepares XHTML for the HTML parser, to which `<script/>` opens a script that runs to the end of the page."""

import re

from lxml import etree

_NAMESPACE = "http://www.w3.org/1999/xhtml"
_PROLOGUE_LENGTH = 2000
_SELF_CLOSED = re.compile(
    r"<(?!(?:area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr)[\s/])"
    r"""([a-z][\w:.-]*+)((?:\s++[\w:.-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'))*+)\s*+/>"""
)


def with_end_tags(html: str) -> str:
    """Gives each self-closed element an end tag, if the page is well-formed XHTML. Any other page is unchanged."""
    if _NAMESPACE in html[:_PROLOGUE_LENGTH] and _is_well_formed(html):
        return _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    return html


def _is_well_formed(html: str) -> bool:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, collect_ids=False)
    try:
        etree.fromstring(html.lstrip().encode(), parser)
    except etree.XMLSyntaxError:
        return False
    return True
