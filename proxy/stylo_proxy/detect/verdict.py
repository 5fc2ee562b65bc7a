"""What detection concludes about a client."""

from dataclasses import dataclass

from stylo_extract.names import LooseEnum

SURE = 0.85  # the confidence that the shipped rules act on
NAMED = 0.9  # a known client that names itself, before any verification


class ClientType(LooseEnum):
    HUMAN = "human"
    AI_CRAWLER = "ai_crawler"
    AI_SEARCH = "ai_search"
    AI_AGENT = "ai_agent"
    SEARCH_ENGINE = "search_engine"
    SOCIAL = "social"
    MONITOR = "monitor"
    FEED = "feed"
    TOOL = "tool"
    DISGUISED = "disguised"


AI_TYPES = frozenset({ClientType.AI_CRAWLER, ClientType.AI_SEARCH, ClientType.AI_AGENT})


@dataclass(frozen=True, slots=True)
class Verdict:
    type: ClientType
    name: str
    confidence: float
    reasons: tuple[str, ...]
    verified: bool | None = None
    declared: bool = False  # User-Agent and Accept alone give this type, so a cache can vary on them
    plain_text: bool = False  # the client rejects text/markdown
