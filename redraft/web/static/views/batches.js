// Every batch, newest first.

import { batchPath, get, withQuery } from "../lib/api.js";
import { el, setTitle, sync } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { empty, pager } from "../parts/widgets.js";
import { batchPill, downloads, progress } from "../parts/progress.js";

const PAGE = 20;

export async function batchesView({ root, query, signal }) {
  const list = el("div.stack");
  const cards = new Map();
  setTitle("Batches");
  root.append(
    el("div.title", el("h1", "Batches"), el("a.button", { href: "#/new-batch" }, "New batch")),
    list,
  );

  // Drawn in parts, so that a download stays busy while the progress moves.
  function entry(batch) {
    const id = batch.batch_id;
    if (!cards.has(id)) cards.set(id, el("article.card.batch"));
    sync(cards.get(id), [
      ["head", [batch, ago(batch.created_at)], () => heading(batch)],
      ["progress", batch, progress],
      ["downloads", id, downloads],
    ]);
    return [`batch ${id}`, 0, () => cards.get(id)];
  }
  const nothing = () =>
    empty(
      "No batches yet",
      "A batch turns each row of a table into a run. Start one here, or from a terminal:",
      el("pre", "redraft batch products.csv --recipe product-copy.yaml --out described.csv"),
    );
  await poll(signal, async () => {
    const page = await get(
      withQuery("batches", { cursor: query.get("cursor"), limit: PAGE }),
      signal,
    );
    sync(list, [
      ...page.batches.map(entry),
      !page.batches.length && ["nothing", 0, nothing],
      pager("batches", query, page.cursor),
    ]);
  });
}

const heading = (batch) =>
  el(
    "header",
    el("h2", el("a", { href: `#/${batchPath(batch.batch_id)}` }, batch.name ?? batch.batch_id)),
    batchPill(batch),
    el("span.hint", `${batch.recipe} · ${ago(batch.created_at)}`),
  );
