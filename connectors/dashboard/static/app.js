// Draws the page again whenever the address or the data changes.

import { poll, state } from "./data.js";
import { h, patch } from "./dom.js";
import { help } from "./keys.js";
import { route } from "./route.js";
import { banners, sidebar, timeline, title } from "./shell.js";
import { alertView } from "./views/alert.js";
import { alertsView } from "./views/alerts.js";
import { gridView } from "./views/grid.js";
import { overviewView } from "./views/overview.js";
import { empty } from "./views/parts.js";
import { sensorsView } from "./views/sensors.js";

const VIEWS = new Map([
  ["", overviewView],
  ["grid", gridView],
  ["sensors", sensorsView],
  ["alerts", alertsView],
  ["alert", alertView],
]);
let due = false;

function render() {
  const view = VIEWS.get(route.view) ?? (() => empty("There is no such page."));
  const { network, id } = route.params;
  const key = [route.view, route.view === "alerts" || network, id].join();
  const main = state.overview && h("main", { key, tabindex: -1, class: state.lost && "lost" }, view(route.params));
  document.title = title();
  patch(document.getElementById("app"), [sidebar(), h("div.page", banners(), main, timeline()), help()]);
}

function renderSoon() {
  // Not on an animation frame: a hidden tab gets none, and its title must still tell of alerts.
  if (!due) setTimeout(() => ((due = false), render()));
  due = true;
}

addEventListener("route", renderSoon);
addEventListener("data", renderSoon);
poll();
