// One run, live.

import { batchPath, get, getEndings, post, runPath } from "../lib/api.js";
import { el, setText, setTitle, sync } from "../lib/dom.js";
import { clip, duration, moment, money, number, titleOf, words } from "../lib/format.js";
import { listenForKeys } from "../lib/keys.js";
import { follow, poll } from "../lib/live.js";
import { actionButton, card, facts, values } from "../parts/widgets.js";
import { chart } from "../parts/chart.js";
import { historyEntries } from "../parts/history.js";
import { outcomeEntry } from "../parts/outcome.js";
import { replyPanel } from "../parts/reply.js";
import { stepItem, stepsOf } from "../parts/steps.js";

const TITLE_LENGTH = 140;

export async function runView({ root, id, signal }) {
  let [run, endings] = await Promise.all([get(runPath(id), signal), getEndings()]);
  const events = [];
  const panels = new Map(); // by wait_id; null once dealt with, so that a late read cannot revive it
  let reads = 0;

  const [head, lead, history, side] = ["div", "div.stack", "div.stack", "aside.stack"].map((spec) =>
    el(spec),
  );
  const stepList = el("ol.steps", { tabindex: 0, "aria-label": "Steps" });
  const showChanges = el("input", { type: "checkbox", checked: true, onchange: draw });
  const changesSwitch = el("label.check", showChanges, "Show changes");
  const historyHead = el("div.subtitle", el("h2", "How it got there"), changesSwitch);
  const announcer = el("p.unseen", { role: "status" });
  root.append(
    head,
    announcer,
    el("div.columns", el("div.stack", lead, historyHead, history), side),
  );
  setTitle(titleOf(run));
  listenForKeys(root, signal);

  function draw() {
    const steps = stepsOf(events.filter(Boolean));
    const doing = steps.filter((step) => !step.time).map((step) => step.name);
    const entries = historyEntries(run, showChanges.checked);
    const scores = run.drafts.map((draft) =>
      draft.reviews.filter((review) => review.kind === "critic"),
    );
    sync(head, [["head", !run.reason, () => heading(run, cancel)]]);
    sync(lead, [...panelEntries(), run.status !== "waiting" && outcomeEntry(run, endings, doing)]);
    sync(history, entries);
    historyHead.hidden = !entries.length;
    changesSwitch.hidden = run.drafts.length < 2 && run.composed.length < 2;
    sync(side, [
      scores.flat().length > 0 && ["scores", scores, () => card("Scores", chart(scores))],
      ["usage", [run.usage, run.iterations, run.ended_at], () => usageCard(run)],
      steps.length > 0 && ["steps", 0, () => card("Steps", stepList)],
      ...requestEntries(run),
    ]);
    const atEnd = stepList.scrollHeight - stepList.scrollTop - stepList.clientHeight < 8;
    sync(
      stepList,
      steps.map((step, index) => [index, step, stepItem]),
    );
    if (atEnd) stepList.scrollTop = stepList.scrollHeight;
    setText(announcer, `${words(run.status)}. ${endings[run.reason]?.meaning ?? ""}`);
  }

  function panelEntries() {
    const waitId = run.status === "waiting" && run.waiting.wait_id;
    if (waitId && !panels.has(waitId)) {
      const done = () => {
        panels.set(waitId, null);
        draw();
        root.parentNode?.focus({ preventScroll: true });
      };
      panels.set(waitId, replyPanel(run, done));
    }
    const shown = [...panels.values()].filter(Boolean);
    for (const panel of shown) panel.check(run);
    return shown.map((panel) => [panel.waitId, 0, () => panel.node]);
  }

  async function refresh() {
    const read = ++reads;
    const fresh = await get(runPath(id), signal);
    if (read === reads) run = fresh;
    draw();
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

  draw();
  // No event marks a delay, and a webhook may be retried long after the last one.
  const changesUnseen = () =>
    ["queued", "running"].includes(run.status) ||
    run.deliveries.some((each) => each.status === "pending");
  await Promise.all([
    poll(signal, async () => changesUnseen() && refresh()),
    follow(id, signal, async (more) => {
      for (const event of more) events[event.id] = event;
      await refresh();
    }),
  ]);
}

const heading = (run, cancel) =>
  el(
    "div.title",
    el(
      "div",
      el("h1", { dir: "auto" }, clip(titleOf(run), TITLE_LENGTH)),
      el(
        "p.meta",
        el("span", run.recipe),
        el("span", el("code", run.run_id)),
        el("span", moment(run.created_at)),
        run.batch_id && el("span", el("a", { href: `#/${batchPath(run.batch_id)}` }, "Its batch")),
      ),
    ),
    !run.reason && actionButton("button.button", "Cancel run", cancel),
  );

const usageCard = ({ usage, ...run }) =>
  card(
    "Cost",
    facts([
      ["Spent", money(usage.cost_usd)],
      ["Drafts", `${run.iterations} of ${run.max_iterations}`],
      ["Time", run.ended_at ? duration(run.created_at, run.ended_at) : "–"],
      ["Model calls", number(usage.model_calls)],
      ["Tokens in", number(usage.input_tokens)],
      ["Tokens out", number(usage.output_tokens)],
      usage.tool_calls && ["Tool calls", number(usage.tool_calls)],
    ]),
  );

function requestEntries({ task, inputs, inferred, metadata, deliveries }) {
  const long = task && (task.length > TITLE_LENGTH || task.includes("\n"));
  const listed = (title, object) =>
    Object.keys(object).length > 0 && [title, object, () => card(title, values(object))];
  const hooks = deliveries.map((each, index) => [
    `${index + 1}. ${each.type}`,
    [words(each.status), each.error].filter(Boolean).join(": "),
  ]);
  return [
    listed("Request", { ...(long && { task }), ...inputs }),
    inferred.length > 0 && [
      "Inferred",
      inferred,
      () => card("Checks inferred from the task", inferred.map((rule) => el("p", `It ${rule}.`))),
    ],
    listed("Metadata", metadata),
    listed("Webhooks", Object.fromEntries(hooks)),
  ];
}
