// What surrounds every view: the navigation, the warnings, and a replay's slider.

import { condition, networkLink, staleness, total } from "./condition.js";
import { changed, state } from "./data.js";
import { h } from "./dom.js";
import { age, count, counted, moment } from "./format.js";
import { icon } from "./icons.js";
import { showHelp } from "./keys.js";
import { adjust, link, route } from "./route.js";
import { switchTheme } from "./theme.js";

const NAMED_NETWORKS = 3;
const PLAY_MS = 300;
const MAX_PLAYED_FRAMES = 2000;
let playing = null;

const networks = () => state.overview?.networks ?? [];
const stale = () => networks().filter((network) => network.feed !== "live");
const unacknowledged = () => networks().reduce((sum, network) => sum + total(network.unacknowledged), 0);

export function title() {
  if (state.lost) return "No connection · Nodewake";
  return `${unacknowledged() ? `(${count(unacknowledged())}) ` : ""}${stale().length ? "Stale data · " : ""}Nodewake`;
}

export function sidebar() {
  const entry = (href, current, ...content) =>
    h("a.entry", { href, key: href.replace(/at=[^&]*/, ""), "aria-current": current && "page" }, content);
  const mode = state.lost ? "No connection" : state.overview?.replay ? "Replay" : "Connected";
  const skip = () => document.querySelector("main")?.focus();
  return h(
    "nav",
    { "aria-label": "Views" },
    h("button.skip", { onclick: skip }, "Skip to the view"),
    h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Nodewake"),
    entry(link(""), route.view === "", icon("overview"), h("span", "Overview")),
    entry(
      link("alerts"),
      route.view.startsWith("alert"),
      icon("alerts"),
      h("span", "Alerts"),
      unacknowledged() > 0 && h("b.count", { title: "Unacknowledged" }, count(unacknowledged())),
    ),
    h("h2", "Networks"),
    h(
      "div.networks",
      networks().map((network) => {
        const now = condition(network);
        const here = route.view !== "alerts" && route.params.network === network.name;
        const mark = h("i", { class: `mark ${now.tone}`, title: now.text, role: "img" }, icon(now.icon));
        return entry(networkLink(network), here, mark, h("span", network.name));
      }),
    ),
    h(
      "footer",
      h("span.connection", { class: state.lost && "down" }, mode),
      h("button.quiet", { onclick: switchTheme, title: "Light or dark (T)" }, icon("theme")),
      h("button.quiet", { onclick: showHelp, title: "Keys (?)" }, icon("keys")),
    ),
  );
}

export function banners() {
  const banner = (tone, symbol, head, text) => h("p.banner", { class: tone }, icon(symbol), h("b", head), text);
  const dismiss = () => ((state.message = null), changed());
  const toast = state.message && h("p.toast", state.message, h("button", { onclick: dismiss }, "Dismiss"));
  if (state.lost) {
    const since = state.heard ? ` What you see is ${age((Date.now() - state.heard) / 1000)} old.` : "";
    return h("div.banners", { role: "alert" }, banner("stale", "lost", "No connection.", state.lost + since), toast);
  }
  const { problems = [], receivers = [], notices = [], replay } = state.overview ?? {};
  const named = stale().map((network) => `${network.name}: ${staleness(network).toLowerCase()}`);
  const some = (texts) =>
    texts.slice(0, NAMED_NETWORKS).join(" · ") +
    (texts.length > NAMED_NETWORKS ? ` · and ${count(texts.length - NAMED_NETWORKS)} more` : "");
  return h(
    "div.banners",
    { role: "alert" },
    !replay && named.length > 0 && banner("stale", "stale", "Stale data.", some(named)),
    problems.length > 0 && banner("stale", "lost", "Cannot read.", some(problems)),
    receivers
      .filter((it) => it.problem)
      .map((it) =>
        banner(
          "stale",
          "alerts",
          `Alerts do not reach ${it.name}.`,
          `${it.problem} (${counted(it.waiting, "message")} waiting)`,
        ),
      ),
    notices.map((notice) => banner("notice", "info", null, notice)),
    toast,
  );
}

/** Moves a replay on by so many steps, and says whether it could. */
export function step(steps) {
  const { first, last, step_s } = state.overview.replay;
  const [start, end, now] = [first, last, route.params.at ?? last].map(Date.parse);
  const then = Math.max(start, now + steps * step_s * 1000);
  adjust({ at: then < end ? new Date(then).toISOString() : null });
  return then < end;
}

export function play() {
  const stop = () => (playing = clearInterval(playing));
  if (playing) stop();
  else {
    if (!route.params.at) step(-Infinity);
    const { first, last, step_s } = state.overview.replay;
    const steps = Math.ceil((Date.parse(last) - Date.parse(first) + 1) / 1000 / step_s / MAX_PLAYED_FRAMES);
    playing = setInterval(() => step(steps) || stop(), PLAY_MS);
  }
  changed();
}

export function timeline() {
  if (!state.overview?.replay) return null;
  const { first, last, step_s } = state.overview.replay;
  const steps = (time) => Math.ceil((Date.parse(time) - Date.parse(first)) / 1000 / step_s);
  const at = Date.parse(route.params.at) ? route.params.at : last;
  const shown = moment(at, networks()[0].zone);
  const oninput = ({ target }) => {
    route.params.at = first;
    step(target.valueAsNumber);
  };
  return h(
    "div.timeline",
    h("button", { onclick: play, title: playing ? "Pause (P)" : "Play (P)" }, icon(playing ? "pause" : "play")),
    h("input", {
      type: "range",
      min: 0,
      max: steps(last),
      value: steps(at),
      oninput,
      "aria-label": "Time",
      "aria-valuetext": shown,
    }),
    h("output", shown),
  );
}
