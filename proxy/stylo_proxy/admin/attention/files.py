"""Items for files that do not load and for rules with warnings. They are read from the files, and not stored."""

import os
import time
from contextlib import suppress
from threading import Lock

from cachetools import LRUCache, cached

from stylo_extract.api import decode_template
from stylo_proxy.admin.attention.items import AttentionItem, SourceLine
from stylo_proxy.admin.models import ApiError
from stylo_proxy.admin.policy_check import PolicyWarning, check_policy
from stylo_proxy.admin.template_files import StoredTemplate, TemplateFiles
from stylo_proxy.config_watcher import ConfigWatcher, LoadedPolicy
from stylo_proxy.settings import Settings
from stylo_proxy.stats.findings import short_hash

CONTEXT_LINES = 2  # on each side; YAML often stumbles only after the line that is wrong
MAX_LINE = 200
_LAST_GOOD = "The last good version is still in force."
_BUILT_IN = "The built-in rules are still in force."
_IGNORED = "This file is ignored."
_NO_RESTART = "Stylo will not start with the file as it is."


def file_items(config: ConfigWatcher, files: TemplateFiles, settings: Settings) -> list[AttentionItem]:
    """This blocks, so it is called in a thread."""
    loaded = config.loaded_policy
    items = [_broken_template(each) for each in files.all() if each.error]
    if files.folder_error:
        items.append(_broken_file(files.folder_error, "", "The templates that were last read are still in force."))
    if fault := config.policy_fault:
        items.append(_broken_file(fault.message, _decode(fault.source), _LAST_GOOD if loaded else _BUILT_IN))
    if loaded:
        text = _decode(loaded.source)
        items += [_warning_item(loaded.path, text, warning) for warning in _warnings(loaded, settings)]
    return items


@cached(LRUCache(maxsize=1), key=lambda loaded, settings: loaded.policy, lock=Lock())
def _warnings(loaded: LoadedPolicy, settings: Settings) -> list[PolicyWarning]:
    """The console asks every few seconds, and a worker's settings never change."""
    return check_policy(loaded.policy, loaded.source, settings)


def _warning_item(file: str, text: str, warning: PolicyWarning) -> AttentionItem:
    message, fix = _split_fix(warning.message, "change the rule")
    return AttentionItem(
        id=short_hash("rule", warning.message),  # without the line, so that a dismissal outlasts other edits
        kind="rule",
        file=file,
        line=warning.line,
        message=message,
        fix=fix,
        excerpt=_excerpt(text, warning.line),
        first_seen=_modified(file),
        last_seen=time.time(),
    )


def _broken_template(stored: StoredTemplate) -> AttentionItem:
    item = _broken_file(stored.error or "", stored.text or "", _LAST_GOOD if stored.in_force else _IGNORED)
    return item.model_copy(update={"host": stored.host, "file": str(stored.path)})


def _broken_file(fault: str, text: str, effect: str) -> AttentionItem:
    error = ApiError.in_file("", fault)
    message, fix = _split_fix(fault, "correct the file")
    return AttentionItem(
        id=short_hash("file", fault),
        kind="file",
        file=error.file,
        line=error.line,
        message=message,
        fix=fix,
        excerpt=_excerpt(text, error.line) if error.line else [],
        effect=f"{effect} {_NO_RESTART}" if text else effect,
        first_seen=_modified(error.file or ""),
        last_seen=time.time(),
    )


def _split_fix(text: str, default: str) -> tuple[str, str]:
    """Errors and warnings are written as `problem; fix`."""
    message, _, fix = text.rpartition("; ") if "; " in text else (text, "", default)
    return message, f"{fix[:1].upper()}{fix[1:]}{'' if fix.endswith('?') else '.'}"


def _excerpt(text: str, line: int) -> list[SourceLine]:
    first = max(1, line - CONTEXT_LINES)
    lines = text.splitlines()[first - 1 : line + CONTEXT_LINES]
    return [SourceLine(number=number, text=each[:MAX_LINE]) for number, each in enumerate(lines, first)]


def _decode(source: bytes) -> str:
    try:
        return decode_template(source)
    except UnicodeError:
        return source.decode(errors="replace")


def _modified(file: str) -> float:
    with suppress(OSError):
        return os.stat(file).st_mtime
    return time.time()
