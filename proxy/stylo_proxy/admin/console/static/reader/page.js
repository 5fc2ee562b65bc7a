// The origin's page with its blocks outlined. It knows elements by the numbers that the server gave them.

import { fill, h } from "../dom.js";
import { counted, roleName, sentence } from "../format.js";
import { Frame, hrefAt, lettersOf, opening } from "./frame.js";

const GROUPS = {
  content: ["Content", "MainContent Article Title Heading Summary Table CodeBlock RepeatedItem"],
  related: ["Related", "Breadcrumb RelatedLinks"],
  navigation: ["Navigation", "PrimaryNavigation SecondaryNavigation Form"],
  frame: ["Header, footer", "Header Footer"],
  clutter: ["Clutter", ""],
};
const groupOf = (role) => Object.keys(GROUPS).find((name) => GROUPS[name][1].split(" ").includes(role)) ?? "clutter";
const numberOf = (element) => Number(element.getAttribute("data-stylo"));

export class PagePane {
  elements = new Map();
  spots = new Map();

  constructor({ ontoggle, onselect, onfollow, onkey }) {
    this.frame = new Frame("The origin's page", { tabindex: -1 });
    this.tag = h("div.tag");
    this.hint = h("span.faint");
    const label =
      "The page's blocks. Up and down select one, Enter keeps or drops it, left and right widen and narrow.";
    this.stage = h(
      "div.stage",
      { tabindex: 0, role: "application", "aria-label": label, onkeydown: onkey },
      this.frame.element,
      this.tag,
    );
    this.follows = h("input", { type: "checkbox", checked: true });
    this.styles = h("input", { type: "checkbox", checked: true, onchange: () => this.restyle() });
    this.options = h(
      "div.row",
      {},
      h("label", {}, this.follows, "Follow links"),
      h("label", {}, this.styles, "Site's styles"),
    );
    const keys = Object.entries(GROUPS).map(([name, [text]]) => h("span", {}, h(`i.key.${name}`), text));
    this.legend = h("div.keys", {}, keys, h("span", {}, h("i.key.dashed"), "Dashed is dropped"), this.hint);

    this.frame.on("click", (event) => {
      const [href, number] = this.meaning(event);
      this.stage.focus({ preventScroll: true, focusVisible: false });
      if (href) onfollow(href);
      else if (number !== null) (this.isBox(number) ? onselect : ontoggle)(number);
    });
    this.frame.on("mousedown", (event) => event.shiftKey && event.preventDefault()); // it would select text
    this.frame.on("keydown", onkey);
    this.frame.on("pointermove", (event) => this.hover(...this.meaning(event)));
    this.frame.on("scroll", () => this.hover(null, null));
    this.stage.addEventListener("pointerleave", () => this.hover(null, null));
  }

  async show(html) {
    this.stage.classList.add("waiting");
    [this.spots, this.failedSheets] = [new Map(), 0];
    this.hover(null, null);
    await this.frame.show(html, 1500, ["/console/frame/outline.css"]);
    if (!this.frame.document) return; // the operator has left the reader
    const all = this.frame.document.querySelectorAll("[data-stylo]");
    this.elements = new Map([...all].map((element) => [numberOf(element), element]));
    this.frame.element.contentWindow.scrollTo({ top: 0, behavior: "instant" });
    this.stage.classList.remove("waiting");
    const root = this.frame.document.documentElement;
    this.frame.failedSheets.then((count) => {
      if (root !== this.frame.document?.documentElement) return;
      this.failedSheets = count;
      root.toggleAttribute("data-stylo-bare", count > 0);
      this.restyle();
    });
  }

  outline(spots) {
    this.spots = new Map(spots.filter((spot) => this.elements.has(spot.element)).map((spot) => [spot.element, spot]));
    for (const [number, element] of this.elements) {
      const spot = this.spots.get(number);
      if (spot) element.setAttribute("data-stylo-block", `${groupOf(spot.role)} ${spot.kept ? "kept" : "dropped"}`);
      else element.removeAttribute("data-stylo-block");
    }
    this.uncover();
    if (this.hovered) this.hover(...this.hovered);
  }

