// One run, live.

import { findRun, get, getEndings, post, remove, runPath, withQuery } from "../lib/api.js";
import { el, setText, setTitle, sync } from "../lib/dom.js";
import {
  clip,
  duration,
  moment,
  money,
  number,
  stateOf,
  titleOf,
  words,
} from "../lib/format.js";
import { listenForKeys } from "../lib/keys.js";
import { follow, poll } from "../lib/live.js";
import { newId, unsentOf } from "../lib/memory.js";
import { actionButton, card, empty, facts, toast, values } from "../parts/widgets.js";
import { attachmentList } from "../parts/attachments.js";
import { batchLink, briefCard } from "../parts/brief.js";
import { callsPart } from "../parts/calls.js";
import { chart } from "../parts/chart.js";
import { historyPart } from "../parts/history.js";
import { outcomeEntry } from "../parts/outcome.js";
import { replyPanel } from "../parts/reply.js";
import { staleNotice } from "../parts/stale.js";
import { callsTurnedAway, failingCause, stepItem, stepsOf } from "../parts/steps.js";

const TITLE_LENGTH = 140;
const DOUBLE_CLICK_MS = 1000;
let rerunAt = -Infinity; // a second click would land on the new run's buttons

export async function runView({ root, id, signal }) {
  let [run, endings] = await Promise.all([get(runPath(id), signal), getEndings()]);
  const events = [];
  const panels = new Map(); // by wait_id; null once dealt with, so that a late read cannot revive it
  const nextId = newId(); // fixed, so that pressing again after a lost answer cannot pay twice
  let steps = [];
  let reads = 0;
  let gone = false;

  const [head, lead, side] = [el("div"), el("div.stack"), el("aside.stack")];
  const [history, calls] = [historyPart(), callsPart(id, signal)];
  const stepList = el("ol.steps", { tabindex: 0, "aria-label": "Steps" });
  const announcer = el("p.unseen", { role: "status" });
  root.append(
    head,
    announcer,
    el("div.columns", el("div.stack", lead, history.node, calls.node), side),
  );
  setTitle(titleOf(run));
  listenForKeys(root, signal, toast);

  function draw() {
    if (gone) return drawGone();
    const seen = events.filter(Boolean);
    steps = stepsOf(seen, run.given_draft);
    const doing = steps.filter((step) => !step.time).map((step) => step.name);
    const scores = run.drafts.map((draft) =>
      draft.reviews.filter((review) => review.kind === "critic"),
    );
    sync(head, [["head", !run.reason, () => heading(run, { cancel, again, erase })]]);
    sync(lead, [
      ...panelEntries(),
      run.status === "waiting"
        ? ["brief", run.briefing, () => briefCard(run, { linked: false })]
        : outcomeEntry(run, endings, doing, failingCause(seen)),
    ]);
    history.node.hidden = !history.show(run);
    calls.node.hidden = !run.usage.model_calls;
    const turnedAway = callsTurnedAway(seen, run);
    sync(side, [
      scores.flat().length > 0 && ["scores", scores, () => card("Scores", chart(scores))],
      [
        "usage",
        [run.usage, run.iterations, run.status, turnedAway],
        () => usageCard(run, turnedAway),
      ],
      steps.length > 0 && ["steps", 0, () => card("Steps", stepList)],
      ...requestEntries(run),
    ]);
    const atEnd = stepList.scrollHeight - stepList.scrollTop - stepList.clientHeight < 8;
    sync(
      stepList,
      steps.map((step, index) => [index, step, stepItem]),
    );
    if (atEnd) stepList.scrollTop = stepList.scrollHeight;
    setText(announcer, `${stateOf(run)}. ${endings[run.reason]?.meaning ?? ""}`);
  }

  function drawGone() {
    const notice = () => empty("This run was deleted", "Or it has expired. Its text is gone.");
    sync(head, [["gone", 0, () => el("h1.unseen", "Deleted")]]);
    sync(lead, [["gone", 0, notice], ...panelEntries()]);
    sync(side, []);
    history.node.hidden = calls.node.hidden = true;
    setText(announcer, "This run was deleted.");
  }

  function panelEntries() {
    const waitId = run.status === "waiting" && run.waiting.wait_id;
    if (waitId && !panels.has(waitId)) {
      const done = () => {
        panels.set(waitId, null);
        draw();
        root.parentNode?.focus({ preventScroll: true });
      };
      panels.set(waitId, replyPanel(run, endings, done));
    }
    const shown = [...panels.values()].filter(Boolean);
    for (const panel of shown) panel.check(gone ? null : run);
    // Typed on an earlier visit, for a wait that has since ended.
    const left = unsentOf(id).filter(({ values }) => !panels.has(values.wait_id));
    return [
      ...left.map((unsent) => [unsent.values.wait_id, 0, () => staleNotice(run, unsent, draw)]),
      ...shown.map((panel) => [panel.waitId, 0, () => panel.node]),
    ];
  }

  async function refresh() {
    const read = ++reads;
    const fresh = await findRun(id, signal);
    if (read === reads) [run, gone] = [fresh ?? run, !fresh];
    draw();
    if (!gone) await calls.refresh();
  }

  async function cancel() {
    if (!confirm("Cancel this run? It keeps its best draft so far.")) return;
    for (const waitId of panels.keys()) panels.set(waitId, null);
    await post(`${runPath(id)}/cancel`).catch((error) => {
      panels.clear();
      throw error;
    });
    await refresh();
  }

  async function erase() {
    if (!confirm("Delete this run and all its text? This cannot be undone.")) return;
    await remove(runPath(id));
    for (const unsent of unsentOf(id)) unsent.clear();
    toast("Deleted.");
    if (!signal.aborted) location.replace("#/runs");
  }

  async function again() {
    await post(withQuery(`${runPath(id)}/rerun`, { new_id: nextId }));
    rerunAt = performance.now();
    if (!signal.aborted) location.hash = `#/${runPath(nextId)}`;
  }

  draw();
  follow(id, signal, async (more) => {
    for (const event of more) events[event.id] = event;
    await refresh();
  });
  // No event marks a delay, a deletion, a webhook's retry, or the cost of a call left under way.
  const changesUnseen = () =>
    !run.reason ||
    run.deliveries.some((each) => each.status === "pending") ||
    steps.some((step) => step.mark === "idle");
  await poll(signal, async () => !gone && changesUnseen() && refresh());
}

