"""The file of accepted findings. It records causes and not pages, so it still holds when the site grows."""

import codecs
import json
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from stylo_extract.audit import DifferenceKind
from stylo_extract.common import ConfigError, ConfigSection, write_atomically
from stylo_proxy.site.audit.grouping import MAX_EXAMPLES, AuditFinding, FindingExample, SiteAudit

FORMAT = 1
_FIX = "correct it, or delete it to accept the current findings"


class AcceptedFinding(ConfigSection):
    """A cause that no longer fails the audit."""

    kind: DifferenceKind
    selector: str = ""
    paths: tuple[str, ...] = ()  # for a finding without a selector, which is accepted on these pages only


class AuditBaseline(ConfigSection):
    """What an earlier audit found."""

    format: int
    accepted: tuple[AcceptedFinding, ...]
    boilerplate: tuple[int, ...] = ()  # text that was on most pages stays boilerplate when pages without it are added

    def new_findings(self, findings: list[AuditFinding]) -> list[AuditFinding]:
        causes = {(each.kind, each.selector) for each in self.accepted if each.selector}
        pages = {(each.kind, path) for each in self.accepted for path in each.paths}
        new = []
        for finding in findings:
            if finding.selector:
                new += [] if (finding.kind, finding.selector) in causes else [finding]
            elif paths := [path for path in finding.paths if (finding.kind, path) not in pages]:
                texts = dict(finding.examples)
                examples = [FindingExample(path, texts.get(path, "")) for path in paths[:MAX_EXAMPLES]]
                new.append(replace(finding, paths=paths, examples=examples))
        return new


def baseline_of(audit: SiteAudit) -> AuditBaseline:
    accepted = (
        AcceptedFinding(
            kind=each.kind, selector=each.selector, paths=() if each.selector else tuple(sorted(each.paths))
        )
        for each in sorted(audit.findings, key=lambda each: (each.kind, each.selector))
    )
    return AuditBaseline(format=FORMAT, accepted=tuple(accepted), boilerplate=tuple(sorted(audit.boilerplate)))


def read_baseline(path: Path) -> AuditBaseline | None:
    """None if the file is missing or empty. Raises ConfigError."""
    try:
        source = path.read_bytes()
        if not source.removeprefix(codecs.BOM_UTF8).strip():
            return None
        data = json.loads(source)
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise ConfigError(f"{path}: format {data['format']} belongs to a newer release; upgrade Stylo")
        return AuditBaseline.model_validate(data)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}:{error.lineno}: the baseline is not JSON ({error.msg}); {_FIX}") from None
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"])) or "the top level"
        raise ConfigError(f"{path}: this is not an audit's baseline (see {where}); {_FIX}") from None
    except (ValueError, RecursionError):
        raise ConfigError(f"{path}: the baseline is not JSON; {_FIX}") from None


def write_baseline(path: Path, baseline: AuditBaseline) -> None:
    """Raises OSError."""
    write_atomically(path, f"{baseline.model_dump_json(indent=2, exclude_defaults=True)}\n".encode())
