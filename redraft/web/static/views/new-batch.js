// The form that starts a batch from a table. The same table and options are always the same batch,
// so a sample's rows are kept, and pressing a button twice pays once.

import { batchPath, get, post } from "../lib/api.js";
import { el, setTitle } from "../lib/dom.js";
import { amount, inLabels, remembered, requestForm } from "../lib/form.js";
import { count, money, number, size } from "../lib/format.js";
import { facts, field, toast } from "../parts/widgets.js";
import { recipeChoice } from "../parts/recipes.js";
import { sampleCard } from "../parts/sample.js";

const SAMPLE = 20;
const MOST_BYTES = 70_000_000; // in base64 it must fit the server's limit on a body
const POLICIES = { redo: "Write it again", review: "Review its text", keep: "Keep it" };
const OUTCOMES = {
  reused: "Kept",
  changed: "Changed",
  new: "New",
  redone: "Redone",
  reviewed: "Reviewed",
  edited: "Edited",
};

/** With `?previous=`, it is the next table of that batch, under the same recipe and options. */
export async function newBatchView({ root, query, memory, signal }) {
  const previous = query.get("previous");
  const title = previous ? "Next table" : "New batch";
  setTitle(title);
  const before = previous && (await get(batchPath(previous), signal));
  const same = previous && (await get(`${batchPath(previous)}/options`, signal));
  const recipe = await recipeChoice(memory, signal, "Ask me to approve each text");
  const input = (name, attributes) => remembered(memory, name, el("input", attributes));
  const fileInput = (attributes) =>
    el("input", {
      type: "file",
      accept: ".csv,.tsv,.txt,.xlsx,.jsonl,.ndjson,.json",
      // Emptied first, or choosing the same file after mending it would not count as a change.
      onclick: ({ target }) => (target.value = ""),
      oncancel: () => check(),
      ...attributes,
    });
  const [table, output] = [fileInput({ required: true }), fileInput({ name: "previous" })];
  const name = input("name", { maxLength: 200 });
  const key = input("key", { placeholder: same?.key ?? "" });
  const choices = Object.entries(POLICIES).map(([value, label]) => el("option", { value }, label));
  const policy = remembered(memory, "if_recipe_changed", el("select", choices));
  const sample = input("sample", { type: "number", min: 1, max: 1000, placeholder: SAMPLE });
  const cost = input("max_cost_usd", { type: "number", min: 0, step: "any" });
  const skip = input("skip_incomplete", { type: "checkbox" });
  const [draft, checks, encoding] = ["draft_column", "checks_column", "encoding"].map((name) =>
    input(name, {}),
  );
  const report = el("div.stack.report", { role: "status" });
  const error = el("p.error", { role: "alert" });
  const sampled = el("div.stack");
  const trySample = el("button.button", { type: "submit" }, "Try a sample");
  const runAll = el("button.button.primary", { type: "submit" }, "Run all rows");
  let asked = new AbortController(); // aborted when the table or its options change

  async function send(more) {
    const text = (control) => control.value.trim() || undefined;
    const upload = async ({ files: [file] }) =>
      file && { name: file.name, data: await base64(file) };
    const chosen = {
      ...recipe.options(),
      skip_incomplete: skip.checked,
      draft_column: text(draft),
      checks_column: text(checks),
      encoding: text(encoding),
    };
    return post("tables", {
      ...(same || chosen),
      table: await upload(table),
      previous: (await upload(output)) ?? previous,
      name: text(name),
      key: text(key) ?? same?.key,
      if_recipe_changed: policy.value,
      max_cost_usd: amount(cost),
      ...more,
    });
  }

  async function check() {
    asked.abort();
    const mine = (asked = new AbortController()).signal;
    sampled.replaceChildren();
    report.replaceChildren(...(table.files.length ? [el("p.hint", "Checking every row…")] : []));
    if (!table.files.length) return;
    const found = await send({ check_only: true }).catch((refusal) => refusal);
    if (mine.aborted) return;
    const refused = found instanceof Error;
    error.textContent = refused ? inLabels(found.message, form) : "";
    report.replaceChildren(...(refused ? [] : described(found, form, previous || output.files[0])));
  }

  async function start(button) {
    const mine = AbortSignal.any([signal, asked.signal]);
    const rows = button === trySample ? (amount(sample) ?? SAMPLE) : undefined;
    const { batch_id, created } = await send({ sample: rows });
    if (signal.aborted || (rows && mine.aborted)) return;
    if (rows) {
      sampled.replaceChildren(sampleCard(batch_id, rows, mine));
      return sampled.scrollIntoView({ block: "nearest" });
    }
    if (!created) toast("Rows that had already run are kept, and not paid for again.");
    location.hash = `#/${batchPath(batch_id)}`;
  }

  const form = requestForm(
    start,
    error,
    field("Table", table, "CSV, TSV, Excel or JSON Lines. Each row becomes a run."),
    field("Name", name, "Optional. The batch is listed under it."),
    !same && [recipe.node, recipe.approval],
    el(
      "details",
      { open: Boolean(same) },
      el("summary", "Rows that have been written before"),
      el(
        "div.stack",
        field(
          "Earlier output",
          output,
          same ? "Only if someone has edited the download." : "Its rows are kept if unchanged.",
        ),
        el(
          "div.grid",
          field("Key", key, "The column that tells rows apart."),
          field("If another recipe made a row", policy),
        ),
      ),
    ),
    el(
      "details",
      {
        hidden: Boolean(same),
        open: skip.checked || [draft, checks, encoding].some((control) => control.value),
      },
      el("summary", "How to read the table"),
      el(
        "div.stack",
        el("label.check", skip, "Skip incomplete rows"),
        el(
          "div.grid",
          field("Column of drafts", draft, "Texts to review and repair."),
          field("Column of checks", checks, "Each row's own checks."),
          field("Encoding", encoding, "Such as cp1250."),
        ),
      ),
    ),
    el("div.grid.tight", field("Rows in a sample", sample), field("Most cost (USD)", cost)),
    report,
    error,
    el("div.row", trySample, runAll),
  );
  form.addEventListener("change", ({ target }) => [sample, cost, name].includes(target) || check());
  root.classList.add("narrow");
  const link = before && el("a", { href: `#/${batchPath(previous)}` }, before.name ?? previous);
  const against = link && el("p.hint", "Against ", link, `, with its recipe, ${before.recipe}.`);
  root.append(el("div.title", el("div", el("h1", title), against)), el("div.stack", form, sampled));
}

