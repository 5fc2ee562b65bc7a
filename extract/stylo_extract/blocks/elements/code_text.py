"""The exact text and the language of highlighted code."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import islice

from stylo_extract.blocks.elements.code_diff import CodeRun, sign_of
from stylo_extract.dom.css import inline_style
from stylo_extract.dom.tree import Element, classes_of, has, mentions, names, text_of

GUTTER = r"^lnt?$|gutter|line-?(?:no|num)|line_?num|linenumber|blob-num|ln-num|-nums?$|^(?:code-)?number$|^select-none$"
LANGUAGES = names(
    "bash c c# c++ clojure cmake console cpp csharp css dart diff docker dockerfile elixir erlang fish go graphql"
    " groovy haskell hcl html http ini java javascript js json jsx julia kotlin latex lean lisp lua make makefile"
    " markdown matlab md mermaid nginx nix objc ocaml perl php plantuml powershell py python r rb ruby rust sass"
    " scala scheme scss sh shell sql swift toml ts tsx typescript vim vue xml yaml yml zig zsh"
)
NO_LANGUAGE = frozenset(
    {"default", "none", "text", "plain", "plaintext", "plain text", "txt", "nohighlight", "undefined", "auto", "code"}
)

_NAMED = re.compile(
    r"(?:^|\s)(?:(?:language|lang|highlight(?:-source|-text)?|src)[-_]|(?:brush|lang):\s*)([\w+#.-]+)", re.I
)
_NOT_NAMES = re.compile(r"wrap|container|block|line|content|code|box|highlight|theme|tab")
_LINE = re.compile(r"(?:^|[\s_-])line(?:\s|$|_)|codeline")
_CONTROLS = re.compile(
    r"copy|clipboard|toolbar|tooltip|hover-(?:info|container)|popup|(?:code|block)[-_]*(?:header|title|lang)|line-numbers-rows"
    r"|^ttc$"  # Doxygen's tooltips
)
_SKIPPED = frozenset({"button", "script", "style", "svg", "template", "select", "textarea"})
_BOXES = frozenset({"div", "p", "li", "tr", "pre"})
_NO_TEXT = frozenset({"table", "tbody", "tr", "ol", "ul"})
_LANGUAGE_ATTRIBUTES = ("data-language", "data-lang", "data-code-language", "data-tagsearch-lang", "language")
_ONLY_NUMBERS = re.compile(r"[\d\s.:|]*")
_DEEPEST_INDENT = 20


def is_numbering(element: Element) -> bool:
    return _ONLY_NUMBERS.fullmatch(text_of(element)) is not None


def language_of(block: Element) -> str:
    holders = [*islice(block.iterdescendants("code"), 1), block]
    # Rouge and Hexo name the language outside the table that holds the gutter.
    holders += islice(block.iterancestors("div", "figure", "code", "pre"), 3)
    for holder in holders:
        classes = classes_of(holder)
        found = [holder.get(name, "") for name in _LANGUAGE_ATTRIBUTES]
        found += [name for name in _NAMED.findall(classes) if not _NOT_NAMES.search(name) or name in NO_LANGUAGE]
        if holder.tag != "div" or re.search("highlight|code|mermaid", classes, re.I):
            found += [name for name in (*classes.lower().split(), holder.get("lang", "")) if name in LANGUAGES]
        for name in map(str.lower, found):
            if name in NO_LANGUAGE:
                return ""
            if re.fullmatch(r"[\w+#.-]{1,24}", name):
                return name
    return ""


def indent_json(text: str, code: Element) -> str | None:
    """A JSON viewer indents with nested boxes. This indents its text by its brackets, or gives None for other code."""
    if not (text.lstrip().startswith(("{", "[")) and text.endswith(("}", "]")) and has(code, "li", "div")):
        return None
    lines = text.split("\n")
    if len(lines) < 3 or (not has(code, "ul") and any(line[:1].isspace() for line in lines)):
        return None
    indented = []
    depth = 0
    for line in filter(None, map(str.strip, lines)):
        depth -= line.startswith(("}", "]"))
        indented.append("  " * min(depth, _DEEPEST_INDENT) + line)
        depth += line.endswith(("{", "["))
    return "\n".join(indented) if depth == 0 else None


@lru_cache(maxsize=4096)
def _kind(tag: str, classes: str) -> str:
    classes = classes.lower()
    if tag in _SKIPPED or (_CONTROLS.search(classes) and "token" not in classes):
        return "control"
    if any(re.search(GUTTER, name) for name in classes.split() if name != "number" or "line" in classes):
        return "gutter"
    return "line" if _LINE.search(classes) else "box" if tag in _BOXES else ""


class CodeText:
    """The plain text of highlighted code. A line's element ends the line unless the text beside it already does."""

    def __init__(self, root: Element, shown: Callable[[Element], bool], is_one_line: bool = False) -> None:
        self._pieces: list[str] = []
        self._changes: list[tuple[int, int, str]] = []  # each range of pieces that is removed or added, with its sign
        self._in_change = False
        self._is_one_line = is_one_line
        self._line_ended = False
        self._shown = shown
        self._walk(root, preformatted=root.tag != "div")

    def text(self) -> str:
        return _joined(self._pieces)

    def runs(self) -> list[CodeRun]:
        """The text, cut where a part that is marked as removed or added starts or ends."""
        runs = []
        position = 0
        for start, end, sign in self._changes:
            runs += [CodeRun(_joined(self._pieces[position:start])), CodeRun(_joined(self._pieces[start:end]), sign)]
            position = end
        return [*runs, CodeRun(_joined(self._pieces[position:]))]

    def _walk(self, element: Element, preformatted: bool) -> None:
        # Outside a `pre`, white space between the lines' elements is only the indentation of the markup.
        loose = element.tag in _NO_TEXT or (not preformatted and len(element) and element[0].tag in (*_BOXES, "table"))
        if (text := element.text) and not (loose and text.isspace()):
            self._add(text)
        for child in element:
            self._child(child, preformatted)
            if (text := child.tail) and not (loose and text.isspace()):
                self._add(text)

    def _child(self, child: Element, preformatted: bool) -> None:
        kind = _kind(str(child.tag), classes_of(child))
        if child.tag == "br":
            return self._add("\n")
        if kind == "control" and (child.tag in _SKIPPED or (not has(child, "pre") and not _wraps_code(child))):
            return None
        if not self._shown(child) or ((kind == "gutter" or _may_number(child)) and is_numbering(child)):
            return None
        if not kind and (child.get("data-line") is not None or inline_style(child).get("display") in ("flex", "block")):
            kind = "line"
        if kind not in ("line", "box") or (kind == "box" and inline_style(child).get("display", "")[:6] == "inline"):
            return self._read(child, preformatted)
        if self._line_ended or (self._pieces and not self._pieces[-1].endswith("\n") and child.tag in _BOXES):
            self._add("\n")
        start = len(self._pieces)
        self._read(child, preformatted or child.tag == "pre", is_line=True)
        is_empty = len(self._pieces) == start
        is_line = kind == "line" or len(child) > 1 or child.tag == "li" or _is_like_previous(child)
        if is_line if is_empty else not self._pieces[-1].endswith("\n"):
            self._line_ended = True
        return None

    def _read(self, element: Element, preformatted: bool, is_line: bool = False) -> None:
        """Walk an element, and record its text as a change if it is marked as one."""
        if self._in_change or not (sign := sign_of(element)):
            return self._walk(element, preformatted)
        start = len(self._pieces)
        self._in_change = True
        self._walk(element, preformatted)
        self._in_change = False
        if is_line or len(self._pieces) > start:
            self._changes.append((start, len(self._pieces), sign))
        return None

    def _add(self, text: str) -> None:
        if self._is_one_line and "\n" in text and text.isspace():
            return  # the indentation of the markup
        if self._line_ended and not text.startswith("\n"):
            self._pieces.append("\n")
        self._line_ended = False
        self._pieces.append(text)


def _joined(pieces: list[str]) -> str:
    return "".join(pieces).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")


def _wraps_code(element: Element) -> bool:
    """A tooltip's trigger is part of the code, and so is everything in a wrapper named after its copy button."""
    is_tooltip = mentions(classes_of(element).lower(), ("hover", "popup"))
    return not is_tooltip and "\n" in "".join(map(str, element.itertext())).strip()


def _is_like_previous(box: Element) -> bool:
    earlier = box.getprevious()
    return earlier is not None and (earlier.tag, classes_of(earlier)) == (box.tag, classes_of(box))


def _may_number(element: Element) -> bool:
    """Whether an element stands where a line's number would: unselectable, or in a box before the line's own."""
    if not (element.text or "").strip().isdecimal():
        return False
    following = element.getnext()
    pair = (element.tag, None if following is None else following.tag)
    boxed = pair in (("span", "div"), ("td", "td")) and element.getprevious() is None
    return boxed or any(name.endswith("user-select") and to == "none" for name, to in inline_style(element).items())
