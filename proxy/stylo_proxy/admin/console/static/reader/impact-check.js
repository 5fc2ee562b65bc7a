// Compares other pages with and without an unsaved change, one page at a time.

import { call } from "../api.js";
import { fetchPage } from "./draft.js";

const FIRST_BATCH = 50;
export const NEXT_BATCH = 500;
const START_MS = 400; // a quick run of edits starts only one check
const INDEX_POLL_MS = 3000;
const MAX_FAILURES_IN_A_ROW = 3;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const keyOf = ({ host, path }) => host + path;

/** Returns a function that runs jobs one after another. */
function queue() {
  let last = Promise.resolve();
  return (job) => (last = last.then(job, job));
}

// All checks share these, so they hold at most two of the browser's six connections, and a save never waits for one.
const originQueue = queue();
const serverQueue = queue();
let nextFetchAt = 0;

export class ImpactCheck {
  scope = null; // the server's answer: the state of the index, and the pages that the change covers
  error = null; // why the check stopped early
  running = false;
  #limit = 0;
  #results = new Map();

  /** `snapshots` holds the first batch's pages for the draft's later checks. The check ends once `isWanted` is false. */
  constructor(draft, snapshots, isWanted, onprogress) {
    Object.assign(this, { draft, snapshots, isWanted, onprogress });
    this.change = { saved: draft.view.source.template.yaml, draft: draft.view.yaml };
    this.linked = draft.view.others.map(({ page }) => ({
      path: draft.pathOf(new URL(page.url)),
      host: draft.site,
      page,
    }));
  }

  get hasIndex() {
    return !["no-public-paths", "unavailable"].includes(this.scope.index);
  }

  /** Without an index, the linked pages that were already fetched are compared. */
  get pages() {
    if (!this.scope) return [];
    return this.hasIndex ? this.scope.pages : this.linked;
  }

  get total() {
    return this.scope?.total || this.pages.length;
  }

  /** Each has a `path` and a `host`, and a `difference` or an `error`. */
  get results() {
    return this.pages.map((page) => this.#results.get(keyOf(page))).filter(Boolean);
  }

  /** Checks another batch, and tries again the pages that failed. */
  async run() {
    if (!this.error) this.#limit += this.#limit ? NEXT_BATCH : FIRST_BATCH;
    for (const [key, { error }] of this.#results) if (error) this.#results.delete(key);
    this.error = null;
    this.running = true;
    this.onprogress();
    try {
      await sleep(START_MS);
      await this.#checkBatch();
      while (this.scope.index === "unfinished" && this.#results.size < this.#limit) {
        await sleep(INDEX_POLL_MS);
        await this.#checkBatch();
      }
    } catch (error) {
      this.error = error;
    }
    this.running = false;
    if (this.isWanted()) this.onprogress();
  }

  async #checkBatch() {
    const { page, template } = this.draft;
    this.scope = await this.#post("scope", { url: page.url, template: template.host, limit: this.#limit });
    this.#stopIfUnwanted();
    this.onprogress();
    let failures = 0;
    for (const { path, host, page } of this.pages.filter((each) => !this.#results.has(keyOf(each)))) {
      const result = { path, host };
      try {
        result.difference = await this.#post("compare", { page: page ?? (await this.#fetch(path, host)) });
      } catch (error) {
        result.error = error;
      }
      this.#stopIfUnwanted();
      this.#results.set(keyOf(result), result);
      failures = result.error && result.error.code !== "origin-missing" ? failures + 1 : 0;
      if (failures === MAX_FAILURES_IN_A_ROW) throw result.error;
      this.onprogress();
    }
  }

  #post(route, body) {
    return serverQueue(() => {
      this.#stopIfUnwanted();
      return call("POST", `/console/api/${route}`, { ...this.change, ...body });
    });
  }

  /** Paced like a crawl: unless the delay is zero, a slow origin gets as long a rest as its answer took. */
  #fetch(path, host) {
    const key = keyOf({ path, host });
    return originQueue(async () => {
      if (this.snapshots.has(key)) return this.snapshots.get(key);
      this.#stopIfUnwanted();
      await sleep(Math.max(0, nextFetchAt - performance.now()));
      this.#stopIfUnwanted();
      const began = performance.now();
      const { page } = await fetchPage(path, host).finally(() => {
        const now = performance.now();
        nextFetchAt = now + (this.scope.delay && Math.max(this.scope.delay * 1000, now - began));
      });
      if (this.snapshots.size < FIRST_BATCH) this.snapshots.set(key, page);
      return page;
    });
  }

  #stopIfUnwanted() {
    if (!this.isWanted()) throw new Error("the check is no longer wanted");
  }
}
