// The Needs attention view, and the count beside its tab.

import { api, get } from "./api.js";
import { actionButton, badge, empty, fill, h, link, notice, toast } from "./dom.js";
import { ago, counted, readable, sentence } from "./format.js";

const KINDS = {
  origin: ["Origin is failing", "bad"],
  file: ["File does not load", "bad"],
  template: ["Template stopped matching", "bad"],
  loss: ["Content lost", "bad"],
  rule: ["Rule warning", "warn"],
  fallback: ["Fell back to HTML", "warn"],
  boilerplate: ["Boilerplate kept", "warn"],
  drift: ["Layout drifted", "info"],
};
const OPEN_PAGES = 5; // a longer list of pages starts closed
const SHOWN_EXAMPLES = 3;
const NOT_WHOLE = "A URL that ends in … is not stored in full, so it cannot be checked here.";
const FROM_CRAWL = "Found by the latest crawl. Saving a template starts a new one.";

let openView = null;
let requests = 0;
let shown = 0;

/** Updates the count, and the list if it is open. */
async function load() {
  const request = ++requests;
  const view = openView?.root.isConnected && openView;
  const [listed, folder] = await Promise.all([get("attention"), view && get("templates")]);
  if (request < shown) return; // a later request was answered first
  shown = request;
  fill(document.querySelector(".top .count"), listed.items.length).hidden = !listed.items.length;
  if (view) view.draw(listed, folder.templates);
}

/** Never fails. The open list says when it is out of date. */
export const refreshAttention = () => load().catch((error) => openView?.fail(error));

export function attention(root) {
  const notices = h("div.stack");
  const list = h("div.stack", { tabindex: -1 });
  fill(root, h("div.heading", {}, h("h1", {}, "Needs attention")), notices, list);

  function draw({ items, warning, audit }, templates) {
    const advice = audit.gap
      ? "Problems with the origin, the rules, the templates or a page's conversion are listed here."
      : `The site index has ${counted(audit.pages, "page")}, and each was compared with its Markdown.`;
    const cards = items.map((item) => itemCard(item, templates, { dismiss, check }));
    const gap = audit.gap && notice("info", h("span", {}, withCode(audit.gap)));
    fill(notices, warning && notice("warn", sentence(warning)), gap);
    update(list, cards.length ? cards : [h("div.card", {}, empty("Nothing needs attention", advice))]);
  }

  function fail(error) {
    fill(notices, notice("bad", `This list may be out of date. ${sentence(error.message)}`));
    list.querySelector(":scope > div.card")?.remove();
  }

  async function act(method, path, describe) {
    const message = await api(method, `attention/${path}`).then(describe, (error) => sentence(error.message));
    await refreshAttention();
    if (root.isConnected && !list.contains(document.activeElement)) list.focus();
    toast(message);
  }

  const dismiss = ({ id }) => act("DELETE", id, () => "Dismissed for as long as the problem stays the same.");
  const check = ({ id }) =>
    act("POST", `${id}/check`, ({ mended, reason }) => (mended ? "Fixed." : `Not fixed. ${sentence(reason)}`));

  openView = { root, draw, fail };
  return load;
}

/** Replaces only the cards that changed, and keeps the focus and any list of pages that was opened or closed. */
function update(list, cards) {
  const focused = document.activeElement;
  const focusedId = focused.closest("article")?.dataset.id;
  const before = new Map([...list.children].map((card) => [card.dataset.id, card]));
  const after = cards.map((card) => {
    const old = before.get(card.dataset.id);
    const details = old?.querySelector("details");
    if (details) card.querySelector("details")?.toggleAttribute("open", details.open);
    return old?.isEqualNode(card) ? old : card;
  });
  for (const card of before.values()) if (!after.includes(card)) card.remove();
  after.forEach((card, index) => list.children[index] === card || list.insertBefore(card, list.children[index]));
  if (focusedId && document.activeElement !== focused) {
    const controls = after.find((card) => card.dataset.id === focusedId)?.querySelectorAll("a, button, summary") ?? [];
    ([...controls].find((each) => each.textContent === focused.textContent) ?? list).focus({ preventScroll: true });
  }
}

