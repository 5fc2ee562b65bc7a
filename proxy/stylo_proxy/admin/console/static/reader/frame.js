// A sandboxed frame for what came from the origin. No script runs in it, and it loads only from this listener.

import { h } from "../dom.js";

export class Frame {
  constructor(title, attributes = {}) {
    this.element = h("iframe", { title, sandbox: "allow-same-origin", src: "frame/blank.html", ...attributes });
    this.ready = new Promise((resolve) => this.element.addEventListener("load", resolve, { once: true }));
    // The frame never navigates. Its owner decides what a click means.
    for (const type of ["click", "auxclick"]) this.on(type, (event) => event.preventDefault());
  }

  get document() {
    return this.element.contentDocument;
  }

  async on(type, listener) {
    await this.ready;
    this.element.contentWindow.addEventListener(type, listener, true);
  }

  /** With the frame's own parser, so that the frame's policy applies from the start. */
  parse(html) {
    return new this.element.contentWindow.DOMParser().parseFromString(html, "text/html");
  }

  /** Resolves when the style sheets are in, or after a short wait for a slow origin. */
  async show(html, patience, sheets) {
    await this.ready;
    const parsed = this.parse(html);
    const own = sheets.map((href) => h("link", { rel: "stylesheet", href, "data-stylo-own": true }));
    parsed.head.append(...own);
    const root = parsed.documentElement;
    const loads = [...root.querySelectorAll("link")].map(
      (sheet) =>
        new Promise((resolve) =>
          ["load", "error"].forEach((type) => sheet.addEventListener(type, () => resolve(type))),
        ),
    );
    this.document.documentElement.replaceWith(root);
    this.failedSheets = Promise.all(loads).then((ends) => ends.filter((end) => end === "error").length);
    await Promise.race([this.failedSheets, new Promise((resolve) => setTimeout(resolve, patience))]);
  }

  /** The element that a URL's fragment names, found as a browser would. */
  targetOf(fragment) {
    const decoded = new URLSearchParams(`name=${fragment.replace(/[+&]/g, encodeURIComponent)}`).get("name");
    const anchors = [...this.document.querySelectorAll("[data-stylo-name]")];
    const named = (name) =>
      this.document.getElementById(name) ?? anchors.find((anchor) => anchor.getAttribute("data-stylo-name") === name);
    if (!fragment) return this.document.body;
    return named(fragment) ?? named(decoded) ?? (decoded.toLowerCase() === "top" ? this.document.body : null);
  }

  /** Puts the element near the top, with room for a fixed header above it. */
  jumpTo(element) {
    const view = this.element.contentWindow;
    view.scrollBy({ top: element.getBoundingClientRect().top - view.innerHeight / 6, behavior: "instant" });
    this.reveal(element);
  }

  /** Scrolls this frame alone, where `scrollIntoView` would also move the console. */
  reveal(element) {
    const view = this.element.contentWindow;
    const outside = () => {
      const { top, bottom } = element.getBoundingClientRect();
      return bottom < 40 || top > view.innerHeight - 40;
    };
    if (outside())
      view.scrollBy({ top: element.getBoundingClientRect().top - view.innerHeight / 3, behavior: "instant" });
    if (outside()) element.scrollIntoView({ block: "nearest" }); // it lies in a box that scrolls by itself
  }
}

export const hrefAt = (element) => element.closest?.("a[data-stylo-href]")?.getAttribute("data-stylo-href");

export const lettersOf = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");

/** Equal for a block of the page and its rendering, as a rule. */
export const opening = (element) => lettersOf(element.textContent.slice(0, 600)).slice(0, 48);
