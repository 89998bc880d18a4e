// A batch's progress, cost and downloads.

import { batchPath, download } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { count, money, number, words } from "../lib/format.js";
import { actionButton, markOf } from "./widgets.js";

const OPEN = ["waiting", "running", "queued"];
const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" };
const STOPS = {
  cost: "It reached its limit on cost.",
  quota: "The provider's quota ran out.",
  credentials: "A key is missing or was refused.",
  outage: "The provider kept failing.",
  cancelled: "It was cancelled.",
  paused: "It is paused.",
};

export function batchPill({ stopped, done, counts }) {
  if (stopped) return el("span.pill.tone-stop", "Stopped");
  if (done) return el("span.pill.tone-pass", "Done");
  return counts.running || counts.queued
    ? el("span.pill.tone-busy", "Running")
    : el("span.pill.tone-wait", "Waiting");
}

export function progress(batch) {
  const counts = Object.entries(batch.counts).sort(([a], [b]) => OPEN.indexOf(a) - OPEN.indexOf(b));
  const ended = batch.total - OPEN.reduce((sum, status) => sum + (batch.counts[status] ?? 0), 0);
  const limit = batch.max_cost_usd ? ` of at most ${money(batch.max_cost_usd)}` : "";
  const tone = (status) => (status === "queued" ? "tone-none" : `tone-${markOf(status)}`);
  const segments = counts.map(([status, rows]) => {
    const segment = el(`span.${tone(status)}`);
    segment.style.flexGrow = rows;
    return segment;
  });
  return el(
    "div.progress",
    el(
      "p",
      el("span", el("b", number(ended)), ` of ${count(batch.total, "row")} ended`),
      el("span", "Cost ", el("b", money(batch.cost_usd)), limit),
    ),
    el(
      "div.meter",
      {
        role: "progressbar",
        "aria-label": "Rows ended",
        "aria-valuemax": batch.total,
        "aria-valuenow": ended,
      },
      segments,
    ),
    el(
      "ul.legend",
      counts.map(([status, rows]) =>
        el(`li.${tone(status)}`, `${words(status)} `, el("b", number(rows))),
      ),
    ),
    batch.delayed && el("p.hint", `Waiting for the provider: ${batch.delayed.detail}`),
    batch.stopped && el("p.hint", `${STOPS[batch.stopped] ?? ""} Submit it again to resume it.`),
  );
}

export const downloads = (id) =>
  el(
    "div.row.downloads",
    { role: "group", "aria-label": "Download" },
    el("span.hint", "Download"),
    Object.entries(FORMATS).map(([format, label]) =>
      actionButton("button.button.small", label, () =>
        download(`${batchPath(id)}/table?format=${format}`, `${id}.${format}`),
      ),
    ),
  );
