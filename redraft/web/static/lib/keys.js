// Single-key shortcuts. They can be turned off, since speech input types letters by accident.

import { el } from "./dom.js";

const KEY = "redraft.shortcuts";
const PAUSE_MS = 600;
const enabled = () => localStorage.getItem(KEY) !== "off";

/** While the signal lives, a key clicks the visible button that names it in aria-keyshortcuts. */
export function listenForKeys(root, signal) {
  let typedAt = -Infinity;
  const pressed = (event) => {
    if (event.key?.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return;
    // Neither a held key nor a sentence typed outside its box may approve anything.
    const inBox = event.target.closest("textarea, select, input:not([type=checkbox]), dialog");
    const typing = inBox || event.repeat || event.timeStamp - typedAt < PAUSE_MS;
    const key = CSS.escape(event.key.toUpperCase());
    const button = root.querySelector(`[aria-keyshortcuts="${key}"]:enabled`);
    if (typing || !enabled() || !button?.offsetParent) {
      typedAt = event.timeStamp;
      return;
    }
    event.preventDefault();
    button.click();
  };
  document.addEventListener("keydown", pressed, { signal });
}

export const keyHint = (key) => el("kbd", { "aria-hidden": "true" }, key);

export function shortcutSwitch() {
  const onchange = (event) => localStorage.setItem(KEY, event.target.checked ? "on" : "off");
  return el(
    "label.check.keys",
    el("input", { type: "checkbox", checked: enabled(), onchange }),
    "Shortcuts",
  );
}

/** Ctrl-Enter or Cmd-Enter submits the form. */
export function submitOnCtrlEnter(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
  event.preventDefault();
  event.currentTarget.querySelector("[type=submit]").click();
}
