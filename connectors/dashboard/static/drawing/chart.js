// <data-chart>: a chart by plotly.js, which is large and so is loaded only when a view has one.

import { same } from "../dom.js";
import { clock, offset } from "../format.js";

let loading;
const load = () =>
  (loading ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "plotly.js", onload, onerror }));
  }).catch((error) => {
    loading = null;
    throw error;
  }));

/** Plotly reads some tags in its texts, and a sensor's name must stay text. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** scene: { figure(scene) → { data, xaxis, yaxis, …layout }, colours, … } */
class DataChart extends HTMLElement {
  #resizing = new ResizeObserver(() => this.#draw());
  #scene = null;

  connectedCallback() {
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    window.Plotly?.purge(this);
  }

  set scene(scene) {
    if (same(scene, this.#scene)) return;
    this.#scene = scene;
    this.#draw();
  }

  async #draw() {
    await load();
    if (!this.isConnected) return;
    const { colours, figure } = this.#scene;
    const { data, xaxis, yaxis, ...rest } = figure(this.#scene, this.clientWidth);
    const axis = { gridcolor: colours.line, zeroline: false, fixedrange: true, automargin: true, ticklabelstandoff: 6 };
    const layout = {
      width: this.clientWidth,
      height: this.clientHeight,
      margin: { l: 8, r: 12, t: 30, b: 8 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: colours.font, size: 12, color: colours.muted },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { bgcolor: colours.panel, bordercolor: colours.line, font: { color: colours.text } },
      xaxis: { ...axis, ...xaxis },
      yaxis: { ...axis, ...yaxis },
      uirevision: true,
      ...rest,
    };
    await Plotly.react(this, data, layout, { displayModeBar: false });
  }
}

customElements.define("data-chart", DataChart);

const STEPS_S = [1, 2, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800];

/** Plotly's own date axis knows no zones, and would fold the hour that comes twice in autumn. */
export function timeAxis(first, last, zone, width) {
  const step = 1000 * (STEPS_S.find((seconds) => (last - first) / 1000 / seconds < width / 80) ?? 30 * 86400);
  const ticksAt = (ahead) => {
    const ticks = [];
    for (let time = Math.ceil((first + ahead) / step) * step - ahead; time <= last; time += step) ticks.push(time);
    return ticks.filter((time) => offset(time, zone) === ahead);
  };
  // Round times on the zone's clock, both before and after it is changed.
  const tickvals = [...new Set([offset(first, zone), offset(last, zone)])].flatMap(ticksAt);
  const name = ({ date, minute, second }) =>
    step < 60_000 ? second : minute === "00:00" || step >= 864e5 ? date.slice(5) : minute;
  return { range: [first, last], tickvals, ticktext: tickvals.map((time) => name(clock(time, zone))), showgrid: false };
}
