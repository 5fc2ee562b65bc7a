// Keeping and dropping: what is selected, what each button and key does to it, and saving the result.

import { badge, button, download, fill, h, notice, toast } from "../dom.js";
import { counted, roleName, sentence } from "../format.js";
import { ChangesPanel } from "./changes.js";

/** In lower case. On a keyboard without Latin letters, it is the Latin letter in the same place. */
const keyName = ({ key = "", code }) => (/^[ -~]*$/.test(key) ? key : code.replace("Key", "")).toLowerCase();

export class Editor {
  trail = []; // the block that was selected, then each container that it was widened to
  draft = null;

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
      widen: tool("Widen", "W", () => this.widen(), "Select the container instead"),
      narrow: tool("Narrow", "N", () => this.narrow(), "Go back to the smaller selection"),
      undo: tool("Undo", "U", () => this.undo(), "Take back the last change"),
    };
    this.subject = h("div.subject", { role: "status" });
    this.inspector = h("div.inspector", {}, this.subject, h("div.row", {}, Object.values(this.tools)));
    this.faults = h("div.notes");
    this.changes = new ChangesPanel(page, {
      onchange: (choices) => this.change(choices),
      onrescope: (section) => this.rescope(section),
      onretry: () => this.run(this.draft.load(this.draft.template.host)),
      onsave: () => this.save(),
    });
  }

  get selected() {
    return this.trail.at(-1) ?? null;
  }

  start(draft) {
    this.draft = draft;
    this.trail = [];
    this.changes.start(draft);
    fill(this.faults);
    this.show();
  }

  stop() {
    this.draft = null;
    this.changes.impact.show(null);
  }

  /** The keys that work wherever the focus is. A text field keeps its own undo. */
  shortcut(event) {
    if (!(event.ctrlKey || event.metaKey) || event.altKey || event.shiftKey) return;
    const isTyping = event.target.matches?.("input:not([type=checkbox])");
    const act = { s: () => this.save(), z: !isTyping && (() => this.undo()) }[keyName(event)];
    if (!act) return;
    event.preventDefault();
    if (this.draft) act();
  }

  /** The keys that work on the page's blocks. */
  key(event) {
    const toggle = () => this.selected !== null && this.toggle(this.selected);
    const move = (step) => () => this.select(this.page.neighbour(this.selected, step));
    const keys = {
      arrowdown: move(1),
      arrowup: move(-1),
      enter: toggle,
      " ": toggle,
      escape: () => this.select(null),
      a: () => this.changes.section.focus(),
      arrowleft: "widen",
      arrowright: "narrow",
      w: "widen",
      n: "narrow",
      k: "keep",
      d: "drop",
      o: "only",
      u: "undo",
    };
    const act = !(event.ctrlKey || event.metaKey || event.altKey) && keys[keyName(event)];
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
    if (!this.draft) return;
    if (this.draft.template.error && choices.length) toast("The template does not load. Fix it first.");
    else this.run(this.draft.choose(choices));
  }

  rescope(section) {
    this.draft.section = section;
    this.run(this.draft.read());
  }

  /** A save that is asked for during another follows it, unless that one fails. */
  async save() {
    const { draft } = this;
    if (!draft) return;
    const saving = Promise.resolve(this.saving ?? true).then((succeeded) => succeeded && this.saveDraft(draft));
    this.saving = saving;
    await saving;
    if (this.saving === saving) this.saving = null;
  }

  /** Waits for the edits that are still being previewed, and resolves to whether all is saved. */
  async saveDraft(draft) {
    const seen = draft.view.notes;
    let reason = (await draft.settle()) ? draft.obstacle : "the last change failed";
    if (draft.view.notes.some((note) => !seen.includes(note))) reason ??= "read the new warning, then save again";
    if (reason) {
      toast(sentence(`Not saved: ${reason}`));
      return false;
    }
    if (!draft.choices.length) return true;
    if (draft.writable) return this.run(this.write(draft), draft);
    download(draft.template.host, draft.view.yaml);
    return true;
  }

  async write(draft) {
    try {
      await draft.save();
      toast(`Saved to the template for ${draft.template.host}. Crawlers get this Markdown now.`);
    } catch (error) {
      if (["read-only", "no-folder"].includes(error.code)) draft.writable = false;
      if (![412, 428].includes(error.status)) throw error;
      await draft.load(draft.template.host);
      const next = draft.obstacle ? "" : ". Your changes now follow theirs: check them, and save again";
      throw new Error(`someone changed the template meanwhile, so nothing was saved${next}`);
    }
  }

  /** Shows the outcome of work on a draft, and resolves to whether it succeeded. */
  async run(work, draft = this.draft) {
    const isShown = () => draft === this.draft && this.inspector.isConnected;
    this.output.stage.ariaBusy = isShown();
    this.tools.undo.ariaDisabled = !this.draft?.past.length;
    const error = await draft.track(work);
    if (isShown()) {
      fill(this.faults, error && notice("bad", sentence(error.message)));
      await this.onview(draft);
    } else if (error) toast(`${draft.path}: ${sentence(error.message)}`);
    if (isShown()) this.show();
    return !error;
  }

  show() {
    this.output.stage.ariaBusy = this.draft.busy;
    this.page.outline(this.draft.view.spots);
    this.changes.show(this.draft);
    this.inspect();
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
      reasons.size === 1 && h("span.faint", { title: [...reasons][0] }, [...reasons][0]),
      " ",
      h("span.spoken", {}, page.excerpt(selected)),
    );
  }
}
