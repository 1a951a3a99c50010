// A feeder, with its sensors and switches, and the places where its faults may be.

import { useAlerts, useReadings } from "../data.js";
import { h } from "../dom.js";
import { busName, chance } from "../format.js";
import { colours, faded } from "../theme.js";
import { about, Brush, surroundings, within } from "./brush.js";
import "./map.js";

const NAMED_CANDIDATES = 6;

/** `fault` is lit by probability and the `others` are marked. With `close`, the map starts around it. */
export function gridMap(network, drawing, { fault, others, still, close, pick }) {
  const live = still ? undefined : useReadings("grid", network).value;
  const marks = useAlerts("marks", { network: network.name }).value;
  const describe = (place) => {
    const bus = drawing.places[place];
    const candidate = fault?.candidates.find((it) => it.bus === bus);
    const sensors = Object.keys(drawing.sensors).filter((sensor) => drawing.sensors[sensor] === place);
    const volts = (sensor) => Object.values(live?.voltages[sensor] ?? {}).map((share) => share?.toFixed(3) ?? "–");
    return [
      busName(bus),
      candidate && `The fault is here: ${chance(candidate.probability)}`,
      ...sensors.map((sensor) => `${sensor}: ${marks?.sensor[sensor] ?? `${volts(sensor).join(" · ")} pu`}`),
    ];
  };
  // As text, so that the map is not painted again for each new voltage.
  const closed = JSON.stringify(live?.closed ?? {});
  const around =
    close &&
    surroundings(
      drawing,
      fault.candidates.map(({ bus }) => bus),
    );
  const scene = { drawing, paint, colours, fault, others, marks, closed, still, around, describe, pick };
  return h("network-map", { scene, role: "img", "aria-label": `The grid of ${network.name}` });
}

export const gridLegend = () =>
  h(
    "ul.legend",
    Object.entries({
      supply: "Supply",
      pmu: "Sensor",
      closed: "Closed switch",
      open: "Open",
      likely: "Fault, by probability",
    }).map(([shape, meaning]) => h("li", h("i", { class: shape }), meaning)),
  );

function paint(context, view, { drawing, colours, fault, others, marks, closed, still }) {
  const brush = new Brush(context, view, colours);
  const { x, y } = view;
  const { index, spacing } = about(drawing);
  const room = spacing * view.scale; // between neighbours, in pixels
  const size = within(room / 7, still ? 2 : 3, still ? 3.5 : 5.5);
  const states = new Map(Object.entries(JSON.parse(closed)));
  const isOpen = (link) => !(states.get(link.switch) ?? !link.open);

  const wires = Map.groupBy(drawing.links, (link) => (isOpen(link) ? "open" : link.minor ? "minor" : "main"));
  brush.lines(wires.get("minor") ?? [], faded(colours.wire, 0.85), within(room / 14, 1, 1.4));
  brush.lines(wires.get("main") ?? [], colours.wire, within(room / 8, 2, 2.6));
  brush.lines(wires.get("open") ?? [], colours.wire, 1.3, [3, 5]);
  if (room > 12) brush.dots(drawing.places.keys(), colours.wire, within(room / 16, 1.5, 3.5));
  for (const link of still ? [] : drawing.links) {
    const middle = [x, y].map((along) => (along[link.start] + along[link.end]) / 2);
    if (link.switch && brush.sees(link.start)) {
      brush.shape("square", ...middle, 0.8 * size, isOpen(link) ? colours.panel : colours.text, colours.text, 1.3);
    } else if (["transformer", "regulator"].includes(link.kind) && room > 25 && brush.sees(link.start)) {
      const angle = Math.atan2(y[link.end] - y[link.start], x[link.end] - x[link.start]);
      const ring = (side) => [middle[0] + side * Math.cos(angle), middle[1] + side * Math.sin(angle), 1.3 * size];
      for (const side of [-0.8 * size, 0.8 * size]) brush.shape("circle", ...ring(side), colours.panel);
      for (const side of [-0.8 * size, 0.8 * size]) brush.shape("circle", ...ring(side), null, colours.wire, 1.6);
    }
  }
  for (const place of drawing.supplies)
    brush.shape("triangle", x[place], y[place], 1.4 * size, colours.text, colours.panel);

  const candidates = (fault?.candidates ?? []).filter(({ bus }) => index.has(bus));
  const elsewhere = (others ?? []).filter((it) => it.id !== fault?.id && index.has(it.bus));
  for (const { bus } of elsewhere) {
    brush.shape(
      "circle",
      x[index.get(bus)],
      y[index.get(bus)],
      2.2 * size,
      faded(colours.alarm, 0.15),
      colours.alarm,
      1.5,
    );
  }
  const line = drawing.links.find((link) => fault?.line && link.name === fault.line);
  if (line) brush.lines([line], colours.alarm, 3);
  for (const { bus, probability } of candidates.toReversed()) {
    const [place, strength] = [index.get(bus), Math.sqrt(probability)];
    const reach = (still ? 0.6 : 1) * (12 + 46 * strength);
    const glow = context.createRadialGradient(x[place], y[place], 0, x[place], y[place], reach);
    glow.addColorStop(0, faded(colours.alarm, 0.2 + 0.55 * strength));
    glow.addColorStop(1, faded(colours.alarm, 0));
    brush.shape("circle", x[place], y[place], reach, glow);
    brush.shape(
      "circle",
      x[place],
      y[place],
      (still ? 0.6 : 1) * (3 + 9 * strength),
      colours.alarm,
      colours.panel,
      1.5,
    );
  }
  for (const [sensor, place] of Object.entries(drawing.sensors)) {
    if (Object.hasOwn(marks?.sensor ?? {}, sensor)) brush.struck(place, 1.3 * size);
    else brush.shape("diamond", x[place], y[place], 1.1 * size, colours.calm, colours.panel, 1.5);
  }

  const likely = candidates.filter(
    (it, rank) => !rank || (!still && rank < NAMED_CANDIDATES && it.probability >= 0.01),
  );
  likely.forEach(({ bus, probability }, rank) => {
    const style = rank
      ? { colour: colours.alarm, gap: 10, weight: 600, size: 12 }
      : { colour: colours.panel, plate: colours.alarm, gap: still ? 10 : 15, weight: 700, size: still ? 11 : 13 };
    brush.label(index.get(bus), `${busName(bus)}  ${chance(probability)}`, style);
  });
  if (still || room < 24) return;
  const named = new Set(likely.map(({ bus }) => bus));
  drawing.places.forEach((bus, place) => named.has(bus) || brush.label(place, bus, { gap: size + 2 }));
}