const described = ({ rows, skipped, columns, notices, ...found }, form, previous) => [
  el(
    "p",
    el("b", `${count(rows, "row")} ready.`),
    skipped > 0 && ` ${number(skipped)} will be skipped.`,
    ` Columns: ${columns.join(", ")}.`,
  ),
  ...(previous ? changes(found) : []),
  ...notices.map((notice) => el("p.notice", inLabels(notice, form))),
];

const changes = ({ key, to_pay, estimated_cost_usd: cost, ...counts }) => [
  facts([
    ...Object.entries(OUTCOMES).map(
      ([kind, label]) => (counts[kind] > 0 || kind === "reused") && [label, number(counts[kind])],
    ),
    ["To pay for", [count(to_pay, "row"), cost > 0 && el("span.hint", ` about ${money(cost)}`)]],
  ]),
  el("p.hint", key ? `Rows are matched by ${key}.` : "Rows are matched by their inputs and order."),
];

async function base64(file) {
  if (file.size > MOST_BYTES) {
    const limit = `the page takes ${size(MOST_BYTES)}. Split it, or use redraft batch.`;
    throw new Error(`${file.name} is ${size(file.size)}; ${limit}`);
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(new Error(`${file.name} has changed or moved. Choose it again.`));
    reader.readAsDataURL(file);
  });
}
