"""Which of a person's requests count as a visit from an AI assistant."""

import pytest

from stylo_proxy.detect.verdict import ClientType
from stylo_proxy.stats.referrals import referring_assistant
from tests.support.net import PERSON
from tests.support.records import visit

CLAUDE = {"Referer": "https://claude.ai/"}


@pytest.mark.parametrize(
    ("target", "headers", "assistant"),
    [
        ("/", CLAUDE, "Claude"),
        ("/", CLAUDE | {"Sec-Fetch-Dest": "document"}, "Claude"),
        ("/", {"Referer": "https://www.perplexity.ai/search/a-question"}, "Perplexity"),
        ("/", {"Referer": "android-app://com.openai.chatgpt/"}, "ChatGPT"),
        ("/?a=1&utm_source=ChatGPT.com&b=2", {}, "ChatGPT"),
        ("/?utm_source=chatgpt.com", CLAUDE, "Claude"),
        ("/?utm_source=chatgpt.com", {"Referer": "http://site.test/?utm_source=chatgpt.com"}, None),
        ("/?utm_source=newsletter&not_utm_source=chatgpt.com", {}, None),
        ("/", {"Referer": "https://claude.ai.example.com/"}, None),
        ("/", {"Referer": "https://example.com//claude.ai/"}, None),
        ("/", {"Referer": "https://www.google.com/"}, None),
        ("/?utm_source=", {"Referer": "http://[é"}, None),
        ("/logo", CLAUDE | {"Sec-Fetch-Dest": "image"}, None),
        ("/logo", CLAUDE | {"Accept": "image/avif,*/*"}, None),
        ("/", CLAUDE | {"Sec-Purpose": "prefetch;prerender"}, None),
    ],
)
def test_a_visit_is_a_page_opened_from_an_assistant(target, headers, assistant):
    assert referring_assistant(visit(target, kind=ClientType.HUMAN, headers=PERSON | headers)) == assistant
