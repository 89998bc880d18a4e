// A batch's sample: its texts, and what they say of the whole batch.

import { batchPath, get, getEndings } from "../lib/api.js";
import { el, sync } from "../lib/dom.js";
import { count, duration, money, number, stateOf } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { facts, prose, statusPill } from "./widgets.js";
import { progress } from "./progress.js";
import { noteOn } from "./rows.js";

const FEW = 20;
const MOST_TEXTS = 30;

/** It shows the batch's progress until no sampled row is under way. */
export function sampleCard(id, size, signal) {
  const body = el("div.stack");
  const show = (entries) => sync(body, entries);
  const done = new AbortController();
  async function refresh() {
    const batch = await get(batchPath(id), signal);
    const moving = ["progress", batch, progress];
    show([moving]);
    if (batch.counts.running || batch.counts.queued > batch.unsubmitted) return;
    try {
      const projection = await get(`${batchPath(id)}/projection`, signal);
      const texts = await textsOf(id, projection, Math.min(size, MOST_TEXTS), signal);
      show([
        ["projection", projection, projected],
        ["texts", 0, () => texts],
      ]);
    } catch (error) {
      if (error.status !== 409) throw error;
      show([moving, ["none", 0, () => el("p.error", "No sampled row ran to its end.")]]);
    }
    done.abort();
  }
  poll(AbortSignal.any([signal, done.signal]), () => refresh().catch(() => {}));
  return el("section.card.stack.sample", { "aria-label": "Sample" }, el("h2", "Sample"), body);
}

function projected({ total, rows, pass_rate, cost_usd, seconds, slots }) {
  const range = ({ value, low, high }, spell) => [
    spell(value),
    el("span.hint", `${spell(low)} ${high === null ? "or more" : `to ${spell(high)}`}`),
  ];
  return el(
    "div.stack",
    facts([
      [`Cost of ${count(total, "row")}`, cost_usd ? range(cost_usd, money) : "unknown"],
      ["Pass rate", range(pass_rate, (share) => `${Math.round(share * 100)}%`)],
      ["Time", range(seconds, (value) => duration(0, value * 1000))],
    ]),
    el(
      "p.hint",
      `From ${number(rows.length)} of ${count(total, "row")}, with 95% intervals. `,
      `The time assumes ${number(slots)} at once and no rate limit. `,
      rows.length < Math.min(FEW, total) && `Under ${FEW} rows can easily miss the dear ones. `,
      "Running all rows keeps these.",
    ),
  );
}

async function textsOf(id, { rows }, most, signal) {
  const read = (row) => get(`${batchPath(id)}/results?cursor=${row}&limit=1`, signal);
  const shown = rows.slice(0, most).sort((a, b) => a - b);
  const [endings, ...pages] = await Promise.all([getEndings(), ...shown.map(read)]);
  const item = ({ results: [run], rows: [{ name }] }) =>
    el(
      "li",
      el("header", el("span.hint", { dir: "auto" }, name), statusPill(run.status, stateOf(run))),
      run.output !== null && prose(run.output),
      run.status !== "success" && el("p.hint", noteOn(run, endings)),
    );
  return el("ul.texts", pages.map(item));
}
