// Numbers and times for people. A time is always in its network's zone.

const formats = new Map();
const two = "2-digit";

/** The parts of a moment on a zone's clock. */
export function clock(time, zone) {
  if (!formats.has(zone)) {
    const parts = { year: "numeric", month: two, day: two, hour: two, minute: two, second: two, hourCycle: "h23" };
    const settings = { ...parts, fractionalSecondDigits: 3, timeZone: zone, timeZoneName: "short" };
    formats.set(zone, new Intl.DateTimeFormat("en-US", settings));
  }
  const parts = formats.get(zone).formatToParts(new Date(time));
  const it = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  const [date, minute] = [`${it.year}-${it.month}-${it.day}`, `${it.hour}:${it.minute}`];
  const second = `${minute}:${it.second}`;
  return { date, minute, second, exact: `${second}.${it.fractionalSecond}`, zone: it.timeZoneName };
}

export function moment(time, zone, precision = "second") {
  const it = clock(time, zone);
  return `${it.date} ${it[precision]} ${it.zone}`;
}

/** How far a zone's clock is ahead of UTC at that moment, in milliseconds. */
export function offset(time, zone) {
  const { date, exact } = clock(time, zone);
  return Date.parse(`${date}T${exact}Z`) - Math.trunc(time);
}

const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

/** An age, roughly. */
export function age(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= (size > 60 ? 2 * size : size)) ?? [];
  return size ? `${count(Math.floor(seconds / size))} ${unit}` : "< 1 s";
}

/** A span, exactly. */
export function span(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= size && seconds % size === 0) ?? [1, "s"];
  return `${number(seconds / size)} ${unit}`;
}

export const within = (value, least, most) => Math.min(Math.max(value, least), most);
export const count = (value) => value.toLocaleString("en-US");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function number(value, digits = 3) {
  if (value == null) return "–";
  const whole = Math.abs(value) >= 10 ** digits;
  return value.toLocaleString("en-US", whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

/** Never 0% or 100%, which no model can know. */
export const chance = (value) => (value > 0.99 ? "> 99%" : value < 0.01 ? "< 1%" : `${Math.round(100 * value)}%`);
export const busName = (bus) => (/^bus/i.test(bus) ? bus : `Bus ${bus}`);
