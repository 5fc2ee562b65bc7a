"""Writes crawled pages into a folder, at the `.md` paths that the gateway would answer."""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self
from urllib.parse import urlsplit

from stylo_extract.layouts.learner import Learner
from stylo_extract.templates.folder import TemplateFolder
from stylo_proxy.crawl.crawler import Fetched
from stylo_proxy.crawl.listing import Entry, llms_txt
from stylo_proxy.crawl.scripts import TOOL
from stylo_proxy.gateway.agents.addresses import as_if_asked, markdown_path
from stylo_proxy.gateway.convert import converter
from stylo_proxy.gateway.convert.conversion import Job, Refusal
from stylo_proxy.policy.format import Action
from stylo_proxy.policy.request import Request, normal_host, normal_path
from stylo_proxy.policy.rules import Policy
from stylo_proxy.settings import Settings


class Exporter:
    def __init__(self, folder: Path, settings: Settings, policy: Policy, overwrite: bool) -> None:
        self._folder, self._public_url, self._overwrite = folder, settings.public_url, overwrite
        self._policy, self._templates = policy, TemplateFolder(settings.templates)
        self._names: set[str] = set()
        self._host = ""
        self.links: list[tuple[Entry, str]] = []
        self.skipped: list[str] = []
        self.kept: list[str] = []
        self.written: list[str] = []

    def __enter__(self) -> Self:
        self._is_new = not self._folder.exists()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._full, self._learner = TemporaryFile(dir=self._folder), Learner(None)
        return self

    def __exit__(self, *_: object) -> None:
        self._full.close()
        self._learner.close()
        if self._is_new and not any(self._folder.iterdir()):
            self._folder.rmdir()

    def add(self, page: Fetched, entry: Entry) -> None:
        url = urlsplit(page.url)
        site = self._public_url or f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        self._host = site.partition("//")[2]
        path = normal_path(entry.path.encode())  # has no dot segments, so the file stays inside the folder
        decision = as_if_asked(self._policy, Request(normal_host(self._host), path), TOOL)
        name = markdown_path(path)[1:]
        if decision.action is not Action.MARKDOWN:
            return self.skipped.append(f"{entry.path}: {decision.rule or 'no rule'} gives no Markdown")
        if name in self._names:
            return self.skipped.append(f"{entry.path}: another page took {name}")
        template = self._templates.for_host(self._host)
        job = Job(page.html, site + entry.path, page.charset, decision.options, template, learn=False)
        if isinstance(document := converter.run(job, self._learner), Refusal):
            return self.skipped.append(f"{entry.path}: {document}")
        try:
            self._write(name, BytesIO(document.body))
        except (OSError, ValueError) as error:  # such as a name that is too long, or holds a null
            return self.skipped.append(f"{entry.path}: {error}")
        self._names.add(name)
        self._full.write(b"\n" + document.body if self.links else document.body)
        return self.links.append((entry, site + markdown_path(entry.path)))

    def finish(self) -> None:
        if self.links:
            self._full.seek(0)
            self._write("llms-full.txt", self._full)
            self._write("llms.txt", BytesIO(llms_txt(normal_host(self._host), self.links).encode()))

    def _write(self, name: str, content: IO[bytes]) -> None:
        target = self._folder / name
        if target.is_file() and not self._overwrite:
            return self.kept.append(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)
        return self.written.append(name)
