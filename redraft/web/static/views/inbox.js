// The runs that wait for a person, soonest to expire first, one at a time.

import { findRun, get, getEndings, runPath, withQuery } from "../lib/api.js";
import { el, setText, setTitle, sync } from "../lib/dom.js";
import { clip, expiry, number, titleOf, WAITS } from "../lib/format.js";
import { keyHint, listenForKeys } from "../lib/keys.js";
import { poll } from "../lib/live.js";
import { allUnsent } from "../lib/memory.js";
import { empty, pager, toast } from "../parts/widgets.js";
import { briefCard } from "../parts/brief.js";
import { onCounts } from "../parts/fleet.js";
import { historyPart } from "../parts/history.js";
import { replyPanel } from "../parts/reply.js";
import { staleNotice } from "../parts/stale.js";

const MOST_BATCHES = 500;
const PHONE = matchMedia("(max-width: 860px)");

export async function inboxView({ root, query, memory, signal }) {
  const [batch_id, cursor] = [query.get("batch_id"), query.get("cursor")];
  const endings = await getEndings();
  let page = { runs: [] };
  let shown = null; // { id, panel }
  let place = 0;
  let turns = 0; // an answer to an earlier turn is dropped

  const total = el("p.meta");
  const list = el("ul.card.queue", { "aria-label": "Waiting runs" });
  const [side, detail] = [el("div.stack"), el("div.stack")];
  const step = (label, key, by) =>
    el(
      "button.button.small",
      { "aria-keyshortcuts": key, onclick: () => move(by) },
      label,
      keyHint(key),
    );
  const moves = el("div.row", step("Previous", "K", -1), step("Next", "J", 1));
  const stranded = el("div.stack.stranded");
  const inbox = el("div.inbox", { hidden: true }, side, detail);
  const nothing = empty(
    "Nothing to review",
    batch_id
      ? "No row of this batch is waiting."
      : "Runs that need an approval or an answer appear here.",
  );
  moves.hidden = nothing.hidden = true;
  root.append(
    el(
      "div.title",
      el("div", el("h1", "Review"), total),
      el("div.row", batchFilter(batch_id, signal), moves),
    ),
    stranded,
    inbox,
    nothing,
  );
  setTitle("Review");
  listenForKeys(root, signal, toast);
  onCounts(signal, ({ waiting }) => setText(total, waiting ? `${number(waiting)} waiting` : ""));

  const report = (error) => signal.aborted || toast(error.message);
  const address = (cursor) => withQuery("#/review", { batch_id, cursor });
  const read = (id) => findRun(id, signal);

  function move(by) {
    const listed = page.runs.some((run) => run.run_id === shown?.id);
    const next = page.runs[listed || by < 0 ? place + by : place];
    if (next) open(next.run_id).catch(report);
    else if (by > 0 && page.cursor) location.hash = address(page.cursor);
  }

  async function open(id) {
    const turn = ++turns;
    const run = await read(id);
    if (turn !== turns || run?.status !== "waiting") return;
    shown = { id, panel: replyPanel(run, endings, () => finish(id)) };
    memory.set({ shown: id });
    const history = historyPart();
    // A text or a call that waits is itself in the history, and alone is not worth showing twice.
    const twice = run.waiting.kind !== "question" && !run.original;
    history.node.hidden = history.show(run) <= Number(twice);
    // On a phone the brief would push the text off the screen.
    const parts = [briefCard(run), shown.panel.node];
    detail.replaceChildren(...(PHONE.matches ? parts.reverse() : parts), history.node);
    draw();
    shown.panel.focus();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    scrollTo(0, 0);
  }

  function finish(id) {
    if (shown?.id !== id) return;
    shown = null;
    turns++;
    memory.set({ shown: null });
    detail.replaceChildren();
    refresh().catch(report);
  }

  async function refresh() {
    const turn = turns;
    const fresh = await get(withQuery("waiting", { batch_id, cursor }), signal);
    if (turn !== turns) return;
    const { runs } = (page = fresh);
    if (cursor && !runs.length && !shown) return location.replace(address());
    draw();
    showStranded().catch(report);
    if (!shown) {
      const before = runs.find((run) => run.run_id === memory.values.shown);
      return runs.length && open((before ?? runs[Math.min(place, runs.length - 1)]).run_id);
    }
    const { id, panel } = shown;
    if (!runs.some((run) => run.waiting.wait_id === panel.waitId)) panel.check(await read(id));
  }

  /** What was typed for a wait that ended after its editor had moved on. */
  async function showStranded() {
    const inSight = [shown?.panel.waitId, ...page.runs.map((run) => run.waiting.wait_id)];
    const entry = async (unsent) => {
      const { run_id, wait_id } = unsent.values;
      const run = await read(run_id);
      const link = run && el("a.button", { href: `#/${runPath(run_id)}` }, "Open the run");
      const notice = () => staleNotice(run, unsent, showStranded, link);
      return run?.waiting?.wait_id !== wait_id && [wait_id, 0, notice];
    };
    const left = allUnsent().filter(({ values }) => !inSight.includes(values.wait_id));
    sync(stranded, await Promise.all(left.map(entry)));
  }

  function draw() {
    const index = page.runs.findIndex((run) => run.run_id === shown?.id);
    if (index >= 0) place = index;
    const item = ([id, title, kind, when, current]) =>
      el(
        "li",
        el(
          "button",
          { "aria-current": current && "true", onclick: () => open(id).catch(report) },
          el("b", { dir: "auto" }, title),
          el("span.hint", `${WAITS[kind]} · ${when}`),
        ),
      );
    const entry = (run, at) => {
      const { run_id, waiting, expires_at } = run;
      const title = clip(titleOf(run), 200);
      return [run_id, [run_id, title, waiting.kind, expiry(expires_at), at === index], item];
    };
    sync(list, page.runs.map(entry));
    sync(side, [
      ["list", 0, () => list],
      pager("review", query, page.cursor, ["Soonest", "Later"]),
    ]);
    inbox.hidden = !page.runs.length && !shown;
    nothing.hidden = !inbox.hidden;
    moves.hidden = page.runs.length < 2;
  }

  await poll(signal, refresh);
}

/** The batches that have rows waiting, read again whenever the number that wait changes. */
function batchFilter(chosen, signal) {
  const onchange = () => (location.hash = withQuery("#/review", { batch_id: select.value }));
  const select = el("select", { "aria-label": "Batch", hidden: true, onchange });
  const option = ([value, label]) => el("option", { value, selected: value === chosen }, label);
  let known;
  onCounts(signal, async ({ waiting }) => {
    if (waiting === known) return;
    known = waiting;
    const { batches = [] } = await get(`batches?limit=${MOST_BATCHES}`, signal).catch(() => ({}));
    const options = batches
      .filter(({ batch_id, counts }) => counts.waiting || batch_id === chosen)
      .map(({ batch_id, counts }) => [batch_id, `${batch_id} (${number(counts.waiting ?? 0)})`]);
    select.hidden = !options.length;
    sync(
      select,
      [["", "All that wait"], ...options].map((each) => [each[0], each, option]),
    );
  });
  return select;
}
