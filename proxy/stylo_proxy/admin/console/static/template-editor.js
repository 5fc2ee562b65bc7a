// The card in which one template file is edited.

import { actionButton, button, card, confirmed, download, fill, h, link, notice, toast } from "./dom.js";
import { NEW_FILE } from "./template-draft.js";

/** `onchange` is called after a write, and when the draft becomes changed or unchanged. */
export function showEditor(holder, draft, { writable, line, onchange }) {
  const isNew = draft.file === NEW_FILE;
  const { host } = draft.base;
  const label = isNew ? "The new template" : `The template for ${host}`;
  const text = h("textarea", { spellcheck: "false", wrap: "off", rows: 16, "aria-label": label, oninput });
  const faults = h("div.stack");

  function oninput() {
    const wasChanged = draft.isChanged;
    draft.text = text.value;
    if (draft.isChanged !== wasChanged) onchange();
  }

  function onkeydown(event) {
    if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "s") return;
    event.preventDefault();
    if (writable && !event.repeat) save(draft.base);
  }

  function selectLine(number) {
    const lines = text.value.split("\n");
    const start = lines.slice(0, number - 1).reduce((sum, each) => sum + each.length + 1, 0);
    text.focus();
    if (number > 0 && number <= lines.length) text.setSelectionRange(start, start + lines[number - 1].length);
  }

  /** Only the button in this notice replaces the other version, so that it is never lost unseen. */
  function showConflict() {
    const { current } = draft;
    const advice = current.etag
      ? "Someone has changed the file. Their version is below: copy what you need before you replace it."
      : "Someone has deleted the file. Saving your version brings it back.";
    const replace = writable && actionButton("Save my version", () => save(current));
    const theirs = h("pre.theirs", { tabindex: 0, role: "region", "aria-label": "The saved template" }, current.yaml);
    fill(faults, notice("bad", h("span", {}, advice), replace), current.etag && theirs);
    theirs.focus();
    faults.scrollIntoView({ block: "center" });
  }

  function showError(error) {
    if (!text.isConnected) return toast(error.message);
    fill(faults, notice("bad", error.line ? error.message.replace(/^.*?:(\d+): /, "Line $1: ") : error.message));
    selectLine(error.line);
  }

  /** `undone` says what did not happen. */
  async function onFailure(error, undone) {
    if (!["stale", "etag-required", "not-found"].includes(error.code)) return showError(error);
    toast(`${undone}, because ${draft.file} has changed.`);
    await draft.reread().then(reopen, showError);
  }

  /** Shows the draft as it now is, or closes the editor if nothing is left of it. */
  function reopen() {
    onchange();
    if (!text.isConnected) return;
    if (draft.isChanged || draft.current.etag) showEditor(holder, draft, { writable, onchange });
    else location.replace(link("templates"));
  }

  async function save(version) {
    try {
      await draft.save(version);
    } catch (error) {
      return onFailure(error, "Not saved");
    }
    toast("Saved. It is in force now.");
    if (!text.isConnected) return;
    if (isNew) return location.replace(link("templates", { file: draft.file }));
    if (draft.base.host !== host) return reopen();
    fill(faults);
    onchange();
  }

  async function discard() {
    await draft.reread();
    draft.revert();
    reopen();
  }

  async function remove() {
    const effect = draft.current.in_force ? `It is in force for ${host}.` : "It is not in force, so no page changes.";
    if (!(await confirmed(`Delete ${draft.file}?`, effect, "Delete"))) return;
    await draft.delete();
    toast(`Deleted ${draft.file}.`);
    if (text.isConnected) location.replace(link("templates"));
  }

  const ondelete = () => remove().catch((error) => onFailure(error, "Not deleted"));
  const isReadable = draft.current.in_force && !host.startsWith("*");
  const buttons = h(
    "div.row",
    {},
    writable && actionButton("Save", () => save(draft.base), { kind: "primary" }),
    actionButton("Discard changes", () => discard().catch(showError)),
    button("Download", () => download(host ?? "template", draft.yaml)),
    isReadable && h("a.button", { href: link("reader", { path: "/", host }) }, "Open in the reader"),
    writable && draft.current.etag && button("Delete", ondelete, { kind: "danger" }),
  );
  const editor = card(isNew ? "New template" : draft.file, faults, text, buttons);
  editor.addEventListener("keydown", onkeydown);
  fill(holder, editor);
  text.value = draft.text;
  text.setSelectionRange(0, 0);
  if (draft.hasConflict) showConflict();
  else if (draft.base.error && !draft.isChanged) showError(draft.base.error);
  else selectLine(line);
}
