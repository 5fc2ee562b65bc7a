"""The format of a template file."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from stylo_extract.common import ConfigSection, InvalidKey, OneOrMany, Profile, Role, compile_globs, host_name
from stylo_extract.dom.selectors import compile_selector

FORMAT = 2  # the newest; it added `edits`

EditAction = Literal["keep", "drop", "only", "undo"]
_ACTIONS: tuple[EditAction, ...] = ("keep", "drop", "only", "undo")


def host_pattern(given: str) -> str:
    """`example.com` or `*.example.com` in one spelling, or a ValueError."""
    wildcard = "*." if given.startswith("*.") else ""
    if name := host_name(given.removeprefix(wildcard)):
        return wildcard + name
    raise ValueError(f"{given!r:.80} is not a host name; write it as example.com or '*.example.com'")


def _selector(css: Any) -> Any:
    if css is None:
        raise ValueError("a selector is empty; if it begins with #, put quotes around it")
    if isinstance(css, list | dict):
        raise ValueError("a selector was read as a list or mapping; if it contains [ or a colon, put quotes around it")
    compile_selector(str(css))
    return str(css).strip()


def path_glob(glob: str) -> str:
    if not glob.startswith(("/", "*")):
        raise ValueError(f"the path {glob!r:.80} can never match; begin it with / or *")
    return unquote(glob)


def _known_format(number: int) -> int:
    if number > FORMAT:
        raise ValueError(f"format {number} needs a newer release; upgrade Stylo")
    return number


def _some(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if not items:
        raise ValueError("the list is empty; add an entry")
    return items


Selector = Annotated[str, BeforeValidator(_selector)]
PathGlobs = OneOrMany[Annotated[str, AfterValidator(path_glob)]]


def _covers(globs: tuple[str, ...], path: str) -> bool:
    return not globs or compile_globs(globs).fullmatch(unquote(path)) is not None


class SelectorRule(ConfigSection):
    """Gives a role to the elements that its selectors match."""

    role: Role
    """What the matched elements are."""
    selectors: Annotated[OneOrMany[Selector], AfterValidator(_some)]
    """CSS selectors."""
    paths: PathGlobs = ()
    """Globs for the paths on which the rule applies; all by default."""
    confidence: float | None = Field(default=None, ge=0, le=1)  # StyloExtract's files have it; it changes nothing

    def applies_to(self, path: str) -> bool:
        return _covers(self.paths, path)


class Edit(ConfigSection):
    """Corrects the result of the rules or of automatic extraction. It has one of `keep`, `drop`, `only` and `undo`."""

    # None stands only for a missing key. An empty one is refused, since `drop: #banner` is a comment to YAML.
    keep: Annotated[str | None, BeforeValidator(_selector)] = None
    """A CSS selector for elements to add to the Markdown."""
    drop: Annotated[str | None, BeforeValidator(_selector)] = None
    """A CSS selector for elements to leave out."""
    only: Annotated[str | None, BeforeValidator(_selector)] = None
    """A CSS selector for the content, in place of all that was kept before."""
    undo: Annotated[str | None, BeforeValidator(_selector)] = None
    """The selector of an earlier edit or rule, which then does not apply on these paths."""
    paths: PathGlobs = ()
    """Globs for the paths on which the edit applies; all by default."""
    profile: Profile | None = None
    """The one profile in which the edit applies."""

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in _ACTIONS) != 1:
            raise ValueError("an edit needs exactly one of keep, drop, only and undo; begin each with '- '")
        return self

    @property
    def action(self) -> EditAction:
        return next(action for action in _ACTIONS if getattr(self, action))

    @property
    def selector(self) -> str:
        return str(getattr(self, self.action))

    def applies_to(self, path: str) -> bool:
        return _covers(self.paths, path)

    def applies_in(self, profile: Profile) -> bool:
        """What is kept as content is not navigation too, unless the edit says so."""
        if self.profile:
            return profile is self.profile
        return profile is not Profile.AGENT_NAVIGATION or self.action in ("drop", "undo")


class TemplateHeader(ConfigSection):
    """The keys that host and platform templates share."""

    format: Annotated[int, AfterValidator(_known_format)] = 1
    version: str | None = None  # the author's own numbering
    description: str | None = None


class Template(TemplateHeader):
    """An operator's rules and edits for one host."""

    host: Annotated[str, AfterValidator(host_pattern)]
    rules: OneOrMany[SelectorRule] = ()
    edits: OneOrMany[Edit] = ()
    """Applied in order, after the rules. They need `format: 2`."""

    @model_validator(mode="after")
    def _fits_its_format(self) -> Self:
        if self.model_fields_set.isdisjoint(("rules", "edits")):
            raise ValueError("'rules' is missing; add it")
        if "edits" in self.model_fields_set and self.format < 2:
            raise InvalidKey("edits", "edits need format 2; add the line `format: 2`")
        return self

    @property
    def size(self) -> int:
        return len(self.rules) + len(self.edits)

    @cached_property
    def digest(self) -> str:
        """Changes when the template's effect may."""
        return hashlib.sha256(self.model_dump_json(include={"rules", "edits"}).encode()).hexdigest()[:16]


class PlatformSignature(ConfigSection):
    """How to recognise a platform's pages. Any one entry is enough."""

    generator: OneOrMany[str] = ()
    hosts: OneOrMany[str] = ()
    selectors: OneOrMany[Selector] = ()


class PlatformTemplate(TemplateHeader):
    """The built-in rules for one publishing platform."""

    match: PlatformSignature
    rules: OneOrMany[SelectorRule]
