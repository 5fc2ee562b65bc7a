// Shows how many other pages the unsaved changes affect, and the largest differences.

import { button, fill, h, link } from "../dom.js";
import { counted, readable, sentence, whole } from "../format.js";
import { ImpactCheck, NEXT_BATCH } from "./impact-check.js";

const EXAMPLES = 3;
const INDEX_NOTES = {
  unfinished: "The site index is still being built, so there may be more.",
  cut: "The site has more pages than the index may hold.",
  "no-public-paths": "Stylo has no index of this site. Set public_paths to have the other pages counted.",
  unavailable: "The site index is empty or cannot be read. It needs llms_txt or mcp, and the log has any errors.",
};

export class ImpactPanel {
  summary = h("p", { role: "status" });
  more = button("", () => this.check.run());
  examples = h("div");
  element = h(
    "section.impact",
    { "aria-label": "Other pages" },
    h("div.row", {}, this.summary, this.more),
    this.examples,
  );

  /** Starts a check of the draft's changes, unless one has been started. A draft with none, or null, ends it. */
  show(draft) {
    if (draft !== this.draft) this.snapshots = new Map();
    const view = draft?.view;
    const change = view?.choices.length ? JSON.stringify([view.source.template.yaml, view.yaml]) : null;
    if (draft === this.draft && change === this.change) return;
    Object.assign(this, { draft, change, check: null });
    this.element.hidden = !change;
    if (!change) return;
    const isWanted = () => this.check === check && this.element.isConnected;
    const check = new ImpactCheck(draft, this.snapshots, isWanted, () => this.render());
    this.check = check;
    check.run();
  }

  render() {
    const { scope, running, error, total, results } = this.check;
    const checked = results.filter((result) => result.difference);
    const changed = checked.filter((result) => result.difference.size);
    const failed = results.filter((result) => result.error);
    const left = total - checked.length;
    const notes = [
      INDEX_NOTES[scope?.index],
      failed.length > 0 && `${counted(failed.length, "page")} could not be checked.`,
      (error || failed.length > 0) && sentence((error ?? failed[0].error).message),
    ];
    this.summary.ariaBusy = running;
    fill(
      this.summary,
      scope ? countOf(this.check, changed.length, checked.length) : !error && "Checking the other pages…",
      !scope && error && "The other pages could not be checked.",
      h("small", {}, notes.filter(Boolean).join(" ")),
    );
    this.more.hidden = running || !(left || error);
    fill(
      this.more,
      error || left === failed.length ? "Check again" : `Check ${whole(Math.min(left, NEXT_BATCH))} more`,
    );
    this.showExamples(changed);
  }

  /** Pages with the same difference share one example. The largest come first, since they are the likeliest mistakes. */
  showExamples(changed) {
    const groups = [...Map.groupBy(changed, ({ difference }) => JSON.stringify(difference)).values()];
    groups.sort((a, b) => b[0].difference.size - a[0].difference.size);
    const shown = groups.slice(0, EXAMPLES).map((group) => ({ ...group[0], alike: group.length - 1 }));
    const content = JSON.stringify(shown);
    if (content !== this.content) fill(this.examples, shown.map(example));
    this.content = content;
  }
}

function countOf({ scope, hasIndex }, changed, checked) {
  if (!hasIndex) return checked > 0 && changes(changed, checked, `${counted(checked, "linked page")} checked`);
  const covered = `${counted(scope.total, "other indexed page")} that it covers`;
  if (!scope.total) return "This covers no other indexed page.";
  if (checked === scope.total) return changes(changed, checked, covered);
  if (!checked) return `No page checked so far, out of ${covered}.`;
  return changes(changed, checked, `${whole(checked)} checked so far, out of ${covered}`);
}

/** `pages` names the pages that were checked, and begins with their number. */
function changes(changed, checked, pages) {
  if (checked === 1) return ["This ", h("b", {}, changed ? "changes" : "does not change"), ` the ${pages}.`];
  const count = (word, rest) => ["This changes ", h("b", {}, word), ` ${rest}.`];
  if (changed < checked) return count(changed ? whole(changed) : "none", `of the ${pages}`);
  return checked === 2 ? count("both", pages.replace("2 ", "")) : count("all", pages);
}

function example({ path, host, difference, alike }) {
  return h(
    "figure",
    {},
    h(
      "figcaption",
      {},
      h("a", { href: link("reader", { path, host }) }, readable(path)),
      alike > 0 && ` and ${counted(alike, "more page")} with the same difference`,
    ),
    difference.fallback && h("small.narrowed", {}, `Crawlers would get the HTML (${difference.fallback}).`),
    h(
      "pre",
      {},
      difference.lines.map((line) => h(line.startsWith("+") ? "ins" : "del", {}, line.slice(1))),
    ),
    difference.more_lines > 0 && h("small", {}, `and ${counted(difference.more_lines, "more line")}`),
  );
}
