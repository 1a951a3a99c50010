// A feeder, with its sensors and switches, and the places where its faults may be.

import { troubleOf } from "../condition.js";
import { useMarks, useReadings } from "../data.js";
import { h } from "../dom.js";
import { busName, chance, within } from "../format.js";
import { colours, faded } from "../theme.js";
import { about, Brush, surroundings } from "./brush.js";
import "./map.js";

const NAMED_CANDIDATES = 6;

/** `fault` is lit by probability, the `others` are ringed, and a `chosen` sensor is named. `close` starts near them. */
export function gridMap(network, drawing, { fault, others, chosen, still, close, pick }) {
  const live = still ? undefined : useReadings("grid", network).value;
  const marks = useMarks(network);
  const describe = (place) => {
    const bus = drawing.places[place];
    const candidate = fault?.candidates.find((it) => it.bus === bus);
    const sensors = Object.keys(drawing.sensors).filter((sensor) => drawing.sensors[sensor] === place);
    const volts = (sensor) => Object.values(live?.voltages[sensor] ?? {}).map((share) => share?.toFixed(3) ?? "–");
    return [
      busName(bus),
      candidate && `The fault is here: ${chance(candidate.probability)}`,
      ...sensors.map((sensor) => `${sensor}: ${troubleOf(marks, sensor) ?? `${volts(sensor).join(" · ")} pu`}`),
    ];
  };
  // As text, so that the map is not painted again for each new voltage.
  const closed = JSON.stringify(live?.closed ?? {});
  const buses = fault?.candidates.map(({ bus }) => bus) ?? [drawing.places[drawing.sensors[chosen]]];
  const around = close && surroundings(drawing, buses);
  const scene = { drawing, paint, colours, fault, others, chosen, marks, closed, still, around, describe, pick };
  return h("network-map", { scene, role: "img", "aria-label": `The grid of ${network.name}` });
}

export const gridLegend = () =>
  h(
    "ul.legend",
    Object.entries({
      supply: "Supply",
      pmu: "Sensor",
      dead: "Dead sensor",
      closed: "Closed switch",
      open: "Open",
      likely: "Fault, by probability",
    }).map(([shape, meaning]) => h("li", h("i", { class: shape }), meaning)),
  );

function paint(context, view, scene) {
  const { drawing, colours, fault, others = [], chosen, marks, still } = scene;
  const brush = new Brush(context, view, colours);
  const { index, spacing } = about(drawing);
  const room = spacing * view.scale; // between neighbours, in pixels
  const size = within(room / 7, still ? 2 : 3, still ? 3.5 : 5.5);
  const candidates = (fault?.candidates ?? []).filter(({ bus }) => index.has(bus));
  const light = fault?.withdrawn ? colours.muted : colours.alarm;

  paintEquipment(brush, scene, room, size);
  for (const { id, bus } of others) if (id !== fault?.id && index.has(bus)) brush.ring(index.get(bus), 2.2 * size);
  if (fault?.line)
    brush.lines(
      drawing.links.filter((link) => link.name === fault.line),
      light,
      3,
    );
  for (const { bus, probability } of candidates.toReversed())
    glow(brush, index.get(bus), probability, light, still ? 0.6 : 1);
  for (const [sensor, place] of Object.entries(drawing.sensors)) {
    if (troubleOf(marks, sensor)) brush.struck(place, 1.3 * size);
    else brush.shape("diamond", view.x[place], view.y[place], 1.1 * size, colours.calm, colours.panel, 1.5);
  }

  if (Object.hasOwn(drawing.sensors, chosen)) brush.choose(drawing.sensors[chosen], 1.5 * size, chosen);
  const likely = candidates.filter(
    (it, rank) => !rank || (!still && rank < NAMED_CANDIDATES && it.probability >= 0.01),
  );
  likely.forEach(({ bus, probability }, rank) => {
    const style = rank
      ? { colour: light, plate: faded(colours.panel, 0.9), gap: 8, weight: 600, size: 11 }
      : { colour: colours.panel, plate: light, gap: still ? 10 : 15, weight: 700, size: still ? 11 : 13 };
    brush.label(index.get(bus), `${busName(bus)}  ${chance(probability)}`, style);
  });
  if (still || room < 24) return;
  const named = new Set(likely.map(({ bus }) => bus));
  drawing.places.forEach((bus, place) => named.has(bus) || brush.label(place, bus, { gap: size + 2 }));
}

function paintEquipment(brush, { drawing, colours, closed, still }, room, size) {
  const { x, y } = brush;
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
}

function glow(brush, place, probability, colour, scale) {
  const [x, y, strength] = [brush.x[place], brush.y[place], Math.sqrt(probability)];
  const reach = scale * (12 + 46 * strength);
  const halo = brush.context.createRadialGradient(x, y, 0, x, y, reach);
  halo.addColorStop(0, faded(colour, 0.2 + 0.55 * strength));
  halo.addColorStop(1, faded(colour, 0));
  brush.shape("circle", x, y, reach, halo);
  brush.shape("circle", x, y, scale * (3 + 9 * strength), colour, brush.colours.panel, 1.5);
}
