// What is wrong with a network, in a word.

import { state } from "./data.js";
import { age, counted } from "./format.js";
import { link } from "./route.js";

const NOUNS = { fault: "fault", incident: "incident", job: "job alert", sensor: "sensor alert" };
export const KINDS = Object.keys(NOUNS);
export const ALARMS = ["fault", "incident", "job"];

export const total = (counts) => KINDS.reduce((sum, kind) => sum + counts[kind], 0);
export const networkLink = (network) => link(network.grid ? "grid" : "sensors", { network: network.name });

/** Such as "2 faults and 1 incident", of `networks` together. */
export function tell(networks, which, kinds = KINDS) {
  const counts = kinds.map((kind) => [networks.reduce((sum, it) => sum + it[which][kind], 0), NOUNS[kind]]);
  return new Intl.ListFormat("en").format(counts.filter(([count]) => count).map((it) => counted(...it)));
}

/** Whether its latest readings have stopped coming. */
export const isStopped = (network) => network.feed === "stale" || network.feed === "waiting";

/** "silent", "stuck" or "drifting" for a sensor that has such an alert among these marks. */
export const troubleOf = (marks, sensor) =>
  marks && Object.hasOwn(marks.sensor, sensor) ? marks.sensor[sensor] : null;

export function staleness({ feed, age_s }) {
  if (feed === "waiting") return "No data yet";
  return { stale: `No data for ${age(age_s)}`, behind: `${age(age_s)} behind` }[feed];
}

/** The lowest rank is the gravest. */
export function condition(network) {
  if (state.lost) return { rank: 0, tone: "stale", icon: "lost", text: "Unknown" };
  const alarm = (which) => ALARMS.find((kind) => network[which][kind]);
  const told = (kind) => ({ icon: kind, text: tell([network], "open", [kind]) });
  if (alarm("unacknowledged")) return { rank: 0, tone: "alarm", ...told(alarm("unacknowledged")) };
  if (network.feed !== "live") return { rank: 1, tone: "stale", icon: "stale", text: staleness(network) };
  if (alarm("open")) return { rank: 2, tone: "known", ...told(alarm("open")) };
  if (network.open.sensor) return { rank: 3, tone: "sensor", ...told("sensor") };
  return { rank: 4, tone: "ok", icon: "ok", text: "Normal" };
}
