"""What a measure finds, and the Markdown tables that it is printed as."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None  # None where there is no target

    def cells(self) -> list[str]:
        return [self.measure, self.result, self.target, {True: "yes", False: "**no**", None: ""}[self.met]]


@dataclass
class Findings:
    rows: list[Row]
    detail: str = ""  # a table of the measure's own
    milliseconds: dict[str, float] = field(default_factory=dict)  # for the plot


class Unmeasurable(Exception):
    """Says what is missing or went wrong, and what to do about it."""


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def machine() -> str:
    model = platform.machine()
    with suppress(OSError, IndexError):
        model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{os.cpu_count()} cores ({model}), {platform.system()}, Python {platform.python_version()}"
