// The operator's templates, to edit, and the layouts that were learned, to forget.

import { api, get, templatePath } from "./api.js";
import { badge, button, card, confirmed, download, empty, fill, h, link, notice, table, toast } from "./dom.js";
import { ago, compact, sentence } from "./format.js";

const STATES = { fitted: ["In use", "good"], gathering: ["Gathering pages"], unfit: ["No selectors fit", "warn"] };

const unsaved = new Map(); // by host, with the version that was edited, so that a look at another view loses nothing

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export function templates(root) {
  const [files, editing, learned] = [h("div"), h("div"), h("div")];
  fill(root, h("div.heading", {}, h("h1", {}, "Templates")), files, editing, learned);

  async function list() {
    const [folder, { layouts }] = await Promise.all([get("templates"), get("layouts")]);
    fill(files, listing(folder));
    fill(learned, layoutList(layouts, list));
    return folder;
  }

  return async ({ host, line }) => {
    const { writable, templates: known } = await list();
    if (!known.some((each) => each.host === host)) return fill(editing);
    editor(editing, unsaved.get(host)?.saved ?? (await get(templatePath(host))), writable, Number(line), list);
  };
}

function listing({ folder, writable, templates: rows }) {
  const columns = {
    Host: ({ host }) => h("a.path", { href: link("templates", { host }) }, host),
    File: ({ file }) => h("code", {}, file),
    State: ({ error }) => badge(...(error ? ["Does not load", "bad"] : ["In force", "good"])),
    "#Rules": (row) => row.rule_count,
  };
  const advice = [
    "Open a page in the ",
    h("a", { href: link("reader") }, "reader"),
    ", click what to keep or drop, and save.",
  ];
  return card(
    "Your templates",
    h("p.faint", {}, "In ", h("code", {}, folder), writable ? "." : ", which is read-only."),
    rows.length ? table(columns, rows) : empty("No templates yet", advice),
  );
}

function editor(holder, saved, writable, firstLine, relist) {
  const { host } = saved;
  const text = h("textarea", { spellcheck: "false", wrap: "off", rows: 16, "aria-label": `The template for ${host}` });
  const faults = h("div");
  text.value = unsaved.get(host)?.text ?? saved.yaml;
  text.addEventListener("input", remember);

  function remember() {
    if (yaml() === saved.yaml) unsaved.delete(host);
    else unsaved.set(host, { saved, text: text.value });
  }

  async function discard() {
    const latest = await get(templatePath(host));
    unsaved.delete(host);
    editor(holder, latest, writable, 0, relist);
  }

  /** Once the operator has been shown the other version, the next Save or Delete goes through. */
  async function compare() {
    const gone = { host, yaml: "", etag: null };
    saved = await get(templatePath(host)).catch((error) => (error.code === "not-found" ? gone : Promise.reject(error)));
    remember();
    const advice = saved.etag
      ? "Someone changed the template meanwhile, to the text below. Copy what you need, then save again to replace it."
      : "Someone deleted the template meanwhile. Save again to bring it back.";
    const theirs = h("pre.theirs", { tabindex: 0, role: "region", "aria-label": "The saved template" }, saved.yaml);
    fill(faults, notice("bad", advice), saved.etag && theirs);
    theirs.focus(); // away from Save, so that a second Enter replaces nothing unread
    faults.scrollIntoView({ block: "center" });
  }

  function report(error) {
    if (["stale", "etag-required"].includes(error?.code)) return compare().catch(report);
    fill(faults, error && notice("bad", error.message));
    select(error?.line);
  }

  function select(line) {
    const lines = text.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    text.focus();
    if (line <= lines.length && line > 0) text.setSelectionRange(start, start + lines[line - 1].length);
  }

  // A text area knows only \n.
  const yaml = () => (saved.yaml.includes("\r\n") ? text.value.replaceAll("\n", "\r\n") : text.value);

  async function save() {
    saved = await api("PUT", templatePath(host), { yaml: yaml() }, saved.etag);
    remember();
    fill(faults);
    toast("Saved. It is in force now.");
    await relist();
  }

  async function remove() {
    if (!(await confirmed(`Delete the template for ${host}?`, "Its pages will be extracted automatically.", "Delete")))
      return;
    await api("DELETE", templatePath(host), null, saved.etag);
    unsaved.delete(host);
    toast(`Deleted the template for ${host}.`);
    location.replace(link("templates"));
  }

  fill(
    holder,
    card(
      host,
      faults,
      text,
      h(
        "div.row",
        {},
        writable && button("Save", () => save().catch(report), { kind: "primary" }),
        button("Discard changes", () => discard().catch(report)),
        button("Download", () => download(host, yaml())),
        !host.startsWith("*") && h("a.button", { href: link("reader", { path: "/", host }) }, "Open in the reader"),
        writable && button("Delete", () => remove().catch(report), { kind: "danger" }),
      ),
    ),
  );
  text.setSelectionRange(0, 0);
  saved.error ? report(saved.error) : select(firstLine);
}

function layoutList(rows, relist) {
  async function forget({ host, id }) {
    if (!(await confirmed(`Forget layout ${id}?`, "It is learned again from the next few pages.", "Forget"))) return;
    await api("DELETE", `layouts/${encodeURIComponent(host)}/${encodeURIComponent(id)}`);
    toast(`Forgot layout ${id}.`);
    await relist();
  }
  const selectors = (row) => row.selectors.map(({ selector }) => h("li", {}, h("code", {}, selector)));
  const history = (row) =>
    row.history.map(({ number, time, reason }) => h("li", {}, `Version ${number}, ${ago(time)}: ${reason}`));
  const columns = {
    Host: (row) => [h("span.name", {}, row.host), h("small", {}, `${row.id}, version ${row.version}`)],
    State: (row) => badge(...STATES[row.state]),
    Content: (row) =>
      row.selectors.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, h("code", {}, row.selectors[0].selector)),
        h("ul", {}, selectors(row), history(row)),
      ),
    "#Pages served": (row) => compact(row.hits),
    "#Action": (row) => button("Forget", () => forget(row).catch((error) => toast(sentence(error.message)))),
  };
  const none = empty("Nothing learned yet", "A layout appears once crawlers have been given a few pages of one kind.");
  return card("Learned layouts", rows.length ? table(columns, rows) : none);
}
