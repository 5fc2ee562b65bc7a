// Who came, what they were given and why.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, empty, fill, h, link, notice, switcher, table } from "./dom.js";
import { bytes, clientType, clock, compact, counted, percent, readable, sentence, whole } from "./format.js";

const RANGES = { "1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month" };
const REFRESH_MS = 10_000;
const TOP = 8;
const OUTCOMES = {
  markdown: ["Markdown", "good"],
  fallback: ["HTML instead", "warn"],
  block: ["Blocked", "bad"],
  pass: ["Passed"],
  throttle: ["Throttled", "warn"],
  error: ["Error", "bad"],
};
const NO_PAGE = { status: "no page to convert", "not-html": "not HTML" };

export function traffic(root) {
  const graph = chart();
  const [controls, notices, tiles, lists] = [h("div"), h("div.stack"), h("dl.tiles"), h("div.stack")];
  const overTime = card("Requests over time", graph.element);
  fill(root, h("div.heading", {}, h("h1", {}, "Traffic"), controls), notices, tiles, overTime, lists);
  let range;

  async function refresh() {
    const routes = [`statistics?range=${range}`, "decisions?limit=25", "status"];
    const [figures, { decisions }, status] = await Promise.all(routes.map(get));
    if (figures.range !== range) return;
    const command = h("code", {}, `curl -A GPTBot ${status.sites[0]}/`);
    const disallowed = figures.robots_violations.flatMap((row) => row.paths);
    const pages = [...figures.paths, ...figures.not_found, ...disallowed, ...decisions];
    const withHosts = new Set(pages.map((row) => row.host)).size > 1;
    fill(
      notices,
      figures.warning && notice("warn", sentence(figures.warning)),
      status.dry_run &&
        notice("info", "Dry run: every visitor gets the origin's own response, and rules are only counted."),
      !figures.totals.requests &&
        notice("info", h("span", {}, "No requests in this period. Visit as a crawler with ", command)),
    );
    fill(tiles, summary(figures.totals));
    graph.show(figures.series, figures.step_seconds);
    if (lists.contains(document.activeElement)) return; // someone is tabbing through the rows
    fill(
      lists,
      h("div.pair", {}, crawlers(figures.crawlers), paths(figures.paths, withHosts)),
      h("h2.group", {}, "What the site gets back"),
      h("div.pair", {}, referrals(figures.referrals), notFound(figures.not_found, withHosts)),
      robotsViolations(figures.robots_violations, withHosts),
      h("h2.group", {}, "What the rules did"),
      dryRun(figures.dry_run),
      recent(decisions, withHosts),
    );
  }

  const timer = setInterval(() => {
    if (!root.isConnected) clearInterval(timer);
    else if (!document.hidden) refresh().catch((error) => fill(notices, notice("bad", sentence(error.message))));
  }, REFRESH_MS);

  return (parameters) => {
    range = Object.hasOwn(RANGES, parameters.range) ? parameters.range : "24h";
    const choose = (chosen) => location.replace(link("traffic", { range: chosen }));
    if (!controls.contains(document.activeElement)) fill(controls, switcher("Period", RANGES, range, choose));
    return refresh();
  };
}

function summary(totals) {
  const tile = (name, value, ...notes) => {
    const lines = notes.map((note) => small(note));
    return h("div.card", {}, h("dt", {}, name), h("dd", {}, h("b", {}, value), lines));
  };
  const change = percent(Math.abs(totals.tokens_saved), totals.html_tokens);
  return [
    tile("Requests", compact(totals.requests), `${percent(totals.people, totals.requests)} from people`),
    tile("From AI clients", compact(totals.ai), `${percent(totals.ai, totals.requests)} of requests`),
    tile(
      "Refused",
      compact(totals.blocked + totals.throttled),
      `${compact(totals.bots_refused)} from bots`,
      `${compact(totals.people_refused)} from people`,
    ),
    tile("Given Markdown", compact(totals.markdown), `${compact(totals.fallback)} fell back to HTML`),
    tile(
      "Tokens saved",
      compact(totals.tokens_saved),
      `${change} ${totals.tokens_saved < 0 ? "more" : "fewer"}, estimated`,
    ),
    tile("Bytes saved", bytes(totals.bytes_saved), "before compression"),
  ];
}

const small = (...text) => h("small", {}, text);
const bot = ({ name, type }) => [h("span.name", { title: name }, name || "Unnamed"), small(clientType(type))];
const clients = (row) =>
  row.clients.map(({ name, requests }) => `${name || "unnamed"} (${compact(requests)})`).join(", ");

function page({ host, path }, withHost) {
  const shown = readable(path);
  return h("a.path", { href: link("reader", { path, host }), title: host + shown }, withHost ? host + shown : shown);
}

function share(value, most) {
  const bar = h("i");
  bar.style.width = percent(value, most);
  return h("span.share", {}, h("span", {}, bar), compact(value));
}

