"""Changes a template's text, leaving what the operator wrote as it is."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import yaml

from stylo_extract.common import ConfigError, Role, fold, load_config, parse_config, write_atomically
from stylo_extract.templates.folder import decode_template
from stylo_extract.templates.format import Edit, SelectorRule, Template

# Above a suggested rule.
COMMENTS = {Role.MAIN_CONTENT: "The content. Text outside it is dropped, unless another rule keeps it."}
_FORMAT_LINE = "format: 2\n"


def heading(host: str) -> str:
    return f"{_host_line(host)}rules:\n"


def _host_line(host: str) -> str:
    return f"host: {json.dumps(host)}\n"


def rule_lines(role: Role, selectors: Sequence[str], paths: Sequence[str] = (), indent: str = "  ") -> str:
    lines = [f"- role: {role}", f"  selectors: {_list(selectors)}", *([f"  paths: {_list(paths)}"] if paths else [])]
    return "".join(f"{indent}{line}\n" for line in lines)


def _list(items: Sequence[str]) -> str:
    return json.dumps(list(items), ensure_ascii=False)


def add_rule(file: Path, host: str, role: Role, selectors: Sequence[str], paths: Sequence[str]) -> None:
    """Add a rule to a template file, which need not exist. Raises ConfigError or OSError."""
    text = ""
    if file.exists():
        load_config(file, Template)  # says what is wrong with bytes that do not decode
        text = decode_template(file.read_bytes())
    if (edited := with_rule(text, str(file), host, role, selectors, paths)) != text:
        write_atomically(file.resolve(), edited.encode())


def with_rule(text: str, name: str, host: str, role: Role, selectors: Sequence[str], paths: Sequence[str]) -> str:
    """The template with one more rule, unless it has that rule. An empty `text` starts a template for `host`."""
    rules = parse_config(text, name, Template).rules if text else ()
    fields = [f"role: {role}", f"selectors: {_list(selectors)}", *([f"paths: {_list(paths)}"] if paths else [])]
    edited = _change(text or _host_line(host), lambda plain: _appended(plain, "rules", fields))
    after = parse_config(edited, name, Template).rules
    if after[:-1] != rules or len(after) == len(rules):
        raise ConfigError(f"{name}: a rule cannot be added safely; write `rules:` as a list of '- role:' entries")
    return text if after[-1] in rules else edited


def with_edit(text: str, name: str, host: str, edit: Edit) -> str:
    """The template with one more edit, at the end. An empty `text` starts a template for `host`."""
    before = parse_config(text, name, Template) if text else Template(host=host, rules=())
    fields = [f"{edit.action}: {_quoted(edit.selector)}"]
    fields += [f"paths: {_list([_escaped(glob) for glob in edit.paths])}"] if edit.paths else []
    fields += [f"profile: {edit.profile}"] if edit.profile else []
    edited = _change(text or _host_line(host), lambda plain: _appended(_in_format_2(plain), "edits", fields))
    if not _holds(edited, before.rules, (*before.edits, edit)):
        raise ConfigError(f"{name}: an edit cannot be added safely; add `format: 2` and `edits: []` by hand")
    return edited


def _quoted(css: str) -> str:
    """In single quotes where that spares escaping the double ones."""
    is_plain = '"' in css and "'" not in css and css.isprintable()
    return f"'{css}'" if is_plain else json.dumps(css, ensure_ascii=False)


def _escaped(glob: str) -> str:
    """A template decodes a glob once. Letters of any script can stand as they are."""
    return "".join(letter if letter.isprintable() and letter != "%" else quote(letter) for letter in glob)


def without_selector(text: str, name: str, index: int, css: str) -> str:
    """The template without one selector of the rule at `index`, or without that rule if it has no other."""
    before = parse_config(text, name, Template)
    rules = list(before.rules)
    selectors = list(rules[index].selectors)
    place = selectors.index(css)
    del selectors[place]
    rules[index : index + 1] = [rules[index].model_copy(update={"selectors": tuple(selectors)})] if selectors else []

    def cut(plain: str) -> str:
        listed = _value(_root(plain), "rules")
        if selectors and isinstance(listed, yaml.SequenceNode):
            return _without_item(plain, _value(listed.value[index], "selectors"), place)
        return _without_item(plain, listed, index)

    edited = _change(text, cut)
    if not _holds(edited, rules, before.edits):
        raise ConfigError(f"{name}: {css!r:.80} cannot be taken out safely; edit the template by hand")
    return edited


def without_edit(text: str, name: str, index: int) -> str:
    """The template without the edit at `index`. With the last one go the lines that `with_edit` began with."""
    before = parse_config(text, name, Template)

    def cut(plain: str) -> str:
        plain = _without_item(plain, _value(_root(plain), "edits"), index)
        return plain.removesuffix(f"{_FORMAT_LINE}edits:\n  []\n") if "rules" in before.model_fields_set else plain

    edited = _change(text, cut)
    if not _holds(edited, before.rules, before.edits[:index] + before.edits[index + 1 :]):
        css = before.edits[index].selector
        raise ConfigError(f"{name}: {css!r:.80} cannot be taken out safely; edit the template by hand")
    return edited


def _holds(text: str, rules: Sequence[SelectorRule], edits: Sequence[Edit]) -> bool:
    """Whether a changed text means what it should. Aliases and unusual layouts can make it mean something else."""
    try:
        template = parse_config(text, "", Template)
    except ConfigError:
        return False
    return template.rules == tuple(rules) and template.edits == tuple(edits)


def _change(text: str, change: Callable[[str], str]) -> str:
    """Calls `change` with lines that all end in a line feed, and keeps the file's line endings."""
    plain = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    with suppress(yaml.YAMLError):  # the caller finds that nothing has changed
        plain = change(plain)
    return plain.replace("\n", "\r\n") if "\r\n" in text else plain


