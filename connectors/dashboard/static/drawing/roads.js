// Sensors coloured by their values, on the roads or lines that join them.

import { useAlerts, useReadings } from "../data.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { colours, faded, ramp } from "../theme.js";
import { about, Brush, surroundings, within } from "./brush.js";
import "./map.js";

const SHADES = 24;
const MAX_MARKS = 2000;

/** A low speed is what stands out, and a high value of anything else. */
export const lowIsGrave = (channel) => /speed/i.test(channel);

/** The map, its legend, and the time of what it shows. */
export function roadsMap(network, forecast, { channel = forecast.channels[0], ahead = 0, chosen, still, close, pick }) {
  const { drawing } = forecast;
  const { time, values } = useReadings("map", network, { channel }, { ahead }).value ?? {};
  const marks = useAlerts("marks", { network: network.name }).value;
  const [least, most] = forecast.usual[forecast.channels.indexOf(channel)];
  const [calm, grave] = lowIsGrave(channel) ? [most, least] : [least, most];
  const describe = (place) => {
    const sensor = drawing.places[place];
    const states = [marks?.sensor, marks?.incident].filter((own) => own && Object.hasOwn(own, sensor));
    return [sensor, `${channel}: ${number(values?.[place])}`, ...states.map((own) => own[sensor])];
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
    map: h("network-map", { scene, role: "img", "aria-label": `The ${channel} at each sensor of ${network.name}` }),
    legend: h(
      "ul.legend",
      h("li", `${channel}  ${number(least, 2)}`, scale, number(most, 2)),
      h("li", h("i.likely.ring"), "Incident"),
      h("li", h("i.dead"), "Dead sensor"),
    ),
  };
}

function paint(context, view, { drawing, colours, values = [], calm, grave, marks, chosen, still }) {
  const brush = new Brush(context, view, colours);
  const { index, spacing } = about(drawing);
  const room = spacing * view.scale;
  const radius = Math.min(Math.max(room / 5, within(55 / Math.sqrt(drawing.places.length), 1.2, 4)), still ? 3.5 : 7);
  const shades = drawing.places.map((_, place) =>
    values[place] == null ? -1 : Math.round(SHADES * within((values[place] - calm) / (grave - calm || 1), 0, 1)),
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
  for (const place of marked("incident")) {
    brush.shape(
      "circle",
      view.x[place],
      view.y[place],
      1.5 * radius + 3,
      faded(colours.alarm, 0.2),
      colours.alarm,
      1.5,
    );
  }
  if (radius > 4) brush.dots(shades.keys(), colours.panel, radius + 1.5);
  for (const shade of order) brush.dots(sensors.get(shade) ?? [], colour(shade), radius);
  for (const place of marked("sensor")) brush.struck(place, Math.max(radius, 4));

  const place = index.get(chosen);
  if (place >= 0) {
    brush.shape("circle", view.x[place], view.y[place], radius + 4, null, colours.text);
    const style = { gap: radius + 8, colour: colours.panel, plate: colours.text, weight: 600, size: 12 };
    brush.label(place, `${chosen}  ${number(values[place])}`, style);
  }
  if (!still && room > 60)
    drawing.places.forEach((name, other) => other === place || brush.label(other, name, { gap: radius + 2 }));
}
