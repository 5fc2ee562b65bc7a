// One page, the operator's choices on it, and what the server makes of them.

import { api, call, get, templatePath } from "../api.js";

/** The drafts that have choices, by URL. Each stays until the operator saves or discards it. */
export const unsaved = new Map();

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export const fetchPage = (path, host) => call("POST", "/console/api/fetch", { path, host });

export class Draft {
  choices = [];
  past = []; // earlier lists of choices, for Undo
  refusal = null; // why the saved template, which changed after the choices were made, cannot take them
  #samples = new Map();
  #selectors = new Map();
  #pending = new Set();

  /** A page with unsaved changes opens as it was when they were made, even if the origin now fails. */
  static async open(path, host) {
    const { page, template, prefix, fetch_ms } = await fetchPage(path, host).catch((error) => {
      const kept = [...unsaved.values()].find((each) => each.path === path && each.site === host);
      if (!kept) throw error;
      return { page: kept.page, template: kept.template.host };
    });
    const draft = unsaved.get(page.url) ?? Object.assign(new Draft(), { page, prefix, fetchMs: fetch_ms, site: host });
    await draft.settle();
    await draft.load(template ?? page.host);
    return draft;
  }

  get path() {
    return this.pathOf(new URL(this.page.url));
  }

  /** With the query, and without the path of `public_url`, which the origin never sees. */
  pathOf({ pathname, search }) {
    return (
      (`${pathname}/`.startsWith(`${this.prefix}/`) ? pathname.slice(this.prefix.length) || "/" : pathname) + search
    );
  }

  get busy() {
    return this.#pending.size > 0;
  }

  /** Why the choices cannot be applied for now, if there are any. */
  get obstacle() {
    if (!this.choices.length) return null;
    return this.template.error ? "the template does not load" : this.refusal;
  }

  /** Reads the saved template, and applies the choices to it. */
  async load(host) {
    const { writable, templates } = await get("templates");
    const listed = templates.some((each) => each.host === host);
    this.template = listed ? await get(templatePath(host)) : { host, yaml: "", etag: null, error: null };
    this.writable = writable;
    this.refusal = null;
    try {
      await this.read();
    } catch (error) {
      if (error.status !== 422 || !this.choices.length) throw error;
      this.refusal = error.message;
      await this.read();
    }
  }

  /** Linked pages on which to try selectors: some in the section, and some that differ only by their query. */
  async #others() {
    const { sections } = this.drawing;
    const paths = new Set([...sections.find(({ glob }) => glob === this.section).others, ...sections.at(-1).others]);
    const { origin } = new URL(this.page.url);
    const sample = (path) =>
      fetchPage(this.pathOf(new URL(origin + path)), this.site).then(
        ({ page }) => page.url !== this.page.url && { path, page },
        () => null,
      );
    for (const path of paths) if (!this.#samples.has(path)) this.#samples.set(path, sample(path));
    return (await Promise.all([...paths].map((path) => this.#samples.get(path)))).filter(Boolean);
  }

  /** Converts the page with the choices, and sets `view`, unless a later call has overtaken this one. */
  async read() {
    const { choices, past, section, template, refusal } = this;
    const applied = this.obstacle ? [] : choices;
    const turn = (this.turn = Symbol());
    const others = applied.length ? await this.#others() : [];
    if (turn !== this.turn) return;
    const keys = applied.map(({ element, action, alike }) => [element, action, alike, section].join());
    const view = await call("POST", "/console/api/read", {
      page: this.page,
      yaml: template.error ? "" : template.yaml,
      choices: applied.map((choice, index) => ({ ...choice, selector: this.#selectors.get(keys[index]) })),
      others: others.map(({ page }) => page),
      section,
      draw: !this.drawing,
    }).catch((error) => {
      if (turn === this.turn) throw error;
    });
    view?.selectors.forEach((selector, index) => this.#selectors.set(keys[index], selector));
    if (turn !== this.turn) return;
    this.drawing ??= view.drawing;
    this.section ??= this.drawing.section;
    this.view = {
      ...view,
      others,
      source: { choices, past, section: section ?? this.section, template, refusal },
      choices: applied.map((choice, index) => ({
        ...choice,
        selector: view.selectors[index],
        takenBack: view.taken_back[index],
      })),
    };
  }

  /** Waits for the work, and resolves to its error or null. Whatever the server refused is then taken back. */
  async track(work) {
    const outcome = work.then(
      () => null,
      (error) => error,
    );
    this.#pending.add(outcome);
    this.#updateUnsaved();
    const error = await outcome;
    this.#pending.delete(outcome);
    if (!this.busy) Object.assign(this, this.view.source);
    this.#updateUnsaved();
    return error;
  }

  /** Waits for all tracked work, and resolves to whether it all succeeded. */
  async settle() {
    const errors = [];
    while (this.busy) errors.push(...(await Promise.all(this.#pending)));
    return !errors.some(Boolean);
  }

  #updateUnsaved() {
    if (this.choices.length) unsaved.set(this.page.url, this);
    else if (unsaved.get(this.page.url) === this) unsaved.delete(this.page.url);
    dispatchEvent(new Event("stylo:unsaved"));
  }

  choiceOn(element) {
    return this.choices.find((choice) => choice.element === element);
  }

  choose(choices) {
    this.past = [...this.past, this.choices];
    this.choices = choices;
    this.refusal = null;
    return this.read();
  }

  undo() {
    this.choices = this.past.at(-1);
    this.past = this.past.slice(0, -1);
    this.refusal = null;
    return this.read();
  }

  /** Saves the very text that the preview was made with. A choice that is made meanwhile stays unsaved. */
  async save() {
    const { view } = this;
    const { template, choices } = view.source;
    this.template = await api("PUT", templatePath(template.host), { yaml: view.yaml }, template.etag);
    this.choices = this.choices.filter((choice) => !choices.includes(choice));
    this.past = [];
    this.view = { ...view, choices: [], source: { ...view.source, choices: [], past: [], template: this.template } };
    await this.read();
  }
}
