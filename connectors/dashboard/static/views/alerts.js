// The history of alerts: to filter, to act on together, and to export.

import { KINDS } from "../condition.js";
import { address, changed, networkNamed, state, useAlerts } from "../data.js";
import { h } from "../dom.js";
import { count, counted, offset } from "../format.js";
import { icon } from "../icons.js";
import { adjust } from "../route.js";
import { actions } from "./actions.js";
import { alertRow, empty, panel, select } from "./parts.js";

const PAGE = 50;
const STATES = ["open", "unacknowledged", "silenced", "resolved", "confirmed", "all"];
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const ticked = new Set();

export function alertsView(params) {
  const { networks } = state.overview;
  const { network = "", kind = "", text = "", from, to, at } = params;
  const chosen = params.state ?? "open";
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
  const start = PAGE * Math.max(parseInt(params.page) - 1 || 0, 0);
  const { value: found, error } = useAlerts("alerts", {}, { ...filter, limit: PAGE, offset: start });
  const set = (name) => (value) => adjust({ [name]: value, page: null });
  const input = (type, name, label) =>
    h("input", {
      type,
      key: name,
      value: params[name] ?? "",
      "aria-label": label,
      placeholder: label,
      title: label,
      oninput: ({ target }) => set(name)(target.value),
    });
  const download = (path, label) =>
    h("a.button", { key: path, href: address(path, { ...filter, at }), download: true }, icon("download"), label);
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
      h("div.beside", download("alerts.csv", "Export CSV")),
    ),
    h(
      "div.filters",
      input("search", "text", "Search summaries and notes"),
      select("Network", network, [["", "All networks"], ...networks.map((it) => [it.name])], set("network")),
      select("Kind", kind, [["", "All kinds"], ...KINDS.map((it) => [it, capital(it)])], set("kind")),
      h(
        "label.days",
        input("date", "from", `From this day (${zone})`),
        "to",
        input("date", "to", `To this day (${zone})`),
      ),
    ),
    chosen === "confirmed" &&
      h(
        "p.filters",
        h("span.muted", "Labels for train refine:"),
        networks
          .filter((it) => it.grid && (!network || it.name === network))
          .map((it) =>
            h(
              "a.button",
              { href: address("labels.csv", { ...filter, network: it.name }), download: true },
              icon("download"),
              it.name,
            ),
          ),
      ),
    error ? empty(error.message) : found && table(found, start),
  ];
}

/** The start of a day, or of one so many days later, in a zone. */
function midnight(date, later, zone) {
  const naive = Date.parse(date) + later * 864e5;
  return naive >= 0 ? new Date(naive - offset(naive - offset(naive, zone), zone)).toISOString() : null;
}

function table({ total, alerts }, start) {
  const selected = alerts.filter((alert) => ticked.has(alert.id));
  const box = (label, some, checked) => {
    const onchange = () => {
      for (const { id } of some) checked ? ticked.delete(id) : ticked.add(id);
      changed();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
  };
  const page = (label, by, possible) =>
    h("button", { disabled: !possible, onclick: () => adjust({ page: start / PAGE + 1 + by }) }, label);
  const range = `${count(Math.min(start + 1, total))}–${count(start + alerts.length)} of ${count(total)}`;
  return panel(
    "history",
    [],
    h(
      "header",
      box("Select all", alerts, alerts.length > 0 && selected.length === alerts.length),
      h("h2", selected.length ? `${count(selected.length)} selected` : counted(total, "alert")),
      selected.length > 0 && actions(selected, () => ticked.clear()),
      (total > PAGE || start > 0) &&
        h("div.beside", h("span.muted", range), page("Newer", -1, start > 0), page("Older", 1, start + PAGE < total)),
    ),
    total
      ? h(
          "ul.alert-list",
          alerts.map((alert) => alertRow(alert, { before: box("Select", [alert], ticked.has(alert.id)) })),
        )
      : empty("No alert matches."),
  );
}
