"""`stylo policy`: try the rules before enforcing them."""

from collections import Counter
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from stylo_extract.common import ConfigError, read_config
from stylo_proxy.admin.policy_check import check_policy
from stylo_proxy.cli.shared import Config, Policies
from stylo_proxy.cli.tables import print_table
from stylo_proxy.detect.address import parse_address
from stylo_proxy.detect.detector import Detector
from stylo_proxy.policy.access_log import read_log
from stylo_proxy.policy.decide import decide
from stylo_proxy.policy.explain import headers_of, judge, outcome, trace, verification
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.replay import LogReplay
from stylo_proxy.policy.rules import Policy, built_in_rules, load_policy, parse_policy
from stylo_proxy.settings import load_settings

app = typer.Typer(help="Check your rules, and try them on a request or an access log.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The rules file, as with --policies.")] = None,
    policies: Policies = None,
    config: Config = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 on warnings as well as errors.")] = False,
) -> None:
    """Validate the rules, and warn about likely mistakes."""
    settings = load_settings(config, policies=file or policies)
    source = read_config(settings.policies) if settings.policies else built_in_rules()
    name = str(settings.policies or "built-in rules")
    policy = parse_policy(source, name)
    warnings = check_policy(policy, source, settings)
    for line, message in warnings:
        print(f"{name}:{line}: warning: {message}")
    mode = "; in dry run, so every request passes" if policy.dry_run else ""
    print(f"{name}: {_plural(len(policy.matchers), 'rule')}, {_plural(len(warnings), 'warning')}{mode}")
    raise typer.Exit(1 if strict and warnings else 0)


@app.command()
def explain(
    url: Annotated[str, typer.Argument(metavar="[URL]", help="The request's URL or path. It is not fetched.")] = "/",
    client: Annotated[
        str | None,
        typer.Option(
            "--client",
            "-c",
            metavar="NAME",
            help="Use this client's headers: chrome, firefox, safari, or a bot such as GPTBot.",
        ),
    ] = None,
    user_agent: Annotated[
        str | None, typer.Option("--user-agent", "-A", metavar="TEXT", help="The User-Agent header.")
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option("--header", "-H", metavar="HEADER", help="A request header, as 'Name: value'. Repeatable."),
    ] = None,
    ip: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The client's IP address, used if verification is on.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="The HTTP method.")] = "GET",
    policies: Policies = None,
    config: Config = None,
) -> None:
    """Show how one request would be handled, rule by rule."""
    if ip and not parse_address(ip):
        raise typer.BadParameter(f"{ip!r} is not an IP address", param_hint="--ip")
    scheme, host, target = _split_url(url)
    settings = load_settings(config, policies=policies)
    policy = load_policy(settings.policies)
    detector = Detector(settings.detection, settings.state)
    fields = {"host": host}
    if client or not (user_agent or header):
        fields |= headers_of(client or "chrome", detector.directory)
    fields |= ({"user-agent": user_agent, "accept": "*/*"} if user_agent else {}) | dict(
        map(_parse_header, header or ())
    )
    verdict, request = judge(detector, method.upper(), scheme, target, fields, ip)

    print(
        f"Client: {verdict.name}, {verdict.type}, confidence {verdict.confidence:.2f}, {verification(verdict.verified)}"
    )
    print(*(f"  {reason}" for reason in verdict.reasons), sep="\n")
    print(f"\nRules in {settings.policies or 'the built-in policy'}:")
    print_table([(f"  {name}", result) for name, result in trace(policy, request, verdict)])
    print(f"\nGets: {outcome(decide(policy, request, verdict))}")


@app.command()
def replay(
    logs: Annotated[
        list[Path],
        typer.Argument(
            metavar="LOG...", help="Access logs in the combined format, plain or gzipped. Use - for standard input."
        ),
    ],
    host: Annotated[
        str, typer.Option(metavar="NAME", help="The site's host name, for rules with a host condition.")
    ] = "",
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="CIDR", help="Trust the X-Forwarded-For logged for this proxy. Repeatable."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many clients to list.")] = 25,
    policies: Policies = None,
    config: Config = None,
) -> None:
    """Show what the rules would have done with an access log."""
    settings = load_settings(config, policies=policies, trusted_proxies=trusted_proxy or None)
    policy = load_policy(settings.policies)
    totals = LogReplay(policy, settings.detection, settings.trusted_proxies, host)
    for log in logs:
        for entry in read_log(log):
            totals.add(entry)
    if not totals.requests:
        raise ConfigError(
            f"{logs[0]}: no line contains a request with a User-Agent field; the log must be in the combined format:\n"
            '  203.0.113.9 - - [25/Dec/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 512 "-" "curl/8.5.0"'
        )
    _report(totals, policy, top)


def _report(totals: LogReplay, policy: Policy, top: int) -> None:
    skipped = f"; {_plural(totals.unreadable, 'line')} could not be read" if totals.unreadable else ""
    print(f"{_plural(totals.requests, 'request')}{skipped}\n")
    ranked = sorted(totals.clients.items(), key=lambda item: -item[1].total())
    rows = [(name, str(kind), actions) for (kind, name), actions in ranked[:top]]
    if rest := ranked[top:]:
        rows.append((f"({len(rest)} more)", "", sum((actions for _, actions in rest), Counter[Action]())))
    table: list[list[str | int]] = [["Client", "Type", "Requests", "Pass", "Markdown", "Block", "Throttle"]]
    table += [[name, kind, actions.total(), *(actions[action] for action in Action)] for name, kind, actions in rows]
    print_table(table)
    print()
    rules = [(m.name, m.rule.action, totals.rules[m.name], totals.dry_runs[m.name]) for m in policy.matchers]
    print_table([("Rule", "Action", "Decided", "In dry run"), *rules, ("(none)", "pass", totals.rules[None], 0)])
    print("\nThe log lacks:", *(f"- {gap}" for gap in totals.gaps()), sep="\n")


def _split_url(url: str) -> tuple[str, str, str]:
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="URL") from None
    return parts.scheme, parts.netloc, (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


def _parse_header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    if not (colon and name.isascii()):
        raise typer.BadParameter(f"write {line!r} as 'Name: value'", param_hint="--header")
    return name.strip().lower(), value.strip()


def _plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
