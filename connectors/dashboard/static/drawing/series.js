// A sensor's chart: its readings, what was forecast for them, and what is forecast now.

import { useReadings } from "../data.js";
import { h } from "../dom.js";
import { moment, span } from "../format.js";
import { colours, faded } from "../theme.js";
import { empty } from "../views/parts.js";
import { plain, timeAxis } from "./chart.js";

const DENSE = 300; // readings
const PAST_HORIZONS = 8; // so that the forecast is not a sliver

export function sensorChart(network, forecast, { sensor, channel = forecast.channels[0], ahead, onset }) {
  const { value: series, variant, error } = useReadings("sensor", network, { sensor, channel }, { ahead });
  if (error) return empty(error.message);
  if (series && !series.time_ms.length && !series.forecast) return empty("No readings have come yet.");
  const lead = span(variant.ahead * forecast.tick_s);
  const past = PAST_HORIZONS * forecast.horizon * forecast.tick_s;
  const scene = { figure, colours, series, channel, zone: network.zone, lead, past, onset };
  return series ? h("data-chart", { scene, role: "img", "aria-label": `The ${channel} at ${sensor}` }) : empty("");
}

function figure({ colours, series, channel, zone, lead, past, onset }, width) {
  const { time_ms, read, earlier, forecast } = series;
  const line = (name, x, y, style, more) => ({
    name,
    x,
    y,
    mode: "lines",
    line: style,
    text: x.map((time) => moment(time, zone)),
    hovertemplate: `%{text}<br><b>%{y:.4~r}</b><extra>${name}</extra>`,
    ...more,
  });
  // Dots show a reading that has gaps on both sides.
  const dotted = { mode: "lines+markers", marker: { size: time_ms.length > DENSE ? 2 : 4 } };
  const data = [
    line("Readings", time_ms, read, { color: colours.text, width: 1.5 }, dotted),
    line(`Forecast ${lead} before`, time_ms, earlier, { color: colours.calm, width: 1.5, dash: "dot" }),
  ];
  if (forecast) {
    const band = { fill: "tonexty", fillcolor: faded(colours.calm, 0.2), legendgroup: "band" };
    data.push(
      line("Forecast", forecast.time_ms, forecast.value, { color: colours.calm, width: 2.5 }),
      line("Low", forecast.time_ms, forecast.low, { width: 0 }, { showlegend: false, legendgroup: "band" }),
      line("90% interval", forecast.time_ms, forecast.high, { width: 0 }, band),
    );
  }
  const now = time_ms.at(-1) ?? forecast.time_ms[0];
  const start = Math.min(now - 1000 * past, onset ? Date.parse(onset) - 250 * past : Infinity);
  const [first, last] = [Math.max(time_ms[0] ?? now, start), Math.max(now, forecast?.time_ms.at(-1) ?? now)];
  for (const trace of data) trace.y = trace.y.map((value, index) => (trace.x[index] < first ? null : value));
  const rule = (x, color) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color, width: 1 } });
  const label = {
    text: "Onset",
    textposition: "end",
    textangle: 0,
    xanchor: "left",
    yanchor: "top",
    font: { color: colours.alarm },
  };
  const shapes = [rule(now, colours.wire)];
  if (Date.parse(onset) >= first) shapes.push({ ...rule(Date.parse(onset), colours.alarm), label });
  const yaxis = { title: { text: plain(channel), standoff: 8 } };
  return { data, shapes, hovermode: "closest", xaxis: timeAxis(first, last, zone, width), yaxis };
}
