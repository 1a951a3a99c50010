// Roads and load: a map of the values now or ahead, one sensor's chart, and how good the forecasts have been.

import { isStopped, troubleOf } from "../condition.js";
import { changed, networkNamed, state, use, useAlerts, useDrawings } from "../data.js";
import { h } from "../dom.js";
import { about } from "../drawing/brush.js";
import { lowIsGrave, roadsMap } from "../drawing/roads.js";
import { sensorChart } from "../drawing/series.js";
import { count, moment, number, span } from "../format.js";
import { adjust, route, whole } from "../route.js";
import { empty, meter, networkHeading, openAlerts, panel, select } from "./parts.js";

const LISTED = 20;
const SUGGESTED = 20;
const RANKED = 12;
const ranked = new WeakMap();
let typed = "";
addEventListener("hashchange", () => (typed = ""));

export function sensorsView(params) {
  const network = networkNamed(params.network);
  if (!network?.forecast) return empty(`No network named ${params.network} is forecast.`);
  const forecast = useDrawings(network)?.forecast;
  if (!forecast) return networkHeading(network, "sensors");
  const { channels, horizon, tick_s, drawing } = forecast;
  const channel = channels.includes(params.channel) ? params.channel : channels[0];
  const ahead = whole(params.ahead, 0, horizon);
  const judged = ahead || Math.ceil(horizon / 2); // The present has no forecast to judge.
  const sensor = params.sensor ?? drawing.places[0];
  const pick = (place) => adjust({ sensor: drawing.places[place] });
  const shown = roadsMap(network, forecast, { channel, ahead, chosen: sensor, pick });
  const reveal = (place) => {
    pick(place);
    document.querySelector("network-map").reveal(place);
  };
  const leadOf = (ticks) => {
    if (network.feed !== "live") return ticks ? `${span(ticks * tick_s)} after the last data` : "Last data";
    return ticks ? `In ${span(ticks * tick_s)}` : "Now";
  };
  const lead = leadOf(shown.ahead);
  const oninput = ({ target }) => adjust({ ahead: target.valueAsNumber || null });
  const slider = h("input", {
    type: "range",
    min: 0,
    max: horizon,
    value: ahead,
    oninput,
    "aria-label": "Horizon",
    "aria-valuetext": leadOf(ahead),
  });
  const found = useAlerts("alerts", { network: network.name, state: "open", limit: LISTED }).value;
  const channelChoice =
    channels.length > 1 &&
    select(
      "Channel",
      channel,
      channels.map((it) => [it]),
      (channel) => adjust({ channel }),
    );
  return [
    networkHeading(network, "sensors", channelChoice, search(drawing, reveal)),
    h(
      "div.split.tall",
      h(
        "div.stack",
        panel(
          "map",
          [
            lead,
            h("span.muted", shown.time && moment(shown.time, network.zone)),
            h("label.horizon", "Now", slider, span(horizon * tick_s)),
          ],
          h("div.picture", { class: isStopped(network) && "old" }, shown.map),
          shown.legend,
        ),
        panel("chart", [sensor], sensorChart(network, forecast, { sensor, channel, ahead: judged })),
      ),
      h(
        "div.stack",
        liveError(network, channel, judged, tick_s),
        openAlerts(found, { network: network.name }),
        shown.values && extremes(drawing, shown, channel, lead, sensor, reveal),
      ),
    ),
  ];
}

function search(drawing, pick) {
  const { places } = drawing;
  const near = (text) => (text ? places.filter((name) => name.toLowerCase().includes(text.toLowerCase())) : places);
  const onchange = ({ target }) => {
    const place = about(drawing).index.get(target.value) ?? about(drawing).index.get(near(target.value)[0]);
    if (place !== undefined && target.value) pick(place);
  };
  const oninput = ({ target }) => ((typed = target.value), changed());
  return [
    h("input", {
      type: "search",
      list: "sensors",
      placeholder: "Find a sensor",
      "aria-label": "Find a sensor",
      value: typed,
      oninput,
      onchange,
    }),
    h(
      "datalist",
      { id: "sensors" },
      near(typed)
        .slice(0, SUGGESTED)
        .map((name) => h("option", { value: name })),
    ),
  ];
}

/** Dead sensors are left out: one that is stuck at 0 is no jam. */
function extremes(drawing, { values, marks }, channel, lead, chosen, pick) {
  const sign = lowIsGrave(channel) ? 1 : -1;
  if (!ranked.has(values)) {
    const known = [...values.keys()].filter((place) => values[place] !== null);
    ranked.set(
      values,
      known.sort((a, b) => sign * (values[a] - values[b])),
    );
  }
  const sound = ranked.get(values).filter((place) => !troubleOf(marks, drawing.places[place]));
  const row = (place) => {
    const name = drawing.places[place];
    const props = { key: name, onclick: () => pick(place), "aria-pressed": String(name === chosen) };
    return h("button.rank", props, h("span", name), h("b", number(values[place])));
  };
  const title = `${sign > 0 ? "Lowest" : "Highest"} ${channel}`;
  return panel(
    "extremes",
    [title, h("span.muted", lead.toLowerCase())],
    h("div.scroll", sound.slice(0, RANKED).map(row)),
  );
}

function liveError(network, channel, ahead, tick_s) {
  const versions = [network.version, state.overview.version].join();
  const { value: score, variant } = use(
    "score",
    { network: network.name, channel },
    { ahead, at: route.params.at },
    versions,
  );
  const title = ["Live error", h("span.muted", `${span(variant.ahead * tick_s)} ahead`)];
  if (!score) return panel("error", title, empty(score === null ? "No forecast has come due yet." : ""));
  const { model, last_value, readings } = score;
  const bar = (name, error, tone) =>
    h(
      "div.bar",
      h("span", name),
      meter(error / (Math.max(model, last_value) || 1), tone),
      h("b", error >= 100 ? number(error) : error.toPrecision(3)),
    );
  const change = last_value > 0 && Math.round(100 * (1 - model / last_value));
  const verdict = change ? `${Math.abs(change)}% ${change > 0 ? "less" : "more"} error than the last value. ` : "";
  return panel(
    "error",
    title,
    bar("Forecast", model, "calm"),
    bar("Last value", last_value, "plain"),
    h("p.muted", h("b", verdict), `Mean absolute error of ${channel}, over the latest ${count(readings)} readings.`),
  );
}
