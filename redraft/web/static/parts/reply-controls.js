// The buttons and forms of a reply. What is typed in them is kept until it is sent or discarded.

import { el } from "../lib/dom.js";
import { sameText } from "../lib/json.js";
import { keyHint, submitOnCtrlEnter } from "../lib/keys.js";
import { field } from "./widgets.js";
import { editor, growingBox } from "./editor.js";

const SETTLE_MS = 350; // so that a double press cannot also approve the text that comes next

const FORMS = {
  edit: {
    key: "E",
    button: "Edit",
    action: "approve",
    label: "Your edit",
    submit: "Approve the edit",
    hint: "It must pass the checks.",
    noun: "edit",
  },
  revise: {
    key: "S",
    button: "Send back",
    action: "revise",
    label: "What should change?",
    submit: "Send it back",
    noun: "feedback",
  },
  reject: {
    key: "R",
    button: "Reject",
    action: "reject",
    label: "Why? (optional)",
    submit: "Reject it",
    hint: "This ends the run for good.",
    noun: "reason for rejecting it",
  },
  answer: {
    key: "A",
    button: "Answer",
    action: "answer",
    label: "Your answer",
    submit: "Send the answer",
    noun: "answer",
  },
};
const OFFERED = {
  approval: ["edit", "revise", "reject"],
  tool: ["revise", "reject"],
  question: ["answer", "reject"],
};

/** `barred` says by action what may not be done. `onSwitch` is told when a form opens or closes. */
export function replyControls({ kind, text }, unsent, { barred, send, onSwitch }) {
  const { typed } = unsent.values;
  const node = el("fieldset.controls.stack", { disabled: true });
  const button = (spec, label, onclick, attributes) =>
    el(spec, { type: "button", onclick, ...attributes }, label);

  function keep(name, value) {
    if (value && !(name === "edit" && sameText(value, text))) typed[name] = value;
    else delete typed[name];
    if (Object.keys(typed).length) unsent.set({ last: name });
    else unsent.clear();
  }

  function showChoices() {
    const kept = Object.keys(typed);
    const choice = (primary, label, key, disabled, onclick) =>
      button(primary ? "button.button.primary" : "button.button", [label, keyHint(key)], onclick, {
        "aria-keyshortcuts": key,
        disabled,
      });
    const approve = () => send("approve", null);
    const offer = (name) =>
      choice(name === "answer", FORMS[name].button, FORMS[name].key, barred[name], () =>
        open(name),
      );
    const notice = (name) =>
      el(
        "p.unsent",
        { role: "status" },
        `Your ${FORMS[name].noun} is kept, but has not been sent.`,
        button("button.link", "Discard it", () => discard(name)),
      );
    node.replaceChildren(
      ...kept.map(notice),
      el(
        "div.row",
        kind !== "question" &&
          choice(true, "Approve", "A", barred.approve || kept.length > 0, approve),
        OFFERED[kind].map(offer),
      ),
    );
  }

  function showForm(name) {
    const { action, label, submit, hint } = FORMS[name];
    const onsubmit = (event) => {
      event.preventDefault();
      send(action, typed[name] ?? null);
    };
    const onkeydown = (event) => (event.key === "Escape" ? close() : submitOnCtrlEnter(event));
    const note = {
      required: name !== "reject",
      oninput: (event) => keep(name, event.target.value),
    };
    node.replaceChildren(
      el(
        "form.stack",
        { onsubmit, onkeydown },
        name === "edit"
          ? editor(label, typed.edit ?? text, (value) => keep(name, value))
          : field(label, growingBox("textarea.note", typed[name] ?? "", note)),
        hint && el("p.hint", hint),
        el(
          "div.row",
          el(
            `button.button.${name === "reject" ? "danger" : "primary"}`,
            { type: "submit" },
            submit,
            keyHint("Ctrl ↵"),
          ),
          button("button.button", ["Back", keyHint("Esc")], close),
        ),
      ),
    );
  }

  function open(name) {
    onSwitch();
    showForm(name);
    const box = node.querySelector("textarea, input");
    // A text is edited from its start, and a note is added to.
    if (name !== "edit") box.setSelectionRange(box.value.length, box.value.length);
    box?.focus();
  }

  function close() {
    showChoices();
    onSwitch();
  }

  function discard(name) {
    keep(name, "");
    close();
  }

  if (unsent.values.last in typed) showForm(unsent.values.last);
  else showChoices();
  setTimeout(() => (node.disabled = false), SETTLE_MS);
  return node;
}
