// A page beside its Markdown. The address is in the console's own, so back and forward are the browser's.

import { get } from "../api.js";
import { badge, button, empty, fill, h, link, notice, toast } from "../dom.js";
import { MATCHES, milliseconds, percent, readable, sentence, whole } from "../format.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { OutputPane } from "./output.js";
import { PagePane } from "./page.js";
import { UnsavedPages } from "./unsaved.js";

const FALLBACKS = {
  paywall: "The page is declared not free, and does not mark its paid part.",
  "app-shell": "The page is empty until its scripts run; set render: auto on its rule.",
  empty: "No more than a title is left, so they get the HTML.",
  "no-transform": "The origin forbids changing the page.",
  pass: "Your rules give them the HTML.",
  block: "Your rules refuse them.",
};

let listeners = new AbortController(); // those on the window, which outlives each reader

export function reader(root, status) {
  const page = new PagePane({
    ontoggle: (number) => editor.draft && editor.toggle(number),
    onselect: (number) => editor.draft && editor.select(number),
    onkey: (event) => editor.key(event),
    onfollow: follow,
  });
  const output = new OutputPane({
    onfollow: follow,
    onpoint: (words) => editor.draft && editor.select(page.keptWith(words)),
  });
  const editor = new Editor(page, output, showView);
  const unsavedPages = new UnsavedPages();
  const [site, facts, notes, welcome] = [
    h("select", { "aria-label": "Site" }),
    h("div.facts"),
    h("div.notes"),
    h("div.card.welcome"),
  ];
  const path = h("input", {
    "aria-label": "Path",
    placeholder: "/a/path, or a page's address",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = path.value.trim();
    go(/^(https?:\/)?\//i.test(typed) ? typed : `/${typed}`, site.value);
  };
  const panes = h(
    "div.panes",
    { hidden: true },
    h(
      "section.pane",
      { "aria-label": "Page" },
      h("header", {}, h("h2", {}, "Page"), page.options),
      page.stage,
      page.legend,
      editor.inspector,
    ),
    h("div.pane.pending", {}, editor.faults, editor.changes.element),
    h(
      "section.pane",
      { "aria-label": "Markdown" },
      h("header", {}, h("h2", {}, "What a crawler gets"), output.tabs),
      facts,
      notes,
      output.stage,
    ),
  );
  const form = h(
    "form.address",
    { onsubmit },
    button("←", () => history.back(), { "aria-label": "Back" }),
    button("→", () => history.forward(), { "aria-label": "Forward" }),
    site,
    path,
    h("button.primary", {}, "Open"),
  );
  fill(root, h("h1.spoken", {}, "Reader"), form, unsavedPages.element, welcome, panes);
  panes.addEventListener("keydown", (event) => {
    if (/^\p{L}$/u.test(event.key) && event.target.matches("button")) editor.key(event);
  });
  listeners.abort();
  listeners = new AbortController();
  const onshortcut = (event) => root.isConnected && !document.querySelector("dialog[open]") && editor.shortcut(event);
  addEventListener("keydown", onshortcut, { signal: listeners.signal });
  for (const { frame } of [page, output]) frame.on("keydown", onshortcut);
  addEventListener("stylo:unsaved", () => unsavedPages.show(editor.draft), { signal: listeners.signal });
  let latest = null;

  function go(target, host) {
    const address = link("reader", { path: target, host });
    if (address === location.hash) open({ path: target, host });
    else location.hash = address;
  }

  function follow(href) {
    if (!editor.draft) return;
    const [url, here] = [URL.parse(href), new URL(editor.draft.page.url)];
    const own = url?.host.replace(/^www\./, "") === here.host.replace(/^www\./, "");
    if (own && url.pathname + url.search === here.pathname + here.search) jumpTo(url.hash.slice(1));
    else if (own) go(editor.draft.pathOf(url) + url.hash, site.value);
    else if ([...status.sites, ...status.origins].includes(url?.origin)) go(url.href);
    else toast(`That link leaves the site: ${href.slice(0, 120)}`);
  }

  /** Scrolls both panes to what a URL's fragment names, and returns whether the page has that. */
  function jumpTo(fragment) {
    const target = page.frame.targetOf(fragment);
    const footnote = output.frame.targetOf(fragment);
    if (target) page.jumpTo(target);
    if (footnote) output.frame.jumpTo(footnote);
    else if (target) output.jumpTo(page.openingsFrom(target));
    return Boolean(target);
  }

  function showWelcome() {
    welcome.hidden = false;
    panes.hidden = true;
    editor.stop();
    unsavedPages.show(null);
  }

  function showAddress(target, host) {
    const sites = status.sites.map((each) => each.split("//")[1]);
    const known = host ? sites.find((each) => each === host || each.replace(/:\d+$/, "") === host) : sites[0];
    fill(
      site,
      [...new Set([...sites, known ?? host])].map((each) => h("option", {}, each)),
    ).value = known ?? host;
    path.value = readable(target ?? "");
  }

  /** `find` is a passage of the page, whose block is selected. */
  async function open({ path: target, host, find }) {
    const turn = (latest = Symbol());
    const overtaken = () => turn !== latest || !root.isConnected;
    showAddress(target, host);
    if (!target) return greet();
    root.ariaBusy = true;
    try {
      const draft = await Draft.open(target, URL.parse(target)?.host ?? site.value);
      const hash = target.match(/#.+/s)?.[0] ?? "";
      if (overtaken()) return;
      showAddress(draft.path + hash, draft.site);
      welcome.hidden = true;
      panes.hidden = false;
      editor.stop();
      unsavedPages.show(draft);
      await Promise.all([page.show(draft.drawing.html), showView(draft, true)]);
      if (overtaken()) return;
      document.title = `${readable(draft.path)} · Stylo`;
      editor.start(draft);
      const found = find ? page.blockWith(find) : null;
      if (found !== null) editor.select(found);
      else if (!hash || !jumpTo(hash.slice(1))) page.revealContent();
    } catch (error) {
      if (overtaken()) return;
      showWelcome();
      fill(
        welcome,
        h("div", { role: "alert" }, empty("That page could not be opened", sentence(error.message))),
        button("Try again", () => open({ path: target, host, find })),
      );
    }
    root.ariaBusy = false;
  }

  async function greet() {
    showWelcome();
    root.ariaBusy = false;
    const starts = h("div.row", {}, h("a.button", { href: link("reader", { path: "/" }) }, "The home page"));
    fill(
      welcome,
      empty("See a page as crawlers see it", "Enter a path, click blocks to keep or drop them, and save."),
      starts,
    );
    path.focus();
    const [{ paths }, { sites }] = await Promise.all([get("statistics?range=7d"), get("status")]);
    status.sites = sites; // visitors may have asked for others since signing in
    if (!welcome.hidden && !path.value) showAddress("", site.value);
    const popular = paths.filter((each) => each.markdown && each.path !== "/").slice(0, 4);
    starts.append(
      ...popular.map(({ path, host }) =>
        h("a.button", { href: link("reader", { path, host }) }, h("span.path", {}, readable(path))),
      ),
    );
  }

  function showView({ view, template, fetchMs }, fresh = false) {
    const saved = view.html_tokens - view.tokens;
    const fact = (value, ...words) => h("span", {}, h("b", {}, value), " ", words);
    const editing = h("a", { href: link("templates", { host: template.host }) }, "Edit the template");
    fill(
      facts,
      h(
        "span",
        { title: MATCHES[view.match] },
        "Match ",
        badge(view.match, view.match === "operator" ? "good" : "info"),
      ),
      fact(whole(view.tokens), "tokens", saved > 0 && `, ${percent(saved, view.html_tokens)} fewer than the HTML`),
      h(
        "span",
        { title: `The origin took ${milliseconds(fetchMs)}` },
        fact(milliseconds(view.convert_ms), "to convert"),
      ),
      h("span", { title: "The profile that your rules give" }, view.profile),
    );
    fill(
      notes,
      template.error && notice("bad", h("span", {}, `The template does not load: ${template.error.message} `, editing)),
      view.fallback &&
        notice(
          "warn",
          `Crawlers do not get this Markdown. ${FALLBACKS[view.fallback.split(":")[0]] ?? ""} (${view.fallback})`,
        ),
      view.choices.length > 0 &&
        template.host.startsWith("*") &&
        notice("info", `The template is shared by all of ${template.host}.`),
      view.notes.map((note) => notice("warn", sentence(note))),
    );
    return output.show(view, template.yaml, fresh);
  }

  return open;
}
