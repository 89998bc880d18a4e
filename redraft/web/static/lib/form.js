// What the forms that start work share: keeping what was typed, and saying what is wrong.

import { el } from "./dom.js";
import { plain } from "./format.js";
import { submitOnCtrlEnter } from "./keys.js";

const labelOf = (control) => control.labels[0]?.textContent;

/** A number's value, or undefined if it is empty. */
export const amount = (control) => (control.value === "" ? undefined : control.valueAsNumber);

/** Give a control what this visit last had in it, and keep what it is given from now on. */
export function remembered(memory, name, control) {
  const property = control.type === "checkbox" ? "checked" : "value";
  control.name = name;
  if (name in memory.values) control[property] = memory.values[name];
  control.addEventListener("input", () => memory.set({ [name]: control[property] }));
  return control;
}

/**
 * A form whose `action` may throw. Each control is named as the server's errors name it, so that
 * `error` can show its label instead.
 */
export function requestForm(action, error, ...content) {
  let busy = false;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    const button = event.submitter;
    [busy, button.ariaBusy, error.textContent] = [true, "true", ""];
    await action(button).catch((refusal) => (error.textContent = inLabels(refusal.message, form)));
    [busy, button.ariaBusy] = [false, "false"];
  };
  const form = el("form.card.stack.form", { onsubmit, onkeydown: submitOnCtrlEnter }, content);
  // A browser cannot point at a control in a closed section, and would then say nothing at all.
  const invalid = ({ target }) => {
    target.closest("details")?.setAttribute("open", "");
    error.textContent = `${labelOf(target)}: ${target.validationMessage}`;
  };
  form.addEventListener("invalid", invalid, { capture: true });
  form.addEventListener("input", () => (error.textContent = ""));
  return form;
}

/** A field is named at the start of a clause, and a flag of the command line anywhere. */
export function inLabels(message, form) {
  const label = (name) => {
    const control = form.elements.namedItem(name);
    return control?.labels && labelOf(control);
  };
  const labelled = message
    .replace(/(?<=^|; )[\w.]+(?=: | is )/g, (name) => label(name) ?? name)
    .replace(/--([a-z-]+)/g, (flag, name) => {
      const found = label(name.replaceAll("-", "_"));
      return found ? `“${found}”` : flag;
    });
  return plain(labelled);
}
