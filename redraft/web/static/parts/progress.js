// A batch's progress, cost and downloads.

import { batchPath, download } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { count, money, number, statusName } from "../lib/format.js";
import { actionButton, markOf } from "./widgets.js";

const OPEN = ["waiting", "running", "queued"];
const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" };
const STOPS = {
  cost: "It reached its limit on cost.",
  budget: "The team's monthly budget is spent.",
  quota: "The provider's quota ran out.",
  credentials: "A key is missing or was refused.",
  outage: "The provider kept failing.",
  cancelled: "It was cancelled.",
  paused: "It is paused.",
};

export function batchPill({ stopped, done, counts, total, unsubmitted }) {
  const pill = (tone, text) => el(`span.pill.tone-${tone}`, text);
  const short = total - (counts.success ?? 0);
  if (stopped === "paused") return pill("idle", "Paused");
  if (stopped) return pill("stop", "Stopped");
  if (done && short === total) return pill("fail", "None passed");
  if (done) return short ? pill("stop", `${number(short)} did not pass`) : pill("pass", "Done");
  if (counts.running || counts.queued > unsubmitted) return pill("busy", "Running");
  return unsubmitted ? pill("idle", "Partly started") : pill("wait", "Waiting");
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
        el(`li.${tone(status)}`, `${statusName(status)} `, el("b", number(rows))),
      ),
    ),
    batch.delayed && el("p.hint", `Waiting for the provider: ${batch.delayed.detail}`),
    batch.stopped && el("p.hint", STOPS[batch.stopped]),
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
