// The form that starts a run.

import { get, post, runPath } from "../lib/api.js";
import { el, setTitle } from "../lib/dom.js";
import { capital, words } from "../lib/format.js";
import { keyHint, submitOnCtrlEnter } from "../lib/keys.js";
import { field } from "../parts/widgets.js";

const DEFAULT_RECIPE = "write";

export async function newRunView({ root, signal }) {
  setTitle("New run");
  const { recipes } = await get("recipes", signal);
  recipes.sort((a, b) => (b.name === DEFAULT_RECIPE) - (a.name === DEFAULT_RECIPE));
  const whole = (max) => el("input", { type: "number", min: 1, max });
  const controls = {
    task: el("textarea", {
      rows: 4,
      dir: "auto",
      placeholder: "Announce our new kettle: boils in 90 seconds, 39 EUR",
    }),
    approval: el("input", { type: "checkbox" }),
    maxWords: whole(),
    drafts: whole(100),
    bar: whole(10),
    cost: el("input", { type: "number", min: 0, step: "any" }),
    terms: el("textarea", { rows: 2, dir: "auto" }),
    draft: el("textarea", { rows: 3, dir: "auto" }),
  };
  const boxes = new Map(); // by input, kept while recipes are compared
  const inputs = el("div.grid");
  const error = el("p.error", { role: "alert" });
  const start = el("button.button.primary", { type: "submit" }, "Start run", keyHint("Ctrl ↵"));
  let chosen;

  const inputNames = () => Object.keys(chosen.inputs).filter((name) => name !== "task");

  function choose(choice) {
    chosen = choice;
    const fields = inputNames().map((name) => {
      if (!boxes.has(name)) boxes.set(name, el("textarea", { rows: 1, dir: "auto" }));
      boxes.get(name).required = choice.inputs[name];
      return field(words(name) + (choice.inputs[name] ? "" : " (optional)"), boxes.get(name));
    });
    inputs.replaceChildren(...fields);
    controls.task.required = choice.inputs.task || !fields.length;
    controls.drafts.placeholder = choice.recipe.limits.max_iterations;
    controls.bar.placeholder = choice.recipe.critics[0]?.bar ?? "";
  }

  async function submit(event) {
    event.preventDefault();
    start.disabled = true;
    error.textContent = "";
    const given = inputNames()
      .map((name) => [name, boxes.get(name).value])
      .filter(([, value]) => value.trim());
    try {
      const run = await post("runs", requestOf(chosen, Object.fromEntries(given), controls));
      location.hash = `#/${runPath(run.run_id)}`;
    } catch (refusal) {
      error.textContent = capital(refusal.message);
      start.disabled = false;
    }
  }

  const option = (choice, index) =>
    el(
      "label.option",
      el("input", {
        type: "radio",
        name: "recipe",
        checked: index === 0,
        onchange: () => choose(choice),
      }),
      el("b", choice.name),
      el("span.hint", choice.description),
    );
  choose(recipes[0]);
  root.classList.add("narrow");
  root.append(
    el("div.title", el("h1", "New run")),
    el(
      "form.card.stack.form",
      { onsubmit: submit, onkeydown: submitOnCtrlEnter },
      field("Task", controls.task),
      el("fieldset", el("legend", "Recipe"), el("div.grid", recipes.map(option))),
      inputs,
      el("label.check", controls.approval, "Ask me to approve the text"),
      el(
        "details",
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
          field(
            "Your own draft",
            controls.draft,
            "It is judged as draft 1, and rewritten only if it falls short.",
          ),
        ),
      ),
      error,
      el("div.row", start),
    ),
  );
  controls.task.focus();
}

function requestOf({ name, recipe }, inputs, controls) {
  const amount = (control) => (control.value === "" ? undefined : control.valueAsNumber);
  const text = (control) => (control.value.trim() ? control.value : undefined);
  const terms = controls.terms.value
    .split("\n")
    .map((term) => term.trim())
    .filter(Boolean);
  return {
    task: text(controls.task),
    inputs,
    recipe: controls.approval.checked
      ? { ...recipe, approval: { ...recipe.approval, when: "always" } }
      : name,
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