  restyle() {
    const { document } = this.frame;
    document.documentElement.toggleAttribute("data-stylo-plain", !this.styles.checked);
    for (const { sheet } of document.querySelectorAll("style, link:not([data-stylo-own])")) {
      if (sheet) sheet.disabled = !this.styles.checked;
    }
    this.uncover();
  }

  /** Does what the page's scripts would have: fades the content in, and takes away the curtain over it. */
  uncover() {
    const view = this.frame.element.contentWindow;
    const kept = [...this.spots.values()].filter((spot) => spot.kept).map((spot) => this.elements.get(spot.element));
    const holders = new Set();
    for (let at of kept) for (; at && !holders.has(at); at = at.parentElement) holders.add(at);
    const unseen = [...holders].filter((element) => {
      const { opacity, visibility, display } = view.getComputedStyle(element);
      return opacity === "0" || visibility === "hidden" || (display === "none" && element.matches("html, body"));
    });
    for (const element of unseen) element.setAttribute("data-stylo-shown", "");
    const folded = [...holders].filter((element) => view.getComputedStyle(element).display === "none");
    for (const element of folded) element.setAttribute("data-stylo-folded", "");
    const covers = (element) => element.offsetWidth * element.offsetHeight > 0.6 * view.innerWidth * view.innerHeight;
    for (const element of this.frame.document.elementsFromPoint(view.innerWidth / 2, view.innerHeight / 2)) {
      const isCurtain = view.getComputedStyle(element).position === "fixed" && covers(element) && !holders.has(element);
      if (isCurtain) element.setAttribute("data-stylo-curtain", "");
    }
    const hidden = kept.filter((element) => element.localName !== "hr" && !this.isSeen(element)).length;
    fill(
      this.hint,
      this.styles.checked && [
        this.failedSheets > 0 && `${counted(this.failedSheets, "style sheet")} did not come from the origin. `,
        hidden > 0 && `Turn the site's styles off to see ${counted(hidden, "more kept block")}.`,
      ],
    );
  }

  /** What a click would do: follow an address, or keep or drop an element. */
  meaning({ target, shiftKey }) {
    const block = target.closest?.("[data-stylo-block]");
    return [this.follows.checked && !shiftKey && hrefAt(target), block ? numberOf(block) : null];
  }

  hover(href, number) {
    const spot = this.spots.get(number);
    this.hovered = [href, number];
    this.flag("data-stylo-hover", spot && !href ? number : null);
    if (!spot) return fill(this.tag);
    const verb = this.isBox(number) ? "select" : spot.kept ? "drop" : "keep";
    fill(
      this.tag,
      h("b", {}, roleName(spot.role)),
      spot.reason && h("span.reason", {}, `${sentence(spot.reason)} `),
      h("span", {}, href ? `Click to open the link, Shift-click to ${verb}` : `Click to ${verb}`),
    );
    this.tag.style.left = 0; // so that it is measured with the whole width to wrap in
    const { top, left } = this.elements.get(number).getBoundingClientRect();
    this.tag.style.top = `${Math.max(2, top - this.tag.offsetHeight - 3)}px`;
    this.tag.style.left = `${Math.max(2, Math.min(left, this.stage.clientWidth - this.tag.offsetWidth - 2))}px`;
  }

  /** Past the menus, so that the page opens where the Markdown does. */
  revealContent() {
    const blocks = this.frame.document.querySelectorAll('[data-stylo-block="content kept"]');
    const first = [...blocks].find((element) => this.isSeen(element));
    if (first) this.frame.reveal(first);
  }

  /** The outlined elements from this one on, in the page's order. */
  blocksFrom(target) {
    const blocks = [...this.frame.document.querySelectorAll("[data-stylo-block]")];
    const isReached = (block) =>
      block === target ||
      target.compareDocumentPosition(block) & Node.DOCUMENT_POSITION_FOLLOWING ||
      (block.contains(target) && !this.isBox(numberOf(block)));
    return blocks.filter(isReached);
  }

