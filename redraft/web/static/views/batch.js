// One batch: its progress, and its rows in order.

import { batchPath, get, getEndings, post, withQuery } from "../lib/api.js";
import { el, setTitle, sync } from "../lib/dom.js";
import { moment, number } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { actionButton, pager } from "../parts/widgets.js";
import { batchPill, downloads, progress } from "../parts/progress.js";
import { runRows } from "../parts/rows.js";

const PAGE = 50;

export async function batchView({ root, id, query, signal }) {
  const path = batchPath(id);
  const cursor = query.get("cursor");
  const [head, summary, body] = [el("div"), el("section.card.batch"), el("div.stack")];
  const rows = runRows(["Text", "Row"]);
  setTitle(id);
  root.append(head, body);

  async function cancel() {
    if (!confirm("Cancel the rows that have not started? Those under way will finish.")) return;
    await post(`${path}/cancel`);
    await refresh();
  }

  const heading = (batch) =>
    el(
      "div.title",
      el(
        "div",
        el("h1", id, " ", batchPill(batch)),
        el("p.meta", el("span", batch.recipe), el("span", moment(batch.created_at))),
      ),
      Boolean(batch.counts.queued) && actionButton("button.button", "Cancel batch", cancel),
    );

  async function refresh() {
    const [batch, page, endings] = await Promise.all([
      get(path, signal),
      get(withQuery(`${path}/results`, { cursor, limit: PAGE }), signal),
      getEndings(),
    ]);
    sync(head, [["head", batch, heading]]);
    sync(summary, [
      ["progress", batch, progress],
      ["downloads", id, downloads],
    ]);
    rows.show(
      page.results.map((run, index) => ({
        run,
        title: run.output ?? "No text",
        under: run.status === "success" ? "" : (run.unmet[0] ?? endings[run.reason]?.meaning ?? ""),
        last: number(Number(cursor) + index + 1),
      })),
    );
    sync(body, [
      ["summary", 0, () => summary],
      ["rows", 0, () => rows.node],
      pager(path, query, page.cursor, ["First", "Next"]),
    ]);
  }

  await poll(signal, refresh);
}
