// The strokes that both kinds of map are made of. Like things go in one path, so that 20,000 of them stay quick.

import { faded } from "../theme.js";

const facts = new WeakMap();
const MAX_LABELS = 250;
const LARGE = 300;

/** Where each name is, and the usual length of a link. */
export function about(drawing) {
  if (!facts.has(drawing)) {
    const { x, y, links, places } = drawing;
    const lengths = links.map(({ start, end }) => Math.hypot(x[start] - x[end], y[start] - y[end])).filter(Boolean);
    const spacing = lengths.sort((a, b) => a - b)[lengths.length >> 1] ?? 1 / Math.sqrt(places.length);
    facts.set(drawing, { index: new Map(places.map((name, place) => [name, place])), spacing });
  }
  return facts.get(drawing);
}

/** The places of these names, for a map to start around, if it is too large to show them well as a whole. */
export function surroundings(drawing, names) {
  const places = names.map((name) => about(drawing).index.get(name)).filter((place) => place >= 0);
  return drawing.places.length > LARGE ? places.join() : null; // as text, which compares by value
}

export class Brush {
  #taken; // the boxes of the zoom buttons, and of the labels so far

  constructor(context, view, colours) {
    Object.assign(this, { context, colours, ...view });
    this.#taken = [[view.width - 44, 0, 44, 108]];
    Object.assign(context, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
  }

  sees(place) {
    return (
      this.x[place] > -40 && this.x[place] < this.width + 40 && this.y[place] > -40 && this.y[place] < this.height + 40
    );
  }

  lines(links, colour, width, dash = []) {
    const { context, x, y } = this;
    const beyond = (along, a, b, size) => (along[a] < 0 && along[b] < 0) || (along[a] > size && along[b] > size);
    context.beginPath();
    for (const { start, end } of links) {
      if (beyond(x, start, end, this.width) || beyond(y, start, end, this.height)) continue;
      context.moveTo(x[start], y[start]);
      context.lineTo(x[end], y[end]);
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: width, lineCap: links.length > 1000 ? "butt" : "round" });
    context.setLineDash(dash);
    context.stroke();
    context.setLineDash([]);
  }

  dots(places, colour, radius) {
    const { context, x, y } = this;
    context.fillStyle = colour;
    for (const place of places) {
      if (!this.sees(place)) continue;
      // So small, a square looks the same, and is many times quicker.
      if (radius < 2.5) context.fillRect(x[place] - radius, y[place] - radius, 2 * radius, 2 * radius);
      else this.shape("circle", x[place], y[place], radius, colour);
    }
  }

  shape(kind, x, y, radius, fill, stroke, width = 2) {
    const { context } = this;
    const [corners, turn] = { square: [4, 0.125], diamond: [4, 0], triangle: [3, 0] }[kind] ?? [0];
    context.beginPath();
    if (!corners) context.arc(x, y, radius, 0, 2 * Math.PI);
    for (let corner = 0; corner < corners; corner++) {
      const angle = 2 * Math.PI * (corner / corners + turn);
      context.lineTo(x + 1.3 * radius * Math.sin(angle), y - 1.3 * radius * Math.cos(angle));
    }
    context.closePath();
    if (fill) Object.assign(context, { fillStyle: fill }).fill();
    if (stroke) Object.assign(context, { strokeStyle: stroke, lineWidth: width }).stroke();
  }

  /** The mark of a sensor that is silent, stuck or drifting. */
  struck(place, radius) {
    const { context, colours } = this;
    const [x, y, reach] = [this.x[place], this.y[place], radius * Math.SQRT1_2];
    this.shape("circle", x, y, radius, colours.panel, colours.sensor);
    context.beginPath();
    context.moveTo(x - reach, y - reach);
    context.lineTo(x + reach, y + reach);
    context.stroke();
  }

  /** Rings the place that the view is about, and names it. */
  choose(place, radius, text) {
    const { panel, text: ink } = this.colours;
    this.shape("circle", this.x[place], this.y[place], radius + 4, null, ink);
    this.label(place, text, { gap: radius + 8, colour: panel, plate: ink, weight: 600, size: 12 });
  }

  /** Rings a place that has an alert. */
  ring(place, radius) {
    const { alarm } = this.colours;
    this.shape("circle", this.x[place], this.y[place], radius, faded(alarm, 0.18), alarm, 1.5);
  }

  /** Beside the place, on the first side where it covers no earlier label; or else not at all. */
  label(place, text, { gap = 8, colour = this.colours.muted, size = 11, weight = 500, plate = null } = {}) {
    if (!this.sees(place) || this.#taken.length > MAX_LABELS) return;
    const { context } = this;
    context.font = `${weight} ${size}px ${this.colours.font}`;
    const pad = plate ? 7 : 2;
    const [width, height] = [context.measureText(text).width + 2 * pad, size + 1.4 * pad];
    const sides = [gap, -gap - width].flatMap((across) => [-gap / 2 - height, gap / 2].map((down) => [across, down]));
    const boxes = sides.map(([across, down]) => [this.x[place] + across, this.y[place] + down, width, height]);
    const clear = ([x, y]) =>
      this.#taken.every(([a, b, w, h]) => x > a + w || a > x + width || y > b + h || b > y + height);
    const box = boxes.find(
      ([x, y]) => x > 0 && y > 0 && x + width < this.width && y + height < this.height && clear([x, y]),
    );
    if (!box) return;
    this.#taken.push(box);
    const at = [text, box[0] + pad, box[1] + height / 2 + 0.5];
    if (plate) {
      context.beginPath();
      context.roundRect(...box, 6);
      Object.assign(context, { fillStyle: plate }).fill();
    } else Object.assign(context, { strokeStyle: this.colours.panel, lineWidth: 3 }).strokeText(...at);
    Object.assign(context, { fillStyle: colour }).fillText(...at);
  }
}
