// What an operator can do about alerts.

import { act, changed, use } from "../data.js";
import { h } from "../dom.js";
import { busName, counted, moment, number, span } from "../format.js";
import { route } from "../route.js";
import { panel, zoneOf } from "./parts.js";

const SILENCES_MIN = [15, 60, 240, 1440, 10080];

/** Buttons for those of the alerts that are still open. */
export function actions(alerts, done = () => {}) {
  const open = alerts.filter((alert) => alert.status === "firing");
  const live = route.params.at ? [] : open; // What was open earlier in a replay may have ended since.
  const send = async (some, action, fields) => {
    const ids = some.map((alert) => alert.id);
    if (await act(ids, action, fields)) done();
  };
  const button = (action, label, some, ask) =>
    some.length > 0 && h(`button.${action}`, { onclick: () => (!ask || confirm(ask)) && send(some, action) }, label);
  const onchange = ({ target }) => {
    send(live, "silence", { minutes: Number(target.value) });
    target.value = "";
  };
  // On a closed list, these keys would choose its first entry, and so silence at once.
  const onkeydown = (event) => {
    if (!/^(Arrow.+|Page.+|End|f)$/i.test(event.key) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.target.showPicker();
  };
  const silenced = open.filter((alert) => alert.silenced_until);
  const warning = `Resolve ${counted(live.length, "alert")}? Every receiver is told, and it cannot be undone.`;
  const fresh = open.filter((alert) => !alert.acknowledged);
  const spans = SILENCES_MIN.map((minutes) => h("option", { value: minutes }, `for ${span(60 * minutes)}`));
  return h(
    "div.actions",
    button("acknowledge", "Acknowledge", fresh) || button("unacknowledge", "Undo acknowledgement", open),
    live.length > 0 &&
      h("select", { "aria-label": "Silence", onchange, onkeydown }, h("option", { value: "" }, "Silence…"), spans),
    button("unsilence", "End silence", silenced),
    button("resolve", "Resolve", live, warning),
  );
}

function form(name, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h(`form.${name}`, { onsubmit }, content);
}

/** The bus that has been typed or clicked for each fault, until it is recorded or its page is left. */
const drafts = new Map();
addEventListener("hashchange", () => drafts.clear());
export const proposeBus = (alert, bus) => (drafts.set(alert.id, bus), changed());

export function whereFound(alert, drawing) {
  const { confirmed } = alert;
  const bus = drafts.get(alert.id) ?? confirmed?.bus ?? alert.bus ?? "";
  const lines = (drawing.places.includes(bus) && use("lines", { network: alert.network, bus }).value) || [];
  const record = async ({ bus, line, distance }) => {
    const found = { bus: bus.trim(), line: line || null, distance_m: distance ? Number(distance) : null };
    if (await act([alert.id], "confirm", found)) drafts.delete(alert.id);
  };
  const near = drawing.places.filter((name) => name.toLowerCase().startsWith(bus.toLowerCase())).slice(0, 20);
  const field = (label, ...control) => h("label", h("span.muted", label), control);
  const choices = lines.map(({ name, length_m }) =>
    h("option", { value: name, key: name }, `${name} (${number(length_m)} m)`),
  );
  return panel(
    "found",
    ["Where it really was"],
    confirmed
      ? h(
          "p.recorded",
          h("b", place(confirmed)),
          h("button.quiet", { onclick: () => act([alert.id], "confirm", { bus: null }) }, "Take back"),
        )
      : h("p.muted", "What the crew found refines the locator. Type the bus, or click it."),
    form(
      "place",
      record,
      field(
        "Bus",
        h("input", {
          name: "bus",
          required: true,
          list: "buses",
          autocomplete: "off",
          value: bus,
          oninput: ({ target }) => proposeBus(alert, target.value),
        }),
      ),
      h(
        "datalist",
        { id: "buses" },
        near.map((name) => h("option", { value: name })),
      ),
      field("Line", h("select", { name: "line" }, h("option", { value: "" }, "Not known"), choices)),
      field("Metres along it", h("input", { name: "distance", type: "number", min: 0, step: "any" })),
      h("button", "Record"),
    ),
  );
}

export function place({ bus, line, distance_m }) {
  const along = distance_m == null ? "on" : `${number(distance_m)} m along`;
  return busName(bus) + (line ? `, ${along} ${line}` : "");
}

const DEEDS = {
  acknowledge: () => "Acknowledged",
  unacknowledge: () => "Acknowledgement undone",
  silence: ({ minutes }) => `Silenced for ${span(60 * minutes)}`,
  unsilence: () => "Silence ended",
  resolve: () => "Resolved",
  confirm: (entry) => (entry.bus === null ? "Place taken back" : `Found: ${place(entry)}`),
  note: () => null,
};

export function log(alert) {
  const add = async ({ note }, element) => (await act([alert.id], "note", { note })) && element.reset();
  const entry = (it) =>
    h(
      "li",
      h("span.muted", moment(it.time, zoneOf(alert))),
      h("b", DEEDS[it.action]?.(it)),
      it.note && h("p", it.note),
    );
  return panel(
    "log",
    ["Notes and actions"],
    alert.log.length > 0 && h("ol", alert.log.map(entry)),
    form(
      "note",
      add,
      h("input", {
        name: "note",
        required: true,
        maxlength: 2000,
        placeholder: "Add a note",
        "aria-label": "Note",
        autocomplete: "off",
      }),
      h("button", "Add"),
    ),
  );
}
