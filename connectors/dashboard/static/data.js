// All that the page knows. It polls the overview, whose versions say when anything else must be fetched again.

import { adjust, query, route } from "./route.js";

const POLL_MS = 400;
const LOST_AFTER_MS = 4000;
const SLOW_MS = 30_000;
const KEPT_MS = 30_000;
const BAD_INPUT = 400;

export const state = { overview: null, heard: null, lost: null, message: null };
/** Why parts of the view that is being drawn are out of date. */
export const failures = new Set();
const slots = new Map();
const sending = new Set();
let wake = () => {};

export const changed = () => dispatchEvent(new Event("data"));
const reason = (error) => (error.status ? error.message : "Nodewake does not answer.");
const mayPass = (error) => !(error.status < 500);
export const address = (path, params) => `api/${path}?${query(params)}`;

async function request(path, params, options = {}, patience = SLOW_MS) {
  // Resolved against the origin, since fetch refuses an address that has a user and a password in it.
  const url = new URL(address(path, params), location.origin + location.pathname);
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(patience) });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

/** Tells the operator something, until it is dismissed. */
export function say(message) {
  state.message = message;
  changed();
}

/**
 * The latest { value, variant, outdated, error } for what `subject` names. When `variant` or `version` changes it is
 * fetched again, one request at a time. Meanwhile the old value stays on the screen, so a label must be made from the
 * `variant` that comes with it. `outdated` says that this is not the one asked for.
 */
export function use(path, subject, variant = {}, version = null) {
  const { run } = state.overview;
  const name = address(path, subject) + (subject.network ? run : ""); // A restart can change a network, not an alert.
  const slot = slots.get(name) ?? slots.set(name, { variant }).get(name);
  const wanted = `${query(variant)} ${run} ${version}`;
  slot.used = Date.now();
  if (slot.asked !== wanted && !slot.busy && !state.lost) {
    Object.assign(slot, { asked: wanted, busy: true });
    request(path, { ...subject, ...variant }, { priority: "low" }) // so that the overview never queues behind these
      .then((value) => Object.assign(slot, { value, variant, error: null, failure: null }))
      .catch((error) =>
        Object.assign(slot, mayPass(error) ? { failure: error } : { value: undefined, error, failure: null }),
      )
      .finally(() => {
        slot.busy = false;
        changed();
      });
  }
  if (slot.failure) failures.add(reason(slot.failure));
  return { ...slot, outdated: query(slot.variant) !== query(variant) };
}

/** What changes with the alerts. */
export const useAlerts = (path, subject, variant) =>
  use(path, subject, { ...variant, at: route.params.at }, state.overview.version);

/** What changes with a network's readings. */
export const useReadings = (path, network, subject, variant) =>
  use(path, { network: network.name, ...subject }, { ...variant, at: route.params.at }, network.version);

export const useMarks = (network) => useAlerts("marks", { network: network.name }).value;
export const useDrawings = (network) => use("network", { network: network.name }).value;
export const networkNamed = (name) => state.overview.networks.find((network) => network.name === name);

/** Resolves to whether it was done. */
export async function act(ids, action, fields = {}) {
  const body = JSON.stringify({ ids, do: { action, ...fields } });
  if (sending.has(body)) return false; // Asked again while the server is slow, it is still meant once.
  sending.add(body);
  try {
    await request("actions", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    say(null);
  } catch (error) {
    say(`Not saved. ${reason(error)}`);
  }
  sending.delete(body);
  wake();
  return !state.message;
}

async function fetchOverview(at) {
  try {
    const overview = await request("overview", { at }, {}, LOST_AFTER_MS);
    // A live page must never show the alerts of another time, as an address left from a replay would make it.
    if (at && !overview.replay) adjust({ at: null });
    else Object.assign(state, { overview, heard: Date.now(), lost: null });
  } catch (error) {
    if (at && error.status === BAD_INPUT) {
      say(error.message);
      adjust({ at: null });
    } else state.lost = reason(error);
  }
}

export async function poll() {
  for (;;) {
    const { at } = route.params;
    await fetchOverview(at);
    // Not from now: after a computer's sleep, all that is on the screen would go, and what was being typed with it.
    const drawn = Math.max(...[...slots.values()].map((slot) => slot.used));
    for (const [name, slot] of slots) {
      if (drawn - slot.used > KEPT_MS) slots.delete(name);
      if (slot.failure) slot.asked = null;
    }
    changed();
    if (route.params.at === at) await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
  }
}

addEventListener("route", () => state.overview?.replay && wake());