function itemCard(item, templates, { dismiss, check }) {
  if (item.label) return auditCard(item, templates, dismiss);
  const { kind, host, path, file, line, pages } = item;
  const [title, tone] = KINDS[kind];
  const subject = subjectOf(item);
  const template = templateOf(item, templates);
  const seen = `${counted(item.count, "time")} · last seen ${ago(item.last_seen)}`;
  const links = [
    path && isWhole(path) && ["Open in the reader", link("reader", { path, host })],
    template && ["Edit the template", link("templates", { file: template, line })],
    kind === "drift" && ["See the layout", link("templates")],
  ].filter(Boolean);
  return h(
    `article.card.item.${tone}`,
    { "data-id": item.id },
    h(
      "div",
      {},
      h("h2", {}, badge(title, tone), h("span.path", { title: file ?? subject }, subject)),
      h("p", {}, sentence(file ? item.message.replace(file, "").replace(/^(:\d+)?: /, "") : item.message)),
      h("p.faint", {}, sentence(item.fix)),
      item.excerpt.length > 0 && excerpt(item),
      item.effect && h("p.faint", {}, item.effect),
      pages.length > 1 && pageList(item),
      !pages.every(isWhole) && h("small", {}, NOT_WHOLE),
      !["file", "rule"].includes(kind) && h("small", {}, seen),
    ),
    h(
      "div.row",
      {},
      links.map(([label, href]) => h("a.button", { href }, label)),
      item.checkable && actionButton("Check again", () => check(item)),
      kind !== "file" && actionButton("Dismiss", () => dismiss(item), { kind: "quiet" }),
    ),
  );
}

/** A finding of the audit, which the site index's crawl keeps up to date. */
function auditCard(item, templates, dismiss) {
  const { kind, host, path, label, examples, edit, pages, count } = item;
  const tone = KINDS[kind][1];
  const template = edit && templateFor(host, templates);
  const address = (page) => link("reader", { path: page, host, find: examples.find((it) => it.path === page)?.text });
  const readerLink = (page) => h("a", { href: address(page) }, readable(page));
  const shown = examples.slice(0, SHOWN_EXAMPLES);
  const others = pages.slice(shown.length);
  const more = counted(count - shown.length, "more page") + (count > pages.length ? ` (${others.length} listed)` : "");
  const example = (each) => h("li", {}, readerLink(each.path), each.text && [" ", h("bdi", {}, each.text)]);
  const otherPages = others.map((page) => h("li", {}, readerLink(page)));
  return h(
    `article.card.item.${tone}`,
    { "data-id": item.id },
    h(
      "div",
      {},
      h("h2", {}, badge(label, tone), h("span.path", {}, host)),
      h("p", {}, withCode(item.message)),
      h("ul", {}, shown.map(example)),
      others.length > 0 && h("details", {}, h("summary", {}, more), h("ul", {}, otherPages)),
      h("p.faint", {}, withCode(item.fix)),
      edit && h("pre.suggested-edit", {}, edit),
      h("small", {}, FROM_CRAWL),
    ),
    h(
      "div.row",
      {},
      h("a.button", { href: address(path) }, "Open in the reader"),
      template && h("a.button", { href: link("templates", { file: template }) }, "Edit the template"),
      actionButton("Dismiss", () => dismiss(item), { kind: "quiet" }),
    ),
  );
}

const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
const isWhole = (page) => !page.endsWith("…");
const baseName = (file) => file.split("/").at(-1);

function subjectOf({ origin, host, path, pages, file, line }) {
  if (file) return baseName(file) + (line ? `:${line}` : "");
  return origin ?? (host ?? "") + (pages.length === 1 ? readable(path) : "");
}

/** The name of the template file that has the problem. */
function templateOf({ kind, host, file }, templates) {
  if (kind === "file") return host && baseName(file);
  return kind === "template" && templateFor(host, templates);
}

/** The name of the file in force for the host: its own, or else the longest wildcard. */
function templateFor(host, templates) {
  const covers = (each) => each.host === host || (each.host.startsWith("*.") && host.endsWith(each.host.slice(1)));
  const covering = templates.filter((each) => each.in_force && covers(each));
  covering.sort((a, b) => b.host.length - a.host.length);
  return (covering.find((each) => each.host === host) ?? covering[0])?.file;
}

function excerpt({ excerpt: lines, line }) {
  const rows = lines.map(({ number, text }) => h(number === line ? "mark" : "span", { "data-line": number }, text));
  return h("pre.file-lines", {}, rows);
}

function pageList({ host, pages }) {
  const entry = (path) =>
    isWhole(path) ? h("a", { href: link("reader", { path, host }) }, readable(path)) : readable(path);
  const entries = pages.map((path) => h("li", {}, entry(path)));
  const summary = h("summary", {}, `Seen on ${counted(pages.length, "page")}`);
  return h("details", { open: pages.length <= OPEN_PAGES }, summary, h("ul", {}, entries));
}
