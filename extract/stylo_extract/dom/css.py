"""A minimal CSS scanner for a page's own styles, mainly to find the elements that they hide."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from stylo_extract.dom.selectors import matches
from stylo_extract.dom.tree import Element, is_inside

Style = Mapping[str, str]

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_LENGTH = re.compile(r"(-?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))(px|pt|r?em|%|v[wh])?")
_PIXELS_PER = {"em": 16, "rem": 16, "%": 10, "vw": 10, "vh": 10}
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[, ]*){4}\)|inset\((?:50|100)%\)")
_FAR = -999  # pixels: an offset that moves an element off the screen
_STYLE_END = 300  # characters read from each end of a long style
_COLOUR_NAMES = {"white": "#ffffff", "#fff": "#ffffff", "black": "#000000", "#000": "#000000"}

_MAY_HIDE = [
    re.compile(r"display\s*:\s*none"),
    re.compile(r"visibility\s*:\s*hidden"),
    re.compile(r"font-size\s*:\s*0(?![.\d])"),
    re.compile(r"opacity\s*:\s*0(?![.\d])"),
    re.compile(r"-\d{3,}(?:px|r?em)"),
    re.compile(r"clip\s*:\s*rect"),
]
_MAY_OBSCURE = [*_MAY_HIDE, re.compile(r"blur\(|overflow(?:-y)?\s*:\s*(?:hidden|clip)")]
_AT_RULE = re.compile(
    r"@(?!layer|import|charset|namespace|media (?:only )?(?:screen|all) ?\{)"
    r"[^{};@]*+\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
)
_WIDE_SCREEN_QUERY = re.compile(r"@media([^{};@]{0,80}min-width[^{};@]{0,120})\{")
_DISPLAY = re.compile(r"display\s*:")
_WIDTH = re.compile(r"(min|max)-width\s*:\s*([\d.]{1,8}(?:px|r?em))")
_DESKTOP_WIDTH = 1440
_SHOWS = {
    "display": re.compile(r"display\s*:\s*(?!none|\s)|all\s*:"),
    "visibility": re.compile(r"visibility\s*:\s*(?!hidden|\s)|animation"),
    "opacity": re.compile(r"opacity\s*:\s*(?:1|0?\.\d)|animation"),
}
_REST_OF_RULE = re.compile(r"(?![\w-])[^\s,{}>+~]{0,200}+\s*+(?:,[^{}]{0,2000}+)?\{([^{}]{0,2000})")
_COMPOUND = re.compile(r"([a-z][a-z0-9]*)?((?:[.#][\w-]+)*)")
_NAME = re.compile(r"[.#][\w-]+")
# A script changes these as soon as it runs.
_TRANSIENT_STATE = re.compile(r"no-?js|load|lazy|cloak|wait|pending|invisible|anim|fade|reveal", re.I)
# Any visitor can change these.
_INTERACTIVE_STATE = re.compile(r":(?:checked|target|hover|focus|active)|\[(?:open|aria-expanded)")
_SELECTOR_COMMA = re.compile(r",(?![^()]{0,200}+\))")
_INERT = ("noscript", "template", "svg", "slot")  # a `<style>` inside these does not apply to the page
_MOST_RULES_MATCHED = 100
_LONGEST_SELECTOR = 200
_MOST_RULES_PER_NAME = 8
_MOST_NAMES_CHECKED = 200
_MOST_MENTIONS = 200
_CACHED_CHARACTERS = 2_000_000
_CACHE_ENTRY_OVERHEAD = 2000


def inline_style(element: Element) -> Style:
    return _declarations(_shortened(style)) if (style := element.get("style")) else {}


def inline_hiding(element: Element) -> str | None:
    return _hiding(_shortened(style)) if (style := element.get("style")) else None


def _shortened(style: str) -> str:
    """Styles are cache keys, and a long one is long only because it embeds an image."""
    return style if len(style) <= 2 * _STYLE_END else f"{style[:_STYLE_END]};{style[-_STYLE_END:]}"


@lru_cache(maxsize=4096)
def _declarations(text: str) -> Style:
    pairs = (part.partition(":") for part in _COMMENT.sub("", text.lower()).split(";"))
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in pairs}


def pixels(value: str | None) -> float | None:
    found = _LENGTH.fullmatch(value) if value else None
    return float(found[1]) * _PIXELS_PER.get(found[2], 1) if found else None


@lru_cache(maxsize=4096)
def _hiding(declarations: str) -> str | None:
    """The property by which these declarations put an element's text out of sight."""
    style = _declarations(declarations)
    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return "display"
    if style.get("visibility") in ("hidden", "collapse"):
        return "visibility"
    if style.get("transform") == "scale(0)" and len(style) == 1:
        return "transform"
    moves = any(name.endswith(("transform", "transition", "will-change")) or "animation" in name for name in style)
    if _at_most(style, 0.01, "opacity") and not moves:
        return "opacity"
    if _at_most(style, 1, "font-size"):
        return "font-size"
    offsets = ("left", "top", "right", "margin-left") if style.get("position") in ("absolute", "fixed") else ()
    if _at_most(style, _FAR, "text-indent", *offsets):
        return "position"
    if _CLIPPED.fullmatch(style.get("clip") or style.get("clip-path", "")):
        return "clip"
    # A box of no height with padding keeps a video's aspect ratio.
    flat = style.get("overflow") == "hidden" and not any(name.startswith("padding-") for name in style)
    if flat and not moves and _at_most(style, 1, "height", "max-height", "width", "max-width"):
        return "size"
    colour = style.get("color")
    ground = style.get("background-color") or style.get("background", "")
    if colour and colour != "inherit" and _COLOUR_NAMES.get(colour, colour) == _COLOUR_NAMES.get(ground, ground):
        return "color"
    return "color" if colour == "transparent" and len(style) == 1 else None


