// A feeder: where its open faults may be, and what its sensors read.

import { isStopped, troubleOf } from "../condition.js";
import { changed, networkNamed, useAlerts, useDrawings, useMarks, useReadings } from "../data.js";
import { h } from "../dom.js";
import { gridLegend, gridMap } from "../drawing/grid.js";
import { go } from "../route.js";
import { alertRow, empty, networkHeading, openAlerts, panel } from "./parts.js";

const LISTED = 20;
const MAX_SENSORS = 200;
let pointedAt = null;

function point(id) {
  pointedAt = id;
  changed();
}
addEventListener("hashchange", () => point(null));

export function gridView(params) {
  const network = networkNamed(params.network);
  if (!network?.grid) return empty(`There is no grid named ${params.network}.`);
  const drawing = useDrawings(network)?.grid;
  const found = useAlerts("alerts", { network: network.name, state: "open", limit: LISTED }).value;
  const faults = useAlerts("alerts", { network: network.name, kind: "fault", state: "open" }).value?.alerts;
  const fault = faults?.find((it) => it.id === pointedAt) ?? faults?.find((it) => it.bus);
  const pick = (place) => {
    const here = faults?.find((it) => it.bus === drawing.places[place]);
    if (here) go("alert", { id: here.id });
  };
  const chosen = found?.alerts.find((it) => it.id === pointedAt)?.sensor;
  const row = (alert) => alertRow(alert, { current: alert.id === fault?.id, point });
  return [
    networkHeading(network, "grid"),
    h(
      "div.split.tall",
      panel("map", [], drawing && gridMap(network, drawing, { fault, others: faults, chosen, pick }), gridLegend()),
      h("div.stack", openAlerts(found, { network: network.name }, row), voltages(network)),
    ),
  ];
}

function voltages(network) {
  const { voltages = {} } = useReadings("grid", network).value ?? {};
  const marks = useMarks(network);
  const trouble = (sensor) => troubleOf(marks, sensor);
  const sensors = Object.keys(voltages).sort((a, b) => !trouble(a) - !trouble(b));
  const phasors = [...new Set(Object.values(voltages).flatMap(Object.keys))].sort(
    (a, b) => a.length - b.length || a.localeCompare(b),
  );
  const cell = (share) =>
    h("td", { class: share != null && Math.abs(share - 1) > 0.1 && "off" }, share?.toFixed(3) ?? "–");
  const row = (sensor) =>
    h(
      "tr",
      { key: sensor },
      h("th", { scope: "row" }, sensor, trouble(sensor) && h("span.badge.sensor", trouble(sensor))),
      phasors.map((phasor) => cell(trouble(sensor) === "silent" ? null : voltages[sensor][phasor])),
    );
  const head = h(
    "tr",
    h("th", "Sensor"),
    phasors.map((phasor) => h("th", phasor.slice(1).toUpperCase())),
  );
  const beyond = sensors.length > MAX_SENSORS && empty(`The map has the other ${sensors.length - MAX_SENSORS}.`);
  return panel(
    "voltages",
    ["Voltages", h("span.muted", "per unit of the grid model's")],
    h(
      "div.scroll",
      { tabindex: 0, class: isStopped(network) && "old" },
      h("table", h("thead", head), h("tbody", sensors.slice(0, MAX_SENSORS).map(row))),
      beyond,
    ),
  );
}
