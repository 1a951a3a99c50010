// <network-map>: a canvas that can be moved and zoomed. Its scene says what to paint.

import { h, patch, same } from "../dom.js";
import { within } from "../format.js";

const ZOOM_STEP = 1.5;
const MAX_ZOOM = 2000;
const PAN_PX = 60;
const PICK_PX = 16;

/**
 * scene: { drawing, paint(context, view, scene), describe(place), pick(place), around, still, … }
 * `around` lists the places to fit, with commas between. A `still` map is only a picture.
 */
class NetworkMap extends HTMLElement {
  #canvas = document.createElement("canvas");
  #overlay = document.createElement("div");
  #resizing = new ResizeObserver(() => this.#drawSoon());
  #scene = null;
  #camera = null; // { x, y, scale }, or null while it fits the scene
  #view = null;
  #frame = 0;

  connectedCallback() {
    this.append(this.#canvas, this.#overlay);
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
  }

  set scene({ describe, pick, ...scene }) {
    if (!this.#scene && !scene.still) this.#listen();
    if (scene.drawing !== this.#scene?.drawing) this.#camera = null;
    if (!same(scene, this.#scene)) this.#drawSoon();
    Object.assign(this, { describe, pick });
    this.#scene = scene;
  }

  /** Brings a place into sight, if it is not. */
  reveal(place) {
    if (!this.#view) return;
    const { x, y, width, height } = this.#view;
    if (x[place] > 0 && x[place] < width && y[place] > 0 && y[place] < height) return;
    this.#move(width / 2 - x[place], height / 2 - y[place]);
  }

  #fit() {
    const { drawing, around, still } = this.#scene;
    const [[left, right], [bottom, top]] = [drawing.x, drawing.y].map((along) => {
      const values = around ? around.split(",").map((place) => along[place]) : along;
      return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    });
    const least = around ? 5 / Math.sqrt(drawing.x.length) : 0.01;
    const margin = still ? 36 : Math.min(96, this.clientHeight / 4.5);
    const room = (pixels, extent) => Math.max(pixels - margin, 20) / within(extent, least, 1);
    const scale = Math.min(room(this.clientWidth, right - left), room(this.clientHeight, top - bottom));
    return { x: (left + right) / 2, y: (bottom + top) / 2, scale };
  }

  #drawSoon() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.clientWidth) this.#draw();
    });
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this;
    const { drawing, paint } = this.#scene;
    const camera = this.#camera ?? this.#fit();
    const x = drawing.x.map((east) => width / 2 + (east - camera.x) * camera.scale);
    const y = drawing.y.map((north) => height / 2 - (north - camera.y) * camera.scale);
    this.#view = { x, y, width, height, scale: camera.scale };
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    paint(context, this.#view, this.#scene);
  }

  #move(right, down, zoom = 1) {
    const { x, y, scale } = this.#camera ?? this.#fit();
    const next = within(scale * zoom, 60, MAX_ZOOM * this.clientWidth);
    // To zoom, `right` and `down` are instead those of the point that stays, from the middle.
    const shift = zoom === 1 ? -1 / scale : 1 / scale - 1 / next;
    this.#camera = { x: x + right * shift, y: y - down * shift, scale: next };
    this.#drawSoon();
    this.#annotate();
  }

  #reset() {
    this.#camera = null;
    this.#drawSoon();
  }

  #placeAt({ offsetX, offsetY }) {
    const { x, y } = this.#view ?? { x: [] };
    let [found, least] = [null, PICK_PX ** 2];
    for (let place = 0; place < x.length; place++) {
      const squared = (x[place] - offsetX) ** 2 + (y[place] - offsetY) ** 2;
      if (squared < least) [found, least] = [place, squared];
    }
    return found;
  }

  #annotate(place = null) {
    const button = (text, title, onclick) => h("button", { title, "aria-label": title, onclick, tabindex: -1 }, text);
    const { x, y, width } = this.#view ?? {};
    const [head, ...rest] = place === null ? [] : this.describe(place).filter(Boolean);
    const side = () => (x[place] > width / 2 ? `right:${width - x[place] + 14}px` : `left:${x[place] + 14}px`);
    this.#canvas.style.cursor = place !== null && this.pick ? "pointer" : "grab";
    patch(this.#overlay, [
      h(
        "div.zoom",
        button("+", "Zoom in", () => this.#move(0, 0, ZOOM_STEP)),
        button("−", "Zoom out", () => this.#move(0, 0, 1 / ZOOM_STEP)),
        button("⤢", "Fit", () => this.#reset()),
      ),
      head &&
        h(
          "div.tip",
          { style: `${side()};top:${y[place]}px` },
          h("b", head),
          rest.map((it) => h("span", it)),
        ),
    ]);
  }

  #listen() {
    let [last, dragged] = [null, 0];
    this.tabIndex = 0;
    this.#annotate();
    Object.assign(this.#canvas, {
      onpointerdown: (event) => {
        if (event.button) return;
        [last, dragged] = [event, 0];
        this.#canvas.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (!last) return this.#annotate(this.#placeAt(event));
        const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
        [last, dragged] = [event, dragged + Math.hypot(right, down)];
        this.#move(right, down);
      },
      onpointerup: (event) => {
        const place = last && dragged < 5 ? this.#placeAt(event) : null;
        if (place !== null) this.pick?.(place);
      },
      onlostpointercapture: () => (last = null),
      onpointerleave: () => this.#annotate(),
      onwheel: (event) => {
        const page = this.closest("main");
        // The wheel belongs to a page that scrolls, until the map is clicked.
        if (page.scrollHeight > page.clientHeight && !event.ctrlKey && !this.matches(":focus-within")) return;
        event.preventDefault();
        const zoom = ZOOM_STEP ** within(-event.deltaY / 120, -1, 1);
        if (zoom !== 1) this.#move(event.offsetX - this.clientWidth / 2, event.offsetY - this.clientHeight / 2, zoom);
      },
    });
    const moves = { ArrowLeft: [PAN_PX, 0], ArrowRight: [-PAN_PX, 0], ArrowUp: [0, PAN_PX], ArrowDown: [0, -PAN_PX] };
    Object.assign(moves, { "+": [0, 0, ZOOM_STEP], "=": [0, 0, ZOOM_STEP], "-": [0, 0, 1 / ZOOM_STEP] });
    this.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "0") this.#reset();
      if (!Object.hasOwn(moves, event.key)) return;
      event.preventDefault();
      this.#move(...moves[event.key]);
    };
  }
}

customElements.define("network-map", NetworkMap);
