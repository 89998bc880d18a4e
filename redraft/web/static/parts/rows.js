// A list of runs, one link a row.

import { runPath } from "../lib/api.js";
import { el, sync } from "../lib/dom.js";
import { capital, clip, money, plain, stateOf, WAITS } from "../lib/format.js";
import { statusPill } from "./widgets.js";

/** `show` takes rows of { run, title, under, last }; `names` head the first and last columns. */
export function runRows([first, last]) {
  const list = el("ul");
  const heads = [first, "Status", "Score", "Drafts", "Cost", last].map((name) => el("span", name));
  const node = el("div.card.rows", el("div.heads", { "aria-hidden": "true" }, heads), list);
  const entry = ({ run, title, under, last }) => {
    const { run_id, status, score, iterations, usage } = run;
    const said = [clip(title, 300), clip(under, 300), status, stateOf(run)];
    return [run_id, [run_id, ...said, score, iterations, usage.cost_usd, last], draw];
  };
  return { node, show: (rows) => sync(list, rows.map(entry)) };
}

/** A line about a run: its text if it passed, otherwise why it has not. */
export function noteOn(run, endings) {
  const { status, reason, error, unmet, waiting } = run;
  if (status === "success") return run.output;
  if (status === "waiting") return WAITS[waiting.kind];
  if (!reason) return "";
  // Otherwise `unmet` is about an earlier draft, and not what stopped the run.
  const fellShort = reason === "iterations" || status === "stalled";
  const cause = (fellShort && unmet[0]) || error;
  return cause ? capital(plain(cause)) : (endings[reason]?.meaning ?? "");
}

const figure = (name, value) =>
  el(
    value === null ? "span.figure.blank" : "span.figure",
    el("span.name", `${name} `),
    value ?? "–",
  );

const draw = ([id, title, under, status, state, score, drafts, cost, last]) =>
  el(
    "li",
    el(
      "a",
      { href: `#/${runPath(id)}` },
      el("span.what", el("b", { dir: "auto" }, title), el("span.hint", { dir: "auto" }, under)),
      el("span", statusPill(status, state)),
      figure("Score", score),
      figure("Drafts", drafts),
      figure("Cost", money(cost)),
      el("span.last", last),
    ),
  );
