// Requests over time, as stacked bars. It is one tab stop, and the arrow keys move along it.

import { button, fill, h, svg } from "./dom.js";
import { clock, compact, whole } from "./format.js";

const SERIES = { people: "People", other_bots: "Other bots", ai: "AI clients" };
const [HEIGHT, LEFT, TOP, BOTTOM] = [240, 46, 10, 26];
const [DAY, HOUR] = [
  { month: "short", day: "numeric" },
  { hour: "numeric", minute: "2-digit" },
];
const DAY_SECONDS = 86400;
const UTC_DAY = { ...DAY, timeZone: "UTC" }; // a step of one day is counted from midnight UTC
const TICK_MINUTES = [5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 7200, 14400];

export function chart() {
  const hidden = new Set();
  const picture = svg("svg", { height: HEIGHT, width: "100%", "aria-hidden": "true" });
  const tip = h("div.tip", { role: "status" });
  const label = "Requests over time. The left and right arrow keys read each period.";
  const plot = h("div.plot", { tabindex: 0, role: "group", "aria-label": label }, picture, tip);
  const band = svg("rect", { class: "band", y: TOP, height: HEIGHT - TOP - BOTTOM });
  let [points, step, at] = [[], 60, null];
  const slot = () => (plot.clientWidth - LEFT) / points.length;

  function draw() {
    if (!points.length || !plot.clientWidth) return;
    const shown = Object.keys(SERIES).filter((key) => !hidden.has(key));
    const levels = levelsUpTo(Math.max(...points.map((point) => shown.reduce((sum, key) => sum + point[key], 0))));
    const y = (value) => HEIGHT - BOTTOM - (value / levels.at(-1)) * (HEIGHT - TOP - BOTTOM);
    const [width, gap] = [slot(), slot() > 4 ? Math.max(1, slot() / 5) : 0];
    const bars = points.map((point, index) => {
      let sum = 0;
      return shown
        .filter((key) => point[key])
        .map((key) => {
          const [bottom, top] = [y(sum), y((sum += point[key]))];
          const size = { width: width - gap, height: Math.max(1, bottom - top) };
          return svg("rect", { class: key, x: LEFT + index * width + gap / 2, y: bottom - size.height, ...size });
        });
    });
    const grid = levels.map((level) => [
      svg("line", { x1: LEFT, x2: "100%", y1: y(level), y2: y(level) }),
      svg("text", { x: LEFT - 8, y: y(level) + 4, "text-anchor": "end" }, compact(level)),
    ]);
    const times = ticks(points[0].time, points.length, step, plot.clientWidth - LEFT).map(([x, text]) => [
      svg("line", { x1: LEFT + x, x2: LEFT + x, y1: y(0), y2: y(0) + 5 }),
      svg("text", { x: LEFT + x, y: HEIGHT - 6, "text-anchor": "middle" }, text),
    ]);
    fill(picture, band, grid, bars, times);
    point(at);
  }

  function point(index) {
    at = index === null ? null : Math.max(0, Math.min(points.length - 1, index));
    band.setAttribute("width", at === null ? 0 : slot());
    if (at === null) return fill(tip);
    const [{ time, markdown, ...counts }, x] = [points[at], LEFT + at * slot()];
    const line = (mark, name, value) => h("div", {}, mark, h("span", {}, name), " ", h("b", {}, whole(value)), " ");
    fill(
      tip,
      h("strong", {}, period(time, step), " "),
      Object.entries(SERIES)
        .reverse()
        .map(([key, name]) => line(h(`i.swatch.${key}`), name, counts[key])),
      line(h("i.swatch"), "Given Markdown", markdown),
    );
    band.setAttribute("x", x);
    tip.style.left = `${Math.max(0, x > plot.clientWidth / 2 ? x - tip.offsetWidth - 10 : x + slot() + 10)}px`;
  }

  const under = (event) => Math.floor((event.clientX - plot.getBoundingClientRect().left - LEFT) / slot());
  plot.addEventListener("pointermove", (event) => under(event) === at || point(under(event)));
  plot.addEventListener("pointerleave", () => point(null));
  plot.addEventListener("focus", () => point(at ?? points.length - 1));
  plot.addEventListener("blur", () => point(null));
  plot.addEventListener("keydown", (event) => {
    const from = at ?? points.length;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: points.length, Escape: null }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    point(to);
  });
  new ResizeObserver(draw).observe(plot);

  const legend = Object.entries(SERIES).map(([key, name]) => {
    const toggle = ({ currentTarget }) => {
      hidden.delete(key) || hidden.add(key);
      currentTarget.ariaPressed = !hidden.has(key);
      draw();
    };
    return button([h(`i.swatch.${key}`), name], toggle, { kind: "quiet", "aria-pressed": "true" });
  });
  return {
    element: h("div.chart", {}, h("div.legend", { role: "group", "aria-label": "Series shown" }, legend), plot),
    show(series, seconds) {
      [points, step] = [series, seconds];
      draw();
    },
  };
}

/** Round values for the grid lines, from zero to the first that is at least `most`. */
function levelsUpTo(most) {
  const rough = Math.max(1, most / 4);
  const size = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  return Array.from({ length: Math.max(2, Math.ceil(most / size)) + 1 }, (_, index) => index * size);
}

function period(time, step) {
  if (step === DAY_SECONDS) return `${clock(time, UTC_DAY)} (UTC)`;
  return `${clock(time, { ...DAY, ...HOUR })} – ${clock(time + step, HOUR)}`;
}

/** Round times that leave room for their labels, as [x, label]. A whole day's label stands under its bar. */
function ticks(start, steps, step, width) {
  const span = steps * step;
  const fits = (minutes) => minutes * 60 >= step && (minutes * 60 * width) / span >= 84;
  const every = 60 * (TICK_MINUTES.find(fits) ?? TICK_MINUTES.at(-1));
  const isDaily = step === DAY_SECONDS;
  const offsetAt = (time) => (isDaily ? 0 : new Date(time * 1000).getTimezoneOffset() * 60);
  const zone = offsetAt(start);
  const found = [];
  for (let local = Math.ceil((start - zone) / every) * every; local + zone < start + span; local += every) {
    const time = local + offsetAt(local + zone) + (isDaily ? step / 2 : 0); // the clocks may have changed
    found.push([((time - start) / span) * width, clock(time, isDaily ? UTC_DAY : local % DAY_SECONDS ? HOUR : DAY)]);
  }
  return found.filter(([x]) => x < width - 26);
}
