// The text of a template file while it is being edited. Drafts outlast the view, so leaving it loses nothing.

import { api, get } from "./api.js";

export const NEW_FILE = ""; // the name of a draft that has no file yet
const MISSING = { yaml: "", etag: null, error: null };
const drafts = new Map(); // by file name

export const unsavedDrafts = () => [...drafts.values()].filter((draft) => draft.isChanged);

addEventListener("beforeunload", (event) => unsavedDrafts().length && event.preventDefault());

/** The file's draft, compared with the file as it is now. Null if there is neither a file nor any unsaved text. */
export async function openDraft(file) {
  await drafts.get(file)?.saving?.catch(() => {}); // whoever began the save reports its failure
  const draft = drafts.get(file) ?? new TemplateDraft(file, MISSING);
  await draft.reread();
  if (!draft.isChanged && !draft.current.etag) return null;
  drafts.set(file, draft);
  return draft;
}

/** The draft of a new template, which begins as `yaml` unless one is being written already. */
export function newDraft(yaml) {
  if (!drafts.get(NEW_FILE)?.isChanged) drafts.set(NEW_FILE, new TemplateDraft(NEW_FILE, { ...MISSING, yaml }));
  return drafts.get(NEW_FILE);
}

const withNewlines = (text) => text.replace(/\r\n?/g, "\n"); // as a text area has them

class TemplateDraft {
  saving = null;

  constructor(file, version) {
    this.file = file;
    this.current = version; // the file as it was last read
    this.revert();
  }

  get #path() {
    return `template-files/${encodeURIComponent(this.file)}`;
  }

  get isChanged() {
    return this.text !== withNewlines(this.base.yaml);
  }

  /** Whether the file has changed or gone since this edit began. */
  get hasConflict() {
    return this.base.etag !== this.current.etag;
  }

  /** The text with the file's own line endings. */
  get yaml() {
    return this.base.yaml.includes("\r\n") ? this.text.replaceAll("\n", "\r\n") : this.text;
  }

  revert() {
    this.base = this.current; // the version that this edit began from
    this.text = withNewlines(this.base.yaml);
  }

  async reread() {
    if (this.file === NEW_FILE) return;
    this.current = await get(this.#path).catch((error) => this.#unread(error));
    if (!this.isChanged || (this.current.etag && this.text === withNewlines(this.current.yaml))) this.revert();
  }

  /** A file whose text cannot be shown can still be deleted. */
  async #unread(error) {
    if (error.code === "not-found") return MISSING;
    if (error.code !== "unreadable") throw error;
    const { templates } = await get("templates");
    return { ...MISSING, ...templates.find((each) => each.file.toWellFormed() === this.file) };
  }

  /** Replaces `version` of the file, and fails if the file is any other by now. */
  save(version) {
    this.saving ??= this.#write(version).finally(() => (this.saving = null));
    return this.saving;
  }

  async #write(version) {
    const body = { yaml: this.yaml };
    const isNew = this.file === NEW_FILE;
    this.current = await (isNew ? api("POST", "template-files", body) : api("PUT", this.#path, body, version.etag));
    this.base = this.current;
    drafts.delete(this.file);
    this.file = this.current.file.toWellFormed();
    drafts.set(this.file, this);
  }

  /** Deletes the version that was last read, which is the one on the screen. */
  async delete() {
    await api("DELETE", this.#path, null, this.current.etag);
    drafts.delete(this.file);
  }
}
