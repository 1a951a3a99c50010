// Pieces that several views use.

import { condition } from "../condition.js";
import { act, networkNamed } from "../data.js";
import { h } from "../dom.js";
import { chance, clock, moment } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../route.js";

export const empty = (text) => h("p.empty", text);
export const zoneOf = (alert) => networkNamed(alert.network)?.zone ?? "UTC";
export const isUnacknowledged = (alert) => alert.status === "firing" && !alert.acknowledged && !alert.silenced_until;

/** panel("chart", ["Title", …what stands beside it], …content) */
export function panel(name, [title, ...beside], ...content) {
  return h(`section.${name}.panel`, title && h("header", h("h2", title), beside), content);
}

export function badge(network) {
  const { tone, icon: symbol, text } = condition(network);
  return h("span.badge", { class: tone }, icon(symbol), text);
}

export function networkHeading(network, view, ...beside) {
  const tab = (name, text) =>
    h("a", { href: link(name, { network: network.name }), "aria-current": name === view && "page" }, text);
  const tabs = network.grid && network.forecast && h("div.tabs", tab("grid", "Grid"), tab("sensors", "Forecasts"));
  const time = network.time && h("span.muted", `Data as of ${moment(network.time, network.zone)}`);
  return h("header.heading", h("h1", network.name), badge(network), tabs, time, h("div.beside", beside));
}

export function select(label, value, choices, onchoice) {
  const options = choices.map(([choice, text = choice]) => h("option", { value: choice, key: choice }, text));
  return h("select", { "aria-label": label, value, onchange: ({ target }) => onchoice(target.value) }, options);
}

export const meter = (share, tone) => h("span.meter", { class: tone }, h("i", { style: `width:${100 * share}%` }));

/** How sure the locator is of its first place. */
export function confidence({ candidates: [first] = [], withdrawn }) {
  if (!first || withdrawn) return h("span.confidence");
  return h(
    "span.confidence",
    { title: "The probability of this place" },
    meter(first.probability),
    chance(first.probability),
  );
}

export function standing(alert) {
  if (alert.withdrawn) return "Withdrawn";
  if (alert.status === "resolved") return alert.resolved_by ? "Operator resolved" : "Resolved";
  if (alert.silenced_until) return `Silenced until ${clock(alert.silenced_until, zoneOf(alert)).minute}`;
  return alert.acknowledged ? "Acknowledged" : "Firing";
}

export function alertMark(alert) {
  const tone =
    alert.status === "resolved"
      ? "past"
      : alert.kind === "sensor"
        ? "sensor"
        : isUnacknowledged(alert)
          ? "alarm"
          : "known";
  return h("i", { class: `mark large ${tone}`, role: "img", title: alert.kind }, icon(alert.kind));
}

/** `before` goes at the start of the row; `onfocus` is told when the operator points at it. */
export function alertRow(alert, { before, current, onfocus } = {}) {
  const acknowledge = ({ target }) => {
    target.closest("li").querySelector("a").focus({ preventScroll: true }); // The button is about to go.
    act([alert.id], "acknowledge");
  };
  const found = alert.confirmed && ` · found at ${alert.confirmed.bus}`;
  return h(
    "li.alert-row",
    { key: alert.id, class: current && "current", onpointerenter: onfocus },
    before,
    alertMark(alert),
    h(
      "div.what",
      h("a.summary", { href: link("alert", { id: alert.id }), onfocus }, alert.summary),
      h("span.muted", h("b", alert.network), ` · ${moment(alert.time, zoneOf(alert))}`, found),
    ),
    confidence(alert),
    h(
      "div.standing",
      isUnacknowledged(alert)
        ? h("button.acknowledge", { onclick: acknowledge }, "Acknowledge")
        : h("span.muted", standing(alert)),
    ),
  );
}

/** The first of the alerts that were found, and a link to them all. */
export function openAlerts(found, filter, row = alertRow) {
  const all =
    found?.total > 0 &&
    h(
      "a",
      { href: link("alerts", filter) },
      found.total > found.alerts.length ? `All ${found.total.toLocaleString("en-US")}` : "List",
    );
  const list =
    found?.total === 0
      ? empty("No alert is open.")
      : h(
          "ul.alert-list",
          found?.alerts.map((alert) => row(alert)),
        );
  return panel("open-alerts", ["Open alerts", all], list);
}
