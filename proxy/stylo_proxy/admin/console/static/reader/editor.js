// Keeping and dropping: what is selected, what each button and key does to it, and the changes that await saving.

import { badge, button, download, fill, h, notice, toast } from "../dom.js";
import { counted, readable, roleName, sentence } from "../format.js";

const VERBS = { keep: ["Keep", "good"], drop: ["Drop", "bad"], only: ["Only", "info"] };

export class Editor {
  trail = []; // the block that was selected, then each container that it was widened to
  busy = 0;

  constructor(page, output, onview) {
    Object.assign(this, { page, output, onview });
    const tool = (label, key, act, title) =>
      button(label, ({ target }) => target.ariaDisabled === "true" || act(), {
        "aria-keyshortcuts": key,
        title: `${title} (${key})`,
      });
    this.tools = {
      keep: tool("Keep", "K", () => this.choose("keep"), "Add this to the Markdown"),
      drop: tool("Drop", "D", () => this.choose("drop"), "Leave this out of the Markdown"),
      only: tool("Only this", "O", () => this.choose("only"), "This is the content; drop all the rest"),
      widen: tool("Widen", "W", () => this.widen(), "Take the box round it instead"),
      narrow: tool("Narrow", "N", () => this.narrow(), "Back to the smaller box"),
      undo: tool("Undo", "U", () => this.undo(), "Take back the last change"),
    };
    this.subject = h("div.subject", { role: "status" });
    this.inspector = h("div.inspector", {}, this.subject, h("div.row", {}, Object.values(this.tools)));
    this.section = h("select", { onchange: () => this.rescope() });
    this.commit = button("", () => this.save(), { kind: "primary" });
    [this.list, this.faults] = [h("ul"), h("div.notes")];
    this.changes = h(
      "section.changes",
      { "aria-label": "Unsaved changes", hidden: true },
      this.list,
      h(
        "div.row",
        {},
        h("label", {}, "Apply to", this.section),
        button("Discard", () => this.change([]), { kind: "quiet" }),
        this.commit,
      ),
    );
  }

  get selected() {
    return this.trail.at(-1) ?? null;
  }

  start(draft) {
    [this.draft, this.trail] = [draft, []];
    const { sections, shares_path } = draft.drawing;
    const narrowest = (glob) => (shares_path ? `Every page at ${readable(glob)}` : "This page only");
    const name = (glob, index) =>
      index === sections.length - 1 ? narrowest(glob) : index ? readable(glob) : "The whole site";
    fill(
      this.section,
      sections.map(({ glob }, index) => h("option", { value: glob }, name(glob, index))),
    );
    this.section.value = draft.section;
    fill(this.faults);
    this.show();
  }

  key(event) {
    const toggle = () => this.selected !== null && this.toggle(this.selected);
    const move = (step) => () => this.select(this.page.neighbour(this.selected, step));
    const plain = {
      arrowdown: move(1),
      arrowup: move(-1),
      enter: toggle,
      " ": toggle,
      escape: () => this.select(null),
      arrowleft: "widen",
      arrowright: "narrow",
      w: "widen",
      n: "narrow",
      k: "keep",
      d: "drop",
      o: "only",
      u: "undo",
    };
    const keys = event.ctrlKey || event.metaKey ? { z: "undo", s: () => this.commit.click() } : plain;
    const act = !event.altKey && keys[event.key.toLowerCase()];
    if (!act || !this.draft) return;
    event.preventDefault();
    typeof act === "string" ? this.tools[act].click() : act();
  }

  select(number) {
    this.trail = number === null ? [] : [number];
    this.inspect();
  }

  toggle(number) {
    if (number !== this.selected) this.select(number);
    if (this.draft.choiceOn(number)) this.change(this.without(number));
    else this.choose(this.page.isKept(number) ? "drop" : "keep");
  }

  without(number) {
    return this.draft.choices.filter((choice) => choice.element !== number);
  }

  /** A choice replaces those that it makes idle. What was dropped inside a box that is kept stays dropped. */
  choose(action, earlier = this.draft.choices) {
    const element = this.selected;
    if (element === null) return;
    const idle = (choice) =>
      choice.element === element ||
      (this.page.holds(element, choice.element) ? action === "drop" || choice.action !== "drop" : action === "only");
    this.change([...earlier.filter((choice) => !idle(choice)), { element, action, alike: false }]);
  }

  widen() {
    const wider = this.selected === null ? null : this.page.container(this.selected);
    if (wider !== null) this.moveTo([...this.trail, wider]);
  }

  narrow() {
    if (this.trail.length > 1) this.moveTo(this.trail.slice(0, -1));
  }

  /** A choice that was made on the selection goes along with it. */
  moveTo(trail) {
    const [made, rest] = [this.draft.choiceOn(this.selected), this.without(this.selected)];
    this.trail = trail;
    this.inspect();
    if (made) this.choose(made.action, rest);
  }

