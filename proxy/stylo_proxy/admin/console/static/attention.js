// What has gone wrong, each with the way to its fix.

import { api, get } from "./api.js";
import { badge, button, empty, fill, h, link, notice, toast } from "./dom.js";
import { ago, counted, readable, sentence } from "./format.js";

const KINDS = {
  file: ["File does not load", "bad"],
  template: ["Template stopped matching", "bad"],
  fallback: ["Fell back to HTML", "warn"],
  thin: ["Came out thin", "warn"],
  drift: ["Layout drifted", "info"],
};

function showCount(items) {
  fill(document.querySelector(".top .count"), items.length).hidden = !items.length;
}

/** The view itself reports a failure. */
export const countAttention = () =>
  get("attention").then(
    ({ items }) => showCount(items),
    () => {},
  );

export function attention(root) {
  const list = h("div.stack", { tabindex: -1 });
  fill(root, h("div.heading", {}, h("h1", {}, "Needs attention")), list);

  async function show() {
    const [{ items, warning }, { templates }] = await Promise.all([get("attention"), get("templates")]);
    const advice =
      "Pages that fall back or come out thin, templates that stop matching, layouts that drift and files that fail to load are listed here.";
    showCount(items);
    fill(
      list,
      warning && notice("warn", sentence(warning)),
      items.length
        ? items.map((item) => entry(item, templates, { dismiss, check }))
        : h("div.card", {}, empty("Nothing needs attention", advice)),
    );
  }

  const acting =
    (method, suffix, report) =>
    async ({ id }) => {
      try {
        const answer = await api(method, `attention/${encodeURIComponent(id)}${suffix}`);
        await show();
        list.focus();
        toast(report(answer));
      } catch (error) {
        toast(sentence(error.message));
      }
    };
  const dismiss = acting("DELETE", "", () => "Dismissed for as long as the fault stays the same.");
  const check = acting("POST", "/check", ({ mended, reason }) =>
    mended ? "That page is well now." : sentence(`not yet: ${reason}`),
  );

  return show;
}

function entry(item, templates, { dismiss, check }) {
  const { kind, host, path, file, line } = item;
  const [title, tone] = KINDS[kind];
  const subject = kind === "file" ? (file ?? "") + (line ? `:${line}` : "") : (host ?? "") + readable(path ?? "");
  const template = ["file", "template"].includes(kind) && host && covering(templates, host);
  const ways = [
    path && ["Open in the reader", link("reader", { path, host })],
    template && ["Edit the template", link("templates", { host: template.host, line })],
    kind === "drift" && ["See the layout", link("templates")],
  ].filter(Boolean);
  const message = kind === "file" ? item.message.replace(`${subject}: `, "") : item.message;
  return h(
    `article.card.item.${tone}`,
    {},
    h(
      "div",
      {},
      h("h2", {}, badge(title, tone), h("span.path", { title: subject }, subject)),
      h("p", {}, sentence(message)),
      item.fix && h("p.faint", {}, sentence(item.fix)),
      kind !== "file" && h("small", {}, `${counted(item.count, "time")} · last seen ${ago(item.last_seen)}`),
    ),
    h(
      "div.row",
      {},
      ways.map(([label, href]) => h("a.button", { href }, label)),
      path && kind !== "drift" && button("Check again", () => check(item)),
      kind !== "file" && button("Dismiss", () => dismiss(item), { kind: "quiet" }),
    ),
  );
}

/** The template that names the host, or else the longest wildcard. */
function covering(templates, host) {
  const wildcards = templates.filter((each) => each.host.startsWith("*.") && host.endsWith(each.host.slice(1)));
  return templates.find((each) => each.host === host) ?? wildcards.sort((a, b) => b.host.length - a.host.length)[0];
}
