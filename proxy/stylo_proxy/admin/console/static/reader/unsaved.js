// The list of other pages that have unsaved changes.

import { button, confirmed, fill, h, link } from "../dom.js";
import { counted, readable } from "../format.js";
import { unsaved } from "./draft.js";

export class UnsavedPages {
  element = h("nav.unsaved", { "aria-label": "Other pages with unsaved changes", hidden: true });

  /** `open` is the draft on the screen, if any. */
  show(open) {
    const drafts = [...unsaved.values()].filter((draft) => draft !== open);
    const hasSeveralSites = new Set([open, ...drafts].filter(Boolean).map((draft) => draft.site)).size > 1;
    const entry = (draft) => {
      const name = (hasSeveralSites ? draft.site : "") + readable(draft.path);
      const changes = counted(draft.choices.length, "change");
      const discard = async () => {
        if (!(await confirmed(`Discard ${changes}?`, `You have not saved your work on ${name}.`, "Discard"))) return;
        unsaved.delete(draft.page.url);
        dispatchEvent(new Event("stylo:unsaved"));
      };
      return h(
        "span.row",
        {},
        h("a.path", { href: link("reader", { path: draft.path, host: draft.site }) }, `${name} (${changes})`),
        button("×", discard, { kind: "quiet", "aria-label": `Discard ${changes} to ${name}` }),
      );
    };
    this.element.hidden = !drafts.length;
    const pages = counted(drafts.length, open ? "other page" : "page");
    fill(this.element, h("b", {}, `Unsaved changes on ${pages}`), drafts.map(entry));
  }
}
