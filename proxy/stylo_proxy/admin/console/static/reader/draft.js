// One page, the operator's choices on it, and what the server makes of them.

import { api, call, get, templatePath } from "../api.js";

const REMEMBERED = 20;
const unsaved = new Map(); // by address, so that following a link and coming back loses nothing

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

const fetchPage = (path, host) => call("POST", "/console/api/fetch", { path, host });

export class Draft {
  choices = [];
  past = [];
  tried = []; // the paths of the other pages on which the selectors were tried
  #samples = new Map();
  #selectors = new Map();

  static async open(path, host) {
    const { page, template, fetch_ms } = await fetchPage(path, host);
    const draft = unsaved.get(page.url) ?? Object.assign(new Draft(), { page, fetchMs: fetch_ms, site: host });
    await draft.load(template ?? page.host);
    return draft;
  }

  /** Reads the saved template, onto which the choices are laid. */
  async load(host) {
    const { writable, templates } = await get("templates");
    const listed = templates.some((each) => each.host === host);
    this.template = listed ? await get(templatePath(host)) : { host, yaml: "", etag: null, error: null };
    this.writable = writable;
    if (this.template.error) this.choices = [];
    await this.read();
  }

  #others() {
    const { others } = this.drawing.sections.find(({ glob }) => glob === this.section);
    const sample = (path) =>
      fetchPage(path, this.site).then(
        ({ page }) => page.url !== this.page.url && { path, page },
        () => null,
      );
    for (const path of others) if (!this.#samples.has(path)) this.#samples.set(path, sample(path));
    return Promise.all(others.map((path) => this.#samples.get(path))).then((all) => all.filter(Boolean));
  }

  /** Resolves to false if a later call has overtaken it. */
  async read() {
    const { choices, section } = this;
    const turn = (this.turn = Symbol());
    const others = choices.length ? await this.#others() : [];
    if (turn !== this.turn) return false;
    const keys = choices.map(({ element, action, alike }) => [element, action, alike, section].join());
    const view = await call("POST", "/console/api/read", {
      page: this.page,
      yaml: this.template.error ? "" : this.template.yaml,
      choices: choices.map((choice, index) => ({ ...choice, selector: this.#selectors.get(keys[index]) })),
      others: others.map(({ page }) => page),
      section,
      draw: !this.drawing,
    });
    view.selectors.forEach((selector, index) => this.#selectors.set(keys[index], selector));
    if (turn !== this.turn) return false;
    this.drawing ??= view.drawing;
    this.section ??= this.drawing.section;
    this.view = {
      ...view,
      section: section ?? this.section,
      choices: choices.map((choice, index) => ({
        ...choice,
        selector: view.selectors[index],
        takenBack: view.taken_back[index],
      })),
    };
    this.tried = others.map(({ path }) => path);
    unsaved.delete(this.page.url);
    if (choices.length) unsaved.set(this.page.url, this);
    if (unsaved.size > REMEMBERED) unsaved.delete(unsaved.keys().next().value);
    return true;
  }

  /** Forgets whatever the server has not answered for. */
  revertToView() {
    this.choices = this.view.choices.map(({ selector, takenBack, ...choice }) => choice);
    this.section = this.view.section;
  }

  choiceOn(element) {
    return this.choices.find((choice) => choice.element === element);
  }

  choose(choices) {
    this.past.push(this.choices);
    this.choices = choices;
    return this.read();
  }

  undo() {
    this.choices = this.past.pop() ?? this.choices;
    return this.read();
  }

  /** Saves the very text that the preview was made with. */
  async save() {
    this.template = await api("PUT", templatePath(this.template.host), { yaml: this.view.yaml }, this.template.etag);
    [this.choices, this.past] = [[], []];
    return this.read();
  }
}
