// Single-key shortcuts. They can be turned off, since speech input types letters by accident.

import { el } from "./dom.js";

const KEY = "redraft.shortcuts";
const PAUSE_MS = 600;
const enabled = () => localStorage.getItem(KEY) !== "off";

/**
 * While the signal lives, a key clicks the visible button that names it in aria-keyshortcuts.
 * `say` tells the person of a press that did not count.
 */
export function listenForKeys(root, signal, say) {
  let typedAt = -Infinity;
  let taken; // the key that last counted
  const pressed = (event) => {
    if (event.key?.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return;
    // Neither a held key nor a sentence typed outside its box may approve anything.
    const inBox = event.target.closest("textarea, select, input:not([type=checkbox]), dialog");
    const typing = inBox || event.repeat || event.timeStamp - typedAt < PAUSE_MS;
    const key = CSS.escape(event.key.toUpperCase());
    const button = root.querySelector(`[aria-keyshortcuts="${key}"]:enabled`);
    const ready = Boolean(button?.offsetParent);
    if (!enabled()) return;
    if (!typing && ready) {
      taken = key;
      event.preventDefault();
      button.click();
    } else if (!typing && key === taken) {
      say(`${key} did not count: there was nothing ready for it yet.`);
    } else {
      typedAt = event.timeStamp;
      if (ready && !inBox) say(`${key} did not count, since it came in the middle of typing.`);
    }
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
