// Choosing a recipe, and whether a person approves its texts.

import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { remembered } from "../lib/form.js";

const DEFAULT_RECIPE = "write";
const REVISIONS = 2;

/** `chosen()` is the entry from /v1/recipes, and `options()` its part of a request. */
export async function recipeChoice(memory, signal, approvalLabel) {
  const { recipes } = await get("recipes", signal);
  recipes.sort((a, b) => (b.name === DEFAULT_RECIPE) - (a.name === DEFAULT_RECIPE));
  const chosen = () => recipes.find((each) => each.name === memory.values.recipe) ?? recipes[0];
  const option = (choice) =>
    el(
      "label.option",
      el("input", {
        type: "radio",
        name: "recipe",
        checked: choice === chosen(),
        oninput: () => memory.set({ recipe: choice.name }),
      }),
      el("b", choice.name),
      el("span.hint", choice.description),
    );
  const approve = remembered(memory, "approval", el("input", { type: "checkbox" }));
  return {
    node: el("fieldset", el("legend", "Recipe"), el("div.grid", recipes.map(option))),
    approval: el("label.check", approve, approvalLabel),
    chosen,
    options() {
      const { name, recipe } = chosen();
      const approval = { revisions: REVISIONS, ...recipe.approval, when: "always" };
      return { recipe: name, approval: approve.checked ? approval : undefined };
    },
  };
}
