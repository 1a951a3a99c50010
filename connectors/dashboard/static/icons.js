// Every state has a shape of its own, so that none rests on colour.

import { h } from "./dom.js";

const PATHS = {
  fault: "M13.5 2 5 13.5h6L10 22l9-12h-6.2z",
  incident: "M12 3.5 2.5 20h19zM12 10v4.5m0 2.5v.2",
  sensor: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM6 6l12 12",
  job: "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5h.1m-.1 9h.1M12 7.5h5m-5 9h5",
  ok: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM8 12.3l2.8 2.8L16 9.5",
  stale: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5.3l3.3 2",
  lost: "M9 3v4m6-4v4M6.5 7h11v4a5.5 5.5 0 0 1-11 0zM12 16.5V21M3 3l18 18",
  overview: "M4 4h6.5v7H4zM13.5 4H20v4.5h-6.5zM13.5 11.5H20V20h-6.5zM4 14h6.5v6H4z",
  alerts: "M6 16.5V10a6 6 0 0 1 12 0v6.5l1.5 1.5h-15zM10 21h4",
  check: "M5 12.5l4.5 4.5L19 7.5",
  theme: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 3v18M12 8l5.5-3M12 13l8-4.3M12 18l8.8-4.8",
  keys: "M3 6.5h18v11H3zM7 10.5h.1m3.2 0h.1m3.2 0h.1m3.2 0h.1M8 14h8",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14",
  play: "M8 5v14l11-7z",
  pause: "M8.5 5v14m7-14v14",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 11v5.5m0-9v.2",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
