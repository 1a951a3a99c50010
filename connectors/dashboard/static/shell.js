// What surrounds every view: the navigation and the warnings.

import { condition, networkLink, staleness, total } from "./condition.js";
import { failures, say, state } from "./data.js";
import { h } from "./dom.js";
import { age, count, counted } from "./format.js";
import { icon } from "./icons.js";
import { showHelp } from "./keys.js";
import { link, route } from "./route.js";
import { switchTheme } from "./theme.js";

const NAMED_NETWORKS = 3;

const networks = () => state.overview?.networks ?? [];
const stale = () => networks().filter((network) => network.feed !== "live");
const unacknowledged = () => networks().reduce((sum, network) => sum + total(network.unacknowledged), 0);

export function title() {
  if (state.lost) return "No connection · Nodewake";
  return `${unacknowledged() ? `(${count(unacknowledged())}) ` : ""}${stale().length ? "Stale data · " : ""}Nodewake`;
}

export function sidebar() {
  const entry = (href, current, mark, title, ...more) =>
    h("a.entry", { href, title, key: title, "aria-current": current && "page" }, mark, h("span", title), more);
  const mode = state.lost
    ? "No connection"
    : !state.overview
      ? "Connecting"
      : state.overview.replay
        ? "Replay"
        : "Connected";
  const skip = () => document.querySelector("main")?.focus();
  return h(
    "nav",
    { "aria-label": "Views" },
    h("button.skip", { onclick: skip }, "Skip to the view"),
    h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Nodewake"),
    entry(link(""), route.view === "", icon("overview"), "Overview"),
    entry(
      link("alerts"),
      route.view.startsWith("alert"),
      icon("alerts"),
      "Alerts",
      unacknowledged() > 0 && h("b.count", { title: "Unacknowledged" }, count(unacknowledged())),
    ),
    h("h2", "Networks"),
    h(
      "div.networks",
      networks().map((network) => {
        const now = condition(network);
        const here = route.view !== "alerts" && route.params.network === network.name;
        const mark = h("i", { class: `mark ${now.tone}`, title: now.text, role: "img" }, icon(now.icon));
        return entry(networkLink(network), here, mark, network.name);
      }),
    ),
    h(
      "footer",
      h("span.connection", { class: (state.lost || !state.overview) && "down" }, mode),
      h("button.quiet", { onclick: switchTheme, title: "Light or dark (T)" }, icon("theme")),
      h("button.quiet", { onclick: showHelp, title: "Keys (?)" }, icon("keys")),
    ),
  );
}

export function banners() {
  const banner = (tone, symbol, head, text) =>
    h("p.banner", { class: tone }, icon(symbol), h("span", h("b", head), " ", text));
  const toast = state.message && h("p.toast", state.message, h("button", { onclick: () => say(null) }, "Dismiss"));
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
    failures.size > 0 && banner("stale", "stale", "This view is out of date.", some([...failures])),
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
