// Light or dark: the system's choice, until the operator makes one.

import { changed } from "./data.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const NAMES = "panel text muted line wire calm alarm sensor caution ramp0 ramp1 ramp2 ramp3 ramp4".split(" ");

/** The style sheet's colours, for canvases and charts. It is another object whenever they change. */
export let colours;

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  const probe = document.body.appendChild(document.createElement("i"));
  const resolve = (name) => ((probe.style.color = `var(--${name})`), getComputedStyle(probe).color);
  colours = Object.fromEntries(NAMES.map((name) => [name, resolve(name)]));
  colours.font = getComputedStyle(probe).fontFamily;
  probe.remove();
  changed();
}

export function switchTheme() {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  apply();
}

export const faded = (colour, opacity) => colour.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);

/** The map's colour for a share from 0, which is calm, to 1. Its lightness alone keeps the order. */
export function ramp(share) {
  const step = Math.min(Math.floor(4 * share), 3);
  const [from, to] = [step, step + 1].map((index) => colours[`ramp${index}`].match(/\d+/g).map(Number));
  return `rgb(${from.map((part, index) => Math.round(part + (to[index] - part) * (4 * share - step)))})`;
}

system.addEventListener("change", apply);
apply();
