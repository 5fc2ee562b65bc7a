"""The page's schema.org data, from JSON-LD."""

import json
from collections.abc import Iterator
from typing import Any

from stylo_extract.page.tree import Element

Node = dict[str, Any]


class Schema:
    def __init__(self, root: Element) -> None:
        self.documents: list[Any] = []
        for script in root.iter("script"):
            if "ld+json" in script.get("type", "").lower():
                try:
                    self.documents.append(json.loads(script.text or "", strict=False))
                except (ValueError, RecursionError):
                    continue
        self.nodes = list(_nodes(self.documents))
        self._by_id = {node["@id"]: node for node in self.nodes if isinstance(node.get("@id"), str) and len(node) > 2}

    def of_type(self, *endings: str) -> list[Node]:
        """Nodes, outermost first, whose type ends as given: `Article` finds a `NewsArticle` too."""
        return [node for node in self.nodes if any(name.endswith(endings) for name in types(node))]

    def values(self, node: Node, key: str) -> list[Any]:
        """A property as a list, with references followed."""
        return [
            self._by_id.get(str(value.get("@id")), value) if isinstance(value, dict) and "name" not in value else value
            for value in _listed(node.get(key))
        ]


def types(node: Node) -> list[str]:
    return [name for name in _listed(node.get("@type")) if isinstance(name, str)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _nodes(documents: list[Any]) -> Iterator[Node]:
    queue = list(documents)
    for value in queue:
        if isinstance(value, dict):
            yield value
            queue.extend(value.values())
        elif isinstance(value, list):
            queue.extend(value)
