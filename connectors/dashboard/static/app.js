// Draws the page again whenever the address or the data changes.

import { watchingAim } from "./aim.js";
import { failures, poll, state } from "./data.js";
import { h, patch } from "./dom.js";
import { help } from "./keys.js";
import { route } from "./route.js";
import { banners, sidebar, title } from "./shell.js";
import { timeline } from "./timeline.js";
import { alertView } from "./views/alert.js";
import { alertsView } from "./views/alerts.js";
import { gridView } from "./views/grid.js";
import { overviewView, unknown } from "./views/overview.js";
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

function content() {
  failures.clear();
  if (!state.overview) return state.lost && unknown();
  try {
    return VIEWS.get(route.view)?.(route.params) ?? empty("There is no such page.");
  } catch (error) {
    reportError(error); // The warnings and counts around the view must go on.
    failures.add("The view could not be drawn. Reload the page.");
  }
}

function render() {
  due = false;
  const { network, id } = route.params;
  const key = [route.view, route.view === "alerts" || network, id].join();
  const main = h("main", { key, tabindex: -1, class: state.lost && "lost" }, content());
  const page = [sidebar(), h("div.page", banners(), main, timeline()), help()];
  document.title = title();
  watchingAim(() => patch(document.getElementById("app"), page));
}

function renderSoon() {
  // Not on an animation frame: a hidden tab gets none, and its title must still tell of alerts.
  if (!due) setTimeout(render);
  due = true;
}

addEventListener("route", renderSoon);
addEventListener("data", renderSoon);
poll();
