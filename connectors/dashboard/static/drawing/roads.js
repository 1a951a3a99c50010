// Sensors coloured by their values, on the roads or lines that join them.

import { troubleOf } from "../condition.js";
import { useMarks, useReadings } from "../data.js";
import { h } from "../dom.js";
import { number, within } from "../format.js";
import { colours, faded, ramp } from "../theme.js";
import { about, Brush, surroundings } from "./brush.js";
import "./map.js";

const SHADES = 24;
const MAX_MARKS = 2000;
const ALWAYS_NAMED = 30;

/** A low speed is what stands out, and a high value of anything else. */
export const lowIsGrave = (channel) => /speed/i.test(channel);

/** The map, its legend, and what it shows: until an answer comes, that is the horizon asked for before. */
export function roadsMap(network, forecast, { channel = forecast.channels[0], ahead = 0, chosen, still, close, pick }) {
  const { drawing } = forecast;
  const { value: { time, values } = {}, variant } = useReadings("map", network, { channel }, { ahead });
  const marks = useMarks(network);
  const [least, most] = forecast.usual[forecast.channels.indexOf(channel)];
  const [calm, grave] = lowIsGrave(channel) ? [most, least] : [least, most];
  const describe = (place) => {
    const sensor = drawing.places[place];
    const incident = marks && Object.hasOwn(marks.incident, sensor) && "incident";
    return [sensor, `${channel}: ${reading(marks, sensor, values?.[place])}`, incident];
  };
  const scene = {
    drawing,
    paint,
    colours,
    values,
    calm,
    grave,
    marks,
    chosen,
    still,
    around: close && surroundings(drawing, [chosen]),
    describe,
    pick,
  };
  const scale = h("i.ramp", { class: lowIsGrave(channel) && "reversed" });
  return {
    time,
    values,
    marks,
    ahead: variant.ahead,
    map: h("network-map", { scene, role: "img", "aria-label": `The ${channel} at each sensor of ${network.name}` }),
    legend: h(
      "ul.legend",
      h("li", `${channel}  ${number(least, 2)}`, scale, number(most, 2)),
      h("li", h("i.likely.ring"), "Incident"),
      h("li", h("i.dead"), "Dead sensor"),
    ),
  };
}

function reading(marks, sensor, value) {
  const trouble = troubleOf(marks, sensor);
  if (trouble === "silent") return trouble;
  return number(value) + (trouble ? `, ${trouble}` : "");
}

function paint(context, view, { drawing, colours, values = [], calm, grave, marks, chosen, still }) {
  const brush = new Brush(context, view, colours);
  const { index, spacing } = about(drawing);
  const room = spacing * view.scale;
  const radius = Math.min(Math.max(room / 5, within(55 / Math.sqrt(drawing.places.length), 1.2, 4)), still ? 3.5 : 7);
  const shades = drawing.places.map((sensor, place) =>
    values[place] == null || troubleOf(marks, sensor)
      ? -1
      : Math.round(SHADES * within((values[place] - calm) / (grave - calm || 1), 0, 1)),
  );
  const roads = Map.groupBy(room > 3 ? drawing.links : [], ({ start, end }) => Math.min(shades[start], shades[end]));
  const sensors = Map.groupBy(shades.keys(), (place) => shades[place]);
  const colour = (shade) => (shade < 0 ? faded(colours.wire, 0.5) : ramp(shade / SHADES));
  const order = Array.from({ length: SHADES + 2 }, (_, shade) => shade - 1); // the gravest on top
  for (const shade of order) brush.lines(roads.get(shade) ?? [], colour(shade), 0.7 * radius);

  const marked = (kind) =>
    Object.keys(marks?.[kind] ?? {})
      .map((sensor) => index.get(sensor))
      .filter((place) => brush.sees(place))
      .slice(0, MAX_MARKS);
  for (const place of marked("incident")) brush.ring(place, 1.5 * radius + 3);
  if (radius > 4) brush.dots(shades.keys(), colours.panel, radius + 1.5);
  for (const shade of order) brush.dots(sensors.get(shade) ?? [], colour(shade), radius);
  for (const place of marked("sensor")) brush.struck(place, Math.max(radius, 4));

  const place = index.get(chosen);
  if (place >= 0) brush.choose(place, radius, `${chosen}  ${reading(marks, chosen, values[place])}`);
  if (!still && (room > 60 || drawing.places.length <= ALWAYS_NAMED))
    drawing.places.forEach((name, other) => other === place || brush.label(other, name, { gap: radius + 2 }));
}
