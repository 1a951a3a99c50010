// Pieces that several views use.

import { condition } from "../condition.js";
import { act, networkNamed } from "../data.js";
import { h } from "../dom.js";
import { chance, clock, count, moment } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../route.js";

export const empty = (text) => h("p.empty", text);
export const zoneOf = (alert) => networkNamed(alert.network)?.zone ?? "UTC";
const isUnacknowledged = (alert) => alert.status === "firing" && !alert.acknowledged && !alert.silenced_until;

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
function confidence({ bus, candidates: [first] = [], withdrawn }) {
  if (!bus || !first || withdrawn) return h("span.confidence");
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
  if (alert.silenced_until) {
    const [until, now] = [alert.silenced_until, Date.now()].map((time) => clock(time, zoneOf(alert)));
    return `Silenced until ${until.date === now.date ? "" : `${until.date} `}${until.minute}`;
  }
  return alert.acknowledged ? "Acknowledged" : "Firing";
}

function toneOf(alert) {
  if (alert.status === "resolved") return "past";
  if (alert.kind === "sensor") return "sensor";
  return isUnacknowledged(alert) ? "alarm" : "known";
}

export function alertMark(alert) {
  return h("i", { class: `mark large ${toneOf(alert)}`, role: "img", title: alert.kind }, icon(alert.kind));
}

/** `before` goes at the start of the row. `point` is told its ID when the operator points at it, and then null. */
export function alertRow(alert, { before, current, point } = {}) {
  const [enter, leave] = point ? [() => point(alert.id), () => point(null)] : [];
  const acknowledge = ({ target }) => {
    target.closest("li").querySelector("a").focus({ preventScroll: true }); // The button is about to go.
    act([alert.id], "acknowledge");
  };
  const found = alert.confirmed && ` · found at ${alert.confirmed.bus}`;
  return h(
    "li.alert-row",
    { key: alert.id, class: current && "current", onpointerenter: enter, onpointerleave: leave },
    before,
    alertMark(alert),
    h(
      "div.what",
      h("a.summary", { href: link("alert", { id: alert.id }), onfocus: enter, onblur: leave }, alert.summary),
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
  if (!found) return panel("open-alerts", ["Open alerts"]);
  const { total, alerts } = found;
  if (!total) return panel("open-alerts", ["Open alerts"], empty("No alert is open."));
  const all = h("a", { href: link("alerts", filter) }, total > alerts.length ? `All ${count(total)}` : "List");
  const rows = alerts.map((alert) => row(alert));
  return panel("open-alerts", ["Open alerts", all], h("ul.alert-list", rows));
}
