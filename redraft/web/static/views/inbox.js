// The runs that wait for a person, one at a time.

import { get, runPath } from "../lib/api.js";
import { el, setText, setTitle, sync } from "../lib/dom.js";
import { ago, clip, number, titleOf, WAITS } from "../lib/format.js";
import { keyHint, listenForKeys } from "../lib/keys.js";
import { poll } from "../lib/live.js";
import { empty, toast, values } from "../parts/widgets.js";
import { onCounts } from "../parts/fleet.js";
import { replyPanel } from "../parts/reply.js";

export async function inboxView({ root, signal }) {
  let queue = [];
  let shown = null; // { id, panel }
  let place = 0;
  let turns = 0; // an answer to an earlier turn is dropped
  const opened = new Map(); // by wait_id, so that what was typed survives a look at another run

  const total = el("p.meta");
  const list = el("ul.card.queue", { "aria-label": "Waiting runs" });
  const detail = el("div.stack");
  const step = (label, key, by) =>
    el(
      "button.button.small",
      { "aria-keyshortcuts": key, onclick: () => move(by) },
      label,
      keyHint(key),
    );
  const moves = el("div.row", step("Previous", "K", -1), step("Next", "J", 1));
  const inbox = el("div.inbox", { hidden: true }, list, detail);
  const nothing = empty(
    "Nothing to review",
    "Runs that need an approval or an answer appear here.",
  );
  moves.hidden = nothing.hidden = true;
  root.append(el("div.title", el("div", el("h1", "Review"), total), moves), inbox, nothing);
  setTitle("Review");
  listenForKeys(root, signal);
  onCounts(signal, ({ waiting }) => setText(total, waiting ? `${number(waiting)} waiting` : ""));

  const report = (error) => signal.aborted || toast(error.message);
  const read = (id) =>
    get(runPath(id), signal).catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    );

  function move(by) {
    const listed = queue.some((run) => run.run_id === shown?.id);
    const next = queue[listed || by < 0 ? place + by : place];
    if (next) open(next.run_id).catch(report);
  }

  async function open(id) {
    const turn = ++turns;
    const run = await read(id);
    if (turn !== turns || run?.status !== "waiting") return;
    const waitId = run.waiting.wait_id;
    if (!opened.has(waitId))
      opened.set(
        waitId,
        replyPanel(run, () => finish(id, waitId)),
      );
    shown = { id, panel: opened.get(waitId) };
    detail.replaceChildren(brief(run), shown.panel.node);
    draw();
    shown.panel.node.focus({ preventScroll: true });
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    scrollTo(0, 0);
  }

  function finish(id, waitId) {
    opened.delete(waitId);
    if (shown?.id !== id) return;
    shown = null;
    turns++;
    detail.replaceChildren();
    refresh().catch(report);
  }

  async function refresh() {
    const turn = turns;
    const page = await get("runs?status=waiting", signal);
    if (turn !== turns) return;
    queue = page.runs;
    draw();
    if (!shown) return queue.length && open(queue[Math.min(place, queue.length - 1)].run_id);
    const { id, panel } = shown;
    if (!queue.some((run) => run.waiting.wait_id === panel.waitId)) panel.check(await read(id));
  }

  function draw() {
    const index = queue.findIndex((run) => run.run_id === shown?.id);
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
    sync(
      list,
      queue.map((run, at) => [
        run.run_id,
        [run.run_id, clip(titleOf(run), 200), run.waiting.kind, ago(run.created_at), at === index],
        item,
      ]),
    );
    inbox.hidden = !queue.length && !shown;
    nothing.hidden = !inbox.hidden;
    moves.hidden = queue.length < 2;
  }

  await poll(signal, refresh);
}

const brief = (run) =>
  el(
    "section.card.brief",
    el(
      "header",
      el("h2", `Request · ${run.recipe}`),
      el("a", { href: `#/${runPath(run.run_id)}` }, "Open the run"),
    ),
    run.task && el("p.task", { dir: "auto" }, clip(run.task, 20_000)),
    Object.keys(run.inputs).length > 0 && values(run.inputs),
  );
