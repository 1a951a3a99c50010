// All that the page knows. It polls the overview, whose versions say when anything else must be fetched again.

import { query, route } from "./route.js";

const POLL_MS = 400;
const LOST_AFTER_MS = 4000;
const SLOW_MS = 30_000;
const KEPT_MS = 30_000;

export const state = { overview: null, heard: null, lost: null, message: null };
const slots = new Map();
let wake = () => {};

export const changed = () => dispatchEvent(new Event("data"));
export const address = (path, params) => `api/${path}?${query(params)}`;

export async function request(path, params, options = {}, patience = SLOW_MS) {
  // Resolved against the origin, since fetch refuses an address that has a user and a password in it.
  const url = new URL(address(path, params), location.origin + location.pathname);
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(patience) });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

/**
 * The latest { value, error } for what `subject` names. When `variant` or `version` changes it is fetched again, one
 * request at a time, and meanwhile the old value stays on the screen.
 */
export function use(path, subject, variant = {}, version = null) {
  const name = state.overview.run + address(path, subject);
  const slot = slots.get(name) ?? slots.set(name, {}).get(name);
  const wanted = `${query(variant)} ${version}`;
  slot.used = Date.now();
  if (slot.asked !== wanted && !slot.busy && !state.lost) {
    Object.assign(slot, { asked: wanted, busy: true });
    request(path, { ...subject, ...variant })
      .then((value) => Object.assign(slot, { value, error: null }))
      .catch((error) => Object.assign(slot, { value: undefined, error }))
      .finally(() => {
        slot.busy = false;
        changed();
      });
  }
  return slot;
}

/** What changes with the alerts. */
export const useAlerts = (path, subject, variant) =>
  use(path, subject, { ...variant, at: route.params.at }, state.overview.version);

/** What changes with a network's readings. */
export const useReadings = (path, network, subject, variant) =>
  use(path, { network: network.name, ...subject }, { ...variant, at: route.params.at }, network.version);

export const useDrawings = (network) => use("network", { network: network.name }).value;
export const networkNamed = (name) => state.overview.networks.find((network) => network.name === name);

/** Resolves to whether it was done. */
export async function act(ids, action, fields = {}) {
  const body = JSON.stringify({ ids, do: { action, ...fields } });
  try {
    await request("actions", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    state.message = null;
  } catch (error) {
    state.message = `Not saved. ${error.status ? error.message : "Nodewake does not answer."}`;
  }
  wake();
  return !state.message;
}

export async function poll() {
  for (;;) {
    const { at } = route.params;
    try {
      state.overview = await request("overview", { at }, {}, LOST_AFTER_MS);
      Object.assign(state, { heard: Date.now(), lost: null });
    } catch (error) {
      state.lost = error.status ? error.message : "Nodewake does not answer.";
    }
    for (const [name, slot] of slots) {
      if (Date.now() - slot.used > KEPT_MS) slots.delete(name);
      if (slot.error && !(slot.error.status < 500)) slot.asked = null; // It may work the next time.
    }
    changed();
    if (route.params.at === at) await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
  }
}

addEventListener("route", () => state.overview?.replay && wake());
