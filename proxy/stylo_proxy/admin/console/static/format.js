// Numbers, times and the product's own words, as people read them.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const AGO = new Intl.RelativeTimeFormat("en");

export const whole = (number) => Math.round(number).toLocaleString("en");
export const compact = (number) => (Math.abs(number) < 10_000 ? whole(number) : COMPACT.format(number));
export const percent = (part, all) => `${all ? Math.floor((100 * part) / all) : 0}%`;
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const milliseconds = (ms) => `${ms < 10 ? ms.toFixed(1) : whole(ms)} ms`;

/** A first word that is a file's name, an address or a key keeps its letter case. */
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z']*[ ,;]|[a-z ]*$)/, (letter) => letter.toUpperCase()) + (/[.?]$/.test(text) ? "" : ".");

/** A path with its letters written out. Escapes that mean something, or that would not show, stay. */
export const readable = (path) =>
  path.replace(/(?:%[89a-f][0-9a-f])+/gi, (escapes) => {
    const text = new URLSearchParams(`text=${escapes}`).get("text"); // decodes, and never throws
    return /[\p{C}\p{Z}\ufffd]/u.test(text) ? escapes : text;
  });

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.abs(size) || 1) / 3));
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const clock = (time, parts) => new Date(time * 1000).toLocaleString(undefined, parts);

export function ago(time) {
  const seconds = Date.now() / 1000 - time;
  const [size, unit] =
    [
      [86400, "day"],
      [3600, "hour"],
      [60, "minute"],
    ].find(([each]) => seconds >= each) ?? [];
  return unit ? AGO.format(-Math.floor(seconds / size), unit) : "just now";
}

const TYPES = {
  human: "Person",
  ai_crawler: "AI crawler",
  ai_search: "AI search",
  ai_agent: "AI agent",
  search_engine: "Search engine",
  social: "Link preview",
  disguised: "Disguised script",
};
export const clientType = (type) => TYPES[type] ?? type.charAt(0).toUpperCase() + type.slice(1);

export const roleName = (role) => role.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

export const MATCHES = {
  operator: "Your template applies to this page",
  platform: "A built-in template for the site's software chose the content",
  hit: "A learned layout found the content",
  novel: "The classifier chose the content; no learned layout fits yet",
  refit: "The classifier chose the content; the learned layout does not fit this page",
  none: "The classifier chose the content",
};
