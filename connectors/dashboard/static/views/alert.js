// One alert: where it is, the evidence for it, and what has been done.

import { networkLink } from "../condition.js";
import { networkNamed, state, useAlerts, useDrawings } from "../data.js";
import { h } from "../dom.js";
import { about } from "../drawing/brush.js";
import { fitChart, onsetChart } from "../drawing/evidence.js";
import { gridLegend, gridMap } from "../drawing/grid.js";
import { roadsMap } from "../drawing/roads.js";
import { sensorChart } from "../drawing/series.js";
import { busName, chance, count, moment, number } from "../format.js";
import { go, link } from "../route.js";
import { seek } from "../timeline.js";
import { actions, log, place, proposeBus, whereFound } from "./actions.js";
import { alertMark, empty, meter, panel, standing, zoneOf } from "./parts.js";

const LISTED_CANDIDATES = 6;
const LISTED_SENSORS = 40;
const STEPS_AFTER_ONSET = 3;
const FAULT_TYPES = { LG: "Phase to ground", LL: "Phase to phase", LLG: "Two phases to ground", LLL: "Three-phase" };
const MEANWHILE = {
  forecasts: "While it fails, this network has no forecasts, and its incidents go unseen.",
  faults: "While it fails, this network's faults go unseen.",
  incidents: "While it fails, this network's incidents go unseen.",
  health: "While it fails, this network's silent, stuck and drifting sensors go unseen.",
  readings: "The job went on from the oldest reading. What happened in the gap went unseen.",
};

export function alertView({ id }) {
  const { value: alert, error } = useAlerts("alert", { id });
  if (error)
    return [
      empty(error.message),
      h("p.empty", h("a", { href: link("alerts", { state: "all", at: null }) }, "All alerts")),
    ];
  if (!alert) return [];
  const network = networkNamed(alert.network);
  const drawings = network && useDrawings(network);
  const where = network ? h("a", { href: networkLink(network) }, network.name) : alert.network;
  const ended = alert.ended && alert.status === "resolved" && ` · ended ${moment(alert.ended, zoneOf(alert))}`;
  return [
    h(
      "header.heading.of-alert",
      alertMark(alert),
      h(
        "div.words",
        h("h1", alert.summary),
        h(
          "p.muted",
          h("b.state", standing(alert)),
          " · ",
          where,
          ` · ${moment(alert.time, zoneOf(alert), alert.kind === "fault" ? "exact" : "second")}`,
          ended,
        ),
      ),
      h(
        "div.beside",
        state.overview.replay &&
          h("button", { onclick: () => seek(Date.parse(alert.time), STEPS_AFTER_ONSET) }, "Go to its time"),
        actions([alert]),
      ),
    ),
    alert.kind === "fault"
      ? fault(alert, network, drawings?.grid)
      : alert.kind === "job"
        ? mishap(alert)
        : finding(alert, network, drawings),
  ];
}

function mapPanel(network, map, legend) {
  return network ? panel("map", [], map, legend) : panel("map", [], empty("Its network is no longer watched."));
}

function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value != null && value !== "");
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

const traced = ({ sensor, trace }) => `At ${[...new Set(trace.probe.map((probe) => sensor[probe]))].join(", ")}`;

function fault(alert, network, drawing) {
  const { candidates, evidence } = alert;
  const pick = (place) => proposeBus(alert, drawing.places[place]);
  const rest = candidates.slice(LISTED_CANDIDATES);
  const restShare = rest.reduce((sum, it) => sum + it.probability, 0);
  const bar = (name, share) =>
    h("div.bar", h("span", name), meter(share, alert.withdrawn && "plain"), h("b", chance(share)));
  const measured = (letter) => evidence?.phasor.some((phasor) => phasor[0] === letter);
  const explained = h("span.muted", "A dot in its ring is explained by this fault");
  return [
    h(
      "div.split",
      mapPanel(network, drawing && gridMap(network, drawing, { fault: alert, close: true, pick }), gridLegend()),
      panel(
        "candidates",
        [alert.withdrawn ? "Where it seemed to be" : "Where it may be"],
        alert.withdrawn && h("p.remark.muted", "Later readings showed that it was no fault."),
        candidates.length === 0 && empty("The readings cannot place it."),
        candidates.slice(0, LISTED_CANDIDATES).map(({ bus, probability }) => bar(busName(bus), probability)),
        rest.length > 0 && bar(`${count(rest.length)} more`, restShare),
        facts({
          "Best fit": alert.bus && place(alert),
          Type: `${FAULT_TYPES[alert.fault_type]}, ${alert.phases}`,
          Resistance: `${number(alert.ohm)} Ω`,
          Model: alert.model,
        }),
      ),
    ),
    evidence &&
      h(
        "div.halves",
        panel("chart", ["Around the onset", h("span.muted", traced(evidence))], onsetChart(evidence)),
        measured("v") && panel("chart", ["Measured against explained", explained], fitChart(evidence, "v")),
        measured("i") && panel("chart", ["Currents, measured against explained", explained], fitChart(evidence, "i")),
      ),
    h("div.halves", drawing && whereFound(alert, drawing), log(alert)),
  ];
}

function mishap({ part, error, missed, model, ...alert }) {
  const gap = ({ cause, partition, offset, resumed_at }) =>
    h(
      "div",
      `Partition ${partition}: `,
      {
        deleted: `offsets ${offset} to ${resumed_at - 1} were deleted`,
        truncated: `it no longer reaches offset ${offset}, and is read again from ${resumed_at}`,
        remade: `the old topic had been read up to offset ${offset}`,
      }[cause],
    );
  const details = facts({
    Effect: MEANWHILE[part],
    Error: error,
    Missed: missed.length ? missed.map(gap) : null,
    Next: error && alert.status === "firing" ? "The job keeps trying it. Its log has the whole error." : null,
    Model: model,
  });
  return h("div.halves", panel("details", ["Details"], details), log(alert));
}

function finding(alert, network, drawings) {
  const { sensor, sensors = [] } = alert;
  const forecast = drawings?.forecast;
  const channel = [alert.channel, ...(alert.channels ?? [])].find((it) => forecast?.channels.includes(it));
  const isForecast = forecast && about(forecast.drawing).index.has(sensor);
  const pick = (place) => go("sensors", { network: network.name, sensor: forecast.drawing.places[place], channel });
  const roads =
    forecast &&
    (isForecast || !drawings.grid) &&
    roadsMap(network, forecast, { channel, chosen: sensor, close: true, pick });
  const grid = drawings?.grid && {
    map: gridMap(network, drawings.grid, { chosen: sensor, close: true }),
    legend: gridLegend(),
  };
  const { map, legend } = roads || grid || {};
  const details = facts({
    Sensor: sensor === "*" ? "The whole feed" : sensor,
    Condition: alert.condition,
    Channel: alert.channel ?? alert.channels.join(", "),
    Reading: alert.kind === "incident" ? number(alert.value) : null,
    Forecast: alert.kind === "incident" ? number(alert.expected) : null,
    Reached: sensors.slice(1, LISTED_SENSORS).join(", ") + (sensors.length > LISTED_SENSORS ? ", …" : ""),
    Model: alert.model,
  });
  const chart = isForecast && sensorChart(network, forecast, { sensor, channel, ahead: 1, onset: alert.time });
  return h(
    "div.split.tall",
    h(
      "div.stack",
      chart && panel("chart", [sensor, h("span.muted", "The latest readings")], chart),
      mapPanel(network, map, legend),
    ),
    h("div.stack", panel("details", ["Details"], details), log(alert)),
  );
}
