// Whether anything is wrong, where, and how sure the system is.

import { ALARMS, condition, isStopped, networkLink, staleness, tell, total } from "../condition.js";
import { networkNamed, state, useAlerts, useDrawings } from "../data.js";
import { h } from "../dom.js";
import { gridMap } from "../drawing/grid.js";
import { roadsMap } from "../drawing/roads.js";
import { age, chance, count, counted, moment } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../route.js";
import { badge, openAlerts, zoneOf } from "./parts.js";

const MAX_PICTURES = 6;
const LISTED = 8;

export function overviewView() {
  const { networks } = state.overview;
  const pictured = networks.length <= MAX_PICTURES;
  // Among many, the gravest come first. A few keep their places.
  const ordered = pictured ? networks : networks.toSorted((a, b) => condition(a).rank - condition(b).rank);
  const cards = h(
    "div.cards",
    { class: !pictured && "many" },
    ordered.map((network) => card(network, pictured)),
  );
  const alerts = openAlerts(useAlerts("alerts", { state: "open", limit: LISTED }).value, {});
  return [verdict(), pictured ? [cards, alerts] : [alerts, cards]];
}

function hero(tone, symbol, head, text, aside) {
  const words = h("div.words", h("h1", { "aria-live": "polite" }, head), h("p", text));
  return h("section.verdict", { class: tone }, h("i.emblem", icon(symbol)), words, aside);
}

export const unknown = () => hero("stale", "lost", "The state of the networks is unknown", "This page keeps trying.");

function verdict() {
  if (state.lost) return unknown();
  const { networks, lead, problems } = state.overview;
  const about = lead && [
    h("a", { href: link("alert", { id: lead.id }) }, lead.summary),
    h("span.muted", ` · ${lead.network} · ${moment(lead.time, zoneOf(lead))}`),
  ];
  const first = lead?.bus && lead.candidates[0];
  const sure = first && h("div.sure", h("b", chance(first.probability)), h("span.muted", "sure of the place"));
  const stale = networks.filter((network) => network.feed !== "live");
  const alarms = tell(networks, "unacknowledged", ALARMS);

  if (alarms) return hero("alarm", lead.kind, `${alarms} to acknowledge`, about, sure);
  if (stale.length || problems.length) {
    const who = stale.length === 1 ? stale[0].name : counted(stale.length, "network");
    return hero(
      "stale",
      "stale",
      stale.length ? `No fresh data from ${who}` : "Not all data can be read",
      "Faults and incidents may go unseen.",
    );
  }
  if (lead) {
    const head = networkNamed(lead.network) ? `${tell(networks, "open")} open` : "A former network has an open alert";
    return hero(lead.kind === "sensor" ? "sensor" : "known", lead.kind, head, about, sure);
  }
  const sensors = networks.reduce((sum, network) => sum + network.sensors, 0);
  return hero(
    "ok",
    "ok",
    "No alert is open",
    `Fresh data from ${counted(networks.length, "network")}, with ${counted(sensors, "sensor")}.`,
  );
}

function picture(network) {
  const drawings = useDrawings(network);
  if (drawings?.grid) {
    const faults = useAlerts("alerts", { network: network.name, kind: "fault", state: "open" }).value?.alerts;
    return gridMap(network, drawings.grid, { fault: faults?.find((it) => it.bus), others: faults, still: true });
  }
  return drawings && roadsMap(network, drawings.forecast, { still: true }).map;
}

function card(network, pictured) {
  const figure = (label, value, tone) => h("div", { class: tone }, h("dt", label), h("dd", value));
  const dead = network.named.map(({ id, sensor, condition }) =>
    h("a.chip", { href: link("alert", { id }), title: condition }, icon("sensor"), sensor),
  );
  const unnamed = network.dead - dead.length;
  const stale = network.feed !== "live";
  return h(
    "section.card.panel",
    { key: network.name, class: condition(network).tone },
    h("header", h("h2", h("a", { href: networkLink(network), title: network.name }, network.name)), badge(network)),
    stale && condition(network).tone !== "stale" && h("p.banner.stale", icon("stale"), staleness(network)),
    pictured && h("div.picture", { class: isStopped(network) && !network.open.fault && "old" }, picture(network)),
    dead.length > 0 && h("p.chips", dead, unnamed > 0 && h("span.muted", `and ${count(unnamed)} more`)),
    h(
      "dl.figures",
      figure("Open alerts", count(total(network.open))),
      figure("Age of data", network.age_s === null ? "–" : age(network.age_s), stale && "late"),
      figure("Dead sensors", [count(network.dead), h("small", ` of ${count(network.sensors)}`)]),
    ),
  );
}
