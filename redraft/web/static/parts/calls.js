// What each attempt at a model call was sent, and what came back. Read only once it is opened.

import { get, runPath } from "../lib/api.js";
import { el, sync } from "../lib/dom.js";
import { money, number } from "../lib/format.js";
import { mark, toast } from "./widgets.js";
import { nameOf } from "./steps.js";

const ROLES = { system: "Instructions", user: "Prompt", model: "The model", tool: "A tool" };

/** `refresh` is to be called whenever the run has changed. */
export function callsPart(id, signal) {
  const list = el("div.stack");
  const ontoggle = () => refresh().catch((error) => signal.aborted || toast(error.message));
  const node = el("details.calls", { ontoggle }, el("summary", "Prompts and replies"), list);
  const none = () =>
    el("p.hint", "None was kept: REDRAFT_KEEP_CALLS was off, or an older release made them.");
  async function refresh() {
    if (!node.open) return;
    const { calls } = await get(`${runPath(id)}/calls`, signal);
    sync(list, [
      ...named(calls).map((call, index) => [index, call, callCard]),
      !calls.length && ["none", 0, none],
    ]);
  }
  return { node, refresh };
}

/** Tries are counted here, since `attempt` stands still while an outage is waited out. */
function named(calls) {
  const failures = new Map();
  return calls.map((call) => {
    const name = nameOf(call, call.iteration);
    const tries = Math.max(call.attempt, (failures.get(name) ?? 0) + 1);
    failures.set(name, call.error ? tries : 0);
    return { ...call, name: tries > 1 ? `${name}, try ${tries}` : name };
  });
}

const block = (label, text) => [el("p.hint", label), el("pre", { tabindex: 0, dir: "auto" }, text)];

const withTools = (text, calls) =>
  [text, ...calls.map((call) => `${call.name}(${JSON.stringify(call.arguments)})`)]
    .filter(Boolean)
    .join("\n");

function callCard(call) {
  const { name, model, seconds, reply, error, options } = call;
  const tokens = `${number(call.input_tokens)} tokens in, ${number(call.output_tokens)} out`;
  const figures =
    seconds === null ? ["no reply yet"] : [`${seconds.toFixed(1)} s`, tokens, money(call.cost_usd)];
  return el(
    "details.card.call",
    el("summary", mark(error ? "stop" : seconds === null ? "idle" : "pass"), el("b", name)),
    el("p.hint.figures", [model, ...figures].join(" · ")),
    call.messages.map(({ role, text, tool_calls }) =>
      block(ROLES[role], withTools(text, tool_calls)),
    ),
    Object.keys(options).length > 0 && block("Options", JSON.stringify(options, null, 2)),
    reply !== null && block("Reply", withTools(reply, call.tool_calls)),
    error && block("It failed", error),
  );
}
