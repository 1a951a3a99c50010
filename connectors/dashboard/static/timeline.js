// A replay's slider. Its moment is `at` in the address, which is left out at the end.

import { changed, state } from "./data.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { icon } from "./icons.js";
import { adjust, route } from "./route.js";

const PLAY_MS = 300;
const MAX_PLAYED_FRAMES = 2000;
let playing = null;

/** In milliseconds. */
function times() {
  const { first, last, step_s } = state.overview.replay;
  const [start, end, now] = [first, last, route.params.at ?? last].map(Date.parse);
  return { start, end, now, stride: 1000 * step_s };
}

/** Sets the replay to so many steps after a time, and says whether that is before its end. */
export function seek(time, steps) {
  const { start, end, stride } = times();
  const then = Math.max(start, time + steps * stride);
  adjust({ at: then < end ? new Date(then).toISOString() : null });
  return then < end;
}

export const step = (steps) => state.overview.replay && seek(times().now, steps);

export function play() {
  if (playing) playing = clearInterval(playing);
  else if (state.overview.replay) {
    const { start, end, now, stride } = times();
    const steps = Math.ceil((end - start + 1) / stride / MAX_PLAYED_FRAMES);
    if (now >= end) seek(start, 0);
    playing = setInterval(() => step(steps) || play(), PLAY_MS);
  }
  changed();
}

export function timeline() {
  if (!state.overview?.replay) return null;
  const { start, end, now, stride } = times();
  const steps = (time) => Math.ceil((time - start) / stride);
  const shown = moment(now, state.overview.networks[0].zone);
  const oninput = ({ target }) => seek(start, target.valueAsNumber);
  const range = { type: "range", min: 0, max: steps(end), value: steps(now), oninput };
  return h(
    "div.timeline",
    h("button", { onclick: play, title: playing ? "Pause (P)" : "Play (P)" }, icon(playing ? "pause" : "play")),
    h("input", { ...range, "aria-label": "Time", "aria-valuetext": shown }),
    h("output", shown),
  );
}
