// The charts of a fault's page. Voltages are shares of what they were before it.

import { h } from "../dom.js";
import { number } from "../format.js";
import { colours } from "../theme.js";
import { plain } from "./chart.js";

const LONGEST_NAME = 14;
const SYMBOLS = ["circle", "square", "diamond"];
const phaseOf = (phasor) => "abc".indexOf(phasor[1]);
const phaseName = (phasor) => phasor.slice(1).toUpperCase().split("").join("–");
const phaseColour = (colours, phasor) => [colours.calm, colours.alarm, colours.text][phaseOf(phasor)];
const percent = { ticksuffix: "%", nticks: 7, title: { text: "of the voltage before", standoff: 8 } };

const chart = (label, scene) => h("data-chart", { scene: { colours, ...scene }, role: "img", "aria-label": label });
export const onsetChart = (evidence) => chart("The voltages around the onset", { figure: onsetFigure, evidence });
export const fitChart = (evidence, letter) =>
  chart("Measured against explained", { figure: fitFigure, evidence, letter });

function onsetFigure({ colours, evidence: { sensor, phasor, before, trace } }) {
  const seen = new Set();
  const data = trace.probe.map((probe, row) => {
    const [name, first] = [`Phase ${phaseName(phasor[probe])}`, !seen.has(phasor[probe])];
    seen.add(phasor[probe]);
    return {
      ...{ name, legendgroup: name, legendrank: phaseOf(phasor[probe]), showlegend: first, opacity: 0.85 },
      x: trace.offset_s.map((seconds) => 1000 * seconds),
      y: trace.magnitude[row].map((volts) => (volts === null ? null : (100 * volts) / before[probe])),
      text: trace.magnitude[row].map((volts) => `${plain(sensor[probe])}: ${number(volts, 5)} V`),
      hovertemplate: `%{text}<br>%{x:.0f} ms<extra>${name}</extra>`,
      mode: "lines+markers",
      connectgaps: true,
      marker: { size: 5, symbol: SYMBOLS[phaseOf(phasor[probe])] },
      line: { color: phaseColour(colours, phasor[probe]), width: 1.6 },
    };
  });
  const shapes = [
    { type: "line", x0: 0, x1: 0, yref: "paper", y0: 0, y1: 1, line: { color: colours.wire, width: 1, dash: "dot" } },
  ];
  return { data, shapes, hovermode: "closest", xaxis: { ticksuffix: " ms", showgrid: false }, yaxis: percent };
}

/** Of the phasors that start with this letter: v for voltages, i for currents. */
function fitFigure({ colours, evidence, letter }, width) {
  const { sensor, phasor, before, measured, explained } = evidence;
  const probes = [...phasor.keys()].filter((probe) => phasor[probe][0] === letter);
  const shown = (probe, value) => (value === null || letter === "i" ? value : (100 * value) / before[probe]);
  const gravity = (probe) => (letter === "i" ? -1 : 1) * shown(probe, measured[probe]);
  const sensors = [...new Set(probes.toSorted((a, b) => gravity(a) - gravity(b)).map((probe) => sensor[probe]))];
  const place = (probe) => sensors.indexOf(sensor[probe]) + 0.22 * (phaseOf(phasor[probe]) - 1);
  const unit = letter === "i" ? "A" : "V";
  const marks = (name, own, values, marker) => ({
    ...{ name, marker, mode: "markers", x: own.map(place), y: own.map((probe) => shown(probe, values[probe])) },
    text: own.map(
      (probe) =>
        `${plain(sensor[probe])} ${phasor[probe]}<br>measured ${number(measured[probe], 5)} ${unit}` +
        `<br>explained ${number(explained[probe], 5)} ${unit}`,
    ),
    hovertemplate: "%{text}<extra></extra>",
  });
  const size = sensors.length > 30 ? 4 : 7;
  const data = [...Map.groupBy(probes, (probe) => phasor[probe])].sort().map(([name, own]) =>
    marks(`Measured ${phaseName(name)}`, own, measured, {
      size,
      symbol: SYMBOLS[phaseOf(name)],
      color: phaseColour(colours, name),
    }),
  );
  data.push(marks("Explained", probes, explained, { size: 2.2 * size, symbol: "circle-open", color: colours.muted }));
  const names = sensors.map((name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name));
  const namePx = 8 * Math.max(...names.map((name) => name.length)) + 16;
  const tickvals = [...sensors.keys()].filter((index) => index % Math.ceil((namePx * sensors.length) / width) === 0);
  const xaxis = { tickvals, ticktext: tickvals.map((index) => plain(names[index])), tickangle: 0, showgrid: false };
  return { data, hovermode: "closest", xaxis, yaxis: letter === "i" ? { ticksuffix: " A" } : percent };
}