const runButton = (label, action) =>
  actionButton("button.button.for-services", label, async () => {
    if (performance.now() - rerunAt > DOUBLE_CLICK_MS) await action();
  });

const heading = (run, { cancel, again, erase }) =>
  el(
    "div.title",
    el(
      "div",
      el("h1", { dir: "auto" }, clip(titleOf(run), TITLE_LENGTH)),
      el(
        "p.meta",
        el("span", run.recipe),
        run.recipe_version && el("span", "version ", el("code", run.recipe_version)),
        el("span", el("code", run.run_id)),
        el("span", moment(run.created_at)),
        batchLink(run),
      ),
    ),
    el(
      "div.row",
      runButton("Delete", erase),
      run.reason ? runButton("Run again", again) : runButton("Cancel run", cancel),
    ),
  );

const mostDrafts = ({ briefing, iterations, max_iterations }) =>
  briefing?.most_drafts ?? Math.max(iterations, max_iterations);

const usageCard = ({ usage, ...run }, turnedAway) =>
  card(
    "Cost",
    facts([
      ["Spent", money(usage.cost_usd)],
      ["Drafts", `${run.iterations} of ${mostDrafts(run)}`],
      ["Time", run.ended_at ? duration(run.created_at, run.ended_at) : "–"],
      ["Model calls", number(usage.model_calls)],
      ["Tokens in", number(usage.input_tokens)],
      ["Tokens out", number(usage.output_tokens)],
      turnedAway && ["Tries turned away", number(turnedAway)],
      usage.tool_calls && ["Tool calls", number(usage.tool_calls)],
    ]),
  );

function requestEntries(run) {
  const { task, inputs, attachments, inferred, metadata, deliveries } = run;
  const briefed = run.status === "waiting"; // the request is then beside the text
  const long = task && (task.length > TITLE_LENGTH || task.includes("\n"));
  const listed = (title, object) =>
    Object.keys(object).length > 0 && [title, object, () => card(title, values(object))];
  const hooks = deliveries.map((each, index) => [
    `${index + 1}. ${each.type}`,
    [words(each.status), each.error].filter(Boolean).join(": "),
  ]);
  return [
    !briefed && listed("Request", { ...(long && { task }), ...inputs }),
    !briefed &&
      attachments.length > 0 && ["files", 0, () => card("Attachments", attachmentList(run))],
    inferred.length > 0 && [
      "Inferred",
      inferred,
      () =>
        card(
          "Checks inferred from the task",
          inferred.map((rule) => el("p", `It ${rule}.`)),
        ),
    ],
    listed("Metadata", metadata),
    listed("Webhooks", Object.fromEntries(hooks)),
  ];
}