def obscuring(style: Style) -> str | None:
    """`filter` if the style blurs an element, and `overflow` if it cuts the element off at a fixed height."""
    if "blur(" in style.get("filter", "") and "blur(0" not in style["filter"]:
        return "filter"
    heights = [style.get(name, "%") for name in ("height", "max-height")]
    is_limited = any(not height.endswith("%") and pixels(height) is not None for height in heights)
    return "overflow" if is_limited and style.get("overflow-y", style.get("overflow")) in ("hidden", "clip") else None


def _at_most(style: Style, limit: float, *names: str) -> bool:
    return any(name in style and (size := pixels(style[name])) is not None and size <= limit for name in names)


class HidingRule(NamedTuple):
    """A style rule that hides an element."""

    selector: str
    how: str  # the property
    undone: bool  # another rule shows the element on some screen or in some state


class StyleSheet:
    """The simple rules in a page's own `<style>` that hide something on every screen."""

    def __init__(self, styles: list[Element]) -> None:
        texts = [(style.get("media", "all"), style.text or "") for style in styles if not is_inside(style, *_INERT)]
        self._unconditional = [text for media, text in texts if media.lower() in ("all", "screen", "")]
        self._on_screen = "".join(text for media, text in texts if media != "print")
        self._rules: dict[str, list[tuple[str, str]]] = {}
        self._shown: dict[tuple[str, str], bool] = {}
        self._declared: dict[str, str] = {}
        for subject, selector, body in chain.from_iterable(map(_hiding_rules, self._unconditional)):
            if len(rules := self._rules.setdefault(subject, [])) < _MOST_RULES_PER_NAME:
                rules.append((selector, body))
        self.classes = frozenset(name[1:] for name in self._rules if name[0] == ".")
        self.ids = frozenset(name[1:] for name in self._rules if name[0] == "#")

    def hiding(self, element: Element) -> HidingRule | None:
        names = element_names(element)
        for name in names:
            for selector, body in self._rules.get(name, ()):
                how = _hiding(_shortened(body)) if _matches(selector, element) else None
                if how and how not in inline_style(element):
                    return HidingRule(selector, how, any(self._is_shown(name, how) for name in names))
        return None

    @cached_property
    def narrow_only(self) -> frozenset[str]:
        """The classes and ids that a media query hides on a desktop's screen."""
        has_queries = "@media" in self._on_screen and "min-width" in self._on_screen
        return frozenset().union(*map(_hidden_on_desktop, self._unconditional)) if has_queries else frozenset()

    def concealed(self, root: Element, present: set[str]) -> dict[Element, str]:
        """The elements that a rule with any selector hides, blurs or clips, each with the property that does it.

        `present` holds the page's classes and ids. Every rule that they allow searches the whole tree, so this is only
        for pages that show signs of a paywall.
        """
        rules = (
            (selector, how)
            for selector, body in self.rules_with(*_MAY_OBSCURE)
            if "::" not in selector and present.issuperset(selector_names(selector))
            if not (_TRANSIENT_STATE.search(selector) or _INTERACTIVE_STATE.search(selector))
            if (how := _hiding(_shortened(body)) or obscuring(_declarations(_shortened(body))))
        )
        return {
            element: how
            for selector, how in islice(rules, _MOST_RULES_MATCHED)
            for element in matches(root, selector)
            if how not in inline_style(element)
        }

    def rules_with(self, *patterns: re.Pattern[str]) -> list[tuple[str, str]]:
        """The selector and the declarations of each rule for all screens in which one of the patterns occurs."""
        texts = (text for text in self._unconditional if any(pattern.search(text) for pattern in patterns))
        return [rule for text in texts for rule in _find_rules(text, patterns) if len(rule[0]) < _LONGEST_SELECTOR]

    def declares(self, element: Element, declaration: re.Pattern[str]) -> bool:
        """Whether some rule for one of the element's classes or its id, on any screen, has such a declaration."""
        return any(declaration.search(self._declared_for(name) or "") for name in element_names(element))

    def _is_shown(self, name: str, how: str) -> bool:
        """Whether some rule for a class or id sets the property back, so that the element shows."""
        if how not in _SHOWS:
            return False
        if (name, how) not in self._shown:
            if len(self._shown) >= _MOST_NAMES_CHECKED:
                return True
            self._shown[name, how] = any(map(_SHOWS[how].search, self._rule_bodies(name)))
        return self._shown[name, how]

    def _declared_for(self, name: str) -> str | None:
        """All that the sheet declares for a class or id. Each takes a search, so past a limit the answer is None."""
        if name not in self._declared and len(self._declared) < _MOST_NAMES_CHECKED:
            self._declared[name] = ";".join(islice(self._rule_bodies(name), _MOST_MENTIONS))
        return self._declared.get(name)

    def _rule_bodies(self, name: str) -> Iterator[str]:
        mentions = re.finditer(re.escape(name), self._on_screen)
        return (rule[1] for at in mentions if (rule := _REST_OF_RULE.match(self._on_screen, at.end())))


