// What a crawler gets: rendered, as its source, and the template that produces it.

import { empty, fill, h, switcher } from "../dom.js";
import { Frame, hrefAt, opening } from "./frame.js";

const BLOCKS = "h1, h2, h3, h4, h5, h6, p, pre, table";

export class OutputPane {
  constructor({ onfollow, onpoint }) {
    this.frame = new Frame("The Markdown, rendered");
    this.source = h("pre.source", { tabindex: 0, role: "region", "aria-label": "The Markdown's source" });
    this.template = h("div.source", { tabindex: 0, role: "region", "aria-label": "The template" });
    const panels = { rendered: this.frame.element, source: this.source, template: this.template };
    const turnTo = (name) =>
      Object.entries(panels).forEach(([each, panel]) => panel.classList.toggle("behind", each !== name));
    this.tabs = switcher("View", { rendered: "Rendered", source: "Source", template: "Template" }, "rendered", turnTo);
    this.stage = h("div.stage", {}, Object.values(panels));
    turnTo("rendered");
    this.ready = this.frame.show("<!doctype html>", 10_000, ["/console/colours.css", "/console/frame/markdown.css"]);
    this.frame.on("error", ({ target }) => {
      if (target.localName === "img")
        target.replaceWith(
          h("span.picture", { "data-alt": target.alt, title: "Only the origin's pictures are loaded" }),
        );
    });
    this.frame.on("click", ({ target }) => {
      const [href, block] = [hrefAt(target), target.closest("table") ?? target.closest(BLOCKS)];
      if (href) onfollow(href);
      else if (block && this.frame.document.getSelection().isCollapsed) onpoint(opening(block));
    });
  }

  /** `fresh` is for another page, which starts at the top. */
  async show({ markdown, rendered, yaml }, savedYaml, fresh) {
    await this.ready;
    if (!this.frame.document) return;
    const before = new Set(this.blocks().map(opening));
    this.frame.document.body.replaceChildren(...this.frame.parse(rendered).body.childNodes);
    if (fresh) [this.frame.document.documentElement, this.source].forEach((box) => box.scrollTo(0, 0));
    else for (const block of this.blocks()) block.classList.toggle("added", !before.has(opening(block)));
    fill(this.source, markdown);
    const had = new Set(savedYaml.split(/\r?\n/));
    const lines = yaml.split(/\r?\n/).map((line) => h(had.has(line) ? "span" : "ins", {}, `${line}\n`));
    fill(
      this.template,
      yaml
        ? h("pre", {}, lines)
        : empty("This host has no template", "Keep or drop a block, and its rule appears here."),
    );
  }

  blocks() {
    return [...this.frame.document.querySelectorAll(BLOCKS)];
  }

  /** Scrolls to the first of the page's blocks that can be found here. `openings` is from `PagePane.openingsFrom`. */
  jumpTo(openings) {
    const byWords = Map.groupBy(this.blocks(), opening);
    for (const [words, earlier] of openings) {
      const block = byWords.get(words)?.[earlier];
      if (block) return this.frame.jumpTo(block);
    }
  }

  /** Marks the block that opens with these words. */
  point(words) {
    const found = words && this.blocks().find((block) => opening(block) === words);
    this.frame.document.querySelector(".pointed")?.classList.remove("pointed");
    if (!found) return;
    found.classList.add("pointed");
    this.frame.reveal(found);
  }
}
