// Elements are built and never parsed from strings, so text from pages and requests stays text.

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return dress(element, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Children may be nested lists, and those that are false or missing are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, { kind = "plain", ...attributes } = {}) =>
  h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);

/** A button for work that must not run twice. It ignores a double click's second half, and clicks until `run` ends. */
export function actionButton(label, run, attributes) {
  async function onclick(event) {
    if (event.detail > 1 || element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await run();
    } finally {
      element.ariaDisabled = null;
    }
  }
  const element = button(label, onclick, attributes);
  return element;
}

export const badge = (text, tone = "neutral", title = null) => h(`span.badge.${tone}`, { title }, text);

export const notice = (tone, ...children) => h(`div.notice.${tone}`, { role: tone === "bad" && "alert" }, children);

export const empty = (title, ...advice) => h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));

export const card = (title, ...children) => h("section.card", { "aria-label": title }, h("h2", {}, title), children);

/** `columns` maps each heading to the cell for a row. A heading that begins with # is for numbers. */
export function table(columns, rows) {
  const cells = (tag, content) =>
    Object.entries(columns).map(([heading, cell]) => {
      const label = heading.replace("#", "");
      return h(heading === label ? tag : `${tag}.number`, { "data-label": label }, content(label, cell));
    });
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      cells("td", (_, cell) => cell(row)),
    ),
  );
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        cells("th", (label) => label),
      ),
    ),
    h("tbody", {}, body),
  );
}

/** A row of buttons of which one is pressed. */
export function switcher(label, options, current, onchange) {
  const buttons = Object.entries(options).map(([value, text]) =>
    button(text, () => (press(value), onchange(value)), { value, kind: "option" }),
  );
  const press = (value) => buttons.forEach((each) => each.setAttribute("aria-pressed", each.value === value));
  press(current);
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

export function link(view, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

let toastTimer;
export function toast(message) {
  const element = fill(document.querySelector(".toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 5000);
}

export function download(host, yaml) {
  const href = URL.createObjectURL(new Blob([yaml], { type: "application/yaml" }));
  h("a", { href, download: `${host.replace("*", "_wildcard").replace(/[[\]:]/g, "_")}.yaml` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function confirmed(question, detail, verb) {
  return new Promise((resolve) => {
    const answer = (yes) => () => dialog.close(yes ? "yes" : "");
    const buttons = h("div.row", {}, button("Cancel", answer(false)), button(verb, answer(true), { kind: "danger" }));
    const onclose = () => (dialog.remove(), resolve(dialog.returnValue === "yes"));
    const dialog = h("dialog", { onclose, "aria-label": question }, h("h2", {}, question), h("p", {}, detail), buttons);
    document.body.append(dialog);
    dialog.showModal();
  });
}