def _root(text: str) -> yaml.MappingNode:
    root = yaml.compose(text, yaml.SafeLoader)
    assert isinstance(root, yaml.MappingNode), "the template has already loaded"
    return root


def _value(mapping: yaml.Node, name: str) -> yaml.Node | None:
    return next((value for key, value in mapping.value if fold(key.value) == name), None)


def _in_format_2(text: str) -> str:
    if stated := _value(_root(text), "format"):
        return text[: stated.start_mark.index] + "2" + text[stated.end_mark.index :]
    return _with_key(text, _FORMAT_LINE.strip())


def _with_key(text: str, entry: str) -> str:
    root = _root(text)
    if not root.flow_style:
        return f"{text}{' ' * root.start_mark.column}{entry}\n"
    at = root.value[-1][1].end_mark.index
    return f"{text[:at]}, {entry}{text[at:]}"


def _appended(text: str, key: str, fields: Sequence[str]) -> str:
    """The text with one more entry in a top-level list, in the style of those before it."""
    if not _value(_root(text), key):
        text = _with_key(text, f"{key}: []")
    root = _root(text)
    listed = _value(root, key)
    if not isinstance(listed, yaml.SequenceNode):
        return text
    if listed.flow_style and (listed.value or root.flow_style):
        at = listed.value[-1].end_mark.index if listed.value else listed.end_mark.index - 1
        return text[:at] + (", " if listed.value else "") + "{" + ", ".join(fields) + "}" + text[at:]
    indent = " " * (listed.start_mark.column if listed.value else root.start_mark.column + 2)
    entry = f"{indent}- " + f"\n{indent}  ".join(fields) + "\n"
    at = _line_end(text, listed)
    if listed.value:
        return text[:at] + entry + text[at:]
    return text[: listed.start_mark.index].rstrip() + text[listed.end_mark.index : at] + entry + text[at:]


def _line_end(text: str, node: yaml.Node) -> int:
    """Just past the last line that holds any of the node. Its own end mark lies beyond the comments that follow."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return text.index("\n", node.end_mark.index - 1) + 1


def _without_item(text: str, listed: yaml.Node | None, index: int) -> str:
    if not isinstance(listed, yaml.SequenceNode):
        return text
    items = listed.value
    start, end = items[index].start_mark.index, items[index].end_mark.index
    if listed.flow_style:
        if comma := re.match(r"\s*, *", text[end:]):
            return text[:start] + text[end + comma.end() :]
        return re.sub(r", *\Z", "", text[:start]) + text[end:]
    start = text.rfind("\n", 0, text.rfind("-", 0, start)) + 1
    return text[:start] + ("" if len(items) > 1 else "  []\n") + text[_line_end(text, items[index]) :]
