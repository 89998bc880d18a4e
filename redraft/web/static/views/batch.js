// One batch: its progress, and its rows in order.

import { batchPath, get, getEndings, post, remove, withQuery } from "../lib/api.js";
import { el, setTitle, sync } from "../lib/dom.js";
import { moment, number } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { actionButton, empty, pager, toast } from "../parts/widgets.js";
import { statusFilters } from "../parts/filters.js";
import { batchPill, downloads, progress } from "../parts/progress.js";
import { resumeForm } from "../parts/resume.js";
import { noteOn, runRows } from "../parts/rows.js";

const PAGE = 50;

export async function batchView({ root, id, query, signal }) {
  const path = batchPath(id);
  const [status, cursor] = [query.get("status"), query.get("cursor")];
  const [head, summary, body] = [el("div"), el("section.card.batch"), el("div.stack")];
  const rows = runRows(["Inputs", "Row"]);
  const filters = statusFilters(path, query);
  const resuming = resumeForm(path, refresh);
  let drawn; // the batch as it was when its rows were last read
  setTitle(id);
  root.append(head, body);

  async function cancel() {
    if (!confirm("Cancel the rows that have not started? Those under way will finish.")) return;
    await post(`${path}/cancel`);
    await refresh();
  }

  async function erase() {
    if (!confirm("Delete this batch, its rows and all their text? This cannot be undone.")) return;
    await remove(path);
    toast("Deleted.");
    if (!signal.aborted) location.replace("#/batches");
  }

  const heading = (batch) =>
    el(
      "div.title",
      el(
        "div",
        el("h1", batch.name ?? id, " ", batchPill(batch)),
        el(
          "p.meta",
          batch.name && el("span", id),
          el("span", batch.recipe),
          el("span", moment(batch.created_at)),
        ),
      ),
      el(
        "div.row",
        actionButton("button.button.for-services", "Delete", erase),
        batch.counts.queued > batch.unsubmitted &&
          !batch.stopped &&
          actionButton("button.button.for-services", "Pause", () =>
            post(`${path}/pause`).then(refresh),
          ),
        batch.counts.queued > batch.unsubmitted &&
          actionButton("button.button.for-services", "Cancel batch", cancel),
        el("a.button", { href: withQuery("#/new-batch", { previous: id }) }, "Next table"),
        batch.counts.waiting > 0 &&
          el("a.button.primary", { href: withQuery("#/review", { batch_id: id }) }, "Review"),
      ),
    );

  async function refresh() {
    const batch = await get(path, signal).catch((error) => {
      if (drawn && error.status === 404) {
        sync(head, []);
        sync(body, [["gone", 0, () => empty("This batch was deleted", "Or it has expired.")]]);
      }
      throw error;
    });
    // Finding the rows of one status may mean reading them all.
    if (status && JSON.stringify(batch) === drawn) return;
    const [page, endings] = await Promise.all([
      get(withQuery(`${path}/results`, { status, cursor, limit: PAGE }), signal),
      getEndings(),
    ]);
    drawn = JSON.stringify(batch);
    setTitle(batch.name ?? id);
    filters.show(batch.counts);
    sync(head, [["head", batch, heading]]);
    sync(summary, [
      ["progress", batch, progress],
      resuming.entry(batch),
      ["downloads", id, downloads],
    ]);
    rows.show(
      page.results.map((run, index) => ({
        run,
        title: page.rows[index].name || "Not started",
        under: noteOn(run, endings),
        last: number(page.rows[index].row),
      })),
    );
    sync(body, [
      ["summary", 0, () => summary],
      ["filters", 0, () => filters.node],
      page.results.length
        ? ["rows", 0, () => rows.node]
        : ["nothing", 0, () => empty("No rows here", "None has this status now.")],
      pager(path, query, page.cursor, ["First", "Next"]),
    ]);
  }

  await poll(signal, refresh);
}
