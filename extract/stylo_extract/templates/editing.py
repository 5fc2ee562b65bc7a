"""Writes template files, leaving what the operator wrote as it is."""

import codecs
import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from stylo_extract.config_file import ConfigError, parse
from stylo_extract.names import fold
from stylo_extract.roles import Role
from stylo_extract.templates.format import Template, host_pattern


def file_name(host: str) -> str:
    """Raises ValueError for anything but a host, so the name can never leave the folder."""
    return re.sub(r"[\[\]:]", "_", host_pattern(host).replace("*", "_wildcard")) + ".yaml"


def heading(host: str) -> str:
    return f"host: {json.dumps(host)}\nrules:\n"


def rule_lines(role: Role, selectors: Sequence[str], paths: Sequence[str] = (), indent: str = "  ") -> str:
    lines = [f"- role: {role}", f"  selectors: {_list(selectors)}", *([f"  paths: {_list(paths)}"] if paths else [])]
    return "".join(f"{indent}{line}\n" for line in lines)


def _list(items: Sequence[str]) -> str:
    return json.dumps(list(items), ensure_ascii=False)


def add_rule(path: Path, host: str, role: Role, selectors: Sequence[str], paths: Sequence[str]) -> None:
    """Append a rule, making the file if need be. Nothing is written unless the result loads."""
    if path.exists():
        source = path.read_bytes()
        rules = parse(source, str(path), Template).rules
        text = source.decode("utf-16" if source[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
        text = _appended(text.replace("\r\n", "\n"), role, selectors, paths)
        text = text.replace("\n", "\r\n") if b"\r\n" in source else text
    else:
        rules, text = (), heading(host) + rule_lines(role, selectors, paths)
    after = parse(text, str(path), Template).rules
    if after[:-1] != rules or len(after) == len(rules):
        raise ConfigError(f"{path}: a rule cannot be added safely; write `rules:` as a list of '- role:' entries")
    if after[-1] not in rules:
        write(path, text)


def _appended(text: str, role: Role, selectors: Sequence[str], paths: Sequence[str]) -> str:
    text = text if text.endswith("\n") else text + "\n"
    root = yaml.compose(text, yaml.SafeLoader)
    assert root, "the file has already loaded"
    rules = next(value for key, value in root.value if fold(key.value) == "rules")
    if not isinstance(rules, yaml.SequenceNode):
        return text
    if rules.flow_style:
        entry = f"{{role: {role}, selectors: {_list(selectors)}, paths: {_list(paths)}}}"
        at = rules.value[-1].end_mark.index if rules.value else rules.end_mark.index - 1
        return text[:at] + (", " if rules.value else "") + entry + text[at:]
    last: yaml.Node = rules
    while isinstance(last, yaml.CollectionNode) and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
    at = text.index("\n", last.end_mark.index - 1) + 1
    return text[:at] + rule_lines(role, selectors, paths, " " * rules.start_mark.column) + text[at:]


def write(path: Path, text: str) -> None:
    """All at once, so that a running gateway never reads half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(text.encode())
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)
