// The panel of unsaved changes: what each does, the part of the site that they apply to, and the Save button.

import { badge, button, fill, h, notice } from "../dom.js";
import { counted, readable, sentence } from "../format.js";
import { ImpactPanel } from "./impact.js";

const VERBS = { keep: ["Keep", "good"], drop: ["Drop", "bad"], only: ["Only", "info"] };

export class ChangesPanel {
  constructor(page, { onchange, onrescope, onretry, onsave }) {
    Object.assign(this, { page, onchange, onretry });
    this.section = h("select", { "aria-keyshortcuts": "A", onchange: () => onrescope(this.section.value) });
    this.commit = button("", onsave, { kind: "primary", "aria-keyshortcuts": "Control+S" });
    this.list = h("ul");
    this.impact = new ImpactPanel();
    // The controls are shown last, but come first so that Tab reaches them however long the list is.
    this.element = h(
      "section.changes",
      { "aria-label": "Unsaved changes", hidden: true },
      h(
        "div.row.controls",
        {},
        h("label", {}, "Apply to", this.section),
        button("Discard", () => onchange([]), { kind: "quiet" }),
        this.commit,
      ),
      this.list,
      this.impact.element,
    );
  }

  start(draft) {
    const { sections, shares_path } = draft.drawing;
    const narrowest = (glob) => (shares_path ? `Every page at ${readable(glob)}` : "This page only");
    const name = (glob, index) =>
      index === sections.length - 1 ? narrowest(glob) : index ? readable(glob) : "The whole site";
    fill(
      this.section,
      sections.map(({ glob }, index) => h("option", { value: glob }, name(glob, index))),
    );
  }

  show(draft) {
    const { view, writable, obstacle, choices } = draft;
    const focused = this.element.contains(document.activeElement) && document.activeElement;
    const kept = `${counted(choices.length, "unsaved change")} ${choices.length === 1 ? "is" : "are"} kept`;
    const hasGrown = view.choices.length > this.list.children.length;
    this.element.hidden = !view.choices.length && !obstacle;
    this.section.value = draft.section;
    this.commit.ariaDisabled = Boolean(obstacle);
    fill(
      this.list,
      view.choices.map((choice) => this.entry(draft, choice)),
      obstacle &&
        h(
          "li",
          {},
          notice("warn", sentence(`${kept}, but cannot be applied: ${obstacle}`), button("Try again", this.onretry)),
        ),
      !writable &&
        h("li.faint", {}, "Stylo cannot write to the templates folder. Download the file, and put it there."),
    );
    fill(this.commit, writable ? "Save template" : "Download YAML");
    if (hasGrown) this.list.scrollTop = this.list.scrollHeight;
    this.impact.show(draft);
    if (focused && !focused.checkVisibility())
      (document.getElementById(focused.id) ?? this.page.stage).focus({ preventScroll: true });
  }

  entry(draft, { element, action, alike, selector, takenBack }) {
    const swap = (choice) => (choice.element === element ? { ...choice, alike: !alike } : choice);
    const box = h("input", {
      type: "checkbox",
      id: `alike-${element}`,
      checked: alike,
      onchange: () => this.onchange(draft.choices.map(swap)),
    });
    const tried = draft.view.others.map(({ path }) => readable(path));
    const reach = selector.portable
      ? tried.length > 0 &&
        h(
          "span",
          { title: tried.join("\n") },
          `tried on ${counted(tried.length, "linked page")}, found on ${selector.found_on || "none"}`,
        )
      : h(
          "span.narrowed",
          { title: "No selector tells it safely from other pages' content. Widening may find one." },
          draft.drawing.shares_path ? "this path only" : "this page only",
        );
    const words = this.page.excerpt(element);
    const takeBack = () => this.onchange(draft.choices.filter((choice) => choice.element !== element));
    return h(
      "li",
      {},
      badge(...VERBS[action]),
      h(
        "div",
        {},
        h("span.excerpt", {}, words),
        h(
          "small",
          {},
          takenBack && "takes back",
          h("code", {}, takenBack ?? selector.css),
          !takenBack && reach,
          selector.alike > 1 && h("label", {}, box, `all ${selector.alike} like it`),
        ),
      ),
      button("×", takeBack, { kind: "quiet", "aria-label": `Take back: ${words}` }),
    );
  }
}
