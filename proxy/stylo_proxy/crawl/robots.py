"""What a robots.txt (RFC 9309) asks of one crawler."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from stylo_extract.globs import compile_globs


@dataclass
class Robots:
    rules: list[tuple[int, bool, re.Pattern[str]]] = field(default_factory=list)  # length, allowed, pattern
    delay: float = 0
    sitemaps: list[str] = field(default_factory=list)

    def allows(self, target: str) -> bool:
        """The longest rule wins, and Allow wins a tie."""
        target = unquote(target)
        return max((rule[:2] for rule in self.rules if rule[2].fullmatch(target)), default=(0, True))[1]


def parse_robots(text: str, agent: str) -> Robots:
    groups: dict[str, Robots] = {}
    sitemaps: list[str] = []
    current: list[Robots] = []
    naming = False
    for line in text.removeprefix("\ufeff").splitlines():
        key, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
        key = key.lower()
        if key == "sitemap":
            sitemaps.append(value)
        elif key == "user-agent":
            current = [*(current if naming else ()), groups.setdefault(value.lower(), Robots())]
            naming = True
        elif key in ("allow", "disallow", "crawl-delay"):
            naming = False
            for group in current if value else ():
                if key != "crawl-delay":
                    glob = unquote(value[:-1] if value.endswith("$") else value + "*")
                    group.rules.append((len(value), key == "allow", re.compile(compile_globs([glob]).pattern, re.S)))
                elif re.fullmatch(r"\d{1,4}(\.\d+)?", value):
                    group.delay = float(value)
    robots = groups.get(agent) or groups.get("*") or Robots()
    robots.sitemaps = sitemaps
    return robots
