// The form that starts a run.

import { post, runPath } from "../lib/api.js";
import { el, setTitle } from "../lib/dom.js";
import { amount, remembered, requestForm } from "../lib/form.js";
import { words } from "../lib/format.js";
import { keyHint } from "../lib/keys.js";
import { newId } from "../lib/memory.js";
import { field } from "../parts/widgets.js";
import { recipeChoice } from "../parts/recipes.js";

export async function newRunView({ root, memory, signal }) {
  setTitle("New run");
  const recipe = await recipeChoice(memory, signal, "Ask me to approve the text");
  const box = (name, rows) =>
    remembered(memory, name, el("textarea.growing", { rows, dir: "auto" }));
  const numeric = (name, bounds) =>
    remembered(memory, name, el("input", { type: "number", min: 1, ...bounds }));
  const controls = {
    task: box("task", 4),
    maxWords: numeric("words"),
    drafts: numeric("limits.max_iterations", { max: 100 }),
    bar: numeric("bar", { max: 10 }),
    cost: numeric("limits.max_cost_usd", { min: 0, step: "any" }),
    terms: box("terms", 2),
    draft: box("draft", 3),
  };
  controls.task.placeholder = "Announce our new kettle: boils in 90 seconds, 39 EUR";
  const inputs = el("div.grid");
  const error = el("p.error", { role: "alert" });
  const { task, ...optional } = controls;
  const draft = field("Your own draft", controls.draft, " ");
  const draftHint = draft.querySelector(".hint");
  const more = el(
    "details",
    { open: Object.values(optional).some((control) => control.value) },
    el("summary", "Checks, limits and your own draft"),
    el(
      "div.stack",
      el(
        "div.grid.tight",
        field("Most words", controls.maxWords),
        field("Most drafts", controls.drafts),
        field("Score to pass", controls.bar),
        field("Most cost (USD)", controls.cost),
      ),
      field("Must include", controls.terms, "One word or phrase a line."),
      draft,
    ),
  );
  let boxes; // [name, control] for each of the chosen recipe's inputs

  function showInputs() {
    const choice = recipe.chosen();
    const names = Object.keys(choice.inputs).filter((name) => name !== "task");
    boxes = names.map((name) => [name, box(`inputs.${name}`, 1)]);
    const fields = boxes.map(([name, control]) => {
      control.required = choice.inputs[name];
      return field(words(name) + (control.required ? "" : " (optional)"), control);
    });
    inputs.replaceChildren(...fields);
    controls.draft.required = choice.recipe.writer.mode === "edit";
    more.open ||= controls.draft.required;
    draftHint.textContent = controls.draft.required
      ? "The task is the change to make to it."
      : "It is judged as draft 1, and rewritten only if it falls short.";
    requireTask();
    controls.drafts.placeholder = choice.recipe.limits.max_iterations;
    controls.bar.placeholder = choice.recipe.critics[0]?.bar ?? "";
  }

  function requireTask() {
    const otherWork = boxes.length || (controls.draft.value.trim() && !controls.draft.required);
    controls.task.required = recipe.chosen().inputs.task || !otherWork;
  }

  async function start() {
    const request = { ...recipe.options(), ...requestOf(boxes, controls) };
    // Until it is answered a request keeps its id, so that sending it again cannot pay twice.
    const body = JSON.stringify(request);
    if (memory.values.unanswered?.body !== body) memory.set({ unanswered: { body, id: newId() } });
    const run = await post("runs", { ...request, run_id: memory.values.unanswered.id });
    if (signal.aborted) return;
    memory.set({ unanswered: null });
    location.hash = `#/${runPath(run.run_id)}`;
  }

  showInputs();
  recipe.node.addEventListener("change", showInputs);
  controls.draft.addEventListener("input", requireTask);
  root.classList.add("narrow");
  root.append(
    el("div.title", el("h1", "New run")),
    requestForm(
      start,
      error,
      field("Task", task),
      recipe.node,
      inputs,
      recipe.approval,
      more,
      error,
      el(
        "div.row",
        el("button.button.primary", { type: "submit" }, "Start run", keyHint("Ctrl ↵")),
      ),
    ),
  );
  task.focus();
}

function requestOf(boxes, controls) {
  const text = (control) => (control.value.trim() ? control.value : undefined);
  const terms = controls.terms.value
    .split("\n")
    .map((term) => term.trim())
    .filter(Boolean);
  return {
    task: text(controls.task),
    inputs: Object.fromEntries(boxes.map(([name, control]) => [name, text(control)])),
    draft: text(controls.draft),
    bar: amount(controls.bar),
    limits: { max_iterations: amount(controls.drafts), max_cost_usd: amount(controls.cost) },
    checks: [
      amount(controls.maxWords) && {
        type: "length",
        unit: "words",
        max: amount(controls.maxWords),
      },
      terms.length && { type: "contains", terms },
    ].filter(Boolean),
  };
}