def _cached_size(rules: list[tuple[str, str, str]]) -> int:
    return _CACHE_ENTRY_OVERHEAD + sum(len(selector) + len(body) for _, selector, body in rules)


# A site's pages share their sheets. They are large, so the key is a hash, which Python salts against collisions.
@cached(LRUCache(_CACHED_CHARACTERS, _cached_size), key=hash, lock=Lock())
def _hiding_rules(css: str) -> list[tuple[str, str, str]]:
    """For each simple rule that may hide something: its last class or id, its selector and its declarations."""
    return [
        (subject[-1], selector, body)
        for selector, body in _find_rules(css, _MAY_HIDE)
        if ":" not in selector and "[" not in selector and (subject := _NAME.findall(selector.rpartition(" ")[2]))
    ]


def _hidden_on_desktop(css: str) -> set[str]:
    is_hidden: dict[str, bool] = {}  # by the last rule that applies
    for query in _WIDE_SCREEN_QUERY.finditer(css):
        if _fits_desktop(query[1]) and (rules := _AT_RULE.match(css, query.start())) and "display" in rules[0]:
            for selector, body in _find_rules(rules[0][len(query[0]) :], [_DISPLAY]):
                subject = _NAME.findall(selector.rpartition(" ")[2])[-1:] if ":" not in selector else []
                is_hidden |= dict.fromkeys(subject, _MAY_HIDE[0].search(body) is not None)
    return {name for name, hidden in is_hidden.items() if hidden}


def _fits_desktop(query: str) -> bool:
    widths = [(side, pixels(width) or 0) for side, width in _WIDTH.findall(query)]
    return all(width <= _DESKTOP_WIDTH if side == "min" else width >= _DESKTOP_WIDTH for side, width in widths)


def _find_rules(css: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[tuple[str, str]]:
    """Each selector, with its declarations, of the rules outside `@media` in which one of the patterns occurs."""
    css = _AT_RULE.sub("", _COMMENT.sub("", css))
    lower = css.encode("ascii", "replace").lower().decode()  # of the same length, which `str.lower` does not promise
    end = 0
    for place in sorted(found.start() for pattern in patterns for found in pattern.finditer(lower)):
        opening = css.rfind("{", end, place)
        if opening < 0:
            continue
        start = max(css.rfind("}", end, opening), css.rfind(";", end, opening), css.rfind("{", end, opening), end - 1)
        end = css.find("}", place) + 1 or len(css)
        body = css[opening + 1 : end].rstrip("}")
        for selector in _SELECTOR_COMMA.split(css[start + 1 : opening]):
            yield " ".join(selector.replace(">", " > ").split()), body


def _matches(selector: str, element: Element) -> bool:
    """Match from right to left, as a browser does. Only tags, classes, ids, spaces and `>` are understood."""
    if len(selector) >= _LONGEST_SELECTOR or _TRANSIENT_STATE.search(selector):
        return False
    candidates: Iterator[Element] = iter([element])
    for compound in reversed(selector.split()):
        if compound == ">":
            candidates = islice(candidates, 1)
        elif (found := next((each for each in candidates if _matches_compound(compound, each)), None)) is not None:
            candidates = found.iterancestors()
        else:
            return False
    return True


def _matches_compound(compound: str, element: Element) -> bool:
    parts = _COMPOUND.fullmatch(compound)
    return bool(
        parts and parts[1] in (None, element.tag) and set(_NAME.findall(parts[2])).issubset(element_names(element))
    )


def element_names(element: Element) -> list[str]:
    """Its classes and its id, as a selector spells them."""
    classes = [f".{name}" for name in element.get("class", "").split()]
    return [*classes, f"#{name}"] if (name := element.get("id")) else classes


def selector_names(selector: str) -> list[str]:
    """The classes and ids that a page must have for the selector to match."""
    return _NAME.findall(re.sub(r"\(.*\)|\[.*\]", "", selector))
