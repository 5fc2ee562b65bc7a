"""The warnings about rules that load, which `stylo policy check` prints and the console lists."""

from typing import NamedTuple

from stylo_extract.common import entry_lines
from stylo_proxy.conversion.rendering import NOTHING_PUBLIC
from stylo_proxy.policy.format import Render
from stylo_proxy.policy.lint import LintWarning, lint
from stylo_proxy.policy.rules import Policy
from stylo_proxy.render.renderer import what_is_missing
from stylo_proxy.settings import Settings


class PolicyWarning(NamedTuple):
    """A problem with the rule that begins at `line`."""

    line: int
    message: str


def check_policy(policy: Policy, source: bytes, settings: Settings) -> list[PolicyWarning]:
    warnings = list(lint(policy, settings.detection))
    missing = what_is_missing(settings.render)
    # Without a settings file, the gateway may be given its public paths by a flag.
    if not missing and (settings.origin or settings.origins) and not settings.has_public_paths:
        missing = NOTHING_PUBLIC
    if missing:
        rendering = [(n, m.name) for n, m in enumerate(policy.matchers) if m.rule.render is not Render.NEVER]
        warnings += [LintWarning(n, f"rule {rule!r} will not render: {missing}") for n, rule in rendering]
    lines = entry_lines(source, "rules", len(policy.matchers))
    return [PolicyWarning(lines[position], message) for position, message in warnings]
