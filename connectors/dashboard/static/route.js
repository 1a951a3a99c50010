// The view and its settings live in the address, after the #, so that each can be linked to.

import { within } from "./format.js";

export const route = { view: "", params: {} };
let writing;

export function query(params) {
  return String(new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== "")));
}

/** A replay's moment goes along from view to view. */
export function link(view, params = {}) {
  const settings = query({ at: route.params.at, ...params });
  return `#/${view}${settings && "?"}${settings}`;
}

/** A setting that is a whole number, brought within its limits. */
export const whole = (setting, least, most) => within(parseInt(setting) || least, least, most);

export const go = (view, params) => (location.hash = link(view, params));

/** Changes the settings of this view, without a step in the browser's history. */
export function adjust(params) {
  route.params = { ...route.params, ...params };
  clearTimeout(writing); // Browsers limit how often the address may change, and a slider would pass that.
  writing = setTimeout(() => history.replaceState(null, "", link(route.view, route.params)), 150);
  dispatchEvent(new Event("route"));
}

function read() {
  clearTimeout(writing);
  const [, view, settings] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const params = Object.fromEntries([...new URLSearchParams(settings)].filter(([, value]) => value));
  if (Number.isNaN(Date.parse(params.at))) delete params.at;
  Object.assign(route, { view, params });
  dispatchEvent(new Event("route"));
}

addEventListener("hashchange", read);
read();
