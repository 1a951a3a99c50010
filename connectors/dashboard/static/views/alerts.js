// The history of alerts: to filter, to act on together, and to export.

import { KINDS } from "../condition.js";
import { address, changed, networkNamed, state, useAlerts } from "../data.js";
import { h } from "../dom.js";
import { count, counted, offset } from "../format.js";
import { icon } from "../icons.js";
import { adjust, whole } from "../route.js";
import { actions } from "./actions.js";
import { alertRow, empty, panel, select } from "./parts.js";

const PAGE = 50;
const MAX_PAGE = 1e6;
const MAX_TEXT = 200;
const STATES = ["open", "unacknowledged", "silenced", "resolved", "confirmed", "all"];
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const ticked = new Set();
addEventListener("route", () => ticked.clear()); // A tick belongs to the list that it was made in.

export function alertsView(params) {
  const { networks } = state.overview;
  const { network = "", text = "", from, to, at } = params;
  const chosen = STATES.includes(params.state) ? params.state : "open";
  const kind = KINDS.includes(params.kind) ? params.kind : "";
  const names = new Set([...networks.map((it) => it.name), network].filter(Boolean)); // The history outlives a network.
  const zones = new Set((networkNamed(network) ? [networkNamed(network)] : networks).map((it) => it.zone));
  const zone = zones.size === 1 ? [...zones][0] : "UTC";
  const filter = {
    network,
    kind,
    text,
    state: chosen === "all" ? null : chosen,
    since: midnight(from, 0, zone),
    until: midnight(to, 1, zone),
  };
  const start = PAGE * (whole(params.page, 1, MAX_PAGE) - 1);
  const found = useAlerts("alerts", {}, { ...filter, limit: PAGE, offset: start });
  const set = (name) => (value) => adjust({ [name]: value, page: null });
  const input = (type, name, label) =>
    h("input", {
      type,
      key: name,
      maxlength: MAX_TEXT,
      value: params[name] ?? "",
      "aria-label": label,
      placeholder: label,
      title: label,
      oninput: ({ target }) => set(name)(target.value),
    });
  const download = (path, label, more) =>
    h("a.button", { href: address(path, { ...filter, ...more }), download: true }, icon("download"), label);
  const grids = networks.filter((it) => it.grid && (!network || it.name === network));
  const labels = grids.map(({ name }) => download("labels.csv", name, { network: name }));
  return [
    h(
      "header.heading",
      h("h1", "Alerts"),
      h(
        "div.tabs",
        STATES.map((it) =>
          h("button", { "aria-pressed": String(it === chosen), onclick: () => set("state")(it) }, capital(it)),
        ),
      ),
      h("div.beside", download("alerts.csv", "Export CSV", { at })),
    ),
    h(
      "div.filters",
      input("search", "text", "Search summaries and notes"),
      select("Network", network, [["", "All networks"], ...[...names].map((it) => [it])], set("network")),
      select("Kind", kind, [["", "All kinds"], ...KINDS.map((it) => [it, capital(it)])], set("kind")),
      h(
        "label.days",
        input("date", "from", `From this day (${zone})`),
        "to",
        input("date", "to", `To this day (${zone})`),
      ),
    ),
    chosen === "confirmed" && h("p.filters", h("span.muted", "Labels for train refine:"), labels),
    found.error ? empty(found.error.message) : found.value && table(found),
  ];
}

/** The start of a day, or of one so many days later, in a zone. */
function midnight(date, later, zone) {
  const naive = Date.parse(date) + later * 864e5;
  return naive >= 0 ? new Date(naive - offset(naive - offset(naive, zone), zone)).toISOString() : null;
}

function table({ value: { total, alerts }, variant: { offset: start }, outdated }) {
  const selected = alerts.filter((alert) => ticked.has(alert.id));
  const box = (label, some, checked) => {
    const onchange = () => {
      for (const { id } of some) checked ? ticked.delete(id) : ticked.add(id);
      changed();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange, disabled: outdated });
  };
  const turn = (label, page, possible) => h("button", { disabled: !possible, onclick: () => adjust({ page }) }, label);
  const page = start / PAGE + 1;
  const pager = [
    alerts.length > 0 && h("span.muted", `${count(start + 1)}–${count(start + alerts.length)} of ${count(total)}`),
    turn("Newer", Math.min(page - 1, Math.ceil(total / PAGE)), start > 0),
    turn("Older", page + 1, start + PAGE < total),
  ];
  const rows = alerts.map((alert) => alertRow(alert, { before: box("Select", [alert], ticked.has(alert.id)) }));
  return panel(
    "history",
    [],
    h(
      "header",
      box("Select all", alerts, alerts.length > 0 && selected.length === alerts.length),
      h("h2", selected.length ? `${count(selected.length)} selected` : counted(total, "alert")),
      selected.length > 0 && actions(selected, () => ticked.clear()),
      (total > PAGE || start > 0) && h("div.beside", pager),
    ),
    rows.length
      ? h("ul.alert-list", { inert: outdated }, rows)
      : empty(total ? "The list ends before this page." : "No alert matches."),
  );
}