function verification({ requests, verified, impostors }) {
  const part = (count) => (count < requests ? `${whole(count)} ` : "");
  return h(
    "span.badges",
    {},
    verified > 0 && badge(`${part(verified)}verified`, "good", "Its address or signature proves the name"),
    impostors > 0 && badge(counted(impostors, "impostor"), "bad", "Requests that used the name and failed the check"),
    !verified &&
      !impostors &&
      badge("unverified", "neutral", "The name was taken on trust; docs/detection.md says how to verify it"),
  );
}

function crawlers(rows) {
  const columns = {
    Crawler: bot,
    Verification: verification,
    "#Markdown": (row) => compact(row.markdown),
    "#Requests": (row) => share(row.requests, rows[0].requests),
  };
  const none = empty("No crawlers yet", "Bots are listed here by name, with whether they proved it.");
  return card("Top crawlers", rows.length ? table(columns, rows.slice(0, TOP)) : none);
}

function paths(rows, withHosts) {
  const columns = {
    Path: (row) => [page(row, withHosts), small(`${compact(row.markdown)} as Markdown`)],
    "#Tokens saved": (row) => compact(row.tokens_saved),
    "#Bot requests": (row) => share(row.requests, rows[0].requests),
  };
  const none = empty("No paths yet", "The pages that bots ask for are listed here, and open in the reader.");
  return card("Top paths", rows.length ? table(columns, rows.slice(0, TOP)) : none);
}

function referrals(rows) {
  const columns = {
    Assistant: (row) => [
      h("span.name", {}, row.assistant),
      row.not_found > 0 && small(`${compact(row.not_found)} to a missing page`),
    ],
    "#Visits": (row) => share(row.visits, rows[0].visits),
  };
  const none = empty("No visits yet", "People who follow a link from ChatGPT, Claude or the like are counted here.");
  const caveat = small("Many apps do not say where a visit came from, so some visits are not counted.");
  return card("Visits from AI assistants", rows.length ? [table(columns, rows), caveat] : none);
}

function notFound(rows, withHosts) {
  const columns = {
    Path: (row) => [page(row, withHosts), small(clients(row))],
    "#Requests": (row) => share(row.requests, rows[0].requests),
  };
  const none = empty("No missing pages", "Paths that gave an agent 404 or 410 are listed here, for you to redirect.");
  return card("Not found by agents", rows.length ? table(columns, rows.slice(0, TOP)) : none);
}

function robotsViolations(rows, withHosts) {
  const counts = (each) => h("span.counted", {}, page(each, withHosts), small(compact(each.requests)));
  const columns = {
    Crawler: bot,
    Paths: (row) => h("span.paths", {}, row.paths.map(counts)),
    "#Served": (row) => compact(row.served),
    "#Requests": (row) => share(row.requests, rows[0].requests),
  };
  const none = empty("None seen", "Crawlers that ask for what robots.txt disallows them are listed here.");
  const caveat = small("Anyone can use an unverified name, and a crawler may keep an old robots.txt for a day.");
  return card("Disallowed by robots.txt", rows.length ? [table(columns, rows.slice(0, TOP)), caveat] : none);
}

function dryRun(rows) {
  const columns = {
    Rule: (row) => h("code", {}, row.rule),
    "Would do": (row) => badge(row.action, row.action === "block" ? "bad" : "neutral"),
    To: clients,
    "#Requests": (row) => compact(row.requests),
  };
  const advice = ["Add ", h("code", {}, "dry_run: true"), " to a rule to see whom it would affect before it does."];
  return card("Dry run", rows.length ? table(columns, rows) : empty("No rule on trial has matched", advice));
}

function recent(rows, withHosts) {
  const proof = ({ verified }) =>
    verified !== null && badge(...(verified ? ["verified", "good"] : ["impostor", "bad"]));
  const columns = {
    Time: ({ time }) => h("time", { title: clock(time) }, clock(time, { timeStyle: "medium" })),
    Client: (row) => [
      h("span.badges", {}, h("span.name", { title: row.name }, row.name || clientType(row.type)), proof(row)),
      small(
        `${clientType(row.type)}, ${percent(row.confidence, 1)} sure`,
        row.reasons.length > 0 && `: ${row.reasons.join("; ")}`,
      ),
    ],
    Request: (row) => [page(row, withHosts), small(`${row.method} · ${row.status ?? "left before the answer"}`)],
    Answer: (row) => [
      badge(...OUTCOMES[row.outcome]),
      small(row.tokens ? `${compact(row.tokens)} tokens · ${row.match}` : (NO_PAGE[row.detail] ?? row.detail)),
    ],
    Why: (row) => [
      row.rule ? [h("code", {}, row.rule), small(row.reason)] : sentence(row.reason),
      row.dry_run.map((line) => small(`Dry run: ${line}`)),
    ],
  };
  const none = empty(
    "No decisions yet",
    "Each bot's request is listed here with its reasons. People who simply pass are not.",
  );
  const section = card("Recent decisions", rows.length ? table(columns, rows) : none);
  section.classList.add("decisions");
  return section;
}
