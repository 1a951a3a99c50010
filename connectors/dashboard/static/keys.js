// Shortcuts. Everything can also be reached with Tab.

import { networkLink } from "./condition.js";
import { state } from "./data.js";
import { h } from "./dom.js";
import { go, route } from "./route.js";
import { switchTheme } from "./theme.js";
import { play, step } from "./timeline.js";

export const showHelp = () => document.querySelector("dialog").showModal();

function turnNetwork(by) {
  const { networks } = state.overview;
  const index = networks.findIndex((network) => network.name === route.params.network);
  location.hash = networkLink(networks.at(index < 0 ? Math.min(by, 0) : (index + by) % networks.length));
}

function turnAlert(by) {
  const links = [...document.querySelectorAll("main .alert-row a.summary")];
  const index = links.findIndex((link) => link.closest(".alert-row").contains(document.activeElement));
  links[Math.max(index + by, 0)]?.focus();
}

function acknowledge() {
  const row = document.activeElement.closest(".alert-row") ?? document.querySelector("main .actions");
  row?.querySelector("button.acknowledge")?.click();
}

const SHORTCUTS = [
  ["Overview", { o: () => go("") }],
  ["List of alerts", { l: () => go("alerts") }],
  ["Previous or next network", { "[": () => turnNetwork(-1), "]": () => turnNetwork(1) }],
  ["Next or previous alert", { j: () => turnAlert(1), k: () => turnAlert(-1) }],
  ["Acknowledge it", { a: acknowledge }],
  ["Search", { "/": () => document.querySelector("main input[type=search]")?.focus() }],
  ["Step through a replay, or play it", { ",": () => step(-1), ".": () => step(1), p: play }],
  ["Light or dark", { t: switchTheme }],
  ["These keys", { "?": showHelp }],
];
const ACTIONS = new Map(SHORTCUTS.flatMap(([, keys]) => Object.entries(keys)));

export function help() {
  const row = (keys, meaning) => [
    h(
      "dt",
      keys.map((key) => h("kbd", key.toUpperCase())),
    ),
    h("dd", meaning),
  ];
  return h(
    "dialog",
    { "aria-label": "Keys" },
    h("h2", "Keys"),
    h(
      "dl",
      SHORTCUTS.map(([meaning, keys]) => row(Object.keys(keys), meaning)),
      row(["←", "→", "+", "−", "0"], "Move, zoom or fit a map that has the focus"),
    ),
    h("button", { onclick: ({ target }) => target.closest("dialog").close() }, "Close"),
  );
}

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=range], [type=checkbox]), select, textarea");
  if (typing && event.key === "Escape") event.target.blur();
  const modified = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  const action = ACTIONS.get(event.key?.toLowerCase());
  if (!action || typing || modified || !state.overview || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  action();
});
