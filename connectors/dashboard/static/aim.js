// A click must act on what the operator aimed at, though the page changes under the pointer.

import { say } from "./data.js";

const REACTION_MS = 600;
let pointer = null;
let slid = {};

const rowUnderPointer = () => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(".alert-row");

/** Notes the alert, if any, that `redraw` moves under the pointer in the place of another. */
export function watchingAim(redraw) {
  const before = rowUnderPointer();
  redraw();
  const row = before && rowUnderPointer();
  if (row && row !== before) slid = { row, time: performance.now() };
}

function check(event) {
  if (!event.detail || !event.target.closest(".alert-row :is(button, input), .actions button")) return;
  // After the first click of two, the button is another: the next alert's, or the one that undoes it.
  const doubled = event.detail > 1 && event.target.closest("button");
  const missed = slid.row?.contains(event.target) && performance.now() - slid.time < REACTION_MS;
  if (!doubled && !missed) return;
  event.preventDefault();
  event.stopPropagation();
  if (!doubled) say("The list moved as you clicked, so nothing was done.");
}

addEventListener("pointermove", ({ x, y }) => (pointer = { x, y }));
addEventListener("click", check, { capture: true });