  undo() {
    if (!this.draft.past.length) return;
    const last = this.draft.past.at(-1).at(-1)?.element;
    if (this.trail.includes(last)) this.trail = this.trail.slice(0, this.trail.indexOf(last) + 1);
    this.run(this.draft.undo());
  }

  change(choices) {
    if (this.draft.template.error) toast("The template does not load. Mend it first.");
    else this.run(this.draft.choose(choices));
  }

  rescope() {
    this.draft.section = this.section.value;
    this.run(this.draft.read());
  }

  async save() {
    const { draft } = this;
    if (this.busy || !draft.choices.length) return;
    if (!draft.writable) return download(draft.template.host, draft.view.yaml);
    const saving = async () => {
      try {
        await draft.save();
        toast(`Saved to the template for ${draft.template.host}. Crawlers get this Markdown now.`);
        this.page.stage.focus({ preventScroll: true });
      } catch (error) {
        if (["read-only", "no-folder"].includes(error.code)) draft.writable = false;
        if (![412, 428].includes(error.status)) throw error;
        await draft.load(draft.template.host);
        throw new Error(
          "someone changed the template meanwhile. Your changes now lie on top of theirs: check, and save again",
        );
      }
    };
    await this.run(saving());
  }

  async run(work) {
    const { draft } = this;
    this.setBusy(1);
    this.tools.undo.ariaDisabled = !draft.past.length;
    const fault = await work.then(
      () => null,
      (error) => error,
    );
    this.setBusy(-1);
    if (draft !== this.draft || !this.inspector.isConnected) return;
    // What is listed must be what would be saved.
    if (!this.busy) draft.revertToView();
    this.section.value = draft.section;
    fill(this.faults, fault && notice("bad", sentence(fault.message)));
    await this.onview(draft);
    this.show();
  }

  setBusy(step) {
    this.busy += step;
    this.output.stage.ariaBusy = this.commit.ariaDisabled = this.busy > 0;
  }

  show() {
    const { view, tried, writable } = this.draft;
    const focused = this.changes.contains(document.activeElement) && document.activeElement;
    this.page.outline(view.spots);
    this.changes.hidden = !view.choices.length;
    fill(
      this.list,
      view.choices.map((choice) => this.entry(choice, tried)),
      !writable &&
        h("li.faint", {}, "Stylo cannot write to the templates folder. Download the file, and put it there."),
    );
    fill(this.commit, writable ? "Save template" : "Download YAML");
    if (focused && !focused.checkVisibility())
      (document.getElementById(focused.id) ?? this.page.stage).focus({ preventScroll: true });
    this.inspect();
  }

  entry({ element, action, alike, selector, takenBack }, tried) {
    const swap = (choice) => (choice.element === element ? { ...choice, alike: !alike } : choice);
    const box = h("input", {
      type: "checkbox",
      id: `alike-${element}`,
      checked: alike,
      onchange: () => this.change(this.draft.choices.map(swap)),
    });
    const reach = selector.portable
      ? tried.length > 0 &&
        h(
          "span",
          { title: tried.map(readable).join("\n") },
          `found on ${selector.found_on} of ${counted(tried.length, "other page")}`,
        )
      : h(
          "span.narrowed",
          { title: "No selector tells it safely from other pages' content. Widening may find one." },
          "this page only",
        );
    const words = this.page.excerpt(element);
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
      button("×", () => this.change(this.without(element)), { kind: "quiet", "aria-label": `Take back: ${words}` }),
    );
  }

  inspect() {
    const { page, selected, tools, draft } = this;
    const spots = selected === null ? [] : page.within(selected);
    const kept = spots.filter((spot) => spot.kept).length;
    const usable = {
      keep: kept < spots.length,
      drop: kept > 0,
      only: spots.length > 0,
      undo: draft.past.length > 0,
      widen: selected !== null && page.container(selected) !== null,
      narrow: this.trail.length > 1,
    };
    // Not `disabled`, which would take the focus from a button as it is pressed.
    for (const [name, tool] of Object.entries(tools)) tool.ariaDisabled = !usable[name];
    page.select(selected);
    this.output.point(kept > 0 && page.opening(spots.find((spot) => spot.kept).element));
    if (selected === null)
      return fill(
        this.subject,
        h(
          "span.faint",
          {},
          "Click a block, or use ",
          ["↑", "↓", "Enter"].map((key) => h("kbd", {}, key)),
        ),
      );
    const reasons = new Set(spots.map((spot) => spot.reason));
    const fate = kept === spots.length ? ["kept", "good"] : kept ? [`${kept} kept`, "warn"] : ["dropped", "bad"];
    fill(
      this.subject,
      badge(...fate),
      " ",
      h("b", {}, spots.length === 1 ? roleName(spots[0].role) : counted(spots.length, "block")),
      " ",
      h("code", {}, page.describe(selected)),
      " ",
      reasons.size === 1 && h("span.faint", {}, [...reasons][0]),
      " ",
      h("span.spoken", {}, page.excerpt(selected)),
    );
  }
}
