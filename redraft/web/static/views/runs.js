// Every run, newest first, by status, words or metadata.

import { findRun, get, getEndings, withQuery } from "../lib/api.js";
import { el, setTitle, sync } from "../lib/dom.js";
import { ago, titleOf } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { empty, pager, toast } from "../parts/widgets.js";
import { statusFilters } from "../parts/filters.js";
import { onCounts } from "../parts/fleet.js";
import { noteOn, runRows } from "../parts/rows.js";
import { searchForm, searchTerms } from "../parts/search.js";

const PAGE = 25;
const LIKE_AN_ID = /^\w[\w.:@+=-]{0,199}$/;

export async function runsView({ root, query, signal }) {
  const [status, cursor, search] = ["status", "cursor", "search"].map((name) => query.get(name));
  const filters = statusFilters("runs", query);
  const body = el("div.stack");
  const rows = runRows(["Task", "Started"]);
  setTitle("Runs");
  const again = () => refresh().catch((error) => signal.aborted || toast(error.message));
  root.append(el("div.title", el("h1", "Runs"), searchForm(query, again)), filters.node, body);
  onCounts(signal, filters.show);

  const endings = await getEndings();
  const nothing = () =>
    query.size
      ? empty("No runs here", search ? "None matches this search." : "None has this status now.")
      : empty(
          "No runs yet",
          "Give Redraft a task, and watch it draft, check and rewrite.",
          el("a.button.primary", { href: "#/new" }, "Start a run"),
        );
  async function refresh() {
    const wanted = { status, cursor, limit: PAGE, ...searchTerms(search ?? "") };
    const page = await get(withQuery("runs", wanted), signal);
    const named = !cursor && LIKE_AN_ID.test(search ?? "") && (await findRun(search, signal));
    if (named && (status ?? named.status) === named.status)
      page.runs = [named, ...page.runs.filter((run) => run.run_id !== named.run_id)];
    rows.show(
      page.runs.map((run) => ({
        run,
        title: titleOf(run),
        under: [run.recipe, noteOn(run, endings)].filter(Boolean).join(" · "),
        last: ago(run.created_at),
      })),
    );
    sync(body, [
      page.runs.length ? ["rows", 0, () => rows.node] : ["nothing", 0, nothing],
      pager("runs", query, page.cursor),
    ]);
  }
  // A search may read every run, so it is not repeated.
  await (search ? refresh() : poll(signal, refresh));
}
