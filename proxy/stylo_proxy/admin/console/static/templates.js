// The Templates view: the operator's template files, and the layouts that were learned.

import { api, get } from "./api.js";
import { refreshAttention } from "./attention.js";
import { badge, button, card, confirmed, empty, fill, h, link, notice, table, toast } from "./dom.js";
import { ago, compact, sentence } from "./format.js";
import { NEW_FILE, newDraft, openDraft, unsavedDrafts } from "./template-draft.js";
import { showEditor } from "./template-editor.js";

const STATES = { fitted: ["In use", "good"], gathering: ["Gathering pages"], unfit: ["No selectors fit", "warn"] };

/** The address names a `file`, or a `host` whose file is meant, or has `new`. */
export function templates(root, status) {
  const files = h("div");
  const editing = h("div");
  const learned = h("div");
  const create = button("New template", () => (location.hash = link("templates", { new: 1 })));
  let visits = 0;
  fill(root, h("div.heading", {}, h("h1", {}, "Templates"), create), files, editing, learned);

  async function listFiles() {
    const folder = await get("templates");
    for (const row of folder.templates) row.file = row.file.toWellFormed(); // as it will come back in an address
    fill(files, fileList(folder));
    return folder;
  }

  /** Templates can be edited while the layouts' store is down. */
  async function listLayouts() {
    const failed = (error) => card("Learned layouts", notice("warn", sentence(error.message)));
    fill(learned, await get("layouts").then(({ layouts }) => layoutList(layouts, listLayouts), failed));
  }

  function onchange() {
    listFiles().catch((error) => toast(sentence(error.message)));
    refreshAttention();
  }

  return async (parameters) => {
    const { host } = parameters;
    const visit = ++visits;
    listLayouts();
    const { writable, templates: rows } = await listFiles();
    const file = parameters.file ?? (host && withDrafts(rows).find((row) => row.host === host)?.file);
    const draft = parameters.new ? newDraft(starter(status.sites, rows)) : file && (await openDraft(file));
    if (visit !== visits) return;
    if (draft) showEditor(editing, draft, { writable, line: Number(parameters.line), onchange });
    else fill(editing, file && notice("warn", `There is no file ${file} in the templates folder.`));
  };
}

/** A first text for a new template, for the busiest host that has none. */
function starter(sites, rows) {
  const hosts = sites.map((site) => URL.parse(site)?.hostname);
  const host = hosts.find((each) => each && !rows.some((row) => row.host === each)) ?? "example.com";
  return `host: "${host}" # "*.example.com" covers subdomains
rules:
  - role: MainContent
    selectors: [main] # CSS selectors for the content
`;
}

/** The saved files, then the drafts that have no file. */
function withDrafts(saved) {
  const others = unsavedDrafts().filter((draft) => !saved.some((row) => row.file === draft.file));
  return [...saved, ...others.map(({ file, base }) => ({ file, host: base.host }))];
}

function fileList({ folder, writable, templates: saved }) {
  const rows = withDrafts(saved);
  const unsaved = new Set(unsavedDrafts().map((draft) => draft.file));
  const address = (file) => link("templates", file === NEW_FILE ? { new: 1 } : { file });
  const columns = {
    File: ({ file }) => h("a.path", { href: address(file), title: file }, file || "New template"),
    Host: (row) => row.host && !isHostGuessed(row) && h("code", {}, row.host),
    State: (row) => h("div.badges", {}, stateBadge(row), unsaved.has(row.file) && badge("Unsaved changes", "info")),
    "#Rules": (row) => row.rule_count,
  };
  const advice = [
    "Open a page in the ",
    h("a", { href: link("reader") }, "reader"),
    " and click what to keep or drop, or write a new template here.",
  ];
  return card(
    "Your templates",
    h("p.faint", {}, "In ", h("code", {}, folder), writable ? "." : ", which is read-only."),
    rows.length ? table(columns, rows) : empty("No templates yet", advice),
  );
}

/** For a file that has never loaded and states no host, the API gives the file's name. */
const isHostGuessed = ({ file, host, error, in_force, rule_count }) =>
  error && !in_force && !rule_count && file.toLowerCase().startsWith(`${host.toLowerCase()}.y`);

function stateBadge({ file, etag, error, in_force }) {
  if (!etag) return file !== NEW_FILE && badge("File deleted", "warn");
  if (!error) return badge("In force", "good");
  return [badge("Does not load", "bad", error.message), badge(in_force ? "Last good version in force" : "Ignored")];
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
