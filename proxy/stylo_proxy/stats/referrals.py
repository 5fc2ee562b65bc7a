"""Recognises a person's visit that began with a link in an AI assistant's answer."""

import re

from stylo_proxy.http.headers import value_of
from stylo_proxy.http.messages import REDIRECT_STATUSES
from stylo_proxy.http.prefixes import authority_of
from stylo_proxy.policy.request import normal_host
from stylo_proxy.stats.record import RequestRecord

# Each assistant's hosts and Android packages, as a Referer has them, and the other values that utm_source has for it.
# A host that also serves a search engine or a social network, such as bing.com or x.com, is left out.
_SOURCES = {
    "ChatGPT": "chatgpt.com chat.openai.com com.openai.chatgpt chatgpt openai",
    "Claude": "claude.ai com.anthropic.claude claude",
    "Copilot": "copilot.microsoft.com copilot.cloud.microsoft copilot.com copilot",
    "DeepSeek": "chat.deepseek.com deepseek",
    "Gemini": "gemini.google.com gemini",
    "Grok": "grok.com grok",
    "Kimi": "kimi.com",
    "Le Chat": "chat.mistral.ai",
    "Meta AI": "meta.ai l.meta.ai",
    "Perplexity": "perplexity.ai ai.perplexity.app.android perplexity",
    "Poe": "poe.com",
    "Qwen": "chat.qwen.ai",
    "You.com": "you.com",
}
_ASSISTANTS = {
    f"{www}{source}".encode(): name
    for name, sources in _SOURCES.items()
    for source in sources.split()
    for www in ("", "www.")
}
_UTM_SOURCE = re.compile(rb"(?:^|&)utm_source=([^&]*)")


def referring_assistant(record: RequestRecord) -> str | None:
    """The name is always one from the table above. This runs for every request of a person, so the quick tests lead."""
    referer = value_of(record.headers, b"referer")
    assistant = _ASSISTANTS.get(referer.partition(b"//")[2].partition(b"/")[0]) if referer else None
    if not assistant and record.query and (source := _UTM_SOURCE.search(record.query)):
        # Some sites copy the parameter into their own links.
        is_internal = normal_host(authority_of(referer.decode("latin-1"))) == normal_host(authority_of(record.site))
        assistant = None if is_internal else _ASSISTANTS.get(source[1].lower())
    return assistant if assistant and _opens_page(record) else None


def _opens_page(record: RequestRecord) -> bool:
    """False for a picture shown in the answer, for a prefetch, and for a redirect, whose target is counted."""
    headers = record.headers
    destination = value_of(headers, b"sec-fetch-dest")  # browsers send it over HTTPS only
    is_document = destination == b"document" if destination else b"text/html" in value_of(headers, b"accept")
    is_prefetch = b"prefetch" in value_of(headers, b"sec-purpose")
    return record.method == "GET" and is_document and not is_prefetch and record.status not in REDIRECT_STATUSES
