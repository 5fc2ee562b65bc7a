"""Reads an operator's YAML file into a validated model, or says which line is wrong and how to fix it."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from stylo_extract.common.names import fold

MAX_FILE_BYTES = 1 << 20


class ConfigError(Exception):
    """The message is `file:line: fault; fix`, ready to show."""


def suggest(word: str, known: Iterable[str]) -> str:
    names = {fold(name): name for name in known}
    close = difflib.get_close_matches(fold(word), names, n=1)
    return f"did you mean {names[close[0]]!r}?" if close else f"use one of {', '.join(names.values())}"


class InvalidKey(ValueError):
    """Raised while validating a whole mapping, to point at the line of one key."""

    def __init__(self, key: object, message: str) -> None:
        super().__init__(message)
        self.key = str(key)


class ConfigSection(BaseModel):
    """A mapping in a file. Its keys ignore letter case, `-` and `_`, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {fold(field.alias or name): field.alias or name for name, field in cls.model_fields.items()}
        for key in data:
            if fold(str(key)) not in known:
                raise InvalidKey(key, f"unknown key {key!r}; {suggest(str(key), known.values())}")
        fields = {known[fold(str(key))]: value for key, value in data.items()}
        if isinstance(version := fields.get("version"), str) and version.isdecimal():
            fields["version"] = int(version)
        return fields


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")
OneOrMany = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
Model = TypeVar("Model", bound=BaseModel)


def load_config(path: Path, model: type[Model]) -> Model:
    return parse_config(read_config(path), str(path), model)


def read_config(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check the path and its permissions") from None


def entry_lines(source: bytes, key: str, count: int) -> list[int]:
    """The line of each entry in a top-level list, in a file that `parse_config` has accepted."""
    root = yaml.compose(source, _Loader)
    return [_line_of(root, (key, index)) for index in range(count)]


def parse_config(source: bytes | str, name: str, model: type[Model]) -> Model:
    if len(source) > MAX_FILE_BYTES:
        raise ConfigError(f"{name}: the file is larger than 1 MiB; shorten it")
    try:
        root = yaml.compose(source, _Loader)
        if root and _expands_too_far(root):
            raise ConfigError(f"{name}:1: the YAML aliases expand to too many values; write the entries out")
        data = yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{name}:{_describe_syntax(error)}") from None
    except yaml.reader.ReaderError as error:
        line = len(source[: error.position + 1].splitlines())
        raise ConfigError(f"{name}:{line}: {error.reason}; save the file as UTF-8 text") from None
    except ValueError as error:  # PyYAML's own, for a number that Python will not read
        raise ConfigError(f"{name}:1: {error}; put quotes around the value") from None
    except RecursionError:
        raise ConfigError(f"{name}:1: the YAML is nested too deeply; flatten it") from None
    try:
        return model.model_validate({} if data is None else data)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error")
        where = (*fault["loc"], cause.key) if isinstance(cause, InvalidKey) else fault["loc"]
        raise ConfigError(f"{name}:{_line_of(root, where)}: {_describe(fault)}") from None


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if fold(key.value) in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(fold(key.value))
        return super().construct_mapping(node, deep)


# Dates stay text: no key takes one, and PyYAML raises a bare ValueError for 2026-13-01.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: str(node.value))


def _expands_too_far(root: yaml.Node) -> bool:
    """A few lines of aliases can stand for billions of values, or for themselves."""
    pending = [root]
    seen = 1
    while pending and seen <= MAX_FILE_BYTES:
        node = pending.pop()
        if isinstance(node, yaml.CollectionNode):
            seen += len(node.value)
            pending += [value for _, value in node.value] if isinstance(node, yaml.MappingNode) else node.value
    return bool(pending)


def _describe_syntax(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    if mark is None:
        return f"1: {error.problem}; {_syntax_fix(error)}"
    # Text copied from a web page has these, and YAML stumbles only on the line after.
    for number, line in enumerate((mark.buffer or "").split("\n")[: mark.line + 1], 1):
        if number >= mark.line and re.search(r"(^ *-?|:)\xa0", line):
            return f"{number}: this line contains a no-break space; replace it with a plain space"
    return f"{mark.line + 1}: {error.problem}; {_syntax_fix(error)}"


def _syntax_fix(error: yaml.MarkedYAMLError) -> str:
    said = f"{error.context} {error.problem}"
    if "twice" in said:
        return "keep one, or begin a new entry with '- '"
    if "'`'" in said:
        return "remove the ``` lines that came with the copied text, or put quotes around the value"
    if "\\t" in said:
        return "indent with spaces, not tabs"
    if "alias" in said or "block scalar" in said:
        return "put quotes around a value that begins with * or >"
    return "check the indentation and brackets, and put quotes around values that contain : # [ or {"


def _line_of(node: yaml.Node | None, where: Sequence[int | str]) -> int:
    line = node.start_mark.line if node else 0
    for step in where:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if fold(str(key.value)) == fold(str(step)):
                    node, line = value, key.start_mark.line
                    break
    return line + 1


def _describe(fault: ErrorDetails) -> str:
    key = next((step for step in reversed(fault["loc"]) if isinstance(step, str)), "the file")
    given = fault["input"]
    context = fault.get("ctx", {})
    if fault["type"] == "value_error":
        return str(context["error"])
    if fault["type"] == "missing":
        return f"{key!r} is missing; add it"
    if given is None:
        return f"{key} is empty; give it a value, in quotes if it begins with #"
    if fault["type"] == "literal_error" and key == "version":
        return f"this release reads version {context['expected']} of the format, not {given!r:.60}; upgrade Stylo"
    if fault["type"] in ("enum", "literal_error") and isinstance(given, str):
        choices = [choice.strip("' ") for choice in context["expected"].replace(" or ", ",").split(",")]
        return f"{key} cannot be {given!r}; {suggest(given, choices)}"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} must be a mapping, not {given!r:.60}; write `key: value` lines"
    return f"{key} cannot be {given!r:.60}; {fault['msg'].replace('Input', 'it').replace('valid tuple', 'list')}"