  /** Scrolls to the element, or to the next block if the element is hidden. */
  jumpTo(target) {
    const shown = target.checkVisibility() ? target : this.blocksFrom(target).find((block) => this.isSeen(block));
    if (shown) this.frame.jumpTo(shown);
  }

  /** For each kept block from this element on: its opening words, and how many earlier kept blocks have the same. */
  *openingsFrom(target) {
    const wanted = new Set(this.blocksFrom(target));
    const counts = new Map();
    for (const block of this.frame.document.querySelectorAll('[data-stylo-block~="kept"]')) {
      const words = opening(block);
      const earlier = counts.get(words) ?? 0;
      if (words && wanted.has(block)) yield [words, earlier];
      counts.set(words, earlier + 1);
    }
  }

  select(number) {
    this.flag("data-stylo-selected", number);
    if (number !== null) this.frame.reveal(this.elements.get(number));
  }

  flag(attribute, number) {
    if (this.elements.get(number)?.hasAttribute(attribute)) return;
    this.frame.document?.querySelector(`[${attribute}]`)?.removeAttribute(attribute);
    this.elements.get(number)?.setAttribute(attribute, "");
  }

  holds(outer, inner) {
    return this.elements.get(outer).contains(this.elements.get(inner));
  }

  /** One that holds other blocks beside its own text. A stray click between them must not drop them all. */
  isBox(number) {
    return this.elements.get(number).querySelector("[data-stylo-block]") !== null;
  }

  isKept(number) {
    return this.spots.get(number)?.kept ?? this.within(number).some((spot) => spot.kept);
  }

  /** A closed drawer or menu mostly lies beside the window. */
  isSeen(element) {
    const { right, left, height } = element.getBoundingClientRect();
    return (
      height > 0 && right > 0 && left < this.stage.clientWidth && element.checkVisibility({ visibilityProperty: true })
    );
  }

  within(number) {
    return [...this.spots.values()].filter((spot) => this.holds(number, spot.element));
  }

  /** The nearest box that holds more than this one, or null. */
  container(number) {
    const count = (element) => element.textContent.trim().length + element.querySelectorAll("img").length;
    const inner = this.elements.get(number);
    let at = inner.parentElement;
    while (at?.parentElement && (!at.hasAttribute("data-stylo") || count(at) === count(inner))) at = at.parentElement;
    return at?.parentElement ? numberOf(at) : null;
  }

  /** The next block that can be seen, in the page's order. */
  neighbour(number, step) {
    const seen = [...this.spots.keys()].filter((each) => this.isSeen(this.elements.get(each))).sort((a, b) => a - b);
    const next =
      step > 0
        ? seen.find((each) => number === null || each > number)
        : seen.findLast((each) => number === null || each < number);
    return next ?? number;
  }

  describe(number) {
    const { localName, id, classList } = this.elements.get(number);
    return (
      localName +
      (id
        ? `#${id}`
        : [...classList]
            .slice(0, 2)
            .map((name) => `.${name}`)
            .join(""))
    );
  }

  excerpt(number) {
    const element = this.elements.get(number);
    return (element.innerText ?? "").slice(0, 400).replace(/\s+/g, " ").trim().slice(0, 100) || this.describe(number);
  }

  opening(number) {
    return opening(this.elements.get(number));
  }

  /** The smallest block that has this text, or null. A dropped one comes before a kept one. */
  blockWith(text) {
    const wanted = lettersOf(text).toLowerCase().slice(0, 48);
    if (!wanted) return null;
    const found = [...this.spots.values()]
      .map((spot) => ({ ...spot, letters: lettersOf(this.elements.get(spot.element).textContent).toLowerCase() }))
      .filter(({ letters }) => letters.includes(wanted));
    found.sort((a, b) => a.kept - b.kept || a.letters.length - b.letters.length);
    return found[0]?.element ?? null;
  }

  keptWith(words) {
    return [...this.spots.values()].find((spot) => spot.kept && this.opening(spot.element) === words)?.element ?? null;
  }
}
