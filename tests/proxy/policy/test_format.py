from pathlib import Path

import pytest

from stylo_extract.common.config_file import ConfigError
from stylo_proxy.policy.rules import built_in_rules, load_policy, parse_policy
from tests.proxy.policy.samples import decision_for, policy_of

CLEAN = "version: 1\nrules:\n  - name: café\n    types: [ai_crawler]\n    action: block\n    dry_run: true\n"


def test_the_root_file_is_the_built_in_policy():
    assert (Path(__file__).parents[3] / "policies.yaml").read_bytes() == built_in_rules()


def test_the_commented_examples_work_once_uncommented():
    text = built_in_rules().decode().replace("  # - ", "  - ").replace("  #   ", "    ")
    decision = decision_for(parse_policy(text))
    assert [str(result) for result in decision.dry_run] == ["no-training would block"]
    assert ([quota.rule for quota in decision.quotas], decision.rule) == (["steady-pace"], "ai-clients")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("1", '"1"').encode(),
        CLEAN.replace("dry_run", "DryRun").replace("[ai_crawler]", "AI-Crawler").replace("block", "BLOCK").encode(),
    ],
)
def test_a_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "policies.yml").write_bytes(saved)
    assert load_policy(tmp_path / "policies.yml").matchers[0].rule == parse_policy(CLEAN).matchers[0].rule


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("type: [AiBot]", "unknown key 'type'; did you mean 'types'?"),
        ("types: [AiBots]", "did you mean 'AiBot'?"),
        ("types: []", "types is empty"),
        ("confidence:", "confidence is empty"),
        ("verified:", "verified is empty"),
        ("confidence: 85", "a number from 0 to 1"),
        ("confidence: >= 0.85", "put quotes around"),
        ("path: docs/*", "begin it with /"),
        ("path: /search?q=*", "the query is not matched"),
        ("path: /a/*, /b/*", "write them as a list"),
        ("host: *.example.com", "put quotes around"),
        ("host: https://example.com", "one name alone"),
        ("names: GPTBot, CCBot", "write several as a list"),
        ("names: “GPTBot”", "without curly quotes"),
        ("profile: RagFull", "profile does nothing with action block"),
        ("status: 200", "greater than or equal to 400"),
        ("limit: 60/fortnight", "60/minute"),
        ("cache: {mode: override}", "max_age"),
        ("Ac-tion: pass", "given twice"),
        ("name:\xa0x\n    dry_run: true", "no-break space"),
    ],
)
def test_an_error_names_file_line_and_fix(line, said):
    with pytest.raises(ConfigError) as raised:
        parse_policy(f"rules:\n  - action: block\n    {line}\n")
    assert str(raised.value).startswith("policies.yaml:3: ") and said in str(raised.value)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "'rules' is missing"),
        ("version: 2\nrules: []", "upgrade Stylo"),
        ("rules: [{action: throttle}]", "needs a limit"),
        ("```yaml\nrules: []\n```", "remove the ``` lines"),
        (BOMB, "aliases expand to too many values"),
        ("rules: &a [*a]", "aliases expand to too many values"),
        ("version: " + "9" * 5000, "put quotes around"),
    ],
    ids=lambda value: value[:20],
)
def test_a_whole_file_that_is_refused(text, said):
    with pytest.raises(ConfigError, match=said):
        parse_policy(text)


@pytest.mark.parametrize(
    ("limit", "rate"),
    [("60/minute", (60, 60)), ("5/s", (5, 1)), ("10 per 15 mins", (10, 900)), ("1000/Day", (1000, 86400))],
)
def test_limits(limit, rate):
    assert policy_of(f"action: throttle, limit: {limit}").matchers[0].rule.limit == rate
