// Every run, newest first, by status.

import { get, getEndings, withQuery } from "../lib/api.js";
import { el, setTitle, sync } from "../lib/dom.js";
import { ago, number, titleOf, WAITS, words } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { empty, pager } from "../parts/widgets.js";
import { onCounts } from "../parts/fleet.js";
import { runRows } from "../parts/rows.js";

const PAGE = 25;

export async function runsView({ root, query, signal }) {
  const status = query.get("status") ?? "";
  const filters = el("nav.filters", { "aria-label": "Filter by status" });
  const body = el("div.stack");
  const rows = runRows(["Task", "Started"]);
  setTitle("Runs");
  root.append(el("div.title", el("h1", "Runs")), filters, body);

  const filter = ([name, total]) =>
    el(
      "a",
      { href: withQuery("#/runs", { status: name }), "aria-current": name === status && "true" },
      words(name || "all"),
      " ",
      el("span", number(total)),
    );
  onCounts(signal, (counts) => {
    const all = ["", Object.values(counts).reduce((sum, each) => sum + each, 0)];
    const shown = [all, ...Object.entries(counts)].filter(
      ([name, total]) => total || (name && name === status),
    );
    sync(
      filters,
      shown.map((each) => [each[0], each, filter]),
    );
  });

  const endings = await getEndings();
  const note = (run) => {
    if (run.status === "waiting") return WAITS[run.waiting.kind];
    return run.status === "success" ? run.output : endings[run.reason]?.meaning;
  };
  const nothing = () =>
    query.size
      ? empty("No runs here", "None has this status now.")
      : empty(
          "No runs yet",
          "Give Redraft a task, and watch it draft, check and rewrite.",
          el("a.button.primary", { href: "#/new" }, "Start a run"),
        );
  await poll(signal, async () => {
    const page = await get(
      withQuery("runs", { status, cursor: query.get("cursor"), limit: PAGE }),
      signal,
    );
    rows.show(
      page.runs.map((run) => ({
        run,
        title: titleOf(run),
        under: [run.recipe, note(run)].filter(Boolean).join(" · "),
        last: ago(run.created_at),
      })),
    );
    sync(body, [
      page.runs.length ? ["rows", 0, () => rows.node] : ["nothing", 0, nothing],
      pager("runs", query, page.cursor),
    ]);
  });
}
