// Signs in, and shows the view that the address names.

import { get, token } from "./api.js";
import { attention, refreshAttention } from "./attention.js";
import { button, fill, h, notice } from "./dom.js";
import { sentence } from "./format.js";
import { reader } from "./reader/reader.js";
import { templates } from "./templates.js";
import { traffic } from "./traffic.js";

// A view fills its root and returns what shows it for an address's parameters.
const VIEWS = new Map([
  ["traffic", ["Traffic", traffic]],
  ["attention", ["Needs attention", attention]],
  ["reader", ["Reader", reader]],
  ["templates", ["Templates", templates]],
]);
const REFRESH_MS = 5000;
const [bar, main] = [document.querySelector(".top"), document.querySelector("main")];
let status = null;
let current = null;
let isRefreshing = false;

async function route() {
  if (!status) return;
  const [, given, query] = location.hash.match(/^#\/(\w*)\??(.*)$/) ?? [];
  const name = VIEWS.has(given) ? given : "traffic";
  if (current?.name !== name) {
    const [title, view] = VIEWS.get(name);
    const root = h(`div.view.${name}`);
    fill(main, root).focus();
    document.title = `${title} · Stylo`;
    for (const tab of bar.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
    current = { name, show: view(root, status) };
    if (name !== "attention") refreshAttention();
  }
  const shown = current;
  try {
    await shown.show(Object.fromEntries(new URLSearchParams(query)));
  } catch (error) {
    if (current !== shown) return;
    current = null;
    fill(main, h("div.view", {}, notice("bad", h("span", {}, sentence(error.message)), button("Try again", route))));
  }
}

async function enter() {
  try {
    status = await get("status");
  } catch (error) {
    return signIn(error.code === "unauthorized" ? "That is not this gateway's token." : sentence(error.message));
  }
  bar.hidden = false;
  route();
}

function signIn(fault) {
  token.forget();
  [status, current, bar.hidden, document.title] = [null, null, true, "Sign in · Stylo"];
  const field = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(field.value.trim().replace(/[^!-~]/g, "?")); // a header cannot hold other characters
    enter();
  };
  const where = ["It is in the state folder: ", h("code", {}, "cat .stylo/admin-token")];
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    h("img", { src: "icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", {}, "Sign in to Stylo"),
    fault && notice("bad", fault),
    h("label", { for: "token" }, "Admin token"),
    field,
    h("button.primary", {}, "Sign in"),
    h("p.faint", {}, where, ". If you set ", h("code", {}, "STYLO_ADMIN_TOKEN"), ", use that."),
  );
  fill(main, form);
  field.focus();
}

async function refresh() {
  if (!status || document.hidden || isRefreshing) return;
  isRefreshing = true;
  await refreshAttention();
  isRefreshing = false;
}

setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", route);
addEventListener("stylo:refused", () => status && signIn("The token has changed. Sign in again."));
document.querySelector("#sign-out").addEventListener("click", () => signIn());
token.get() ? enter() : signIn();
