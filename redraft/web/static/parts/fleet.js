// The header's live parts: runs that wait, workers, and word of an outage.

import { get } from "../lib/api.js";
import { setText } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { poll } from "../lib/live.js";

const [banner, waiting, workers] = ["banner", "waiting", "workers"].map((id) =>
  document.getElementById(id),
);
const NO_WORKER = "No worker is running, so runs stay queued. Start one with: redraft worker";
const changes = new EventTarget();
let counts = {};
let knowsWho = false;

/** Call back now, and after each refresh, with the number of runs of each status. */
export function onCounts(signal, take) {
  changes.addEventListener("change", () => take(counts), { signal });
  take(counts);
}

export async function refreshFleet() {
  try {
    const status = await get("status");
    if (!knowsWho) await showWho();
    knowsWho = true;
    counts = status.runs;
    waiting.hidden = !counts.waiting;
    setText(waiting, number(counts.waiting));
    setText(workers, status.workers.length ? count(status.workers.length, "worker") : "");
    setText(banner, status.workers.length ? "" : NO_WORKER);
    changes.dispatchEvent(new Event("change"));
  } catch (error) {
    setText(workers, "");
    setText(banner, `${error.message} Trying again.`);
  }
}

async function showWho() {
  const token = await get("token");
  if (token) Object.assign(document.body.dataset, { role: token.role, name: token.name });
  setText(document.getElementById("who"), token ? `${token.name} · ${token.team}` : "");
}

export const watchFleet = () => poll(null, refreshFleet);
